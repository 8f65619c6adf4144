self int start, micros;
this int later;
int total, by_name[string];
int32_t cut, unrelated;

BEGIN
{
    self->start = by_name["first"] = walltimestamp;
    self->micros = walltimestamp / 1000;
    this->later = pid ? self->start + 5000000000 : 0;
    total += this->later - by_name["first"];
    printf("%d %d %d\n", walltimestamp - self->start, walltimestamp / 1000 - self->micros, (int64_t)total);

    cut = (int64_t)(this->later - self->start);
    unrelated = 5000000000;
    printf("%d %d\n", (int64_t)cut, (int64_t)unrelated);
    exit(0);
}

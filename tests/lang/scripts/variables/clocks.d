int ticks;

BEGIN
{
    began = timestamp;
    began_on_wall = walltimestamp;
}

tick-50ms
/++ticks == 2/
{
    this->passed = timestamp - began;
    this->drift = (int64_t)(walltimestamp - began_on_wall - this->passed);
    printf("%d %d\n", this->passed > 40000000, this->drift > -20000000 && this->drift < 20000000);
    printf("%d\n", walltimestamp / 1000000000 > 1600000000);
    exit(0);
}

int declared;
self int last;

BEGIN { self->start = 0; self->text = 0; total = 0; spent["idle"] = 0; this->small = 0; declared = 0; }

BEGIN
{
    self->start = timestamp;
    self->text = (uintptr_t)alloca(4);
    *(char *)self->text = 'k';
    total += 3000000000;
    total += 3000000000;
    spent["idle"] = 1L << 40;
    copy = total;
    declared = total;
    if (total) self->last = walltimestamp;
    total += 0U;
    by_key[total] = 1;
    printf("%d %s %d %d %d\n", timestamp - self->start, stringof(self->text), copy / 1000, spent["idle"] >> 38,
           by_key[6000000000]);
    printf("%d %d %d %d\n", total > 5000000000, (int64_t)total, declared > 5000000000, walltimestamp - self->last);
    @sum = sum(total);
    printa("%@d\n", @sum);

    /* Once it is recorded, it is an int. */
    this->small = 0xffffff9cL;
    @keys[this->small] = count();
    printf("%d %d %x %d %d\n", sizeof(total), this->small, this->small + 1, this->small / 2U, (total / total) << 40);
    printa("%d %@d\n", @keys);
    exit(0);
}

int total, sizes[string];
self int address;
this int large;
int32_t narrow;

BEGIN
{
    this->large = 1LL << 40;
    self->address = (long)alloca(4);
    *(int *)self->address = 5;
    total += 3000000000;
    total += 3000000000;
    sizes["disk"] = this->large;
    narrow = this->large + 1;
    printf("%d %d %d %d\n", *(int *)self->address, total / 1000000, sizes["disk"] >> 30, narrow);
    printf("%d %d %d\n", this->large, (int)this->large == 0, sizeof (total));
    total = 0xfffffffe;
    printf("%d\n", (int64_t)total);
    exit(0);
}

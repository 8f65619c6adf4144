uint8_t n;
self int16_t n;
this int64_t n;

BEGIN
{
    n = 0x12345;
    self->n = 0x12345;
    this->n = 0x12345;
}

BEGIN
{
    printf("%x %x %x\n", n, self->n, this->n);
    exit(0);
}

struct { uint16_t low, high; } pair;

BEGIN
{
    this->bytes = (char *)alloca(18);
    bcopy("line one\nline two", this->bytes, 17);
    tracemem(this->bytes, 18);
    tracemem(this->bytes, 18, strlen("line"));
    pair.high = 0x4241;
    trace(pair);
    setopt("rawbytes");
    trace("hi");
    exit(0);
}

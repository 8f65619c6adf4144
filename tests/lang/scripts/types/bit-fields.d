struct packed { unsigned low : 3; int signed_part : 5; unsigned high : 12; } packed;

BEGIN
{
    packed.high = 0xabc;
    packed.signed_part = -7;
    packed.low = 13;
    printf("%d %d %x %d\n", packed.low, packed.signed_part, packed.high, sizeof(packed));
    exit(0);
}

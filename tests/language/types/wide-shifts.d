BEGIN
{
    one = 1;
    printf("%d %d %x %d\n", 1 << 40, one << 32, 1U << 63, sizeof(one << 31));
    exit(0);
}

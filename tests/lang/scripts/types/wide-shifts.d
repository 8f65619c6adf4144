BEGIN
{
    one = 1;
    printf("%d %d %x %d %d\n", 1 << 40, one << 32, 1U << 63, sizeof(one << 31), sizeof(one << -1));
    exit(0);
}

BEGIN
{
    five = 5;
    printf("%d %d %d %d\n", 5 * 1000000000, -10 * 1000 * 1000 * 1000, sizeof(2 * 1000000000), five * 1000000000);
    exit(0);
}

BEGIN
{
    first = speculation();
    second = speculation();
    printf("%d %d\n", first, second);
    exit(0);
}

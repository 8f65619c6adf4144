BEGIN
{
    printf("%s %s %s\n", lltostr(-9000000000), lltostr(255, 16), lltostr(5, 2));
    printf("%d %d %d\n", strtoll("-321 apples"), strtoll("ff", 16), strtoll("none"));
    printf("%d\n", rand() != rand() || rand() != rand());
    exit(0);
}

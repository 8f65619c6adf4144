#pragma D option strsize=5

BEGIN
{
    long_one = strjoin("abc", "defg");
    printf("%s %d\n", long_one, strlen(long_one));
    exit(0);
}

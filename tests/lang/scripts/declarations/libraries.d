/* flags: -L library */
BEGIN
{
    printf("%d %d %d\n", AREA, ENOENT, SIGKILL);
    exit(0);
}

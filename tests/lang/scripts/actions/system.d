/* flags: -w */
BEGIN
{
    printf("before\n");
    system("echo %s $((%d * 2))", "shell", 21);
    printf("after\n");
    exit(0);
}

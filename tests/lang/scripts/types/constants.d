BEGIN
{
    printf("%d %d %d %d %d\n", 017, 0x1F, 'A', '\n', '\x41');
    printf("%d %d %d %d\n", sizeof(1), sizeof(2147483648), sizeof(0xffffffff), sizeof(1LL));
    printf("%s\n", "tab\there \"quoted\" \101");
    exit(0);
}

BEGIN
{
    big = 0x1fffffffe;
    printf("%d %d %d %d\n", (char)big, (unsigned char)big, (short)big, (unsigned int)big);
    minus = -1;
    printf("%d %d %d\n", minus < 1u, minus < 1L, minus < 1ul);
    byte = (unsigned char)200;
    printf("%d %d\n", byte + byte, sizeof(byte + byte));
    byte += 100;
    printf("%d\n", byte);
    seven = 7;
    printf("%d %d %d %d\n", -seven / 2, -seven % 2, -seven >> 1, (unsigned)-seven >> 28);
    exit(0);
}

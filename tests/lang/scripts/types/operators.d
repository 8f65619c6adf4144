BEGIN
{
    a = 12;
    b = 10;
    printf("%d %d %d %d %d\n", a & b, a | b, a ^ b, ~a, a << 2);
    printf("%d %d %d %d\n", a && 0, 0 || b, a ^^ b, !a);
    printf("%d %s\n", 2 + a * b - a / 5, a > b ? "more" : "less");
    before = a++;
    after = --b;
    printf("%d %d %d %d\n", before, a, after, b);
    a *= 2; a -= 1; a /= 2; a %= 7; a <<= 3; a |= 1; a ^= 3; a &= 0x3e; a >>= 1;
    printf("%d\n", a);
    touched = 0;
    before = b == 0 && touched++;
    after = b != 0 || touched++;
    printf("%d\n", touched);
    exit(0);
}

double nothing;

BEGIN
{
    printf("[%5d] [%-5d] [%05d] [%+d] [%.3i] [%*d]\n", 42, 42, -42, 42, 42, 4, 42);
    printf("[%u] [%x] [%#X] [%#o] [%p] [%?x]\n", -1, (char)-1, 255, 8, (void *)4096, 1);
    printf("[%d] [%d] [%hd] [%lld]\n", 1L << 40, -1ul, 65537, -1L);
    printf("[%6s] [%-6s] [%.2s] [%c] [%C] [%S] [%%]\n", "tide", "tide", "tide", 'x', '\t', "a\nb");
    printf("[%Y] [%T]\n", 86400 * 1000000000L, 0);
    printf("[%.1f] [%.1e] [%g] [%a]\n", nothing, nothing, nothing, 16);
    exit(0);
}

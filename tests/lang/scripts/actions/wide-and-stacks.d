/* flags: -c "sh -c 'cd /'" */
#pragma D option stackindent=3

wchar_t wide[4];

pid$target:libc:chdir:entry
{
    wide[0] = 0xe9;
    wide[1] = 't';
    printf("%ws %wc", wide, 0x20ac);
    ustack(1);
    @[ustack(1)] = count();
    printa("%-6k%@d\n", @);
}

/* flags: -c "sh -c 'cd /no/such/place 2>/dev/null'" */
syscall::chdir:entry
/pid == $target/
{
    printf("%s(%s) %d\n", probefunc, copyinstr(arg0), uregs[R_RDI] == arg0);
}

syscall::chdir:return
/pid == $target/
{
    printf("%d %d\n", (int)arg0, errno == ENOENT);
}

#pragma D option strsize=4104

this uint64_t at, count, word;

proc:::signal-handle
/is_traced/
{
    printf("%d %d", pid, args[0]);
}

proc:::exec
/is_traced/
{
    printf("%d %s", pid, args[0]);
}

proc:::lwp-exit
/is_traced/
{
    printf("%d %d", pid, tid);
}

proc:::exit
/is_traced/
{
    printf("%d %d", pid, curthread->signal->group_exit_code);
}

/* A program may pass a bad pointer, so these clauses read with the __try_ subroutines, which never fault. What a call is
 * given is read again at its return, since a probe may be unable to read a page until the kernel has brought it in. */

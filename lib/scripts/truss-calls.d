#pragma D option strsize=4104

this uint64_t at, count, word;

proc:::signal-handle
/is_traced/
{
    printf("%d %d", pid, args[0]);
}

/* The path of an exec. proc:::exec has it too, but costs a little at the end of every call. */
sdt:::sched_process_exec
/is_traced/
{
    printf("%d %s", pid, stringof(args[2]->filename));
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

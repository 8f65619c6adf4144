/* Every record bears its time, thread and stack pointer, so there is nothing more to trace. */
#pragma D option quiet
#pragma D option unnamed
#pragma D option bufsize=16m
/* A pattern of --only is tried both as a module and as a function. */
#pragma D option zdefs=${HAS_PATTERNS}

${FUNCTIONS}
/${FOLLOWED}/
{
}

/* A probe in the process makes this call to see where an indirect jump leads. */
inline int is_of_a_probe = arg0 == tid && probefunc == "process_vm_readv";

/* These share no variable with the clauses in the process, which can therefore run without the kernel. */
syscall:::entry
/pid == $target && !is_of_a_probe/
{
}

syscall:::return
/pid == $target/
{
    trace(errno ? (int64_t)-errno : (int64_t)arg0);
}


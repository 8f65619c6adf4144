/* These share no variable with the clauses in the process, which can therefore run without the kernel. */
syscall:::entry
/${IS_TARGET}/
{
}

syscall:::return
/${IS_TARGET}/
{
    trace(errno ? (int64_t)-errno : (int64_t)arg0);
}


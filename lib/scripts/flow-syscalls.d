/* These share no variable with the clauses in the process, which can therefore run without the kernel. */
syscall:::entry
/pid == $target/
{
}

syscall:::return
/pid == $target/
{
    trace(errno ? (int64_t)-errno : (int64_t)arg0);
}


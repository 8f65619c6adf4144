
self char has_entered[unsigned int];

/* The names of the processes, and where a function lies that was not there at the start. */
pid$target:${FUNCTION}:0
{
    @names[pid, execname, tid == pid] = max(timestamp);
    if (!self->has_entered[id]) {
        self->has_entered[id] = 1;
        uaddr(uregs[R_PC]);
    }
}

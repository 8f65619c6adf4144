self uint64_t start;

${ENTRIES}
/is_traced/
{
    @calls[probefunc] = count();
    self->start = timestamp;
}

/* A call that was under way when tracing began has no start, nor has a child's return from fork. */
${RETURNS}
/is_traced && self->start/
{
    @nanoseconds[probefunc] = sum(timestamp - self->start);
    if (errno) {
        @errors[probefunc] = count();
    }
    self->start = 0;
}

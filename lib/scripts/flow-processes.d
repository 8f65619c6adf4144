/* A record names only its thread. This says which process that is in, and whether it has just run a new program. */
self pid_t process;
self int open;

${ENTRIES}
/${WHEN}self->process != pid/
{
    printf("%d %d %s\n", pid, self->process == -1, execname);
    self->process = pid;
}


self pid_t calling_process;

syscall:::entry
/istarget && self->calling_process != pid/
{
    printf("%d %d %s\n", pid, 0, execname);
    self->calling_process = pid;
}


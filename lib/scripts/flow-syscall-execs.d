syscall::execve:return,
syscall::execveat:return
/istarget && !errno/
{
    printf("%d %d %s\n", pid, 1, execname);
}


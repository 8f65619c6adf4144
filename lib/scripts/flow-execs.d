/* Where no system calls are seen, an exec has worked if the thread's next call comes before its return. */
pid$target::execve:entry
/self->process/
{
    self->process = -1;
}

pid$target::execve:return
/self->process == -1/
{
    self->process = pid;
}


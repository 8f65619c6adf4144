/* flags: -c "sleep 0.3" */
syscall::clock_nanosleep:entry
/pid == $target/
{
    self->wall = timestamp;
    self->running = vtimestamp;
}

syscall::clock_nanosleep:return
/self->wall/
{
    printf("slept %d, ran %d\n", timestamp - self->wall > 250000000, vtimestamp - self->running > 100000000);
}

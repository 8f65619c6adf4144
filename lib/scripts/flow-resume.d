/* Following goes with a goroutine, whichever thread takes it up. */
unsigned int suspended[pid_t, uint64_t];
self int ends;

pid$target:a.out:gogo:return
/suspended[pid, uregs[__R_GOROUTINE]]/
{
    self->open = suspended[pid, uregs[__R_GOROUTINE]];
    suspended[pid, uregs[__R_GOROUTINE]] = 0;
}


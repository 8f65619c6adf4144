pid$target:a.out:runtime.goexit1:entry
/self->open/
{
    self->ends = 1;
}

pid$target:a.out:runtime.mcall:entry, pid$target:a.out:runtime.morestack:entry
/self->open/
{
    suspended[pid, uregs[__R_GOROUTINE]] = self->ends ? 0 : self->open;
    self->open = 0;
    self->ends = 0;
}


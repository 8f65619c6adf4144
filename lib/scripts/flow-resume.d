/* Following goes with a goroutine, whichever thread takes it up. */
unsigned int suspended[uint64_t];
self int ends;

pid$target:a.out:gogo:return
/suspended[uregs[__R_GOROUTINE]]/
{
    self->open = suspended[uregs[__R_GOROUTINE]];
    suspended[uregs[__R_GOROUTINE]] = 0;
}


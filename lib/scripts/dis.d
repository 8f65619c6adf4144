#pragma D option quiet
#pragma D option inlined=none
${ZDEFS}
self unsigned int last;

/* Each instruction, counted under the one that its thread ran before it. That tells which way a branch went. */
pid$target:${FUNCTION}:
/probeinsn != ""/
{
    @steps[id, self->last${PROCESS}] = count();
    self->last = id;
}

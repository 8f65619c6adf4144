#pragma D option quiet
#pragma D option unnamed
#pragma D option noidle
#pragma D option maxframes=256

${PROBE}
/is_profiled/
{
    @stacks[execname, ustack(256), stack(64)] = count();
}

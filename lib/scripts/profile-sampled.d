#pragma D option quiet
#pragma D option unnamed
#pragma D option noidle
#pragma D option maxframes=256

${PROBE}
/${IS_PROFILED}/
{
    @stacks[${PROCESS}execname, jstack(256), stack(64)] = count();
}

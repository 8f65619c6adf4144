#pragma D option agghist
#pragma D option aggzoom

BEGIN
{
    @["few"] = sum(1);
    @["many"] = sum(2);
    exit(0);
}

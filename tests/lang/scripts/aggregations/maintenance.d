BEGIN
{
    @["a"] = sum(100);
    @["b"] = sum(250);
    @["c"] = sum(400);
    @["d"] = sum(550);
    normalize(@, 100);
    printa("%s=%@d ", @);
    denormalize(@);
    trunc(@, 3);
    printa("%s=%@d ", @);
    trunc(@, -2);
    clear(@);
    printa("%s=%@d ", @);
    trunc(@);
    printa("%s=%@d ", @);
    normalize(@, pid - pid);
    exit(0);
}

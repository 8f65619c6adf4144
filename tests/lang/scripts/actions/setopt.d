BEGIN
{
    @["b"] = sum(1);
    @["a"] = sum(2);
    printa("%s", @);
    setopt("aggsortkey", "yes");
    printa(" %s", @);
    setopt("strsize", "8");
    printf(" still running\n");
    exit(0);
}

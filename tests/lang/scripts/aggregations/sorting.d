BEGIN
{
    @["x", 3] = sum(2);
    @["y", 1] = sum(3);
    @["z", 2] = sum(1);
    printa("%s", @);
    setopt("aggsortrev");
    printf(" ");
    printa("%s", @);
    setopt("aggsortkey");
    printf(" ");
    printa("%s", @);
    setopt("aggsortkeypos", "1");
    printf(" ");
    printa("%s", @);
    exit(0);
}

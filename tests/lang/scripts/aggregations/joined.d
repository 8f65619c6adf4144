BEGIN
{
    @in["eth0"] = sum(10);
    @in["lo"] = sum(3);
    @out["eth0"] = sum(1);
    @out["wlan0"] = sum(7);
    printa("%-5s %@2d %@2d\n", @in, @out);
    setopt("aggsortpos", "1");
    printa("%s ", @in, @out);
    exit(0);
}

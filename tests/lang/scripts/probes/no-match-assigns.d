/* flags: -Z */
nothing:::here
{
    @bytes[args[0]->name] = sum(args[1]);
    @calls[args[0]->name] = count();
    self->path = stringof(args[2]);
    seen[args[1]]++;
    if (args[1]) { total += args[1]; }
}

BEGIN { @real["a"] = sum(3); exit(0); }

END
{
    trunc(@bytes, 10);
    printa("%s %@d\n", @bytes);
    printa("%s %@d %@d\n", @real, @calls);
    printf("%d %d %d\n", total, seen[4], self->path == "");
}

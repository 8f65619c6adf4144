inline string TRACER = "dtrace";

BEGIN
{
    printf("%s %d %d %d\n", execname, execname == "dtrace", TRACER != execname, execname != "sched");
    exit(0);
}

/* Every call into the driver, from its loading to its unloading. Start it before insmod. */
#pragma D option quiet
#pragma D option zdefs

BEGIN
{
    printf("waiting for the driver\n");
}

fbt:hello::entry
{
    printf("%s calls %s\n", execname, probefunc);
}

fbt:hello:hello_init:return
{
    printf("%s returns %d\n", probefunc, (int)arg1);
}

fbt:hello:hello_exit:return
{
    exit(0);
}

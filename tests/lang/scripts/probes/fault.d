BEGIN
{
    printf("lost with its clause\n");
    trace(*(int *)0x1234);
}

ERROR { printf("%d at %x\n", arg4 == DTRACEFLT_BADADDR, arg5); }
BEGIN { printf("the next clause runs\n"); exit(0); }

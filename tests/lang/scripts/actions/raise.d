/* flags: -w -c "sh -c 'trap \"exit 0\" USR1; cd /; echo not reached'" */
syscall::chdir:return
/pid == $target/
{
    raise(SIGUSR1);
}

syscall::exit_group:entry
/pid == $target/
{
    printf("left with %d\n", arg0);
}

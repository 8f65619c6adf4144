/* flags: -c "sh -c 'trap : USR1; kill -USR1 $$'" */
proc:::signal-send
/pid == $target && args[2] == SIGUSR1/
{
    printf("%s %d\n", args[1]->pr_fname, args[1]->pr_pid == $target);
}

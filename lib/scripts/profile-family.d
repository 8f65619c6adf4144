/* A descendant whose parent has ended gets another, and progenyof() then no longer knows it. */
char descends[pid_t];
inline int is_profiled = progenyof($target) || descends[pid];

proc:::create
{
    descends[args[0]->pr_pid] = is_profiled;
}

proc:::exit
{
    descends[pid] = 0;
}


/*
 * oomkill (Memory): Which processes does the kernel kill for want of memory, and who was asking for more?
 *
 * Shows each kill of a target, or that a target set off. The one that asked need not be the one that holds the most.
 * The victim's resident size is the kernel's running estimate. A daemon such as systemd-oomd kills with a plain
 * signal, which sigsnoop shows.
 */
#include "parts/common.d"
#include "parts/clock.d"

self struct task_struct *victim;

/* Of the four counters, the third is of swap. Linux 6.2 gave each a part for every CPU. */
inline int64_t pages[struct mm_struct *M, int kind] =
    sizeof (M->rss_stat) == 4 * sizeof (long) ? M->rss_stat.count[kind].counter : M->rss_stat[kind].count;
inline int64_t resident_kb[struct mm_struct *M] = M != NULL ? (pages[M, 0] + pages[M, 1] + pages[M, 3]) * 4 : -1;

BEGIN
{
    printf("%8s %7s %-15s %12s %7s %-15s %s\n", "TIME(ms)", "PID", "KILLED", "RESIDENT(KB)", "BY-PID", "ASKED",
        "ITS-CGROUP");
}

/* The kernel sends its signal and then marks the victim. It also marks, with no signal, one that is dying anyway. */
sdt:::signal_generate
/args[0] == SIGKILL && arg1 == 1/
{
    self->victim = args[2];
}

/* Older kernels pass the victim's id. */
sdt:::mark_victim
/self->victim != NULL/
{
    if ((arg0 == (intptr_t)self->victim || arg0 == self->victim->pid) && (is_watched || task_watched(self->victim))) {
        /* json kill: time_ms pid process resident_kb? asker_pid asker asker_cgroup */
        printf("%8d %7d %-15s %12d %7d %-15s %s\n", time_ms, task_pid(self->victim),
            stringof(self->victim->group_leader->comm), resident_kb[self->victim->mm], pid, process_name, cgroup);
    }
    self->victim = NULL;
}

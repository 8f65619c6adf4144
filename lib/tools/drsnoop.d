/*
 * drsnoop (Memory): Which threads have to free memory before they can get any?
 *
 * Shows each such stall as it ends, and whether it was the machine or a cgroup that was short. What kswapd frees in the
 * background holds nobody up, and is not shown.
 */
#include "parts/common.d"
#include "parts/clock.d"

inline int min_us = 0; /* --min-us N: show stalls of at least N microseconds */
inline string unfinished_things = "stalls";
#include "parts/unfinished.d"

self uint64_t start[int];

inline int is_of_cgroup = index(probename, "memcg") >= 0;

BEGIN
{
    printf("%8s %7s %-15s %7s %-8s %11s %s\n", "TIME(ms)", "PID", "PROCESS", "TID", "SHORT", "FREED-PAGES", "TOOK(us)");
}

sdt:::mm_vmscan_direct_reclaim_begin, sdt:::mm_vmscan_memcg_reclaim_begin
/is_watched/
{
    self->start[is_of_cgroup] = timestamp;
    unfinished++;
}

sdt:::mm_vmscan_direct_reclaim_end, sdt:::mm_vmscan_memcg_reclaim_end
/self->start[is_of_cgroup]/
{
    this->took_us = (timestamp - self->start[is_of_cgroup]) / 1000;
    if (this->took_us >= min_us) {
        /* json stall: time_ms pid process tid short freed_pages took_us */
        printf("%8d %7d %-15s %7d %-8s %11d %d\n", time_ms, pid, process_name, tid, is_of_cgroup ? "cgroup" : "machine",
            arg0, this->took_us);
    }
    self->start[is_of_cgroup] = 0;
    unfinished--;
}

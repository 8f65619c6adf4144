/*
 * biosnoop (Disks): Which requests go to the disks, for whom, and how long does each take?
 *
 * Shows each read and write as it is done. What the kernel writes back from the page cache goes to the process that
 * last wrote to the file, if that was during the run, and otherwise to the kernel's thread. Requests that were merged
 * are one, named after its first page. A sector is 512 bytes, from the start of the partition.
 */
#pragma D option strsize=4096
#include "parts/common.d"
#include "parts/clock.d"

inline int min_us = 0; /* --min-us N: show requests of at least N microseconds */
inline string unfinished_things = "requests";
#include "parts/unfinished.d"
#include "parts/owner.d"
#include "parts/disk-requests.d"

BEGIN
{
    printf("%8s %7s %-15s %-9s %-5s %11s %8s %-6s %9s %s\n", "TIME(ms)", "PID", "PROCESS", "DEVICE", "DIR", "SECTOR",
        "BYTES", "ERROR", "TOOK(us)", "PATH");
}

io:::done
/this->request.start && (this->took_us = (timestamp - this->request.start) / 1000) >= min_us/
{
    this->path = args[2]->fi_pathname;
    /* json request: time_ms pid? process? device direction sector bytes error? took_us path? */
    printf("%8d %7d %-15s %-9s %-5s %11d %8d %-6s %9d %s\n", time_ms, owner_pid, owner_name, args[1]->dev_statname,
        this->direction, this->request.sector, this->request.bytes, args[0]->b_error ? errno_name[args[0]->b_error] :
        "-",
        this->took_us, this->path == "<none>" ? "-" : this->path);
}

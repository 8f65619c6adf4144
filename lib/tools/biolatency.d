/*
 * biolatency (Disks): How long do the disks take to read and write?
 *
 * Draws the time from when a request goes to the driver until it is done, for each disk and direction. Requests that
 * fail are drawn apart. Flushes and discards are left out. A target's requests include what the kernel writes back for
 * it during the run, but not the file system's journal.
 */
#include "parts/common.d"

inline int interval = 0; /* --interval N: report every N seconds, or with 0 only at the end */
inline string unfinished_things = "requests";
#include "parts/periodic.d"
#include "parts/unfinished.d"
#include "parts/owner.d"
#include "parts/disk-requests.d"

io:::done
/this->request.start/
{
    @took[args[1]->dev_name, this->direction, args[0]->b_error ? "failed" : "done"] =
        quantize((timestamp - this->request.start) / 1000);
}

tick-1s, END
/is_due/
{
    /* json latency: disk direction outcome took_us */
    printa("\n%s, %s, %s, in microseconds:%@d", @took);
    trunc(@took);
}

/*
 * bitesize (Disks): How large are each program's requests to the disks?
 *
 * Draws the sizes that the driver got, after the kernel has merged and split them. What the kernel writes back from the
 * page cache goes to the program that last wrote to the file, if that was during the run.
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
    @sizes[owner_name, this->direction] = quantize(this->request.bytes);
}

tick-1s, END
/is_due/
{
    /* json sizes: process? direction bytes */
    printa("\n%s, %s, in bytes:%@d", @sizes);
    trunc(@sizes);
}

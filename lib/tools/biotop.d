/*
 * biotop (Disks): Which processes keep the disks busy?
 *
 * Adds up requests as they are done, and the busiest come last. The bytes are those that were moved. What the kernel
 * writes back from the page cache goes to the process that last wrote to the file, if that was during the run, and
 * otherwise to the kernel's thread.
 */
#include "parts/common.d"

inline int interval = 1; /* --interval N: report every N seconds, or with 0 only at the end */
inline string unfinished_things = "requests";
#include "parts/periodic.d"
#include "parts/unfinished.d"
#include "parts/owner.d"
#include "parts/disk-requests.d"

io:::done
/this->request.start/
{
    this->disk = args[1]->dev_name;
    @bytes[owner_pid, owner_name, this->disk, this->direction] = sum(this->request.bytes - args[0]->b_resid);
    @requests[owner_pid, owner_name, this->disk, this->direction] = count();
    @errors[owner_pid, owner_name, this->disk, this->direction] = sum(args[0]->b_error != 0);
    @mean[owner_pid, owner_name, this->disk, this->direction] = avg((timestamp - this->request.start) / 1000);
}

tick-1s, END
/is_due/
{
    printf("%7s %-15s %-9s %-5s %12s %9s %7s %9s\n", "PID", "PROCESS", "DISK", "DIR", "BYTES", "REQUESTS", "ERRORS",
        "MEAN(us)");
    /* json process: pid? process? disk direction bytes requests errors mean_us */
    printa("%7d %-15s %-9s %-5s %@12d %@9d %@7d %@9d\n", @bytes, @requests, @errors, @mean);
    trunc(@bytes); trunc(@requests); trunc(@errors); trunc(@mean);
}

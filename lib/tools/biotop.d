/*
 * biotop (Disks): Which processes keep the disks busy?
 *
 * Adds up the bytes that each has queued, and the busiest come last. What the kernel writes back from the page cache
 * goes to the process that last wrote to the file, if that was during the run, and otherwise to the kernel's thread.
 * Requests count as they are done. One that was merged from several processes' transfers counts for the first.
 */
#include "parts/common.d"

inline int interval = 1; /* --interval N: report every N seconds, or with 0 only at the end */
inline string unfinished_things = "requests";
#include "parts/periodic.d"
#include "parts/unfinished.d"
#include "parts/owner.d"
#include "parts/disk-requests.d"

/* Operations 0 and 1 are reads and writes. */
sdt:::block_getrq, sdt:::block_bio_frontmerge, sdt:::block_bio_backmerge
/owner_is_watched && (this->bio->bi_opf & 0xff) <= 1 && this->bio->bi_iter.bi_size != 0/
{
    @bytes[owner_pid, owner_name, stringof(this->bio->bi_bdev->bd_disk->disk_name), this->is_write ? "write" : "read"] =
        sum(this->bio->bi_iter.bi_size);
}

io:::done
/this->request.start/
{
    this->disk = args[1]->dev_name;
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

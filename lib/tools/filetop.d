/*
 * filetop (Files): Which files are read and written most, and by whom?
 *
 * Counts the calls that read or write a regular file, and the bytes that they moved, whether or not a disk was needed.
 * The busiest come last. What goes through a mapping or io_uring is not seen.
 */
#pragma D option strsize=4096
#include "parts/common.d"

inline int interval = 1; /* --interval N: report every N seconds, or with 0 only at the end */
#include "parts/periodic.d"

inline int is_regular = arg0 != 0 && (((struct file *)arg0)->f_inode->i_mode & 0170000) == 0100000;

fsinfo:::read, fsinfo:::write
/is_watched && is_regular/
{
    this->path = args[0]->fi_pathname;
    @bytes[pid, process_name, this->path] = sum(args[1]);
    if (probename == "read") {
        @reads[pid, process_name, this->path] = count();
        @read_bytes[pid, process_name, this->path] = sum(args[1]);
    } else {
        @writes[pid, process_name, this->path] = count();
        @written_bytes[pid, process_name, this->path] = sum(args[1]);
    }
}

tick-1s, END
/is_due/
{
    printf("%7s %-15s %12s %8s %12s %8s %12s %s\n", "PID", "PROCESS", "BYTES", "READS", "READ", "WRITES", "WRITTEN",
        "PATH");
    /* json file: pid process path bytes reads read_bytes writes written_bytes */
    printa("%7d %-15s %@12d %@8d %@12d %@8d %@12d %s\n", @bytes, @reads, @read_bytes, @writes, @written_bytes);
    trunc(@bytes); trunc(@reads); trunc(@read_bytes); trunc(@writes); trunc(@written_bytes);
}

/*
 * syncsnoop (Files): Who forces data out to disk, and how long does that take?
 *
 * Shows each call of sync, syncfs, fsync, fdatasync, sync_file_range and msync, as it returns. Writes to a file that
 * was opened with O_SYNC are not among them: fileslower shows those.
 */
#pragma D option strsize=4096
#include "parts/common.d"
#include "parts/clock.d"

inline string unfinished_things = "calls";
#include "parts/unfinished.d"

self uint64_t start;
self int fd;

BEGIN
{
    printf("%8s %7s %-15s %-15s %-8s %10s %s\n", "TIME(ms)", "PID", "PROCESS", "CALL", "ERROR", "TOOK(us)", "PATH");
}

syscall::sync*:entry, syscall::fsync:entry, syscall::fdatasync:entry, syscall::msync:entry
/is_watched/
{
    self->start = timestamp;
    self->fd = probefunc == "sync" || probefunc == "msync" ? -1 : arg0;
    unfinished++;
}

syscall::sync*:return, syscall::fsync:return, syscall::fdatasync:return, syscall::msync:return
/self->start/
{
    /* json sync: time_ms pid process call error? took_us path? */
    printf("%8d %7d %-15s %-15s %-8s %10d %s\n", time_ms, pid, process_name, probefunc, call_error,
        (timestamp - self->start) / 1000, __file[self->fd] != NULL ? fds[self->fd].fi_pathname : "-");
    self->start = self->fd = 0;
    unfinished--;
}

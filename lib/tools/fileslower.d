/*
 * fileslower (Files): Which reads, writes and syncs of files are slow?
 *
 * Shows each such call on a regular file that took long, as it returns. Its time includes any wait for a lock or a CPU.
 * What goes through a mapping or io_uring is not seen.
 */
#pragma D option strsize=4096
#include "parts/common.d"
#include "parts/clock.d"

inline int min_us = 10000; /* --min-us N: show calls of at least N microseconds */
inline string unfinished_things = "calls";
#include "parts/unfinished.d"

self uint64_t start;
self int fd;

inline int is_regular[int fd] = __file[fd] != NULL && (__file[fd]->f_inode->i_mode & 0170000) == 0100000;

BEGIN
{
    printf("%8s %7s %-15s %-15s %10s %-8s %10s %s\n", "TIME(ms)", "PID", "PROCESS", "CALL", "BYTES", "ERROR",
        "TOOK(us)", "PATH");
}

syscall::read:entry, syscall::readv:entry, syscall::pread*:entry, syscall::write:entry, syscall::writev:entry,
syscall::pwrite*:entry, syscall::fsync:entry, syscall::fdatasync:entry, syscall::copy_file_range:entry,
syscall::sendfile:entry
/is_watched && is_regular[this->fd = probefunc == "sendfile" ? arg1 : arg0]/
{
    self->start = timestamp;
    self->fd = this->fd;
    unfinished++;
}

syscall::read:return, syscall::readv:return, syscall::pread*:return, syscall::write:return, syscall::writev:return,
syscall::pwrite*:return, syscall::fsync:return, syscall::fdatasync:return, syscall::copy_file_range:return,
syscall::sendfile:return
/self->start/
{
    this->took_us = (timestamp - self->start) / 1000;
    if (this->took_us >= min_us) {
        /* json call: time_ms pid process call bytes error? took_us path */
        printf("%8d %7d %-15s %-15s %10d %-8s %10d %s\n", time_ms, pid, process_name, probefunc, errno ? 0 : arg0,
            call_error, this->took_us, fds[self->fd].fi_pathname);
    }
    self->start = self->fd = 0;
    unfinished--;
}

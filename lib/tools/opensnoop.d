/*
 * opensnoop (Files): Which files are opened, and which cannot be?
 *
 * Shows each call that opens a file by its path, as it returns. A relative path is made absolute, and links are not
 * followed. What io_uring or a 32-bit program opens is not seen.
 */
#include "parts/common.d"
#include "parts/clock.d"
#include "parts/paths.d"

inline int failed_only = 0; /* --failed: show only those that fail */

self int is_in_call, directory;
self uint64_t path, flags;

inline string mode[uint64_t flags] =
    flags & O_PATH ? "path" : (flags & O_ACCMODE) == O_RDONLY ? "read" :
    (flags & O_ACCMODE) == O_WRONLY ? "write" : "both";

BEGIN
{
    printf("%8s %7s %-15s %4s %-8s %-5s %9s %s\n", "TIME(ms)", "PID", "PROCESS", "FD", "ERROR", "FOR", "FLAGS", "PATH");
}

syscall::open:entry, syscall::creat:entry
/is_watched/
{
    self->is_in_call = 1;
    self->directory = AT_FDCWD;
    self->path = arg0;
    self->flags = probefunc == "open" ? (uint32_t)arg1 : O_WRONLY | O_CREAT | O_TRUNC;
}

syscall::openat:entry, syscall::openat2:entry
/is_watched/
{
    self->is_in_call = 1;
    self->directory = arg0;
    self->path = arg1;
    self->flags = probefunc == "openat" ? (uint32_t)arg2 : arg2;
}

/* Its flags are the start of a struct. */
syscall::openat2:return
/self->is_in_call/
{
    self->flags = cancopyin(self->flags) ? *(userland uint64_t *)self->flags : 0;
}

syscall::open:return, syscall::creat:return, syscall::openat:return, syscall::openat2:return
/self->is_in_call/
{
    if (errno || !failed_only) {
        /* json open: time_ms pid process fd? error? mode flags path */
        printf("%8d %7d %-15s %4d %-8s %-5s %#9o %s\n", time_ms, pid, process_name, arg0, call_error, mode[self->flags],
            self->flags, path_at[self->directory, self->path]);
    }
    self->is_in_call = self->directory = self->path = self->flags = 0;
}

/*
 * statsnoop (Files): Which paths are looked at with stat, access and their kin?
 *
 * Shows each such call as it returns. A relative path is made absolute, and links are not followed. A call that asks
 * about a file that is already open is left out.
 */
#include "parts/common.d"
#include "parts/clock.d"
#include "parts/paths.d"

inline int failed_only = 0; /* --failed: show only those that fail */

self int directory;
self uint64_t path;

BEGIN
{
    printf("%8s %7s %-15s %-10s %-8s %s\n", "TIME(ms)", "PID", "PROCESS", "CALL", "ERROR", "PATH");
}

syscall::stat:entry, syscall::lstat:entry, syscall::statfs:entry, syscall::access:entry
/is_watched/
{
    self->directory = AT_FDCWD;
    self->path = arg0;
}

syscall::newfstatat:entry, syscall::statx:entry, syscall::faccessat:entry, syscall::faccessat2:entry
/is_watched/
{
    self->directory = arg0;
    self->path = arg1;
}

syscall::stat:return, syscall::lstat:return, syscall::statfs:return, syscall::access:return,
syscall::newfstatat:return, syscall::statx:return, syscall::faccessat:return, syscall::faccessat2:return
{
    if (self->path && (errno || !failed_only && cancopyin(self->path) && *(userland char *)self->path != '\0')) {
        /* json stat: time_ms pid process call error? path */
        printf("%8d %7d %-15s %-10s %-8s %s\n", time_ms, pid, process_name, probefunc, call_error,
            path_at[self->directory, self->path]);
    }
    self->directory = self->path = 0;
}

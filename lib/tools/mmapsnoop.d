/*
 * mmapsnoop (Memory): What do processes map into their memory?
 *
 * Shows each call of mmap as it returns. A mapping takes memory only as it is touched. The program itself, its loader
 * and its first stack are mapped by exec, and the heap also grows by brk and mremap: none of those is shown.
 */
#pragma D option strsize=4096
#include "parts/common.d"
#include "parts/clock.d"

self int is_in_call, protection, flags, fd;
self uint64_t bytes;

inline int MAP_SHARED = 0x1;
inline int MAP_ANONYMOUS = 0x20;
inline string access[int bits] = strjoin(bits & 1 ? "r" : "-", strjoin(bits & 2 ? "w" : "-", bits & 4 ? "x" : "-"));

BEGIN
{
    printf("%8s %7s %-15s %14s %12s %-3s %-7s %-7s %s\n", "TIME(ms)", "PID", "PROCESS", "ADDRESS", "BYTES", "FOR",
        "SHARING", "ERROR", "PATH");
}

syscall::mmap:entry
/is_watched/
{
    self->is_in_call = 1;
    self->bytes = arg1;
    self->protection = arg2;
    self->flags = arg3;
    self->fd = arg3 & MAP_ANONYMOUS ? -1 : arg4;
}

syscall::mmap:return
/self->is_in_call/
{
    /* json mapping: time_ms pid process address bytes access sharing error? path? */
    printf("%8d %7d %-15s %#14x %12d %-3s %-7s %-7s %s\n", time_ms, pid, process_name, errno ? 0 : arg0, self->bytes,
        access[self->protection], self->flags & MAP_SHARED ? "shared" : "private", call_error,
        __file[self->fd] != NULL ? fds[self->fd].fi_pathname : "-");
    self->is_in_call = self->protection = self->flags = self->fd = self->bytes = 0;
}

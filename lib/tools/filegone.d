/*
 * filegone (Files): Who removes or renames files and folders?
 *
 * Shows each such call as it returns, with its error if it failed. A relative path is made absolute, and links are not
 * followed. A rename also removes any file that had the new name.
 */
#include "parts/common.d"
#include "parts/clock.d"
#include "parts/paths.d"

self int is_in_call, directory, new_directory;
self uint64_t path, new_path;

BEGIN
{
    printf("%8s %7s %-15s %-6s %-9s %-32s %s\n", "TIME(ms)", "PID", "PROCESS", "ACTION", "ERROR", "PATH", "NEW-PATH");
}

syscall::unlink:entry, syscall::rmdir:entry, syscall::rename:entry
/is_watched/
{
    self->is_in_call = 1;
    self->directory = self->new_directory = AT_FDCWD;
    self->path = arg0;
    self->new_path = arg1;
}

syscall::unlinkat:entry, syscall::renameat:entry, syscall::renameat2:entry
/is_watched/
{
    self->is_in_call = 1;
    self->directory = arg0;
    self->path = arg1;
    self->new_directory = arg2;
    self->new_path = arg3;
}

syscall::unlink:return, syscall::rmdir:return, syscall::rename:return, syscall::unlinkat:return,
syscall::renameat:return, syscall::renameat2:return
/self->is_in_call/
{
    this->renames = index(probefunc, "rename") == 0;
    /* json gone: time_ms pid process action error? path new_path? */
    printf("%8d %7d %-15s %-6s %-9s %-32s %s\n", time_ms, pid, process_name, this->renames ? "rename" : "remove",
        call_error, path_at[self->directory, self->path],
        this->renames ? path_at[self->new_directory, self->new_path] : "-");
    self->is_in_call = self->directory = self->new_directory = self->path = self->new_path = 0;
}

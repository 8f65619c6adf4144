/* /proc/locks is of no use here: a stopped thread has left the lock's queue, and the process named there may be gone
 * while another holds its descriptor. So each process's fdinfo is read instead. */
#include "tools/analyze/hang/kernel_wait.h"

#include "target/process/open_file.h"
#include "target/process/process.h"

#include <fcntl.h>
#include <limits.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

struct request {
    struct snapshot *snapshot;
    int descriptor;
    char path[PATH_MAX]; /* as /proc shows it */
    long inode;
    /* Whether a descriptor for the same file, with this text in fdinfo, stands in the way. */
    bool (*is_held_by)(const struct request *request, pid_t process, const struct text *information);
    bool writes;
    bool is_flock;
    bool is_per_process;  /* a process never waits for its own locks of this kind */
    const char *own_lock; /* the line for a lock that the waiting descriptor already has, or NULL */
    uint64_t first, last; /* the bytes that are wanted */
    pid_t child;          /* the inner id of the one that is waited for, or not above 0 for any */
};

static bool read_link(int directory, int descriptor, char path[PATH_MAX])
{
    char name[32];
    (void)snprintf(name, sizeof name, "fd/%d", descriptor);
    ssize_t length = readlinkat(directory, name, path, PATH_MAX - 1);
    path[length < 0 ? 0 : length] = '\0';
    return length > 0;
}

static void read_information(int directory, int descriptor, struct text *out)
{
    char name[32];
    (void)snprintf(name, sizeof name, "fdinfo/%d", descriptor);
    error_free(procfs_read(directory, name, out));
}

static bool holds_file(const struct request *request, pid_t process, int directory)
{
    SCOPED(arena_free) struct arena arena = {0};
    struct ids descriptors = {0};
    SCOPED(procfs_release_living) struct living living = procfs_find_living(directory);
    error_free(procfs_list(living.directory, "fd", &arena, &descriptors));
    VECTOR_EACH(descriptor, &descriptors) {
        char path[PATH_MAX];
        if (!read_link(living.directory, *descriptor, path) || !string_equals(path, request->path))
            continue;
        SCOPED(text_free) struct text information = {0};
        read_information(living.directory, *descriptor, &information);
        if (procfs_number(&information, "\nino:") == request->inode &&
            request->is_held_by(request, process, &information))
            return true;
    }
    return false;
}

static bool is_awaited_child(const struct request *request, pid_t process, int directory)
{
    (void)process;
    SCOPED(text_free) struct text status = {0};
    error_free(procfs_read(directory, "status", &status));
    return procfs_number(&status, "\nPPid:") == request->snapshot->id &&
           (request->child <= 0 || procfs_inner_id(&status) == request->child);
}

static struct ids find_processes(const struct request *request, bool (*test)(const struct request *, pid_t, int))
{
    SCOPED(arena_free) struct arena arena = {0};
    struct ids all = {0};
    struct ids found = {0};
    error_free(procfs_list(AT_FDCWD, "/proc", &arena, &all));
    VECTOR_EACH(id, &all) {
        SCOPED(descriptor_close) int directory = open(arena_format(&arena, "/proc/%d", *id), O_PATH | O_CLOEXEC);
        if (directory >= 0 && test(request, *id, directory))
            VECTOR_PUSH(&request->snapshot->arena, &found, *id);
    }
    return found;
}

static bool is_other_end(const struct request *request, pid_t process, const struct text *information)
{
    (void)process;
    const char *flags = strstr(text_string(information), "\nflags:");
    long mode = flags ? strtol(flags + strlen("\nflags:"), NULL, 8) & O_ACCMODE : -1;
    return mode == O_RDWR || mode == (request->writes ? O_RDONLY : O_WRONLY);
}

/* Such as "lock:  1: POSIX  ADVISORY  WRITE 4711 fe:00:1234 0 EOF". */
static bool has_conflicting_lock(const struct request *request, pid_t process, const struct text *information)
{
    for (const char *line = text_string(information); (line = strstr(line, "\nlock:")); line++) {
        char lock_class[16];
        char type[16];
        char first[24];
        char last[24];
        if (sscanf(line, " lock: %*s %15s %*s %15s %*s %*s %23s %23s", lock_class, type, first, last) != 4)
            continue;
        bool is_own = process == request->snapshot->id &&
                      (request->is_per_process ? string_equals(lock_class, "POSIX")
                                               : request->own_lock && string_starts_with(line, request->own_lock));
        bool overlaps = strtoull(first, NULL, 10) <= request->last &&
                        (string_equals(last, "EOF") || strtoull(last, NULL, 10) >= request->first);
        if (!is_own && overlaps && string_equals(lock_class, "FLOCK") == request->is_flock &&
            (request->writes || string_equals(type, "WRITE")))
            return true;
    }
    return false;
}

static bool identify_file(struct request *request)
{
    if (!request->snapshot->process)
        return false;
    SCOPED(procfs_release_living)
    struct living living = procfs_find_living(process_directory(request->snapshot->process));
    SCOPED(text_free) struct text information = {0};
    read_information(living.directory, request->descriptor, &information);
    request->inode = procfs_number(&information, "\nino:");
    const char *lock = strstr(text_string(&information), "\nlock:");
    request->own_lock = lock ? arena_copy(&request->snapshot->arena, lock, strcspn(lock + 1, "\n") + 1) : NULL;
    return read_link(living.directory, request->descriptor, request->path);
}

/* Handlers of faults, and of the C library's own signals, wake nobody. */
bool kernel_wait_handles_signals(const struct process *process, int except)
{
    static const int outside[] = {SIGHUP, SIGINT, SIGQUIT, SIGUSR1, SIGUSR2, SIGALRM, SIGTERM, SIGCHLD, SIGIO};
    SCOPED(text_free) struct text status = {0};
    error_free(procfs_read(process_directory(process), "status", &status));
    const char *line = strstr(text_string(&status), "\nSigCgt:");
    uint64_t caught = line ? strtoull(line + strlen("\nSigCgt:"), NULL, 16) : 0;
    for (size_t index = 0; index < COUNT_OF(outside); index++)
        if (outside[index] != except && caught >> (outside[index] - 1) & 1)
            return true;
    return caught >> SIGRTMIN != 0;
}

static struct wait pipe_wait(struct request *request, bool writes)
{
    if (!identify_file(request) || !string_starts_with(request->path, "pipe:["))
        return (struct wait){WAIT_CALL};
    request->writes = writes;
    request->is_held_by = is_other_end;
    struct wait wait = {
        WAIT_PIPE, arena_format(&request->snapshot->arena, "%s %s", writes ? "room in" : "data from", request->path),
        .processes = find_processes(request, holds_file)};
    VECTOR_EACH(id, &wait.processes)
        if (!writes && *id == request->snapshot->id)
            wait.handler_may_end = kernel_wait_handles_signals(request->snapshot->process, 0);
    return wait;
}

static struct wait lock_wait(struct request *request)
{
    struct arena *arena = &request->snapshot->arena;
    if (!identify_file(request))
        return (struct wait){WAIT_FILE_LOCK, arena_format(arena, "a lock on descriptor %d", request->descriptor)};
    request->is_held_by = has_conflicting_lock;
    return (struct wait){WAIT_FILE_LOCK, arena_format(arena, "a lock on %s", request->path),
                         .processes = find_processes(request, holds_file)};
}

static struct wait record_lock_wait(struct request *request, int command, uint64_t address)
{
    struct flock lock = {.l_type = F_WRLCK};
    if (command != F_SETLKW && command != F_OFD_SETLKW)
        return (struct wait){WAIT_CALL};
    if (snapshot_read(request->snapshot, address, &lock, sizeof lock) && lock.l_whence == SEEK_SET && lock.l_len >= 0) {
        request->first = lock.l_start;
        request->last = lock.l_len ? request->first + lock.l_len - 1 : UINT64_MAX;
    }
    request->writes = lock.l_type == F_WRLCK;
    request->is_per_process = command == F_SETLKW;
    return lock_wait(request);
}

static struct wait child_wait(struct request *request, pid_t child)
{
    request->child = child;
    struct wait wait = {WAIT_CHILD, "the end of a child"};
    if (request->snapshot->process)
        wait.processes = find_processes(request, is_awaited_child);
    return wait;
}

/* A server of datagrams waits in recv() as others do in accept(). On a stream it may be a reply that is awaited. */
static struct wait receive_wait(const struct snapshot *snapshot, const struct thread *thread, int descriptor)
{
    struct open_file file = snapshot->process ? open_file_examine(thread->id, descriptor) : (struct open_file){0};
    return (struct wait){file.kind == OPEN_DATAGRAMS || file.kind == OPEN_TERMINAL ? WAIT_INPUT : WAIT_CALL};
}

/* Events come through descriptors without a file, such as eventfd's, inotify's and signalfd's. */
static struct wait read_wait(struct request *request, const struct thread *thread)
{
    struct wait wait = pipe_wait(request, false);
    if (wait.kind == WAIT_PIPE)
        return wait;
    return string_starts_with(request->path, "anon_inode:")
               ? (struct wait){WAIT_INPUT}
               : receive_wait(request->snapshot, thread, request->descriptor);
}

struct wait kernel_wait_examine(struct snapshot *snapshot, const struct thread *thread, long call)
{
    uint64_t arguments[ARGUMENT_REGISTERS];
    thread_call_arguments(thread, arguments);
    struct request request = {snapshot, (int)arguments[0], .last = UINT64_MAX};
    switch (call) {
    case SYS_read:
    case SYS_readv:
        return read_wait(&request, thread);
    case SYS_recvfrom:
    case SYS_recvmsg:
    case SYS_recvmmsg:
        return receive_wait(snapshot, thread, request.descriptor);
    case SYS_write:
    case SYS_writev:
        return pipe_wait(&request, true);
    case SYS_flock:
        request.is_flock = true;
        request.writes = arguments[1] & LOCK_EX;
        return lock_wait(&request);
    case SYS_fcntl:
        return record_lock_wait(&request, (int)arguments[1], arguments[2]);
    case SYS_wait4:
        return child_wait(&request, (pid_t)arguments[0]);
    case SYS_waitid:
        return child_wait(&request, (int)arguments[0] == P_PID ? (pid_t)arguments[1] : 0);
    default:
        return (struct wait){WAIT_CALL};
    }
}

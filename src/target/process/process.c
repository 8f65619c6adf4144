#include "target/process/process.h"

#include "image/elf/elf_image.h"
#include "target/process/known_filters.h"
#include "target/process/launch.h"
#include "target/process/live_space.h"
#include "target/process/procfs.h"
#include "target/ptrace/freeze.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ptrace.h>
#include <sys/wait.h>
#include <unistd.h>

enum { MOST_RETIRED = 128 };

struct process {
    pid_t id;
    int pidfd, directory;
    struct space *space;
    struct freeze *stragglers;
    struct shown_filters shown_filters;
    bool was_launched, is_held, has_run, is_spared, has_ended, is_retired;
    struct process_end end;
};

struct processes {
    VECTOR_OF(struct process *);
    size_t retired_count;
    struct elf_pool pool;
    struct rlimit original_limit;
    struct arena arena;
};

struct processes *processes_create(void)
{
    struct processes *processes = memory_allocate(1, sizeof *processes);
    getrlimit(RLIMIT_NOFILE, &processes->original_limit);
    rlim_t most = processes->original_limit.rlim_max;
    setrlimit(RLIMIT_NOFILE, &(struct rlimit){most, most});
    return processes;
}

/* A child's id cannot pass to another process before it is reaped, so it is safe to signal. */
static void close_process(struct process *process)
{
    if (process->was_launched && !process->is_spared && !process_has_ended(process, NULL)) {
        kill(process->id, SIGKILL);
        while (!freeze_release_stragglers(process))
            usleep(1000);
        int status = 0;
        while (TEMP_FAILURE_RETRY(waitpid(process->id, &status, 0)) > 0 && WIFSTOPPED(status))
            continue;
    }
    freeze_forget_stragglers(process);
    arena_free(&process->shown_filters.arena);
    space_destroy(process->space);
    descriptor_close(&process->pidfd);
    descriptor_close(&process->directory);
}

void processes_destroy(struct processes *processes)
{
    if (!processes)
        return;
    VECTOR_EACH(process, processes) {
        close_process(*process);
        free(*process);
    }
    setrlimit(RLIMIT_NOFILE, &processes->original_limit);
    arena_free(&processes->arena);
    free(processes);
}

static struct error *look_into(struct processes *processes, struct process *process, const char *name)
{
    TRY(procfs_open(process->id, &process->pidfd, &process->directory));
    TRY(procfs_check_traceable(process->directory, name));
    process->space = live_space_create(process->directory, &processes->pool);
    return NULL;
}

/* Adds the process to the set, or after an error closes it. */
static struct error *admit(struct processes *processes, struct process *process, struct error *error,
                           struct process **out)
{
    if (error) {
        close_process(process);
        return error;
    }
    *out = memory_allocate(1, sizeof *process);
    **out = *process;
    VECTOR_PUSH(&processes->arena, processes, *out);
    return NULL;
}

struct error *processes_adopt(struct processes *processes, pid_t id, struct process **out)
{
    SCOPED(text_free) struct text name = {0};
    text_format(&name, "process %d", id);
    struct process process = {.id = id, .pidfd = -1, .directory = -1};
    struct error *error = look_into(processes, &process, text_string(&name));
    if (!error)
        error = error_prefix(space_refresh(process.space), "cannot inspect process %d", id);
    return admit(processes, &process, error, out);
}

struct error *processes_open(struct processes *processes, pid_t id, struct process **out)
{
    *out = processes_find(processes, id);
    return *out ? NULL : processes_adopt(processes, id, out);
}

static struct error *examine(struct processes *processes, struct process *process, pid_t thread)
{
    TRY(procfs_open(process->id, &process->pidfd, &process->directory));
    if (thread) {
        descriptor_close(&process->directory);
        process->directory = procfs_open_thread(thread);
        if (process->directory < 0)
            return error_system(errno, "cannot find thread %d in /proc", thread);
    }
    SCOPED(text_free) struct text name = {0};
    text_format(&name, "process %d", process->id);
    SCOPED(procfs_release_living) struct living living = procfs_find_living(process->directory);
    TRY(procfs_check_traceable(living.directory, text_string(&name)));
    process->space = live_space_create(process->directory, &processes->pool);
    return error_prefix(space_refresh(process->space), "cannot inspect process %d", process->id);
}

struct error *processes_examine(struct processes *processes, pid_t id, pid_t thread, struct process **out)
{
    struct process process = {.id = id, .pidfd = -1, .directory = -1};
    *out = processes_find(processes, id);
    return *out ? NULL : admit(processes, &process, examine(processes, &process, thread), out);
}

void processes_retire(struct processes *processes, struct process *process)
{
    descriptor_close(&process->pidfd);
    process->is_retired = true;
    if (++processes->retired_count <= MOST_RETIRED)
        return;
    struct process **oldest = processes->items;
    while (!(*oldest)->is_retired)
        oldest++;
    close_process(*oldest);
    free(*oldest);
    memmove(oldest, oldest + 1, (processes->items + --processes->count - oldest) * sizeof(void *));
    processes->retired_count--;
}

struct error *processes_launch(struct processes *processes, char *const *arguments, struct process **out)
{
    if (!arguments[0])
        return error_new("the command to run is empty");
    struct process process = {.pidfd = -1, .directory = -1, .is_held = true};
    struct error *error = launch_start(arguments, &processes->original_limit, &process.id);
    process.was_launched = process.id > 0;
    if (!error)
        error = look_into(processes, &process, "it");
    if (!error)
        error = launch_advance(process.id, process.directory, process.space);
    return admit(processes, &process, error_prefix(error, "cannot run %s", arguments[0]), out);
}

struct process *processes_at(const struct processes *processes, size_t index)
{
    return index < processes->count ? processes->items[index] : NULL;
}

struct process *processes_find(const struct processes *processes, pid_t id)
{
    for (size_t index = processes->count; index-- > 0;)
        if (processes->items[index]->id == id)
            return processes->items[index];
    return NULL;
}

void processes_refresh(struct processes *processes)
{
    VECTOR_EACH(process, processes)
        if (!(*process)->has_ended)
            error_free(space_refresh((*process)->space));
}

void processes_release_stragglers(struct processes *processes)
{
    VECTOR_EACH(process, processes)
        freeze_release_stragglers(*process);
}

struct freeze **process_stragglers(struct process *process)
{
    return &process->stragglers;
}

struct shown_filters *process_shown_filters(struct process *process)
{
    return &process->shown_filters;
}

pid_t process_id(const struct process *process)
{
    return process->id;
}

int process_descriptor(const struct process *process)
{
    return process->pidfd;
}

struct space *process_space(struct process *process)
{
    return process->space;
}

int process_directory(const struct process *process)
{
    return process->directory;
}

struct error *process_open_memory(const struct process *process, int *out)
{
    SCOPED(procfs_release_living) struct living living = procfs_find_living(process->directory);
    *out = openat(living.directory, "mem", O_RDWR | O_CLOEXEC);
    return *out < 0 ? error_system(errno, "cannot open the memory of process %d", process->id) : NULL;
}

bool process_is_held(const struct process *process)
{
    return process->is_held;
}

bool process_was_launched(const struct process *process)
{
    return process->was_launched;
}

struct error *process_release(struct process *process)
{
    if (!process->is_held)
        return NULL;
    /* ESRCH means that something has killed it meanwhile, which its pidfd will tell. */
    bool is_released = ptrace(PTRACE_DETACH, process->id, NULL, NULL) == 0;
    if (!is_released && errno != ESRCH)
        return error_system(errno, "cannot release process %d", process->id);
    /* Its parent hears of that only after we have. */
    if (!is_released && !process->was_launched)
        TEMP_FAILURE_RETRY(waitpid(process->id, NULL, __WALL));
    process->is_held = false;
    return NULL;
}

bool process_has_never_run(const struct process *process)
{
    return process->is_held && !process->has_run;
}

void process_hold(struct process *process)
{
    process->is_held = process->has_run = true;
}

void process_take_over(struct process *process)
{
    process->is_held = false;
}

void process_spare(struct process *process)
{
    process->is_spared = true;
}

bool process_has_ended(struct process *process, struct process_end *out)
{
    if (!process->has_ended && poll(&(struct pollfd){.fd = process->pidfd, .events = POLLIN}, 1, 0) > 0) {
        process->has_ended = true;
        int status = 0;
        if (process->was_launched && waitpid(process->id, &status, WNOHANG) > 0)
            process->end = (struct process_end){.status = WIFEXITED(status) ? WEXITSTATUS(status) : 0,
                                                .signal = WIFSIGNALED(status) ? WTERMSIG(status) : 0};
    }
    if (out)
        *out = process->end;
    return process->has_ended;
}

#include "target/process/process.h"

#include "target/process/known_filters.h"
#include "target/process/launch.h"
#include "target/process/live_space.h"
#include "target/process/procfs.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/ptrace.h>
#include <sys/wait.h>
#include <unistd.h>

struct process {
    pid_t id;
    int pidfd, directory;
    struct space *space;
    struct freeze *stragglers;
    struct known_filters known_filters;
    bool was_launched, is_held, has_run, is_spared, has_ended, is_retired, has_had_children;
    struct process_end end;
};

bool process_kill(struct process *process)
{
    if (!process->was_launched || process->is_spared || process_has_ended(process, NULL))
        return false;
    /* A child's id cannot pass to another process before it is reaped, so it is safe to signal. */
    kill(process->id, SIGKILL);
    return true;
}

void process_destroy(struct process *process)
{
    if (process_kill(process))
        for (int status = 0; TEMP_FAILURE_RETRY(waitpid(process->id, &status, 0)) > 0 && WIFSTOPPED(status);)
            continue;
    known_filters_free(&process->known_filters);
    space_destroy(process->space);
    descriptor_close(&process->pidfd);
    descriptor_close(&process->directory);
    free(process);
}

static struct process *create(pid_t id)
{
    struct process *process = memory_allocate(1, sizeof *process);
    *process = (struct process){.id = id, .pidfd = -1, .directory = -1};
    return process;
}

/* Gives the process to the caller, or after an error destroys it. */
static struct error *hand_over(struct process *process, struct error *error, struct process **out)
{
    if (error)
        process_destroy(process);
    else
        *out = process;
    return error;
}

static struct error *open_launched(struct process *process, struct elf_pool *pool)
{
    TRY(procfs_open(process->id, &process->pidfd, &process->directory));
    TRY(procfs_check_traceable(process->directory, "it"));
    process->space = live_space_create(process->directory, pool);
    return NULL;
}

static struct error *examine(struct process *process, pid_t thread, struct lineage lineage, struct elf_pool *pool)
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
    TRY(procfs_check_traceable(process->directory, text_string(&name)));
    process->space = live_space_create(process->directory, pool);
    return error_prefix(lineage.parent
                            ? live_space_start_from(process->space, lineage.parent->space, lineage.is_newborn)
                            : space_refresh(process->space),
                        "cannot inspect process %d", process->id);
}

struct error *process_open(pid_t id, pid_t thread, struct lineage lineage, struct elf_pool *pool, struct process **out)
{
    struct process *process = create(id);
    return hand_over(process, examine(process, thread, lineage, pool), out);
}

struct error *process_launch(char *const *arguments, bool loads, const struct rlimit *descriptor_limit,
                             struct elf_pool *pool, struct process **out)
{
    if (!arguments[0])
        return error_new("the command to run is empty");
    struct process *process = create(0);
    process->is_held = true;
    struct error *error = launch_start(arguments, descriptor_limit, &process->id);
    process->was_launched = process->id > 0;
    if (!error)
        error = open_launched(process, pool);
    if (!error)
        error = loads ? launch_advance(process->id, process->directory, process->space) : space_refresh(process->space);
    return hand_over(process, error_prefix(error, "cannot run %s", arguments[0]), out);
}

struct error *process_pass_wrapper(struct process *process)
{
    struct error *error = launch_await_exec(process->id);
    struct process_end end;
    if (error && process_has_ended(process, &end) && !end.signal) {
        error_free(error);
        return error_new("it exited with status %d before it had started a program", end.status);
    }
    TRY(error);
    TRY(procfs_check_traceable(process->directory, "the program that it starts"));
    return launch_advance(process->id, process->directory, process->space);
}

void process_retire(struct process *process)
{
    descriptor_close(&process->pidfd);
    process->is_retired = true;
}

bool process_is_retired(const struct process *process)
{
    return process->is_retired;
}

void process_refresh(struct process *process)
{
    if (!process->has_ended)
        error_free(space_refresh(process->space));
}

struct freeze **process_stragglers(struct process *process)
{
    return &process->stragglers;
}

struct known_filters *process_known_filters(struct process *process)
{
    return &process->known_filters;
}

pid_t process_id(const struct process *process)
{
    return process->id;
}

pid_t process_living_thread(const struct process *process)
{
    SCOPED(procfs_release_living) struct living living = procfs_find_living(process->directory);
    return living.thread ?: process->id;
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

bool process_has_had_children(const struct process *process)
{
    return process->has_had_children || procfs_has_had_children(process->directory);
}

static void reap(struct process *process)
{
    int status = 0;
    process->has_had_children = process_has_had_children(process);
    uint64_t start_time = procfs_start_time(process->directory);
    if (waitpid(process->id, &status, WNOHANG) > 0)
        process->end = (struct process_end){WIFEXITED(status) ? WEXITSTATUS(status) : 0,
                                            WIFSIGNALED(status) ? WTERMSIG(status) : 0, start_time};
}

bool process_has_ended(struct process *process, struct process_end *out)
{
    if (!process->has_ended && poll(&(struct pollfd){.fd = process->pidfd, .events = POLLIN}, 1, 0) > 0) {
        process->has_ended = true;
        if (process->was_launched)
            reap(process);
    }
    if (out)
        *out = process->end;
    return process->has_ended;
}

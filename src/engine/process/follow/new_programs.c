/* Only one run can hold a thread through its exec. Any other waits until that run has let the process go, and comes in
 * while the new program's loader is calling the first. */
#include "engine/process/follow/new_programs.h"

#include "base/clock.h"
#include "engine/patched/locks.h"
#include "engine/process/follow/mailbox.h"
#include "engine/process/patch/mappings.h"
#include "target/process/exec.h"
#include "target/process/live_space.h"

#include <errno.h>
#include <sys/stat.h>
#include <unistd.h>

#define PATIENCE (2 * SECOND)
enum { NAP_MICROSECONDS = 100 };

struct memories {
    bool has_ours, has_others;
};

static struct memories memories_of(const struct process_engine *engine, const struct tracee *tracee)
{
    SCOPED(arena_free) struct arena arena = {0};
    struct memories found = {0};
    struct mappings mappings = {0};
    struct stat file = {0};
    fstat(engine->data_file, &file);
    error_free(mappings_read(process_directory(tracee->process), &arena, &mappings));
    VECTOR_EACH(mapping, &mappings)
        if (mapping->kind == MAPPING_OUR_DATA)
            *(mapping->inode == file.st_ino ? &found.has_ours : &found.has_others) = true;
    return found;
}

/* An exec gives the thread the id of its process. */
static bool is_held(const struct tracee *tracee, pid_t thread)
{
    SCOPED(text_free) struct text status = {0};
    int directory = process_directory(tracee->process);
    struct error *error = procfs_read_thread(directory, thread, "status", &status);
    error_free(error ? procfs_read(directory, "status", &status) : NULL);
    error_free(error);
    return procfs_number(&status, "\nTracerPid:") > 0;
}

/* Then its exec has failed, and it is trying another. */
static bool calls_again(struct rt_mailbox *mailbox, pid_t thread)
{
    struct rt_call call;
    for (const struct rt_call *shared = mailbox->calls; shared < mailbox->calls + RT_CALLS; shared++)
        if (mailbox_peek(shared, &call) && call.thread == (uint32_t)thread)
            return true;
    return false;
}

static struct error *follow_behind(const struct update *update, struct tracee *tracee, struct rt_call *shared,
                                   const struct rt_call *call)
{
    struct process *process = tracee->process;
    pid_t thread = (pid_t)call->thread;
    __attribute__((unused)) SCOPED(descriptor_close) int claim = claim_new_program(process);
    mailbox_answer(shared, call, 0);
    for (uint64_t end = clock_now() + PATIENCE;
         is_held(tracee, thread) && !calls_again(update->engine->mailbox, thread) && clock_now() < end;)
        usleep(NAP_MICROSECONDS);
    if (memories_of(update->engine, tracee).has_ours)
        return NULL;
    update_forget_program(update->engine, tracee);
    TRY(update_program(update, tracee, true));
    if (tracee->sets.count && !live_space_loader(process_space(process), process_directory(process)))
        warn_user(&update->engine->setup.warner,
                  "missed the first firings of the program that process %d has run: another fathom follows it too",
                  process_id(process));
    return NULL;
}

struct error *new_programs_follow(const struct update *update, struct tracee *tracee, struct rt_call *shared,
                                  const struct rt_call *call)
{
    struct process *process = tracee->process;
    if (geteuid() != 0 && exec_is_privileged(process, call->number, call->address)) {
        tracee_abandon(tracee);
        return error_new("its new program is set-user-id, or raises privileges in another way");
    }
    struct error *error = exec_intercept((pid_t)call->thread);
    if (error && error->number == EPERM && memories_of(update->engine, tracee).has_others) {
        error_free(error);
        return follow_behind(update, tracee, shared, call);
    }
    TRY(error);
    mailbox_answer(shared, call, 0);
    if (!exec_await(process, (pid_t)call->thread))
        return NULL;
    update_forget_program(update->engine, tracee);
    error = update_program(update, tracee, true);
    descriptor_close(&tracee->lock);
    return error_first(error, process_release(process));
}

void new_programs_await_others(const struct tracee *tracee)
{
    for (uint64_t end = clock_now() + PATIENCE / 4; is_new_program_claimed(tracee->process) && clock_now() < end;)
        usleep(NAP_MICROSECONDS);
}

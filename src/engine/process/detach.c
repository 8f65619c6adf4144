#include "engine/process/detach.h"

#include "base/clock.h"
#include "engine/patched/locks.h"
#include "engine/process/assemble.h"
#include "engine/process/patch/mappings.h"
#include "engine/process/patch/uninstall.h"
#include "engine/process/storage/stuck_firings.h"
#include "target/process/processes.h"
#include "target/process/procfs.h"

#include <errno.h>
#include <fcntl.h>

static void tell_remains(const struct process_engine *engine, pid_t id, const struct remains *remains)
{
    SCOPED(text_free) struct text jumps = {0};
    if (remains->is_borne && engine->group->borne_count++)
        return;
    if (remains->patches)
        text_format(&jumps, "%zu patches to its code and ", remains->patches);
    warn_user(&engine->setup.warner, "process %d keeps %s%llu kB of fathom's mappings, which do nothing: %s", id,
              text_string(&jumps), (unsigned long long)remains->size >> 10, remains->reason);
}

/* For a process that can no longer be looked into. */
static struct remains count_all(const struct process_engine *engine, const struct tracee *tracee)
{
    struct remains remains = {.size = engine->data_size + tracee->own_size};
    VECTOR_EACH(area, &tracee->areas) {
        remains.size += area->size;
        remains.patches += area->patch_count;
    }
    return remains;
}

void detach_process(struct process_engine *engine, struct tracee *tracee)
{
    struct process *process = tracee->process;
    struct remains remains = {0};
    bool is_in = tracee_has_our_code(tracee) && !process_has_ended(process, NULL);
    struct error *error = !is_in ? NULL : tracee_lock(tracee) ?: uninstall(process, tracee_runtime(tracee), &remains);
    if (error && !remains.size)
        remains = count_all(engine, tracee);
    if (error)
        remains.reason = error->message;
    if (remains.size && !(error && error->number == ESRCH) && !process_has_ended(process, NULL))
        tell_remains(engine, process_id(process), &remains);
    error_free(error);
    if (is_in)
        freeze_tell_remains(process, &engine->setup.warner);
    if (!remains.size)
        limits_restore(process, &tracee->limits);
    if (tracee->state != TRACEE_UNPATCHED && (!remains.size || remains.is_idle || process_has_ended(process, NULL)))
        stuck_firings_release(engine, tracee);
    detach_forget(engine, tracee);
}

void detach_forget(struct process_engine *engine, struct tracee *tracee)
{
    struct process *adopted = tracee->is_adopted ? tracee->process : NULL;
    tracee_destroy(&engine->tracees, tracee);
    if (adopted)
        processes_retire(engine->setup.sets->processes, adopted);
}

struct caller {
    const struct process_engine *engine;
    const struct addresses *addresses;
    pid_t thread;
};

static bool end_watch(const struct injector *injector, const void *context)
{
    const struct caller *caller = context;
    return support_end_watch(injector, caller->thread, caller->addresses->code, caller->engine->code_size_limit,
                             assemble_stack_size(caller->engine, caller->addresses->is_go));
}

void detach_at_once(const struct process_engine *engine, struct tracee *tracee, pid_t thread)
{
    const struct caller caller = {engine, &tracee->addresses, thread};
    error_free(
        tracee_lock(tracee)
            ?: uninstall_with_waiter(tracee->process, tracee_runtime(tracee), (struct waiter){end_watch, &caller}));
}

static bool has_our_runtime_mapping(const struct process_engine *engine, pid_t id)
{
    SCOPED(arena_free) struct arena arena = {0};
    SCOPED(descriptor_close) int directory = procfs_open_thread(id);
    struct mappings mappings = {0};
    if (directory >= 0 && procfs_start_time(directory) >= engine->group->start_time)
        error_free(mappings_read(directory, &arena, &mappings));
    VECTOR_EACH(mapping, &mappings)
        VECTOR_EACH(inode, &engine->group->code_inodes)
            if (mapping->kind == MAPPING_OUR_CODE && mapping->inode == *inode)
                return true;
    return false;
}

static void detach_child(struct process_engine *engine, pid_t id)
{
    struct processes *processes = processes_create();
    struct process *process = NULL;
    struct remains remains = {0};
    SCOPED(descriptor_close) int lock = -1;
    struct error *error = processes_examine(processes, id, 0, &process);
    if (!error)
        error = lock_process(process, &lock);
    if (!error)
        error = uninstall(process, 0, &remains);
    bool is_there = (error || remains.size) && has_our_runtime_mapping(engine, id);
    remains.reason = error ? error->message : remains.reason;
    if (is_there && remains.size)
        tell_remains(engine, id, &remains);
    else if (is_there)
        warn_user(&engine->setup.warner, "process %d keeps the patches of its parent, which do nothing: %s", id,
                  remains.reason);
    error_free(error);
    processes_destroy(processes);
}

/* A child may have got another parent, so all the processes that are younger than the trace are looked at. One may fork
 * just before it is reached, so that is done until there are no new ones. */
void detach_children(struct process_engine *engine, const struct ids *done)
{
    enum { MOST_ROUNDS = 8 };
    SCOPED(arena_free) struct arena arena = {0};
    struct table seen = {0};
    VECTOR_EACH(id, done)
        *table_slot(&seen, &arena, id, sizeof *id) = engine;
    bool has_found = engine->group->code_inodes.count;
    for (unsigned round = 0; round < MOST_ROUNDS && has_found; round++) {
        struct ids ids = {0};
        has_found = false;
        error_free(procfs_list(AT_FDCWD, "/proc", &arena, &ids));
        VECTOR_EACH(id, &ids) {
            void **slot = table_slot(&seen, &arena, id, sizeof *id);
            if (!*slot && has_our_runtime_mapping(engine, *id)) {
                detach_child(engine, *id);
                has_found = true;
            }
            *slot = engine;
        }
    }
    if (engine->group->borne_count > 1)
        warn_user(&engine->setup.warner, "the same goes for %zu other process%s", engine->group->borne_count - 1,
                  engine->group->borne_count > 2 ? "es" : "");
    engine->group->borne_count = 0;
}

#include "engine/process/engine.h"

#include "engine/patched/locks.h"
#include "engine/process/assemble.h"
#include "engine/process/detach.h"
#include "engine/process/follow/mailbox.h"
#include "engine/process/follow/mailbox_server.h"
#include "engine/process/follow/members.h"
#include "engine/process/follow/missed_loads.h"
#include "engine/process/follow/update.h"
#include "engine/process/patch/file_ranges.h"
#include "engine/process/patch/install.h"
#include "engine/process/patch/uninstall.h"
#include "engine/process/preflight.h"
#include "engine/process/storage/shared_memory.h"
#include "engine/process/storage/stuck_firings.h"
#include "engine/process/timer_thread.h"
#include "engine/process/tracer_probes.h"
#include "engine/process/users.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static struct process_engine *process_engine_of(struct engine *engine)
{
    return (struct process_engine *)engine;
}

static struct error *fire(struct engine *base, const struct enabled_probe *probe)
{
    struct process_engine *engine = process_engine_of(base);
    if (!tracer_probes_fire(engine, probe, enabled_kind(probe) == SITE_END ? RT_FIRING_ENDING : 0, 0))
        return error_new("cannot run %s: other firings hold all the scratch areas", probe->probe->name.name);
    VECTOR_EACH(other, engine->group)
        if (*other != engine)
            shared_memory_copy_globals(*other, engine);
    return NULL;
}

static struct error *start(struct engine *base)
{
    struct process_engine *engine = process_engine_of(base);
    engine->group->has_started = true;
    timer_thread_start_ticking(engine);
    return NULL;
}

/* A firing that is under way may need the timer thread's answer. */
static void detach_engine(struct process_engine *engine, struct ids *left)
{
    enum { MOST_NAPS = 50, NAP_MICROSECONDS = 1000 };
    for (unsigned naps = 0; engine->timer_thread && naps < MOST_NAPS && !firings_have_ended(engine); naps++)
        usleep(NAP_MICROSECONDS);
    timer_thread_destroy(engine);
    if (engine->mailbox)
        mailbox_close(engine->mailbox);
    VECTOR_EACH(tracee, &engine->tracees)
        VECTOR_PUSH(&engine->group->arena, left, process_id((*tracee)->process));
}

/* No process is to wait for the tracer while that is busy with the others. */
static void detach(struct engine *base)
{
    struct engine_group *group = process_engine_of(base)->group;
    struct ids left = {0};
    code_map_cache_end_turns(&group->code_map_cache);
    VECTOR_EACH(engine, group)
        detach_engine(*engine, &left);
    VECTOR_EACH(engine, group)
        while ((*engine)->tracees.count)
            detach_process(*engine, (*engine)->tracees.items[(*engine)->tracees.count - 1]);
    detach_children(group->first, &left);
    group->code_inodes.count = 0;
}

static uint64_t count_missed(struct engine *base)
{
    return process_engine_of(base)->missed_ticks;
}

static void count_values(struct engine *base, uint64_t *counts)
{
    shared_memory_count_values(process_engine_of(base), counts);
}

static void serve(struct engine *base)
{
    mailbox_serve(process_engine_of(base));
}

static void review(struct engine *base)
{
    struct process_engine *engine = process_engine_of(base);
    missed_loads_review(engine);
    shared_memory_free_ended(engine);
    SCOPED(arena_free) struct arena arena = {0};
    struct probed_files dead =
        engine_is_first(engine) ? probed_files_find_dead(&engine->group->files, &arena) : (struct probed_files){0};
    VECTOR_EACH(file, &dead)
        probed_files_remove(&engine->group->files, *file);
}

static void tend(struct engine *base)
{
    struct process_engine *engine = process_engine_of(base);
    file_ranges_serve(engine);
    update_forget_ended(engine);
    if (engine_is_first(engine))
        members_search(engine->group);
}

static bool has_descendants(struct engine *base)
{
    VECTOR_EACH(tracee, &process_engine_of(base)->tracees)
        VECTOR_EACH(set, &(*tracee)->sets)
            if ((*set)->has_descendants && (*set)->root != process_id((*tracee)->process))
                return true;
    return false;
}

static void destroy_group(struct engine_group *group)
{
    probed_files_free(&group->files);
    code_map_cache_free(&group->code_map_cache);
    text_free(&group->translation);
    arena_free(&group->passed_over_arena);
    arena_free(&group->arena);
    free(group);
}

/* Engines go in the reverse of the order in which they came. */
static void destroy(struct engine *base)
{
    struct process_engine *engine = process_engine_of(base);
    detach(base);
    tracer_probes_unload(engine);
    shared_memory_destroy(engine);
    tracees_free(&engine->tracees);
    if (!--engine->group->count)
        destroy_group(engine->group);
    arena_free(&engine->arena);
    free(engine);
}

static const struct engine_operations operations = {fire,  start,  detach, count_missed,    count_values,
                                                    serve, review, tend,   has_descendants, destroy};

bool process_engine_has(const char *function)
{
    return assemble_has_function(function);
}

const char *process_engine_lacks(const struct compiled_clause *clause)
{
    if (clause->needs & NEED_KERNEL_MEMORY)
        return "the kernel's memory";
    for (uint32_t index = 0; index < clause->code->relocation_count; index++) {
        const struct relocation *relocation = &clause->code->relocations[index];
        if (BPF_CLASS(clause->code->instructions[relocation->instruction].code) == BPF_JMP &&
            !assemble_has_function(relocation->symbol))
            return relocation->symbol + strlen("rt_");
    }
    return NULL;
}

struct error *process_engine_preflight(const struct engine_setup *setup, struct engine **out,
                                       struct site_coverage *coverage)
{
    struct process_engine *engine = memory_allocate(1, sizeof *engine);
    *engine =
        (struct process_engine){.engine.operations = &operations, .setup = *setup, .data_file = -1, .engine.calls = -1};
    struct engine_group *group = engine->group = memory_allocate(1, sizeof *group);
    group->first = engine;
    group->start_time = clock_read(CLOCK_BOOTTIME) / (SECOND / sysconf(_SC_CLK_TCK));
    VECTOR_PUSH(&group->arena, group, engine);
    engine->tracees.code_map_cache = &group->code_map_cache;
    struct error *error = preflight_processes(engine, coverage);
    if (error)
        destroy(&engine->engine);
    else
        *out = &engine->engine;
    return error;
}

static struct error *install_roots(struct process_engine *first)
{
    SCOPED(arena_free) struct arena arena = {0};
    struct tracee **roots = arena_copy(&arena, first->tracees.items, first->tracees.count * sizeof(void *));
    size_t count = first->tracees.count;
    TRY(layout_publish(&first->engine.layout, first->setup.plan, first->engine.memory,
                       &(struct probed_instructions){0}));
    for (size_t index = 0; index < count; index++) {
        struct process_engine *engine = first;
        TRY(users_settle(&engine, roots[index], 0));
        TRY(install(engine, roots[index], false));
    }
    for (size_t index = 0; index < count; index++) {
        refusals_report(&roots[index]->patch_plan.refusals,
                        first->follows ? &first->setup.matcher->warner : &first->setup.warner);
        preflight_tell_unfollowable(first, roots[index], &first->setup.warner);
        tracee_unlock(roots[index]);
    }
    code_map_cache_end_turns(&first->group->code_map_cache);
    return NULL;
}

struct error *process_engine_attach(struct engine *base, bool is_alone, int globals, int shared)
{
    struct process_engine *engine = process_engine_of(base);
    TRY(shared_memory_create(engine, globals, shared));
    if (engine->has_processes && is_alone && timebase_is_possible())
        timebase_start(&engine->timebase, (struct support_timebase *)(base->memory + engine->timebase_offset));
    TRY(tracer_probes_load(engine));
    if (engine->has_processes)
        TRY(assemble_measure(engine));
    TRY(timer_thread_create(engine));
    TRY(install_roots(engine));
    TRY(members_attach(engine->group));
    if (engine->timebase.shared)
        timebase_update(&engine->timebase);
    return NULL;
}

struct error *process_engine_vacate(struct process *process)
{
    SCOPED(descriptor_close) int lock = -1;
    if (!uninstall_is_needed(process))
        return NULL;
    TRY(lock_process(process, &lock));
    return uninstall(process, 0, &(struct remains){0});
}

#include "engine/process/engine.h"

#include "engine/process/assemble.h"
#include "engine/process/detach.h"
#include "engine/process/follow/mailbox.h"
#include "engine/process/follow/mailbox_server.h"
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

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static struct process_engine *process_engine_of(struct engine *engine)
{
    return (struct process_engine *)engine;
}

static struct error *fire(struct engine *base, const struct enabled_probe *probe)
{
    if (!tracer_probes_fire(process_engine_of(base), probe, enabled_kind(probe) == SITE_END ? RT_FIRING_ENDING : 0, 0))
        return error_new("cannot run %s: other firings hold all the scratch areas", probe->probe->name.name);
    return NULL;
}

static struct error *start(struct engine *base)
{
    timer_thread_start_ticking(process_engine_of(base));
    return NULL;
}

/* A firing that is under way may need the timer thread's answer. */
static void detach(struct engine *base)
{
    enum { MOST_NAPS = 50, NAP_MICROSECONDS = 1000 };
    struct process_engine *engine = process_engine_of(base);
    struct ids left = {0};
    for (unsigned naps = 0; engine->timer_thread && naps < MOST_NAPS && !firings_have_ended(engine); naps++)
        usleep(NAP_MICROSECONDS);
    timer_thread_destroy(engine);
    if (engine->mailbox)
        mailbox_close(engine->mailbox);
    while (engine->tracees.count) {
        struct tracee *tracee = engine->tracees.items[engine->tracees.count - 1];
        VECTOR_PUSH(&engine->arena, &left, process_id(tracee->process));
        detach_process(engine, tracee);
    }
    detach_children(engine, &left);
    engine->code_inodes.count = 0;
}

static uint64_t count_missed(struct engine *base)
{
    return process_engine_of(base)->missed_ticks;
}

static void count_values(struct engine *base, uint64_t *counts)
{
    shared_memory_count_values(process_engine_of(base), counts);
}

static void serve(struct engine *base, const struct late_matcher *matcher)
{
    mailbox_serve(process_engine_of(base), matcher);
}

static void review(struct engine *base, const struct late_matcher *matcher)
{
    missed_loads_review(process_engine_of(base), matcher);
}

static size_t count_children(struct engine *base)
{
    file_ranges_serve(process_engine_of(base));
    return update_forget_ended(process_engine_of(base));
}

static void destroy(struct engine *base)
{
    struct process_engine *engine = process_engine_of(base);
    detach(base);
    tracer_probes_unload(engine);
    shared_memory_destroy(engine);
    tracees_free(&engine->tracees);
    arena_free(&engine->arena);
    free(engine);
}

static const struct engine_operations operations = {fire,  start,  detach,         count_missed, count_values,
                                                    serve, review, count_children, destroy};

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
    engine->start_time = clock_read(CLOCK_BOOTTIME) / (SECOND / sysconf(_SC_CLK_TCK));
    engine->follows = setup->plan->compilation->program->options->follow;
    struct error *error = preflight_processes(engine, coverage);
    if (error)
        destroy(&engine->engine);
    else
        *out = &engine->engine;
    return error;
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
    VECTOR_EACH(tracee, &engine->tracees)
        TRY(install(engine, *tracee, false));
    VECTOR_EACH(tracee, &engine->tracees) {
        refusals_report(&(*tracee)->patch_plan.refusals, &engine->setup.warner);
        preflight_tell_unfollowable(engine, *tracee, &engine->setup.warner);
        patch_plan_clear(&(*tracee)->patch_plan);
    }
    if (engine->timebase.shared)
        timebase_update(&engine->timebase);
    return NULL;
}

static struct error *uninstall_leftovers(struct process *process)
{
    SCOPED(descriptor_close) int lock = -1;
    if (!uninstall_is_needed(process))
        return NULL;
    TRY(uninstall_lock(process, &lock));
    return uninstall(process, &(struct remains){0});
}

struct error *process_engine_vacate(struct process *process, int *lock)
{
    TRY(uninstall_leftovers(process));
    return uninstall_keep_out(process, lock);
}

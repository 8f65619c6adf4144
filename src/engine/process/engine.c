/* The process engine: the probes run inside the traced process, reached by a jump, with a lane for each CPU. */
#include "engine/process/state.h"

#include "engine/process/follow/mailbox.h"
#include "engine/process/patch/uninstall.h"

#include <errno.h>
#include <sched.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <time.h>
#include <unistd.h>

bool fire_in_tracer(struct process_engine *engine, const struct enabled_probe *probe, uint64_t flags, uint64_t pc)
{
    const struct layout *layout = &engine->engine.layout;
    uint64_t lane = (unsigned)sched_getcpu() % layout->lane_count;
    for (uint64_t level = 0; level < layout->levels; level++) {
        uint64_t offset = layout_scratch(layout, lane, level);
        struct rt_scratch *scratch = (struct rt_scratch *)(engine->engine.memory + offset);
        uint64_t sequence = scratch->sequence & ~(uint64_t)1;
        if (__atomic_compare_exchange_n(&scratch->sequence, &sequence, (uint32_t)sequence + 1, false, __ATOMIC_SEQ_CST,
                                        __ATOMIC_RELAXED)) {
            engine->run_request(offset, probe->offset, flags, pc);
            return true;
        }
    }
    return false;
}

static struct error *fire(struct engine *base, const struct enabled_probe *probe)
{
    if (!fire_in_tracer(process_engine_of(base), probe, enabled_kind(probe) == SITE_END ? RT_FIRING_ENDING : 0, 0))
        return error_new("cannot run %s: other firings hold all of this CPU's scratch areas", probe->probe->name.name);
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
    for (unsigned naps = 0; engine->news >= 0 && naps < MOST_NAPS && !firings_have_ended(engine); naps++)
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
    engine->runtime_mappings.count = 0;
}

static uint64_t count_missed(struct engine *base)
{
    return process_engine_of(base)->missed;
}

static void count_values(struct engine *base, uint64_t *counts)
{
    shared_memory_count_values(process_engine_of(base), counts);
}

static void destroy(struct engine *base)
{
    struct process_engine *engine = process_engine_of(base);
    detach(base);
    if (engine->request_code)
        munmap(engine->request_code, engine->request_code_size);
    shared_memory_destroy(engine);
    code_map_cache_free(&engine->code_map_cache);
    free(engine->gate);
    arena_free(&engine->askers.arena);
    arena_free(&engine->arena);
    free(engine);
}

static const struct engine_operations operations = {fire, start, detach, count_missed, count_values, destroy};

static struct error *load_requests(struct process_engine *engine)
{
    engine->gate = aligned_alloc(_Alignof(struct rt_gate), sizeof *engine->gate);
    if (!engine->gate)
        return error_system(errno, "cannot allocate memory for the code");
    *engine->gate = (struct rt_gate){RT_GATE_OPEN, getpid()};
    struct addresses addresses = {.data = (uintptr_t)engine->engine.memory,
                                  .code = (uintptr_t)engine->engine.memory + engine->data_size,
                                  .gate = (uintptr_t)engine->gate,
                                  .clock = (uintptr_t)clock_gettime};
    SCOPED(text_free) struct text code = {0};
    /* The first translation only measures, with an address that is as long as the real one. */
    TRY(assemble_program(engine, true, &addresses, &code));
    void *memory = mmap(NULL, code.length, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (memory == MAP_FAILED)
        return error_system(errno, "cannot allocate memory for the code");
    engine->request_code = memory;
    engine->request_code_size = code.length;
    addresses.code = (uintptr_t)memory;
    text_truncate(&code, 0);
    TRY(assemble_program(engine, true, &addresses, &code));
    memcpy(memory, code.bytes, smaller(code.length, engine->request_code_size));
    engine->run_request = (__typeof__(engine->run_request))((char *)memory + (support_request - support_start));
    return mprotect(memory, engine->request_code_size, PROT_READ | PROT_EXEC) == 0
               ? NULL
               : error_system(errno, "cannot make the code executable");
}

struct error *process_engine_preflight(const struct engine_setup *setup, struct engine **out, struct coverage *coverage)
{
    struct process_engine *engine = memory_allocate(1, sizeof *engine);
    *engine = (struct process_engine){.engine.operations = &operations,
                                      .setup = *setup,
                                      .data_file = -1,
                                      .globals_map = -1,
                                      .news = -1,
                                      .askers.lock = PTHREAD_MUTEX_INITIALIZER};
    engine->start_time = clock_read(CLOCK_BOOTTIME) / (SECOND / sysconf(_SC_CLK_TCK));
    engine->follows = setup->plan->compilation->program->options->follow;
    struct error *error = preflight_processes(engine);
    *coverage = engine->coverage;
    if (error)
        destroy(&engine->engine);
    else
        *out = &engine->engine;
    return error;
}

struct error *process_engine_attach(struct engine *base, const struct engine *beside, bool shares_globals)
{
    struct process_engine *engine = process_engine_of(base);
    engine->globals_map = shares_globals ? kernel_engine_memory(beside) : -1;
    TRY(shared_memory_create(engine));
    if (engine->has_processes && !beside && timebase_is_possible())
        timebase_start(&engine->timebase, (struct support_timebase *)(base->memory + engine->timebase_offset));
    TRY(load_requests(engine));
    if (engine->has_processes)
        TRY(assemble_measure(engine));
    TRY(timer_thread_create(engine));
    VECTOR_EACH(tracee, &engine->tracees)
        TRY(install(engine, *tracee, false));
    VECTOR_EACH(tracee, &engine->tracees) {
        refusals_report(&(*tracee)->patch_plan.refusals, &engine->setup.warner);
        preflight_tell_blindness(engine, *tracee, &engine->setup.warner);
        patch_plan_clear(&(*tracee)->patch_plan);
    }
    if (engine->timebase.shared)
        timebase_update(&engine->timebase);
    return NULL;
}

int process_engine_news(struct engine *base)
{
    return process_engine_of(base)->news;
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

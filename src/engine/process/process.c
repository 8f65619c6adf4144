/* The process engine: the probes run inside the traced process, reached by a jump, with a lane for each CPU. */
#include "engine/process/state.h"

#include "engine/process/eviction.h"

#include <errno.h>
#include <sched.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <time.h>
#include <unistd.h>

static struct process_engine *process_engine_of(struct engine *engine)
{
    return (struct process_engine *)engine;
}

bool fire_in_tracer(struct process_engine *engine, const struct enabled_probe *probe, uint64_t flags, uint64_t pc)
{
    const struct layout *layout = &engine->engine.layout;
    uint64_t lane = (unsigned)sched_getcpu() % layout->lane_count;
    for (uint64_t level = 0; level < layout->levels; level++) {
        uint64_t offset = layout_frame(layout, lane, level);
        struct rt_frame *frame = (struct rt_frame *)(engine->engine.memory + offset);
        uint64_t sequence = frame->sequence & ~(uint64_t)1;
        if (__atomic_compare_exchange_n(&frame->sequence, &sequence, sequence + 1, false, __ATOMIC_SEQ_CST,
                                        __ATOMIC_RELAXED)) {
            engine->run_request(offset, probe->offset, flags, pc);
            return true;
        }
    }
    return false;
}

static struct error *fire(struct engine *base, const struct enabled_probe *probe)
{
    if (!fire_in_tracer(process_engine_of(base), probe, enabled_kind(probe) == SITE_END ? RT_FRAME_ENDING : 0, 0))
        return error_new("cannot run %s: other firings hold all of this CPU's frames", probe->probe->name.name);
    return NULL;
}

static struct error *start(struct engine *base)
{
    keeper_start_ticking(process_engine_of(base));
    return NULL;
}

/* A thread that died in a probe never gives its frame back, and nobody is to wait for it. */
static void release_frames(struct process_engine *engine)
{
    const struct layout *layout = &engine->engine.layout;
    for (uint64_t lane = 0; lane < layout->lane_count; lane++) {
        for (uint64_t level = 0; level < layout->levels; level++) {
            struct rt_frame *frame = (struct rt_frame *)(engine->engine.memory + layout_frame(layout, lane, level));
            engine->missed += frame->sequence & 1;
            frame->sequence += frame->sequence & 1;
        }
    }
}

static void detach(struct engine *base)
{
    struct process_engine *engine = process_engine_of(base);
    bool are_all_out = base->memory;
    keeper_destroy(engine);
    VECTOR_EACH(each, &engine->residences) {
        struct residence *residence = *each;
        struct error *error =
            residence->has_moved_in && !process_has_ended(residence->process, NULL) ? evict(residence->process) : NULL;
        if (error && error->number != ESRCH && !process_has_ended(residence->process, NULL))
            warn_user(&engine->setup.warner, "%s; the probes stay in process %d, inert, until it is next traced",
                      error->message, process_id(residence->process));
        are_all_out &= !eviction_is_needed(residence->process);
        error_free(error);
        descriptor_close(&residence->lock);
    }
    if (are_all_out && engine->residences.count)
        release_frames(engine);
    engine->residences.count = 0;
}

static uint64_t count_missed(struct engine *base)
{
    return process_engine_of(base)->missed;
}

static void count_values(struct engine *base, uint64_t *counts)
{
    shared_storage_count_values(process_engine_of(base), counts);
}

static void destroy(struct engine *base)
{
    struct process_engine *engine = process_engine_of(base);
    detach(base);
    if (engine->request_code)
        munmap(engine->request_code, engine->request_code_size);
    shared_storage_destroy(engine);
    arena_free(&engine->arena);
    free(engine);
}

static const struct engine_operations operations = {fire, start, detach, count_missed, count_values, destroy};

/* The first translation only measures: the second is for the address that the first has earned. */
static struct error *load_requests(struct process_engine *engine)
{
    struct setting setting = {getpid(), .data = (uintptr_t)engine->engine.memory, .code = UINT64_MAX / 2,
                              .gate = (uintptr_t)&engine->gate, .clock = (uintptr_t)clock_gettime};
    SCOPED(text_free) struct text code = {0};
    size_t entry = 0;
    TRY(assemble_program(engine, true, &setting, &code, &entry));
    void *memory = mmap(NULL, code.length, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (memory == MAP_FAILED)
        return error_system(errno, "cannot allocate memory for the code");
    engine->request_code = memory;
    engine->request_code_size = code.length;
    setting.code = (uintptr_t)memory;
    text_truncate(&code, 0);
    TRY(assemble_program(engine, true, &setting, &code, &entry));
    memcpy(memory, code.bytes, smaller(code.length, engine->request_code_size));
    engine->run_request = (__typeof__(engine->run_request))((char *)memory + entry);
    return mprotect(memory, engine->request_code_size, PROT_READ | PROT_EXEC) == 0
               ? NULL
               : error_system(errno, "cannot make the code executable");
}

struct error *process_engine_survey(const struct engine_setup *setup, struct engine **out, struct coverage *coverage)
{
    struct process_engine *engine = memory_allocate(1, sizeof *engine);
    *engine = (struct process_engine){
        .engine.operations = &operations, .setup = *setup, .data_file = -1, .globals_map = -1, .keeper_orders = -1};
    engine->refusals.arena = &engine->arena;
    struct error *error = survey_processes(engine);
    *coverage = (struct coverage){engine->site_count, engine->refused_count};
    if (error)
        destroy(&engine->engine);
    else
        *out = &engine->engine;
    return error;
}

struct error *process_engine_attach(struct engine *base, const struct engine *sharing_globals)
{
    struct process_engine *engine = process_engine_of(base);
    engine->globals_map = sharing_globals ? kernel_engine_memory(sharing_globals) : -1;
    TRY(shared_storage_create(engine));
    TRY(load_requests(engine));
    TRY(keeper_create(engine));
    VECTOR_EACH(residence, &engine->residences)
        TRY(residence_move_in(engine, *residence));
    refusals_report(&engine->refusals, &engine->setup.warner);
    return NULL;
}

struct error *process_engine_vacate(struct process *process)
{
    SCOPED(descriptor_close) int lock = -1;
    if (!eviction_is_needed(process))
        return NULL;
    TRY(eviction_lock(process, &lock));
    return evict(process);
}

#include "engine/process/storage/stuck_firings.h"

#include "engine/process/assemble.h"
#include "engine/process/patch/parked_contexts.h"

enum { REVIEWS_BEFORE_WARNING = 4 };

/* How many reviews in a row have found a scratch area taken by the same firing as the one before. */
struct holding {
    uint64_t sequence, reviews;
};

static size_t count_scratch_areas(const struct process_engine *engine)
{
    return engine->engine.layout.lane_count * engine->engine.layout.levels;
}

static struct rt_scratch *scratch_at(const struct process_engine *engine, size_t index)
{
    const struct layout *layout = &engine->engine.layout;
    return (struct rt_scratch *)(engine->engine.memory +
                                 layout_scratch(layout, index / layout->levels, index % layout->levels));
}

/* The scratch area's sequence number if the process has it; otherwise 0. */
static uint64_t taken_by(const struct rt_scratch *scratch, const struct tracee *tracee)
{
    uint64_t sequence = __atomic_load_n(&scratch->sequence, __ATOMIC_ACQUIRE);
    return sequence & 1 && sequence >> 32 == (uint64_t)process_id(tracee->process) ? sequence : 0;
}

static void take_back(const struct process_engine *engine, size_t index, uint64_t sequence)
{
    const struct layout *layout = &engine->engine.layout;
    struct rt_lane *lane = (struct rt_lane *)(engine->engine.memory + layout_lane(layout, index / layout->levels));
    __atomic_fetch_add(&lane->drops[RT_DROP_ABANDONED], 1, __ATOMIC_RELAXED);
    __atomic_store_n(&scratch_at(engine, index)->sequence, sequence + 1, __ATOMIC_RELEASE);
}

void stuck_firings_release(struct process_engine *engine, const struct tracee *tracee)
{
    for (size_t index = 0; index < count_scratch_areas(engine); index++) {
        uint64_t sequence = taken_by(scratch_at(engine, index), tracee);
        if (sequence)
            take_back(engine, index, sequence);
    }
}

struct examination {
    const struct process_engine *engine;
    const struct tracee *tracee;
};

/* Frees the stack of the firing that took the scratch area; or with `scratch` 0, all of them. */
static void free_stacks(const struct examination *examination, const struct injector *injector, uint64_t scratch,
                        uint64_t sequence)
{
    const struct process_engine *engine = examination->engine;
    const struct addresses *addresses = &examination->tracee->addresses;
    uint64_t first_lock = addresses->gate + sizeof(struct rt_gate);
    SCOPED(memory_release) struct rt_stack_lock *locks = memory_allocate(engine->stack_count, sizeof *locks);
    injector_read(injector, first_lock, locks, engine->stack_count * sizeof *locks);
    for (size_t index = 0; index < engine->stack_count; index++) {
        uint64_t head = assemble_first_stack(engine, addresses) + index * assemble_stack_size(engine, addresses->is_go);
        struct rt_stack_head taken;
        if (locks[index].holder && injector_read(injector, head, &taken, sizeof taken) &&
            (!scratch || (taken.scratch == scratch && taken.sequence == sequence)))
            injector_write(injector, first_lock + index * sizeof *locks, &(struct rt_stack_lock){0}, sizeof *locks);
    }
}

static bool is_old(const struct process_engine *engine, size_t index, uint64_t sequence)
{
    return engine->holdings[index].reviews && engine->holdings[index].sequence == sequence;
}

/* Each firing that will go on has a place in our code at which it will. If the new scratch areas account for all of
 * those, the old ones have been left behind. What looks like a parked firing may be left over from one that has gone
 * on, so it holds up the output only for a while. But it keeps its stack. */
static struct error *take_back_old(struct injector *injector, void *context)
{
    struct examination *examination = context;
    const struct process_engine *engine = examination->engine;
    struct process *process = examination->tracee->process;
    struct resume_point_counter firings = {examination->tracee->addresses.code, engine->code_size_limit};
    const struct resume_point_visitor visitor = resume_points_counting(&firings);
    TRY(resume_points_visit(process, injector, &visitor));
    size_t new_firings = 0;
    for (size_t index = 0; index < count_scratch_areas(engine); index++) {
        uint64_t sequence = taken_by(scratch_at(engine, index), examination->tracee);
        new_firings += sequence && !is_old(engine, index, sequence);
    }
    if (firings.count > new_firings)
        return NULL;
    enum parked_outlook outlook = parked_contexts_foresee(process, true);
    if (outlook == PARKED_SEARCHED)
        TRY(parked_contexts_visit(process, injector, &visitor));
    bool is_sure = outlook != PARKED_UNKNOWN && firings.count <= new_firings;
    for (size_t index = 0; index < count_scratch_areas(engine); index++) {
        uint64_t sequence = taken_by(scratch_at(engine, index), examination->tracee);
        uint64_t scratch =
            examination->tracee->addresses.data + ((uint8_t *)scratch_at(engine, index) - engine->engine.memory);
        if (!sequence || !is_old(engine, index, sequence))
            continue;
        if (is_sure)
            free_stacks(examination, injector, scratch, sequence);
        if (is_sure || engine->holdings[index].reviews >= REVIEWS_BEFORE_WARNING)
            take_back(engine, index, sequence);
    }
    if (is_sure && !firings.count)
        free_stacks(examination, injector, 0, 0);
    return NULL;
}

bool firings_have_ended(const struct process_engine *engine)
{
    for (size_t index = 0; index < count_scratch_areas(engine); index++)
        if (__atomic_load_n(&scratch_at(engine, index)->sequence, __ATOMIC_ACQUIRE) & 1)
            return false;
    return true;
}

/* Examining a process stops it, so the time between two examinations is doubled each time. */
void stuck_firings_review(struct process_engine *engine)
{
    if (!engine->holdings)
        engine->holdings = ARENA_ARRAY(&engine->arena, struct holding, count_scratch_areas(engine));
    SCOPED(arena_free) struct arena arena = {0};
    struct table held_up = {0};
    pid_t warned_of = 0;
    for (size_t index = 0; index < count_scratch_areas(engine); index++) {
        struct holding *holding = &engine->holdings[index];
        uint64_t sequence = __atomic_load_n(&scratch_at(engine, index)->sequence, __ATOMIC_ACQUIRE);
        *holding = (struct holding){sequence, sequence & 1 && sequence == holding->sequence ? holding->reviews + 1 : 0};
        struct tracee *tracee =
            __builtin_popcountll(holding->reviews) == 1 ? tracee_find(&engine->tracees, (pid_t)(sequence >> 32)) : NULL;
        if (!tracee)
            continue;
        *table_slot(&held_up, &arena, &tracee, sizeof(void *)) = tracee;
        if (holding->reviews == REVIEWS_BEFORE_WARNING)
            warned_of = process_id(tracee->process);
    }
    if (warned_of)
        warn_user(&engine->setup.warner,
                  "the output waits for a probe in process %d, whose thread is stopped or is in a signal handler",
                  warned_of);
    VECTOR_EACH(tracee, &engine->tracees)
        if (table_find(&held_up, tracee, sizeof(void *)))
            error_free(injector_run((*tracee)->process, take_back_old, &(struct examination){engine, *tracee}));
}

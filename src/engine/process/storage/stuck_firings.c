/* Takes back the scratch areas of firings that will never end: the thread has died, or a signal handler has jumped out
 * of the probe. The consumer waits for every scratch area that is taken, so one of those would hold up all output for
 * good. */
#include "engine/process/state.h"

#include "engine/process/patch/parked_contexts.h"

enum { REVIEWS_BEFORE_WARNING = 4 };

/* How many reviews running have found a scratch area taken by the same firing as the one before. */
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

struct census {
    const struct process_engine *engine;
    const struct tracee *tracee;
    size_t firings; /* at least those that will go on */
};

static bool is_in_runtime_mapping(void *context, uint64_t address)
{
    const struct census *census = context;
    return address - census->tracee->addresses.code < census->engine->code_size_limit;
}

static void count_firing(void *context, uint64_t *address,
                         bool can_change) /* NOLINT(readability-non-const-parameter) */
{
    (void)address;
    (void)can_change;
    ((struct census *)context)->firings++;
}

/* That of the firing which took the scratch area; or with `scratch` 0, all of them. */
static void free_stacks(const struct census *census, const struct injector *injector, uint64_t scratch,
                        uint64_t sequence)
{
    const struct process_engine *engine = census->engine;
    const struct addresses *addresses = &census->tracee->addresses;
    uint64_t first_lock = addresses->gate + sizeof(struct rt_gate);
    SCOPED(memory_release) struct rt_stack_lock *locks = memory_allocate(engine->stack_count, sizeof *locks);
    injector_read(injector, first_lock, locks, engine->stack_count * sizeof *locks);
    for (size_t index = 0; index < engine->stack_count; index++) {
        uint64_t head = assemble_first_stack(engine, addresses) + index * assemble_stack_size(engine, addresses->is_go);
        uint64_t taken[2] = {0};
        if (locks[index].holder && injector_read(injector, head + HEAD_SCRATCH, taken, sizeof taken) &&
            (!scratch || (taken[0] == scratch && taken[1] == sequence)))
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
    struct census *census = context;
    const struct process_engine *engine = census->engine;
    struct process *process = census->tracee->process;
    const struct resume_point_visitor visitor = {is_in_runtime_mapping, count_firing, census};
    TRY(resume_points_visit(process, injector, &visitor));
    size_t new_firings = 0;
    for (size_t index = 0; index < count_scratch_areas(engine); index++) {
        uint64_t sequence = taken_by(scratch_at(engine, index), census->tracee);
        new_firings += sequence && !is_old(engine, index, sequence);
    }
    if (census->firings > new_firings)
        return NULL;
    enum parked_outlook outlook = parked_contexts_foresee(process, true);
    if (outlook == PARKED_SEARCHED)
        TRY(parked_contexts_visit(process, injector, &visitor));
    bool is_sure = outlook != PARKED_UNKNOWN && census->firings <= new_firings;
    for (size_t index = 0; index < count_scratch_areas(engine); index++) {
        uint64_t sequence = taken_by(scratch_at(engine, index), census->tracee);
        uint64_t scratch =
            census->tracee->addresses.data + ((uint8_t *)scratch_at(engine, index) - engine->engine.memory);
        if (!sequence || !is_old(engine, index, sequence))
            continue;
        if (is_sure)
            free_stacks(census, injector, scratch, sequence);
        if (is_sure || engine->holdings[index].reviews >= REVIEWS_BEFORE_WARNING)
            take_back(engine, index, sequence);
    }
    if (is_sure && !census->firings)
        free_stacks(census, injector, 0, 0);
    return NULL;
}

bool firings_have_ended(const struct process_engine *engine)
{
    for (size_t index = 0; index < count_scratch_areas(engine); index++)
        if (__atomic_load_n(&scratch_at(engine, index)->sequence, __ATOMIC_ACQUIRE) & 1)
            return false;
    return true;
}

/* A look stops the process, so the time between two is doubled each time. */
void stuck_firings_review(struct process_engine *engine)
{
    if (!engine->holdings)
        engine->holdings = ARENA_ARRAY(&engine->arena, struct holding, count_scratch_areas(engine));
    pid_t warned_of = 0;
    for (size_t index = 0; index < count_scratch_areas(engine); index++) {
        struct holding *holding = &engine->holdings[index];
        uint64_t sequence = __atomic_load_n(&scratch_at(engine, index)->sequence, __ATOMIC_ACQUIRE);
        *holding = (struct holding){sequence, sequence & 1 && sequence == holding->sequence ? holding->reviews + 1 : 0};
        struct tracee *tracee =
            __builtin_popcountll(holding->reviews) == 1 ? tracee_find(engine, (pid_t)(sequence >> 32)) : NULL;
        if (!tracee)
            continue;
        tracee->is_held_up = true;
        if (holding->reviews == REVIEWS_BEFORE_WARNING)
            warned_of = process_id(tracee->process);
    }
    if (warned_of)
        warn_user(&engine->setup.warner,
                  "the output waits for a probe in process %d, whose thread is stopped or is in a signal handler",
                  warned_of);
    VECTOR_EACH(tracee, &engine->tracees) {
        if ((*tracee)->is_held_up)
            error_free(injector_run((*tracee)->process, take_back_old, &(struct census){engine, *tracee}));
        (*tracee)->is_held_up = false;
    }
}

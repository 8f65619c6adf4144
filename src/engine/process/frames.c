/* Takes back the frames of firings that will never end: the thread has died, or a signal handler has jumped out of the
 * probe. The consumer waits for every frame that is taken, so one of those would hold up all output for good. */
#include "engine/process/state.h"

#include "engine/process/parked.h"

enum { REVIEWS_BEFORE_WARNING = 4 };

/* How many reviews running have found a frame taken by the same firing as the one before. */
struct holding {
    uint64_t sequence, reviews;
};

static size_t count_frames(const struct process_engine *engine)
{
    return engine->engine.layout.lane_count * engine->engine.layout.levels;
}

static struct rt_frame *frame_at(const struct process_engine *engine, size_t index)
{
    const struct layout *layout = &engine->engine.layout;
    return (struct rt_frame *)(engine->engine.memory +
                               layout_frame(layout, index / layout->levels, index % layout->levels));
}

/* The frame's sequence number if the process has it; otherwise 0. */
static uint64_t taken_by(const struct rt_frame *frame, const struct residence *residence)
{
    uint64_t sequence = __atomic_load_n(&frame->sequence, __ATOMIC_ACQUIRE);
    return sequence & 1 && sequence >> 32 == (uint64_t)process_id(residence->process) ? sequence : 0;
}

static void take_back(const struct process_engine *engine, size_t index, uint64_t sequence)
{
    const struct layout *layout = &engine->engine.layout;
    struct rt_lane *lane = (struct rt_lane *)(engine->engine.memory + layout_lane(layout, index / layout->levels));
    __atomic_fetch_add(&lane->drops[RT_DROP_ABANDONED], 1, __ATOMIC_RELAXED);
    __atomic_store_n(&frame_at(engine, index)->sequence, sequence + 1, __ATOMIC_RELEASE);
}

void frames_release(struct process_engine *engine, const struct residence *residence)
{
    for (size_t index = 0; index < count_frames(engine); index++) {
        uint64_t sequence = taken_by(frame_at(engine, index), residence);
        if (sequence)
            take_back(engine, index, sequence);
    }
}

struct census {
    const struct process_engine *engine;
    const struct residence *residence;
    size_t firings; /* at least those that will go on */
};

static bool is_in_hall(void *context, uint64_t address)
{
    const struct census *census = context;
    return address - census->residence->setting.code < census->engine->code_size_limit;
}

static void count_firing(void *context, uint64_t *address,
                         bool can_change) /* NOLINT(readability-non-const-parameter) */
{
    (void)address;
    (void)can_change;
    ((struct census *)context)->firings++;
}

/* That of the firing which took the frame; or with `frame` 0, all of them. */
static void free_stacks(const struct census *census, const struct injector *injector, uint64_t frame, uint64_t sequence)
{
    const struct process_engine *engine = census->engine;
    const struct setting *setting = &census->residence->setting;
    uint64_t first_lock = setting->gate + sizeof(struct rt_gate);
    SCOPED(memory_release) struct rt_stack_lock *locks = memory_allocate(engine->stack_count, sizeof *locks);
    injector_read(injector, first_lock, locks, engine->stack_count * sizeof *locks);
    for (size_t index = 0; index < engine->stack_count; index++) {
        uint64_t head = assemble_first_stack(engine, setting) + index * assemble_stack_size(engine, setting->is_go);
        uint64_t taken[2] = {0};
        if (locks[index].holder && injector_read(injector, head + HEAD_FRAME, taken, sizeof taken) &&
            (!frame || (taken[0] == frame && taken[1] == sequence)))
            injector_write(injector, first_lock + index * sizeof *locks, &(struct rt_stack_lock){0}, sizeof *locks);
    }
}

static bool is_old(const struct process_engine *engine, size_t index, uint64_t sequence)
{
    return engine->holdings[index].reviews && engine->holdings[index].sequence == sequence;
}

/* Each firing that will go on has a place in our code at which it will. If the new frames account for all of those, the
 * old ones have been left behind. What looks like a parked firing may be left over from one that has gone on, so it
 * holds up the output only for a while. But it keeps its stack. */
static struct error *take_back_old(struct injector *injector, void *context)
{
    struct census *census = context;
    const struct process_engine *engine = census->engine;
    struct process *process = census->residence->process;
    const struct resumption_visitor visitor = {is_in_hall, count_firing, census};
    TRY(resumptions_visit(process, injector, &visitor));
    size_t new_frames = 0;
    for (size_t index = 0; index < count_frames(engine); index++) {
        uint64_t sequence = taken_by(frame_at(engine, index), census->residence);
        new_frames += sequence && !is_old(engine, index, sequence);
    }
    if (census->firings > new_frames)
        return NULL;
    enum parked_outlook outlook = parked_contexts_foresee(process, true);
    if (outlook == PARKED_SEARCHED)
        TRY(parked_contexts_visit(process, injector, &visitor));
    bool is_sure = outlook != PARKED_UNKNOWN && census->firings <= new_frames;
    for (size_t index = 0; index < count_frames(engine); index++) {
        uint64_t sequence = taken_by(frame_at(engine, index), census->residence);
        uint64_t frame = census->residence->setting.data + ((uint8_t *)frame_at(engine, index) - engine->engine.memory);
        if (!sequence || !is_old(engine, index, sequence))
            continue;
        if (is_sure)
            free_stacks(census, injector, frame, sequence);
        if (is_sure || engine->holdings[index].reviews >= REVIEWS_BEFORE_WARNING)
            take_back(engine, index, sequence);
    }
    if (is_sure && !census->firings)
        free_stacks(census, injector, 0, 0);
    return NULL;
}

bool frames_are_free(const struct process_engine *engine)
{
    for (size_t index = 0; index < count_frames(engine); index++)
        if (__atomic_load_n(&frame_at(engine, index)->sequence, __ATOMIC_ACQUIRE) & 1)
            return false;
    return true;
}

/* A look stops the process, so the time between two is doubled each time. */
void frames_review(struct process_engine *engine)
{
    if (!engine->holdings)
        engine->holdings = ARENA_ARRAY(&engine->arena, struct holding, count_frames(engine));
    pid_t warned_of = 0;
    for (size_t index = 0; index < count_frames(engine); index++) {
        struct holding *holding = &engine->holdings[index];
        uint64_t sequence = __atomic_load_n(&frame_at(engine, index)->sequence, __ATOMIC_ACQUIRE);
        *holding = (struct holding){sequence, sequence & 1 && sequence == holding->sequence ? holding->reviews + 1 : 0};
        struct residence *residence =
            __builtin_popcountll(holding->reviews) == 1 ? residence_find(engine, (pid_t)(sequence >> 32)) : NULL;
        if (!residence)
            continue;
        residence->is_held_up = true;
        if (holding->reviews == REVIEWS_BEFORE_WARNING)
            warned_of = process_id(residence->process);
    }
    if (warned_of)
        warn_user(&engine->setup.warner,
                  "the output waits for a probe in process %d, whose thread is stopped or is in a signal handler",
                  warned_of);
    VECTOR_EACH(residence, &engine->residences) {
        if ((*residence)->is_held_up)
            error_free(injector_run((*residence)->process, take_back_old, &(struct census){engine, *residence}));
        (*residence)->is_held_up = false;
    }
}

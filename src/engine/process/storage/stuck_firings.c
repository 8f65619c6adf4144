/* A firing that will go on has a place in our code at which it will, and one of the registers that it has there points
 * to its probe stack or to the lock of that. A stack that is taken, and that no such register points to, has been left
 * behind. */
#include "engine/process/storage/stuck_firings.h"

#include "base/clock.h"
#include "base/file.h"
#include "engine/process/assemble.h"
#include "engine/process/patch/parked_contexts.h"

#include <stdlib.h>
#include <string.h>

enum { REVIEWS_BEFORE_WARNING = 4 };

#define LONG_TIME_SLICE (10 * MILLISECOND)

/* How many reviews in a row have found a scratch area taken by the same firing as the one before. */
struct holding {
    uint64_t sequence, reviews;
};

static size_t count_scratch_areas(const struct process_engine *engine)
{
    return engine->engine.layout.lane_count * engine->engine.layout.levels;
}

/* The first scratch area from `index` on that may have been used. */
static size_t next_used(const struct process_engine *engine, size_t index)
{
    const struct layout *layout = &engine->engine.layout;
    size_t lane = index / layout->levels;
    if (lane == layout->lane_count || index % layout->levels < layout_levels_used(layout, engine->engine.memory, lane))
        return index;
    return (lane + 1) * layout->levels;
}

#define EACH_USED_AREA(index, engine)                                                                                  \
    for (size_t index = 0; (index) < count_scratch_areas(engine); (index) = next_used(engine, (index) + 1))

static uint64_t offset_at(const struct process_engine *engine, size_t index)
{
    const struct layout *layout = &engine->engine.layout;
    return layout_scratch(layout, index / layout->levels, index % layout->levels);
}

static uint64_t *sequence_at(const struct process_engine *engine, size_t index)
{
    return &((struct rt_scratch *)(engine->engine.memory + offset_at(engine, index)))->sequence;
}

/* The scratch area's sequence number if the process has it; otherwise 0. */
static uint64_t taken_by(const struct process_engine *engine, size_t index, const struct tracee *tracee)
{
    uint64_t sequence = __atomic_load_n(sequence_at(engine, index), __ATOMIC_ACQUIRE);
    return sequence & 1 && sequence >> 32 == (uint64_t)process_id(tracee->process) ? sequence : 0;
}

static void take_back(const struct process_engine *engine, size_t index, uint64_t sequence)
{
    struct rt_lane *lane = (struct rt_lane *)(engine->engine.memory + layout_lane(&engine->engine.layout, 0));
    struct rt_scratch *scratch = (struct rt_scratch *)(engine->engine.memory + offset_at(engine, index));
    if (!__atomic_exchange_n(&scratch->ends_goroutine, false, __ATOMIC_RELAXED))
        __atomic_fetch_add(&lane->drops[RT_DROP_ABANDONED], 1, __ATOMIC_RELAXED);
    __atomic_store_n(sequence_at(engine, index), sequence + 1, __ATOMIC_RELEASE);
}

void stuck_firings_release(struct process_engine *engine, const struct tracee *tracee)
{
    EACH_USED_AREA(index, engine) {
        uint64_t sequence = taken_by(engine, index, tracee);
        if (sequence)
            take_back(engine, index, sequence);
    }
}

/* What looks like a parked firing may be left over from one that has gone on. So it keeps its stack, but holds up the
 * output only for a while. */
enum fate { FATE_LEFT_BEHIND, FATE_MAY_BE_PARKED, FATE_GOES_ON };

struct examination {
    const struct process_engine *engine;
    const struct tracee *tracee;
    struct arena arena;
    uint64_t first_lock, first_stack, stack_size;
    enum fate *fates;        /* by stack */
    enum fate fate_of_found; /* for the search in hand */
    struct table kept;       /* by the address of a scratch area, the best fate of a stack that has it */
    size_t freed;
};

static bool is_in_our_code(void *context, uint64_t address)
{
    const struct examination *examination = context;
    return address - examination->tracee->addresses.code < examination->engine->code_size_limit;
}

/* NOLINTNEXTLINE(readability-non-const-parameter) */
static void leave_in_place(void *context, uint64_t *address, bool can_change)
{
    (void)context;
    (void)address;
    (void)can_change;
}

static void note_stacks(void *context, const uint64_t *words, size_t count)
{
    struct examination *examination = context;
    for (const uint64_t *word = words; word < words + count; word++) {
        uint64_t index = smaller((*word - examination->first_lock) / sizeof(struct rt_stack_lock),
                                 (*word - examination->first_stack) / examination->stack_size);
        if (index < examination->engine->stack_count)
            examination->fates[index] = larger(examination->fates[index], examination->fate_of_found);
    }
}

static struct error *find_fates(struct examination *examination, const struct injector *injector)
{
    struct process *process = examination->tracee->process;
    const struct resume_point_visitor visitor = {is_in_our_code, leave_in_place, examination, note_stacks};
    /* Another process that shares the memory has not been stopped. */
    uint64_t lenders = 0;
    injector_read(injector, examination->tracee->addresses.gate + offsetof(struct rt_gate, lenders), &lenders,
                  sizeof lenders);
    enum parked_outlook outlook = lenders >= RT_LENT_FOR_GOOD ? PARKED_UNKNOWN : parked_contexts_foresee(process, true);
    for (size_t index = 0; index < examination->engine->stack_count; index++)
        examination->fates[index] = outlook == PARKED_UNKNOWN ? FATE_MAY_BE_PARKED : FATE_LEFT_BEHIND;
    examination->fate_of_found = FATE_GOES_ON;
    TRY(resume_points_visit(process, injector, &visitor));
    examination->fate_of_found = FATE_MAY_BE_PARKED;
    return outlook == PARKED_SEARCHED ? parked_contexts_visit(process, injector, &visitor) : NULL;
}

static void free_stacks(struct examination *examination, const struct injector *injector)
{
    size_t count = examination->engine->stack_count;
    struct rt_stack_lock *locks = ARENA_ARRAY(&examination->arena, struct rt_stack_lock, count);
    injector_read(injector, examination->first_lock, locks, count * sizeof *locks);
    for (size_t index = 0; index < count; index++) {
        struct rt_stack_head head;
        enum fate *fate = &examination->fates[index];
        if (locks[index].holder && *fate == FATE_LEFT_BEHIND) {
            examination->freed += injector_write(injector, examination->first_lock + index * sizeof *locks,
                                                 &(struct rt_stack_lock){0}, sizeof *locks);
        } else if (locks[index].holder &&
                   injector_read(injector, examination->first_stack + index * examination->stack_size, &head,
                                 sizeof head)) {
            void **best = table_slot(&examination->kept, &examination->arena, &head.scratch, sizeof head.scratch);
            *best = *best && *(enum fate *)*best > *fate ? *best : fate;
        }
    }
}

static struct error *take_back_left(struct injector *injector, void *context)
{
    struct examination *examination = context;
    const struct process_engine *engine = examination->engine;
    TRY(find_fates(examination, injector));
    free_stacks(examination, injector);
    EACH_USED_AREA(index, engine) {
        uint64_t sequence = taken_by(engine, index, examination->tracee);
        uint64_t address = examination->tracee->addresses.data + offset_at(engine, index);
        const enum fate *fate = table_find(&examination->kept, &address, sizeof address);
        bool is_old = engine->holdings && engine->holdings[index].sequence == sequence &&
                      engine->holdings[index].reviews >= REVIEWS_BEFORE_WARNING;
        if (sequence && (!fate || (*fate == FATE_MAY_BE_PARKED && is_old)))
            take_back(engine, index, sequence);
    }
    return NULL;
}

/* Returns how many probe stacks it freed. */
static size_t examine(const struct process_engine *engine, const struct tracee *tracee)
{
    struct examination examination = {
        .engine = engine,
        .tracee = tracee,
        .first_lock = tracee->addresses.gate + sizeof(struct rt_gate),
        .first_stack = assemble_first_stack(engine, &tracee->addresses),
        .stack_size = assemble_stack_size(engine, tracee->addresses.is_go),
    };
    examination.fates = ARENA_ARRAY(&examination.arena, enum fate, engine->stack_count);
    error_free(injector_run(tracee->process, take_back_left, &examination));
    arena_free(&examination.arena);
    return examination.freed;
}

void stuck_firings_tidy(struct process_engine *engine, const struct tracee *tracee)
{
    if (clock_now() >= engine->tidying_due && !examine(engine, tracee))
        engine->tidying_due = clock_now() + SECOND;
}

bool firings_have_ended(const struct process_engine *engine)
{
    EACH_USED_AREA(index, engine)
        if (__atomic_load_n(sequence_at(engine, index), __ATOMIC_ACQUIRE) & 1)
            return false;
    return true;
}

/* How long a thread that was preempted may have to wait for its turn. The fourth field counts those that can run. */
static uint64_t longest_turn(void)
{
    SCOPED(text_free) struct text load = {0};
    error_free(file_read("/proc/loadavg", PAGE_BYTES, &load));
    const char *field = text_string(&load);
    for (int skipped = 0; skipped < 3; skipped++)
        field = strchr(field, ' ') ? strchr(field, ' ') + 1 : "";
    return strtoull(field, NULL, 10) * LONG_TIME_SLICE;
}

/* Examining a process stops it, so the time between two examinations is doubled each time. */
void stuck_firings_review(struct process_engine *engine)
{
    if (!engine->has_processes || clock_now() - engine->last_stuck_review < longest_turn())
        return;
    engine->last_stuck_review = clock_now();
    if (!engine->holdings)
        engine->holdings = ARENA_ARRAY(&engine->arena, struct holding, count_scratch_areas(engine));
    SCOPED(arena_free) struct arena arena = {0};
    struct table held_up = {0};
    pid_t warned_of = 0;
    EACH_USED_AREA(index, engine) {
        struct holding *holding = &engine->holdings[index];
        uint64_t sequence = __atomic_load_n(sequence_at(engine, index), __ATOMIC_ACQUIRE);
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
            examine(engine, *tracee);
}

#include "tools/leaks/leaks.h"

#include "base/clock.h"
#include "machine/page.h"
#include "managed/runtimes.h"
#include "target/process/processes.h"
#include "tools/allocator_checks.h"
#include "tools/leaks/allocator_code.h"
#include "tools/leaks/heap_owners.h"
#include "tools/leaks/heap_stacks.h"
#include "tools/leaks/managed_watch.h"
#include "tools/leaks/self_check.h"

#include <inttypes.h>

/* dynvarsize must also cover the script's two tables of self-> variables. Each is as large as its table of blocks, up
 * to a limit.
 */
enum { BYTES_FOR_A_BLOCK = 104, BYTES_FOR_ITS_OWNER = 32, THREAD_TABLES = 2, LARGEST_THREAD_TABLE = 8 << 20 };

/* The first value of each record, as in the script, less its owner. An address and a length follow. */
enum record { RECORD_STACK = 1, RECORD_RELEASE, RECORD_MAP, RECORD_UNMAP, RECORD_REMAP, RECORD_THREAD };
enum { LONGEST_RECORD = 5, WEIGHT_OF_BLOCK = 256, FRAMES_LOOKED_AT = 32 };

struct watch {
    struct script_run *run;
    const struct leaks_request *request;
    struct heap_stacks stacks;
    struct heap_owners owners;
    struct managed_watch managed;
    struct heap_snapshot previous;
    uint64_t elapsed;
};

static const char *make_script(const struct leaks_request *request, const struct targets *targets,
                               bool has_managed_frames, struct arena *arena)
{
    SCOPED(text_free) struct text script = {0};
    SCOPED(text_free) struct text owners = {0};
    bool has_many = targets_are_many(targets);
    script_run_add_script(&owners, has_many ? "leaks-many.d" : "leaks-one.d", (const char *[]){NULL});
    /* The first is the probe's own place, and the last only shows that a stack goes on. */
    const char *frames = arena_format(arena, "%" PRIu64, request->most_frames + 2);
    uint64_t room = request->most_blocks * (BYTES_FOR_A_BLOCK + (has_many ? BYTES_FOR_ITS_OWNER : 0));
    const char *size = arena_format(arena, "%" PRIu64, room + THREAD_TABLES * smaller(room, LARGEST_THREAD_TABLE));
    const char *page = arena_format(arena, "%" PRIu64, PAGE_BYTES);
    const char *sample = arena_format(arena, "%" PRIu64, request->sample);
    const char *weight = arena_format(arena, "%d", WEIGHT_OF_BLOCK);
    /* clang-format off */
    script_run_add_script(&script, "leaks.d", (const char *[]){
        "FRAMES", frames, "TABLE_SIZE", size, "PAGE_BYTES", page, "SAMPLE", sample, "WEIGHT_OF_BLOCK", weight,
        "OWNERS", owners.bytes, "STACK", has_managed_frames ? "jstack" : "ustack",
        "HEAP_TYPES", has_many ? "pid_t, uint64_t, " : "",
        "HEAP", has_many ? "pid, owner, " : "",
        "BEFORE_EXEC", has_many ? "    self->owner_at_exec = owner;\n    self->owner = 0;\n" : "",
        NULL,
    });
    /* clang-format on */
    return targets_adapt_script(targets, script.bytes, arena);
}

const char *leaks_script(const struct leaks_request *request, const struct targets *targets, struct arena *arena)
{
    struct processes *processes = processes_create();
    bool has_managed_frames = false;
    VECTOR_EACH(id, &targets->ids) {
        struct process *process = NULL;
        error_free(processes_examine(processes, *id, 0, &process));
        has_managed_frames |= process && managed_frames_are_expected(space_modules(process_space(process)));
    }
    processes_destroy(processes);
    return make_script(request, targets, has_managed_frames && !request->is_native_only, arena);
}

static bool is_allocators_own(struct watch *watch, const struct value *stack)
{
    struct return_address returns[FRAMES_LOOKED_AT];
    size_t count = 0;
    struct cursor words = cursor_over(stack->bytes, stack->length * sizeof(uint64_t));
    cursor_take(&words, sizeof(uint64_t)); /* the probe's own place */
    for (uint64_t word; count < COUNT_OF(returns) && address_is_location(word = cursor_integer(&words, sizeof word));
         count++)
        returns[count].module = trace_pin_frame(watch->run->trace, word, &returns[count].address);
    return allocator_code_is_at_work(returns, count);
}

static void take_record(struct watch *watch, const uint64_t values[LONGEST_RECORD], const struct value *stack)
{
    struct heap_owner *owner = heap_owners_find(&watch->owners, values[0]);
    struct mapped_ranges *mappings = &owner->arenas.mappings;
    enum record kind = values[0] & HEAP_KEY_MASK;
    uint64_t address = values[1];
    uint64_t length = values[2];
    if (stack)
        heap_stacks_add(&watch->stacks, owner->key + values[3], stack);
    if (kind == RECORD_STACK) {
        allocator_regions_add_block(&owner->arenas, address, length, values[3]);
    } else if (kind == RECORD_RELEASE) {
        allocator_regions_remove_block(&owner->arenas, address, length, values[3]);
    } else if (kind == RECORD_MAP && stack) {
        mapped_ranges_set(mappings, address, length, is_allocators_own(watch, stack) ? 0 : values[3]);
    } else if (kind == RECORD_UNMAP) {
        mapped_ranges_set(mappings, address, length, 0);
    } else if (kind == RECORD_REMAP) {
        uint64_t maker = mapped_ranges_stack_at(mappings, address);
        mapped_ranges_set(mappings, address, length, 0);
        mapped_ranges_set(mappings, values[3], values[4], maker);
    }
}

static void meet_thread(struct watch *watch, pid_t thread, const struct value *values)
{
    SCOPED(arena_free) struct arena arena = {0};
    if (values[1].bytes)
        heap_owners_meet(&watch->owners, values[0].integer, thread,
                         arena_copy(&arena, values[1].bytes, values[1].length));
}

/* A record is an action with several values. A stack, which is one value, may follow it. */
static struct error *on_firing(void *context, const struct firing *firing)
{
    for (size_t index = 0; index < firing->action_count; index++) {
        uint64_t values[LONGEST_RECORD] = {0};
        size_t count = firing->actions[index].action->fields.count;
        for (size_t field = 0; count > 1 && field < smaller(count, LONGEST_RECORD); field++)
            values[field] = firing->actions[index].values[field].integer;
        bool has_stack = index + 1 < firing->action_count && firing->actions[index + 1].action->fields.count == 1;
        if (count > 1 && (values[0] & HEAP_KEY_MASK) == RECORD_THREAD)
            meet_thread(context, firing->thread, firing->actions[index].values);
        else if (count > 1)
            take_record(context, values, has_stack ? firing->actions[index + 1].values : NULL);
    }
    return NULL;
}

static bool on_progress(void *context, uint64_t elapsed)
{
    struct watch *watch = context;
    watch->elapsed = elapsed;
    if (!watch->request->is_native_only)
        managed_watch_tend(&watch->managed, elapsed);
    script_run_progress(watch->run, elapsed, "following the heap of", watch->stacks.by_number.count, "stacks");
    return true;
}

/* The tallies of an aggregation, by its one key. */
static struct table tallies_of(const struct watch *watch, const char *name, struct arena *arena)
{
    struct aggregate_table sums = trace_aggregation(watch->run->trace, name, arena);
    struct table tallies = {0};
    for (const struct aggregate_row *row = sums.rows; row < sums.rows + sums.row_count; row++)
        *table_slot(&tallies, arena, &row->keys->integer, sizeof(uint64_t)) = (void *)row->cells->tally;
    return tallies;
}

/* Each of the script's sums also knows how many values went into it. */
static void add_blocks(struct watch *watch, struct heap_snapshot *out)
{
    SCOPED(arena_free) struct arena arena = {0};
    struct aggregate_table allocated = trace_aggregation(watch->run->trace, "@allocated", &arena);
    struct table freed = tallies_of(watch, "@freed", &arena);
    struct table weights = tallies_of(watch, "@weights", &arena);
    struct table arenas = {0};
    VECTOR_EACH(owner, &watch->owners)
        VECTOR_EACH(range, &(*owner)->arenas.blocks)
            if (allocator_regions_include(&(*owner)->arenas, range))
                *table_slot(&arenas, &arena, &(uint64_t){(*owner)->key + range->stack}, sizeof(uint64_t)) = range;
    for (const struct aggregate_row *row = allocated.rows; row < allocated.rows + allocated.row_count; row++) {
        uint64_t stack = row->keys->integer;
        const struct tally *lost = table_find(&freed, &stack, sizeof stack) ?: &(struct tally){0};
        const struct tally *weight = table_find(&weights, &stack, sizeof stack);
        const struct mapped_range *own = table_find(&arenas, &stack, sizeof stack);
        __int128 bytes = row->cells->tally->result - lost->result - (own ? own->end - own->start : 0);
        int64_t blocks = (int64_t)(row->cells->tally->count - lost->count) - (own != NULL);
        const struct heap_owner *owner = heap_owners_find(&watch->owners, stack);
        if (blocks <= 0 || owner->is_replaced)
            continue;
        if (weight && weight->result > 0)
            blocks = (int64_t)((weight->result + WEIGHT_OF_BLOCK / 2) / WEIGHT_OF_BLOCK);
        heap_snapshot_add(out,
                          &(struct heap_site){heap_stacks_describe(&watch->stacks, stack), false,
                                              bytes > 0 ? (int64_t)bytes : 0, blocks},
                          out->has_processes ? &owner->process : NULL);
    }
}

static void add_mappings(struct watch *watch, const struct heap_owner *owner, struct heap_snapshot *out)
{
    VECTOR_EACH(range, &owner->arenas.mappings)
        if (!owner->is_replaced && !allocator_regions_include(&owner->arenas, range))
            heap_snapshot_add(out,
                              &(struct heap_site){heap_stacks_describe(&watch->stacks, owner->key + range->stack), true,
                                                  (int64_t)(range->end - range->start), 1},
                              out->has_processes ? &owner->process : NULL);
}

/* Says whether there is any. */
static bool mark_replaced_programs(struct watch *watch)
{
    SCOPED(arena_free) struct arena arena = {0};
    struct aggregate_table execs = trace_aggregation(watch->run->trace, "@execs", &arena);
    bool has_any = false;
    for (const struct aggregate_row *row = execs.rows; row && row < execs.rows + execs.row_count; row++)
        has_any |= heap_owners_find(&watch->owners, row->keys->integer)->is_replaced = row->cells->tally->result > 0;
    return has_any;
}

static struct error *take_snapshot(struct watch *watch, bool is_last)
{
    bool has_many = targets_are_many(&watch->run->targets);
    if (mark_replaced_programs(watch) && !has_many)
        return error_new("cannot follow the heap of %s: it ran another program in its place; "
                         "give that one as the command, or attach to it with -p",
                         watch->run->subject);
    struct heap_snapshot snapshot = {.subject = watch->run->subject,
                                     .has_processes = has_many,
                                     .time = (int64_t)(watch->elapsed / MILLISECOND),
                                     .sample = (int64_t)watch->request->sample,
                                     .losses = (int64_t)trace_losses(watch->run->trace)};
    struct censuses recent = {0};
    if (!watch->request->is_native_only)
        recent = managed_watch_take(&watch->managed, watch->elapsed, is_last, &snapshot);
    self_check_find_gaps(watch->run->trace, &snapshot);
    if (is_last && !snapshot.calls && !snapshot.managed.count && !watch->stacks.by_number.count)
        warn_user(&watch->run->warner,
                  "no allocation was seen: the process was idle, or it has an allocator of its own");
    heap_owners_review(&watch->owners);
    add_blocks(watch, &snapshot);
    VECTOR_EACH(owner, &watch->owners)
        add_mappings(watch, *owner, &snapshot);
    heap_snapshot_finish(&snapshot);
    heap_snapshot_count_rises(&snapshot, &watch->previous, !is_last);
    SCOPED(heap_snapshot_free) struct heap_snapshot growth = {0};
    heap_snapshot_subtract(&snapshot, &watch->previous, &growth);
    growth.managed_growth = recent;
    struct error *error = watch->request->take(watch->request->context, &snapshot, is_last ? NULL : &growth);
    heap_snapshot_free(&watch->previous);
    watch->previous = snapshot;
    return error;
}

static struct error *on_checkpoint(void *context)
{
    return take_snapshot(context, false);
}

/* Of many processes, one may have no allocator and the next may. The report says if none was called. */
static struct error *check_allocator(const struct watch *watch)
{
    const struct script_run *run = watch->run;
    struct process *process = trace_process(run->trace);
    if (run->targets.command)
        TRY(allocator_check_privileges(process));
    if (targets_are_many(&run->targets) ||
        (!watch->request->is_native_only && managed_runtime_of(process_space(process))))
        return NULL;
    return allocator_check_named(process);
}

/* A language's frames make every walk slower, so they are asked for only once the targets are known to have some. A
 * command has then run none of its own code, and is started again. */
static struct error *open_script(struct watch *watch)
{
    struct script_run *run = watch->run;
    TRY(script_run_open(run, "leaks.d", make_script(watch->request, &run->targets, false, &run->arena)));
    struct modules modules = {0};
    trace_list_modules(run->trace, &run->arena, &modules);
    if (watch->request->is_native_only || !managed_frames_are_expected(&modules))
        return NULL;
    trace_close(run->trace);
    run->trace = NULL;
    return script_run_open(run, "leaks.d", make_script(watch->request, &run->targets, true, &run->arena));
}

static struct error *run_script(struct watch *watch)
{
    struct script_run *run = watch->run;
    TRY(open_script(watch));
    static const char *const arrays[] = {"live", "numbers", "first_block", "taken", NULL};
    run->request.arrays_of_processes = targets_are_many(&run->targets) ? arrays : NULL;
    watch->stacks.trace = run->trace;
    TRY(error_prefix(check_allocator(watch), "cannot follow the heap of %s", run->subject));
    script_run_tell_of_workers(run);
    TRY(script_run_execute(run, &(struct trace_observer){.firing = on_firing,
                                                         .progress = on_progress,
                                                         .checkpoint = on_checkpoint,
                                                         .checkpoint_period = watch->request->period,
                                                         .context = watch}));
    return take_snapshot(watch, true);
}

struct error *leaks_watch(struct script_run *run, const struct leaks_request *request)
{
    struct watch watch = {run, request, .stacks = {.warner = &run->warner, .most_frames = request->most_frames},
                          .managed = {run}};
    struct error *error = run_script(&watch);
    heap_snapshot_free(&watch.previous);
    managed_watch_free(&watch.managed);
    heap_owners_free(&watch.owners);
    arena_free(&watch.stacks.arena);
    return error;
}

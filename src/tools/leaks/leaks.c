#include "tools/leaks/leaks.h"

#include "base/clock.h"
#include "tools/allocator_checks.h"
#include "tools/leaks/heap_stacks.h"
#include "tools/leaks/mapped_ranges.h"

#include <inttypes.h>

/* dynvarsize must also cover the script's two tables of self-> variables. Each is as large as its table of blocks, up
 * to a limit.
 */
enum { BYTES_FOR_A_BLOCK = 104, THREAD_TABLES = 2, LARGEST_THREAD_TABLE = 8 << 20 };

/* The script's records differ in how many values their first action has. */
enum { RECORD_STACK = 1, RECORD_UNMAP, RECORD_MAP, RECORD_REMAP };

struct watch {
    struct script_run *run;
    const struct leaks_request *request;
    struct heap_stacks stacks;
    struct mapped_ranges ranges;
    struct heap_snapshot previous;
    uint64_t elapsed;
};

const char *leaks_script(const struct leaks_request *request, struct arena *arena)
{
    SCOPED(text_free) struct text script = {0};
    const char *frames = arena_format(arena, "%" PRIu64, request->most_frames + 1);
    uint64_t room = request->most_blocks * BYTES_FOR_A_BLOCK;
    const char *size = arena_format(arena, "%" PRIu64, room + THREAD_TABLES * smaller(room, LARGEST_THREAD_TABLE));
    const char *page = arena_format(arena, "%" PRIu64, PAGE_BYTES);
    script_run_add_script(&script, "leaks.d",
                          (const char *[]){"FRAMES", frames, "TABLE_SIZE", size, "PAGE_BYTES", page, NULL});
    return arena_string(arena, script.bytes);
}

static struct error *on_firing(void *context, const struct firing *firing)
{
    struct watch *watch = context;
    const struct value *values = firing->action_count ? firing->actions[0].values : NULL;
    const struct value *stack = firing->action_count > 1 ? firing->actions[1].values : NULL;
    size_t kind = values ? firing->actions[0].action->fields.count : 0;
    if (kind == RECORD_STACK && stack) {
        heap_stacks_add(&watch->stacks, values[0].integer, stack);
    } else if (kind == RECORD_UNMAP) {
        mapped_ranges_set(&watch->ranges, values[0].integer, values[1].integer, 0);
    } else if (kind == RECORD_MAP && stack) {
        mapped_ranges_set(&watch->ranges, values[0].integer, values[1].integer, values[2].integer);
        heap_stacks_add(&watch->stacks, values[2].integer, stack);
    } else if (kind == RECORD_REMAP) {
        uint64_t maker = mapped_ranges_stack_at(&watch->ranges, values[0].integer);
        mapped_ranges_set(&watch->ranges, values[0].integer, values[1].integer, 0);
        mapped_ranges_set(&watch->ranges, values[2].integer, values[3].integer, maker);
    }
    return NULL;
}

static bool on_progress(void *context, uint64_t elapsed)
{
    struct watch *watch = context;
    watch->elapsed = elapsed;
    script_run_progress(watch->run, elapsed, "following the heap of", watch->stacks.by_hash.count, "stacks");
    return true;
}

/* Each of the script's sums also knows how many values went into it. */
static void add_blocks(struct watch *watch, struct heap_snapshot *out)
{
    SCOPED(arena_free) struct arena arena = {0};
    struct aggregate_table allocated = trace_aggregation(watch->run->trace, "@allocated", &arena);
    struct aggregate_table freed = trace_aggregation(watch->run->trace, "@freed", &arena);
    struct aggregate_table missed = trace_aggregation(watch->run->trace, "@missed", &arena);
    struct table freed_by_stack = {0};
    for (const struct aggregate_row *row = freed.rows; row < freed.rows + freed.row_count; row++)
        *table_slot(&freed_by_stack, &arena, &row->keys->integer, sizeof(uint64_t)) = (void *)row->cells->tally;
    for (const struct aggregate_row *row = allocated.rows; row < allocated.rows + allocated.row_count; row++) {
        const struct tally *gained = row->cells->tally;
        const struct tally *lost = table_find(&freed_by_stack, &row->keys->integer, sizeof(uint64_t));
        if (lost && lost->count >= gained->count)
            continue;
        __int128 bytes = gained->result - (lost ? lost->result : 0);
        heap_snapshot_add(out, &(struct heap_site){heap_stacks_describe(&watch->stacks, row->keys->integer), false,
                                                   bytes > 0 ? (int64_t)bytes : 0,
                                                   (int64_t)(gained->count - (lost ? lost->count : 0))});
    }
    if (missed.row_count) {
        out->missed_bytes = (int64_t)missed.rows->cells->tally->result;
        out->missed_blocks = (int64_t)missed.rows->cells->tally->count;
    }
}

static bool has_run_another_program(const struct watch *watch)
{
    SCOPED(arena_free) struct arena arena = {0};
    struct aggregate_table execs = trace_aggregation(watch->run->trace, "@execs", &arena);
    return execs.row_count && execs.rows->cells->tally->result > 0;
}

static struct error *take_snapshot(struct watch *watch, bool is_last)
{
    if (has_run_another_program(watch))
        return error_new("cannot follow the heap of %s: it ran another program in its place; "
                         "give that one as the command, or attach to it with -p",
                         watch->run->subject);
    if (is_last && !watch->stacks.by_hash.count)
        warn_user(&watch->run->warner,
                  "no allocation was seen: the process was idle, or it has an allocator of its own");
    struct heap_snapshot snapshot = {.subject = watch->run->subject,
                                     .time = (int64_t)(watch->elapsed / MILLISECOND),
                                     .losses = (int64_t)trace_losses(watch->run->trace)};
    add_blocks(watch, &snapshot);
    VECTOR_EACH(range, &watch->ranges)
        heap_snapshot_add(&snapshot, &(struct heap_site){heap_stacks_describe(&watch->stacks, range->stack), true,
                                                         (int64_t)(range->end - range->start), 1});
    heap_snapshot_finish(&snapshot);
    heap_snapshot_count_rises(&snapshot, &watch->previous, !is_last);
    SCOPED(heap_snapshot_free) struct heap_snapshot growth = {0};
    heap_snapshot_subtract(&snapshot, &watch->previous, &growth);
    struct error *error = watch->request->take(watch->request->context, &snapshot, is_last ? NULL : &growth);
    heap_snapshot_free(&watch->previous);
    watch->previous = snapshot;
    return error;
}

static struct error *on_checkpoint(void *context)
{
    return take_snapshot(context, false);
}

static struct error *run_script(struct watch *watch)
{
    struct script_run *run = watch->run;
    TRY(script_run_open(run, "leaks.d", leaks_script(watch->request, &run->arena)));
    struct process *process = watch->stacks.process = trace_process(run->trace);
    struct error *error = process_was_launched(process) ? allocator_check_privileges(process) : NULL;
    TRY(error_prefix(error ?: allocator_check_named(process), "cannot follow the heap of %s", run->subject));
    TRY(script_run_execute(run, &(struct trace_observer){.firing = on_firing,
                                                         .progress = on_progress,
                                                         .checkpoint = on_checkpoint,
                                                         .checkpoint_period = watch->request->period,
                                                         .context = watch}));
    return take_snapshot(watch, true);
}

struct error *leaks_watch(struct script_run *run, const struct leaks_request *request)
{
    struct watch watch = {run, request, .stacks.warner = &run->warner};
    struct error *error = run_script(&watch);
    heap_snapshot_free(&watch.previous);
    arena_free(&watch.ranges.arena);
    arena_free(&watch.stacks.arena);
    return error;
}

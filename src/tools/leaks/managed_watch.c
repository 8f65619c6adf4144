#include "tools/leaks/managed_watch.h"

#include "base/clock.h"
#include "managed/runtimes.h"
#include "target/process/processes.h"
#include "target/sets/members.h"
#include "tools/heap/analysis.h"

#include <errno.h>

#define FIRST_UNASKED_LOOK (250 * MILLISECOND)

/* So that those looks take little of the command's time, or of ours. */
enum { REST_FOR_A_PAUSE = 20, REST_FOR_A_LOOK = 2 };

struct kept_census {
    const struct census *census; /* or NULL */
    struct arena arena;
};

struct watched_heap {
    pid_t id;
    bool is_running, is_latest_reported;
    struct kept_census first, reported, latest;
};

static void forget(struct kept_census *kept)
{
    arena_free(&kept->arena);
    kept->census = NULL;
}

static void forget_heap(struct watched_heap *heap)
{
    forget(&heap->first);
    forget(&heap->reported);
    forget(&heap->latest);
}

void managed_watch_free(struct managed_watch *watch)
{
    VECTOR_EACH(heap, &watch->heaps)
        forget_heap(*heap);
    if (watch->processes)
        processes_destroy(watch->processes);
    arena_free(&watch->arena);
}

/* The launchers of Java and .NET load their runtimes once they run. That of .NET may have the program's name. */
static bool is_launcher(const struct module *module)
{
    SCOPED(text_free) struct text path = {0};
    text_format(&path, "%s.runtimeconfig.json", module->path);
    SCOPED(descriptor_close)
    int settings = module->is_program ? target_fs_open(module->target_fs, SIDE_TARGET, path.bytes, 0) : -1;
    return settings >= 0 || string_equals(module->name, "libjli.so") || string_equals(module->name, "dotnet");
}

bool managed_frames_are_expected(const struct modules *modules)
{
    VECTOR_EACH(module, modules) {
        const struct managed_runtime *runtime = managed_runtime_in(*module);
        if ((runtime && (runtime->read || runtime->jit)) || is_launcher(*module))
            return true;
    }
    return false;
}

static struct ids list_members(const struct script_run *run, struct arena *arena)
{
    const struct targets *targets = &run->targets;
    struct ids roots = targets->ids;
    if (targets->command)
        VECTOR_PUSH(arena, &roots, process_id(trace_process(run->trace)));
    struct selector selector = targets->selector;
    struct error *error = selector_resolve(&selector, arena);
    bool is_selected = !error && selector_is_narrow(&selector);
    error_free(error);
    if (is_selected)
        return process_set_members(&(struct process_set){0, targets->follows, &selector, &roots}, arena);
    if (!targets->follows)
        return roots;
    struct ids members = {0};
    VECTOR_EACH(root, &roots) {
        struct ids tree = process_set_members(&(struct process_set){*root, true, &selector, &roots}, arena);
        VECTOR_EACH(id, &tree)
            VECTOR_PUSH(arena, &members, *id);
    }
    return members;
}

static struct watched_heap *heap_of(struct managed_watch *watch, pid_t id)
{
    VECTOR_EACH(heap, &watch->heaps)
        if ((*heap)->id == id)
            return *heap;
    struct watched_heap *heap = arena_copy(&watch->arena, &(struct watched_heap){id}, sizeof *heap);
    VECTOR_PUSH(&watch->arena, &watch->heaps, heap);
    return heap;
}

static struct census *new_census(pid_t id, const char *runtime, const char *problem, struct arena *arena)
{
    struct census census = {id, arena_string(arena, runtime), .problem = problem ? arena_string(arena, problem) : NULL};
    return arena_copy(arena, &census, sizeof census);
}

/* A process that is ending may refuse to be stopped before it has ended. */
static struct census *take_census(struct managed_watch *watch, struct process *process, bool *is_running,
                                  const struct managed_runtime *runtime, struct arena *arena)
{
    SCOPED(heap_analysis_free) struct heap_analysis analysis = {0};
    const struct heap_reader *reader = NULL;
    struct error *error =
        heap_reader_of(process_space(process), &reader) ?: heap_analyze_process(process, reader, &analysis);
    struct census *census = error ? new_census(process_id(process), runtime->language, error->message, arena)
                                  : census_take(&analysis, arena);
    *is_running = !(error && error->number == ESRCH) && !process_has_ended(process, NULL);
    error_free(error);
    watch->pause = larger(watch->pause, analysis.pause);
    return census;
}

/* A look that fails as the process ends, or that nobody has asked for, leaves the one before. */
static void look_at(struct managed_watch *watch, struct process *process, uint64_t elapsed, bool is_asked)
{
    error_free(space_refresh(process_space(process)));
    const struct managed_runtime *runtime = managed_runtime_of(process_space(process));
    if (!runtime || process_has_ended(process, NULL))
        return;
    struct watched_heap *heap = heap_of(watch, process_id(process));
    struct kept_census taken = {0};
    struct census *census = take_census(watch, process, &heap->is_running, runtime, &taken.arena);
    census->time = (int64_t)(elapsed / MILLISECOND);
    taken.census = census;
    bool is_command = watch->run->targets.command && heap->id == process_id(trace_process(watch->run->trace));
    if (is_command && !heap->first.census)
        heap->first.census = new_census(heap->id, census->runtime, NULL, &heap->first.arena);
    /* What a running process has at the first look is no growth. */
    struct kept_census *place = heap->first.census && !heap->first.census->problem ? &heap->latest : &heap->first;
    if (census->problem && place == &heap->latest &&
        (!heap->is_running || (!is_asked && (heap->latest.census || heap->reported.census))))
        place = NULL;
    forget(place ?: &taken);
    if (place)
        *place = taken;
}

static void look(struct managed_watch *watch, uint64_t elapsed, bool is_asked)
{
    SCOPED(arena_free) struct arena arena = {0};
    watch->processes = watch->processes ?: processes_create();
    VECTOR_EACH(each, &watch->heaps) {
        struct watched_heap *heap = *each;
        if (heap->is_latest_reported && heap->latest.census) {
            forget(&heap->reported);
            heap->reported = heap->latest;
            heap->latest = (struct kept_census){0};
        }
        heap->is_running = heap->is_latest_reported = false;
    }
    struct ids members = list_members(watch->run, &arena);
    VECTOR_EACH(id, &members) {
        struct process *process = NULL;
        error_free(processes_examine(watch->processes, *id, 0, &process));
        if (process)
            look_at(watch, process, elapsed, is_asked);
    }
    for (struct process *process = NULL, *kept = NULL; (process = processes_at(watch->processes, kept != NULL));) {
        /* One stays open, and with it the files that workers have in common. */
        if (!kept && !process_has_ended(process, NULL))
            kept = process;
        else
            processes_close(watch->processes, process);
    }
}

/* A command that ends before any look has had its runtime all the same. */
static void note_command(struct managed_watch *watch)
{
    struct process *process = trace_process(watch->run->trace);
    const struct managed_runtime *runtime = managed_runtime_of(process_space(process));
    struct watched_heap *heap = runtime ? heap_of(watch, process_id(process)) : NULL;
    if (heap && !heap->first.census)
        heap->first.census = new_census(heap->id, runtime->language, NULL, &heap->first.arena);
}

void managed_watch_tend(struct managed_watch *watch, uint64_t elapsed)
{
    bool is_command = watch->run->targets.command;
    bool is_due = is_command ? elapsed >= larger(watch->next_look, FIRST_UNASKED_LOOK) : !watch->has_begun;
    watch->has_begun = true;
    if (!is_due)
        return;
    uint64_t began = clock_now();
    watch->pause = 0;
    look(watch, elapsed, false);
    watch->next_look =
        elapsed + larger(elapsed / 2, larger(watch->pause * REST_FOR_A_PAUSE, (clock_now() - began) * REST_FOR_A_LOOK));
}

/* Returns its growth since it was last reported. */
static const struct census *add_heap(struct watched_heap *heap, struct heap_snapshot *out)
{
    const struct census *first = heap->first.census;
    const struct census *now = heap->latest.census ?: heap->reported.census ?: first;
    const struct census *before =
        !heap->reported.census || heap->reported.census->problem ? first : heap->reported.census;
    if (now == first && !heap->is_running && !first->problem)
        now = new_census(heap->id, first->runtime, "the process ended before a snapshot; give --every or --duration",
                         &out->arena);
    struct census *growth = census_subtract(now, first, &out->arena);
    if (!heap->is_running && !growth->problem)
        VECTOR_PUSH(&out->arena, &growth->notes,
                    "the process has ended, and these figures are from the last look at it");
    heap->is_latest_reported = true;
    VECTOR_PUSH(&out->arena, &out->managed, now);
    VECTOR_PUSH(&out->arena, &out->managed_growth, growth);
    return census_subtract(now, before, &out->arena);
}

/* Of many processes, those that have ended are dropped, so that workers which come and go cost nothing. */
struct censuses managed_watch_take(struct managed_watch *watch, uint64_t elapsed, bool is_last,
                                   struct heap_snapshot *out)
{
    look(watch, elapsed, true);
    if (watch->run->targets.command)
        note_command(watch);
    struct censuses recent = {0};
    size_t kept = 0;
    VECTOR_EACH(each, &watch->heaps) {
        struct watched_heap *heap = *each;
        if (!heap->is_running && !is_last && out->has_processes) {
            forget_heap(heap);
            continue;
        }
        watch->heaps.items[kept++] = heap;
        VECTOR_PUSH(&out->arena, &recent, add_heap(heap, out));
    }
    watch->heaps.count = kept;
    return recent;
}

#include "tools/analyze/hang/task_examine.h"

#define CORE_SEARCH_LIMIT (UINT64_C(16) << 30)

struct managed_tasks *task_examine_read(struct snapshot *snapshot, const struct wait_graph *graph,
                                        struct task_request request)
{
    SCOPED(memory_release) struct stack *stacks = memory_allocate(snapshot->threads.count, sizeof *stacks);
    for (size_t index = 0; index < snapshot->threads.count; index++)
        stacks[index] = graph->waiters.items[index]->stack;
    request.thread_stacks = stacks;
    return managed_tasks_read(snapshot, &request);
}

static bool are_threads_understood(const struct analysis *analysis)
{
    struct waiters own = wait_graph_own(&analysis->graph);
    VECTOR_EACH(each, &own)
        if (!judge_understands(*each) && !task_thread_is_idle(*each))
            return false;
    return !analysis->snapshot->problems.count && string_equals(analysis->graph.judgement.runtime ?: "", "Go");
}

static bool tasks_decide(const struct analysis *analysis)
{
    enum verdict found = analysis->task_judgement.verdict;
    if (analysis->has_crashed)
        return false;
    if (analysis->verdict != VERDICT_UNKNOWN)
        return analysis->verdict == VERDICT_BLOCKED && found == VERDICT_DEADLOCK;
    return found != VERDICT_HEALTHY || are_threads_understood(analysis);
}

/* The runtime has said so itself, from a thread that is therefore not idle. */
static void note_standstill(struct managed_tasks *process)
{
    process->is_standstill = true;
    VECTOR_EACH(task, &process->tasks)
        task->is_stuck = !task->group->is_system;
}

void task_examine(struct analysis *analysis, const struct task_watch *watch)
{
    struct snapshot *snapshot = analysis->snapshot;
    struct task_request request = {watch ? watch->last : NULL,
                                   .search_limit = snapshot->process ? TASK_LIVE_SEARCH_LIMIT : CORE_SEARCH_LIMIT};
    if (watch && watch->last && !watch->is_worth_searching)
        request.search_limit = 0;
    struct managed_tasks *process = analysis->tasks = task_examine_read(snapshot, &analysis->graph, request);
    if (!process)
        return;
    if (watch && !request.search_limit)
        process->search = watch->search;
    if (analysis->crash.panic.kind == PANIC_DEADLOCK)
        note_standstill(process);
    analysis->task_judgement = task_judge(process, 0, &snapshot->arena);
    analysis->is_judged_by_tasks = tasks_decide(analysis);
    if (analysis->is_judged_by_tasks)
        analysis->verdict = analysis->task_judgement.verdict;
}

void task_examine_add_problems(struct analysis *analysis)
{
    const struct managed_tasks *process = analysis->tasks;
    struct arena *arena = &analysis->snapshot->arena;
    if (process->problem)
        VECTOR_PUSH(arena, &analysis->problems,
                    arena_format(arena, "goroutines of %s are missing: %s", process->module->name, process->problem));
    if (analysis->has_crashed || process->search < TASK_SEARCH_TOO_LARGE)
        return;
    static const char *const reasons[2][2] = {
        {"the heap is too large", "the heap is too large to search in a short stop; analyze a core"},
        {"the heap is damaged or not all at hand, as in a core taken with --small",
         "the runtime's records of the heap cannot be read"}};
    const char *reason = reasons[process->search == TASK_SEARCH_UNREADABLE][analysis->snapshot->process != NULL];
    VECTOR_PUSH(arena, &analysis->problems,
                arena_format(arena, "goroutines that can never be woken were not sought: %s", reason));
}

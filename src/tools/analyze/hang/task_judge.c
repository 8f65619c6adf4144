/* Go's locks and channels record no owner, and a worker that waits for a job looks like one that waits in vain. So only
 * proof makes a deadlock, only time makes a block, and any other wait for a goroutine leaves the verdict unknown. */
#include "tools/analyze/hang/task_judge.h"

#include "base/text.h"
#include "managed/runtimes.h"

struct circumstances {
    bool is_standstill;
    bool holders_wait; /* there was no watching, and whoever holds a lock does not run */
    uint64_t shortest;
};

static enum task_finding judge_stuck(const struct managed_task *task)
{
    const struct task_group *group = task->group;
    bool is_empty_select = group->wait == TASK_WAIT_FOREVER && string_starts_with(group->state, "select");
    if (task->is_in_cycle)
        return FOUND_CYCLE;
    if (task_wait_is_for_lock(group->wait))
        return FOUND_LOST_LOCK;
    if (!task->is_main)
        return is_empty_select ? FOUND_UNTOLD_WAIT : FOUND_LEAK;
    return is_empty_select || (group->wait == TASK_WAIT_RECEIVE && !task->waits_on) ? FOUND_PARKED_MAIN
                                                                                    : FOUND_STUCK_MAIN;
}

static enum task_finding judge_one(const struct managed_task *task, const struct circumstances *circumstances)
{
    const struct task_group *group = task->group;
    if (group->is_system)
        return FOUND_NOTHING;
    if (task->is_stuck && task->waited >= circumstances->shortest)
        return circumstances->is_standstill ? FOUND_STANDSTILL : judge_stuck(task);
    if (task_wait_is_for_lock(group->wait))
        return circumstances->holders_wait || task->waited >= (circumstances->shortest ?: TASK_LONG_WAIT)
                   ? FOUND_HELD_LOCK
                   : FOUND_CONTENTION;
    return group->wait < TASK_WAIT_OTHER || task->is_timed || group->hears_signals ? FOUND_NOTHING : FOUND_UNTOLD_WAIT;
}

static enum verdict verdict_of(enum task_finding finding)
{
    if (finding <= FOUND_STUCK_MAIN)
        return VERDICT_DEADLOCK;
    if (finding <= FOUND_LEAK)
        return VERDICT_BLOCKED;
    return finding == FOUND_NOTHING ? VERDICT_HEALTHY : VERDICT_UNKNOWN;
}

struct task_judgement task_judge(const struct managed_tasks *process, uint64_t shortest, struct arena *arena)
{
    struct circumstances circumstances = {process->is_standstill, !process->watched && !shortest && !process->problem,
                                          shortest};
    VECTOR_EACH(group, &process->groups)
        circumstances.holders_wait &= (*group)->is_system || (*group)->wait != TASK_WAIT_NONE;
    struct task_judgement result = {.finding = FOUND_NOTHING};
    VECTOR_EACH(task, &process->tasks)
        result.finding = smaller(result.finding, judge_one(task, &circumstances));
    result.verdict = verdict_of(result.finding);
    if (result.finding == FOUND_NOTHING) {
        result.verdict = process->problem ? VERDICT_UNKNOWN : VERDICT_HEALTHY;
        return result;
    }
    VECTOR_EACH(group, &process->groups) {
        size_t before = result.count;
        VECTOR_EACH(member, &(*group)->members)
            if (judge_one(*member, &circumstances) == result.finding && result.count++ == before)
                VECTOR_PUSH(arena, &result.examples, *member);
    }
    return result;
}

bool task_thread_is_idle(const struct waiter *waiter)
{
    return waiter->stack.count && managed_frame_kind(waiter->stack.items) == TASK_FRAME_IDLE;
}

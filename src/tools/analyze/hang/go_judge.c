/* Go's locks and channels record no owner, and a worker that waits for a job looks like one that waits in vain. So only
 * proof makes a deadlock, only time makes a block, and any other wait for a goroutine leaves the verdict unknown. */
#include "tools/analyze/hang/go_judge.h"

#include "base/text.h"

enum { MAIN_GOROUTINE = 1 };

struct circumstances {
    bool is_standstill;
    bool holders_wait; /* there was no watching, and whoever holds a lock does not run */
    uint64_t shortest;
};

static enum go_finding judge_stuck(const struct go_goroutine *goroutine)
{
    const struct go_group *group = goroutine->group;
    bool is_empty_select = group->wait == GO_WAIT_FOREVER && string_starts_with(group->state, "select");
    if (goroutine->is_in_cycle)
        return GO_FOUND_CYCLE;
    if (go_wait_is_for_lock(group->wait))
        return GO_FOUND_LOST_LOCK;
    if (goroutine->at.id != MAIN_GOROUTINE)
        return is_empty_select ? GO_FOUND_UNTOLD_WAIT : GO_FOUND_LEAK;
    return is_empty_select || (group->wait == GO_WAIT_RECEIVE && !goroutine->waits_on) ? GO_FOUND_PARKED_MAIN
                                                                                       : GO_FOUND_STUCK_MAIN;
}

static enum go_finding judge_one(const struct go_goroutine *goroutine, const struct circumstances *circumstances)
{
    const struct go_group *group = goroutine->group;
    if (group->is_system)
        return GO_FOUND_NOTHING;
    if (goroutine->is_stuck && goroutine->waited >= circumstances->shortest)
        return circumstances->is_standstill ? GO_FOUND_STANDSTILL : judge_stuck(goroutine);
    if (go_wait_is_for_lock(group->wait))
        return circumstances->holders_wait || goroutine->waited >= (circumstances->shortest ?: GO_LONG_WAIT)
                   ? GO_FOUND_HELD_LOCK
                   : GO_FOUND_CONTENTION;
    return group->wait < GO_WAIT_OTHER || goroutine->is_timed || group->hears_signals ? GO_FOUND_NOTHING
                                                                                      : GO_FOUND_UNTOLD_WAIT;
}

static enum verdict verdict_of(enum go_finding finding)
{
    if (finding <= GO_FOUND_STUCK_MAIN)
        return VERDICT_DEADLOCK;
    if (finding <= GO_FOUND_LEAK)
        return VERDICT_BLOCKED;
    return finding == GO_FOUND_NOTHING ? VERDICT_HEALTHY : VERDICT_UNKNOWN;
}

struct go_judgement go_judge(const struct go_process *process, uint64_t shortest, struct arena *arena)
{
    struct circumstances circumstances = {process->is_standstill, !process->watched && !shortest && !process->problem,
                                          shortest};
    VECTOR_EACH(group, &process->groups)
        circumstances.holders_wait &= (*group)->is_system || (*group)->wait != GO_WAIT_NONE;
    struct go_judgement result = {.finding = GO_FOUND_NOTHING};
    VECTOR_EACH(goroutine, &process->goroutines)
        result.finding = smaller(result.finding, judge_one(goroutine, &circumstances));
    result.verdict = verdict_of(result.finding);
    if (result.finding == GO_FOUND_NOTHING) {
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

bool go_thread_is_idle(const struct waiter *waiter)
{
    return waiter->stack.count && string_equals(go_frame_name(waiter->stack.items), "runtime.futex");
}

#include "tools/analyze/report/goroutines.h"

#include "base/order.h"
#include "tools/analyze/report/frames.h"
#include "tools/analyze/report/go_wording.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

enum { MOST_IDS = 8 };

struct summary {
    const struct task_group *group;
    size_t stuck, timed, alike, measured;
    uint64_t shortest, longest, estimate;
};

static struct summary summarize(const struct task_group *group)
{
    struct summary summary = {group, .shortest = UINT64_MAX};
    const struct managed_task *first = group->members.items[0];
    VECTOR_EACH(each, &group->members) {
        const struct managed_task *member = *each;
        summary.stuck += member->is_stuck;
        summary.timed += member->is_timed;
        summary.alike += member->object_count == first->object_count &&
                         (!first->object_count ||
                          memcmp(member->objects, first->objects, first->object_count * sizeof *first->objects) == 0);
        summary.estimate = larger(summary.estimate, member->estimate);
        if (member->waited < TASK_LONG_WAIT)
            continue;
        summary.measured++;
        summary.shortest = smaller(summary.shortest, member->waited);
        summary.longest = larger(summary.longest, member->waited);
    }
    return summary;
}

/* Those that are stuck come first, then those that wait for locks, and then the largest groups. */
static int compare_summaries(const void *left, const void *right)
{
    const struct summary *first = left;
    const struct summary *second = right;
    return compare_numbers(!first->stuck, !second->stuck)
               ?: compare_numbers(task_wait_is_for_lock(second->group->wait), task_wait_is_for_lock(first->group->wait))
               ?: compare_numbers(second->group->members.count, first->group->members.count)
               ?: compare_numbers(first->group->index, second->group->index);
}

static const char *who(const struct analysis *analysis, const struct summary *summary, size_t count)
{
    if (count == summary->group->members.count)
        return count == 1 ? "it" : "each";
    return arena_format(&analysis->snapshot->arena, "each of %zu", count);
}

static void add_waits(const struct analysis *analysis, const struct summary *summary, struct text *out)
{
    const struct managed_task *first = summary->group->members.items[0];
    size_t count = summary->group->members.count;
    text_format(out, "      %s %s",
                summary->alike == 1 && count > 1 ? "the first" : who(analysis, summary, summary->alike),
                go_wording_activity(analysis, first));
    if (count == 1 && first->thread)
        text_format(out, ", on thread %d", first->thread);
    if (count == 1 && first->waits_on)
        text_format(out, ", which goroutine %" PRIu64 " can reach", first->waits_on->at.id);
    text_add(out, summary->alike < count ? "; the rest wait for others\n" : "\n");
    if (summary->measured) {
        const char *shortest = go_wording_time(analysis, summary->shortest);
        const char *longest = go_wording_time(analysis, summary->longest);
        text_format(out, "      %s has waited at least %s", who(analysis, summary, summary->measured), shortest);
        if (!string_equals(shortest, longest))
            text_format(out, ", and some at least %s", longest);
        if (summary->estimate >= summary->longest + SECOND)
            text_format(out, "; by Go's estimate, up to %s", go_wording_time(analysis, summary->estimate));
        text_add(out, "\n");
    }
    if (summary->timed)
        text_format(out, "      %s will be woken by a timer\n", who(analysis, summary, summary->timed));
    if (summary->stuck)
        text_format(out, "      %s is stuck: nothing can ever wake it\n", who(analysis, summary, summary->stuck));
}

static void add_group(const struct analysis *analysis, const struct summary *summary, struct text *out)
{
    const struct task_group *group = summary->group;
    struct arena *arena = &analysis->snapshot->arena;
    if (group->members.count == 1)
        text_add(out, "\nStack of goroutine");
    else
        text_format(out, "\nStack of %zu goroutines:", group->members.count);
    for (size_t index = 0; index < smaller(group->members.count, MOST_IDS); index++)
        text_format(out, "%s %" PRIu64, index ? "," : "", group->members.items[index]->at.id);
    text_format(out, "%s [%s]\n", group->members.count > MOST_IDS ? ", ..." : "", group->state);
    add_waits(analysis, summary, out);
    struct backtrace backtrace = backtrace_describe(analysis->snapshot, &group->stack, false);
    report_backtrace_text(arena, &backtrace, group->stack.end, out);
    struct call creator;
    if (go_wording_creator(analysis, group, &creator))
        text_format(out, "       created by %s\n", call_place(arena, &creator));
}

void report_goroutines_text(const struct analysis *analysis, struct text *out)
{
    struct {
        VECTOR_OF(struct summary);
    } summaries = {0};
    size_t systems = 0;
    VECTOR_EACH(each, &analysis->tasks->groups) {
        const struct task_group *group = *each;
        bool has_crashed = group->members.count == 1 && analysis->has_crashed &&
                           group->members.items[0]->at.id == analysis->crash.death.task;
        systems += group->is_system ? group->members.count : 0;
        if (!group->is_system && !has_crashed)
            VECTOR_PUSH(&analysis->snapshot->arena, &summaries, summarize(group));
    }
    if (!analysis->tasks->tasks.count)
        return;
    text_format(
        out,
        "\nGoroutines\n  %zu of the program's, and %zu of the runtime's, which only the JSON report lists.\n"
        "  Go dates a wait only when it collects garbage. So each time is a lower bound, and a wait without one may "
        "be long too.\n",
        analysis->tasks->tasks.count - systems, systems);
    if (summaries.count)
        qsort(summaries.items, summaries.count, sizeof *summaries.items, compare_summaries);
    VECTOR_EACH(summary, &summaries)
        add_group(analysis, summary, out);
}

/* An analysis as a report for people. */
#include "tools/analyze/report/report.h"

#include "arch/dwarf_registers.h"
#include "output/escape.h"
#include "tools/analyze/report/frames.h"
#include "tools/analyze/report/goroutines.h"
#include "tools/analyze/report/wording.h"

#include <inttypes.h>
#include <string.h>

enum { MOST_IDS = 8, REGISTERS_IN_ROW = 4 };

static void add_facts(const struct analysis *analysis, struct text *out)
{
    struct snapshot *snapshot = analysis->snapshot;
    const struct crash *crash = &analysis->crash;
    text_format(out, "%s\n\n  Process    %d: %s\n", analysis->sentence, snapshot->id, snapshot->command);
    if (analysis->finding.has_block)
        text_format(out, "  Block      %" PRIu64 " bytes at 0x%" PRIx64 "\n", analysis->finding.size,
                    analysis->finding.start);
    if (crash->signal.si_signo && !analysis->finding.is_trap) {
        text_format(out, "  Signal     %s (%s)", crash_signal_name(&snapshot->arena, crash->signal.si_signo),
                    sigdescr_np(crash->signal.si_signo));
        if (crash->has_address)
            text_format(out, " at address 0x%" PRIx64, crash->address);
        text_add(out, crash->was_handled ? "; a handler caught it, and then ended the process\n" : "\n");
    }
    if (analysis->signature)
        text_format(out, "  Signature  %s\n", analysis->signature);
    VECTOR_EACH(problem, &analysis->problems)
        text_format(out, "  Missing    %s\n", *problem);
}

static void add_code(const struct analysis *analysis, struct text *out)
{
    if (analysis->source.count)
        text_format(out, "\nSource, %s\n", analysis->blamed->file);
    VECTOR_EACH(line, &analysis->source)
        text_format(out, "  %s %5" PRIu64 "%s%s\n", line->is_current ? "=>" : "  ", line->position,
                    *line->text ? "  " : "", line->text);
    if (analysis->instructions.count)
        text_add(out, "\nInstructions\n");
    VECTOR_EACH(line, &analysis->instructions)
        text_format(out, "  %s 0x%" PRIx64 "  %s\n", line->is_current ? "=>" : "  ", line->position, line->text);

    const struct registers *registers = &analysis->graph.waiters.items[0]->stack.items[analysis->crash.frame].registers;
    if ((analysis->crash.has_death && !analysis->crash.death.signal_frame) || crash_is_managed(&analysis->crash))
        return;
    text_add(out, "\nRegisters");
    for (size_t number = 0, shown = 0; number < DWARF_REGISTERS; number++)
        if (registers_have(registers, number))
            text_format(out, "%s  %-3s %016" PRIx64, shown++ % REGISTERS_IN_ROW ? "" : "\n",
                        dwarf_register_name(number), registers->values[number]);
    text_add(out, "\n");
}

static void add_exceptions(const struct analysis *analysis, struct text *out)
{
    VECTOR_EACH(each, &analysis->exceptions) {
        const char *message = each->exception->message;
        text_format(out, "\n%s %s%s%s\n", each == analysis->exceptions.items ? "Exception" : "Caused by",
                    each->exception->type, message && *message ? ": " : "", message ?: "");
        report_backtrace_text(&analysis->snapshot->arena, &each->backtrace, STACK_COMPLETE, out);
    }
}

static void add_group(const struct analysis *analysis, const struct group *group, struct text *out)
{
    const struct waiters *members = &group->members;
    if (members->count == 1) {
        text_format(out, "\nStack of %s", wording_thread(analysis, members->items[0]));
    } else {
        text_format(out, "\nStack of %zu threads", members->count);
        if (members->items[0]->snapshot != analysis->snapshot)
            text_format(out, " of process %d", members->items[0]->snapshot->id);
        for (size_t index = 0; index < smaller(members->count, MOST_IDS); index++)
            text_format(out, "%s %d", index ? "," : ":", members->items[index]->thread->id);
        text_add(out, members->count > MOST_IDS ? ", ..." : "");
    }
    text_add(out, analysis->has_crashed && group == analysis->groups.items[0] ? ", which crashed\n" : "\n");
    report_backtrace_text(&analysis->snapshot->arena, &group->backtrace, members->items[0]->stack.end, out);
}

static void add_event(struct arena *arena, const char *action, const struct block_event *event, struct text *out)
{
    if (event->thread)
        text_format(out, "\n%s by thread %d\n", action, event->thread);
    report_backtrace_text(arena, &event->backtrace, STACK_COMPLETE, out);
    if (event->thread && !event->backtrace.count)
        text_add(out, "       ... the stack could not be kept\n");
}

static bool waits_alike(const struct waiter *first, const struct waiter *second)
{
    return first->wait.object && second->wait.object && first->wait.owner == second->wait.owner &&
           string_equals(first->wait.object, second->wait.object);
}

/* Threads with one stack that wait for one thing share a line. */
static void add_wait(const struct analysis *analysis, const struct waiter *waiter, bool is_in_chain, struct text *out)
{
    const struct group *group = analysis_group_of(analysis, waiter);
    size_t others = 0;
    for (size_t index = 0; !is_in_chain && index < group->members.count; index++) {
        const struct waiter *member = group->members.items[index];
        if (member != waiter && waits_alike(member, waiter) && member->thread < waiter->thread)
            return;
        others += member != waiter && waits_alike(member, waiter);
    }
    text_format(out, "  %s", wording_thread(analysis, waiter));
    if (others)
        text_format(out, " (and %zu more)", others);
    text_format(out, ", in %s\n      %s%s%s\n", group->place, wording_activity(analysis, waiter),
                waiter->wait.object ? ", " : "", wording_owner(analysis, waiter));
}

static void add_waits(const struct analysis *analysis, struct text *out)
{
    const struct wait_graph *graph = &analysis->graph;
    if (graph->judgement.chain.count)
        text_add(out, graph->judgement.is_cycle                      ? "\nCycle\n"
                      : graph->judgement.verdict == VERDICT_DEADLOCK ? "\nDeadlocked\n"
                                                                     : "\nChain\n");
    VECTOR_EACH(waiter, &graph->judgement.chain)
        add_wait(analysis, *waiter, true, out);
    SCOPED(text_free) struct text others = {0};
    VECTOR_EACH(waiter, &graph->waiters) {
        bool is_shown = false;
        VECTOR_EACH(link, &graph->judgement.chain)
            is_shown |= *link == *waiter;
        if (!is_shown && (*waiter)->wait.object && !(*waiter)->wait.is_idle && !task_thread_is_idle(*waiter))
            add_wait(analysis, *waiter, false, &others);
    }
    if (others.length)
        text_format(out, "\n%s\n%s", graph->judgement.chain.count ? "Other waits" : "Waits", others.bytes);
}

static void add_modules(const struct analysis *analysis, struct text *out)
{
    text_format(out, "\nModules\n  %-14s  %-40s  %-10s  %-8s  %s\n", "START", "BUILD ID", "FILE", "DEBUG", "PATH");
    VECTOR_EACH(identity, &analysis->snapshot->identities)
        text_format(out, "  0x%-12" PRIx64 "  %-40s  %-10s  %-8s  %s\n", identity->module->start,
                    identity->build_id ? identity->build_id : "none", wording_file_state(identity),
                    wording_debug_state(identity), identity->module->path);
}

void analysis_report_text(const struct analysis *analysis, struct text *out)
{
    SCOPED(text_free) struct text raw = {0};
    add_facts(analysis, &raw);
    if (analysis->has_crashed) {
        add_code(analysis, &raw);
        add_exceptions(analysis, &raw);
        add_group(analysis, analysis->groups.items[0], &raw);
        add_event(&analysis->snapshot->arena, "Freed", &analysis->finding.release, &raw);
        add_event(&analysis->snapshot->arena, "Allocated", &analysis->finding.allocation, &raw);
    }
    add_waits(analysis, &raw);
    if (analysis->tasks)
        report_goroutines_text(analysis, &raw);
    for (size_t index = analysis->has_crashed; index < analysis->groups.count; index++)
        add_group(analysis, analysis->groups.items[index], &raw);
    add_modules(analysis, &raw);
    escape_for_terminal(out, raw.bytes, raw.length);
}

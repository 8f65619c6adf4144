#include "tools/analyze/analyze.h"

#include "managed/runtimes.h"
#include "target/live_snapshot.h"
#include "target/symbols/module_debug_info.h"
#include "tools/analyze/hang/task_examine.h"
#include "tools/analyze/report/wording.h"
#include "tools/analyze/signature.h"

static struct group *group_for(struct analysis *analysis, struct table *by_stack, const struct waiter *waiter)
{
    struct arena *arena = &analysis->snapshot->arena;
    bool is_alone = analysis->has_crashed && waiter->thread == analysis->snapshot->threads.items;
    SCOPED(text_free) struct text key = {0};
    text_format(&key, "%d %d ", waiter->snapshot->id, is_alone);
    for (size_t index = 0; !is_alone && index < waiter->stack.count; index++)
        text_append(&key, &(uint64_t){frame_pc(&waiter->stack.items[index])}, sizeof(uint64_t));
    if (waiter->managed)
        VECTOR_EACH(frame, &waiter->managed->frames)
            text_append(&key, &frame->identity, sizeof frame->identity);
    void **slot = table_slot(by_stack, arena, key.bytes, key.length);
    if (!*slot) {
        *slot = ARENA_NEW(arena, struct group);
        VECTOR_PUSH(arena, &analysis->groups, *slot);
    }
    return *slot;
}

static void group_threads(struct analysis *analysis)
{
    struct arena *arena = &analysis->snapshot->arena;
    struct table by_stack = {0};
    VECTOR_EACH(waiter, &analysis->graph.waiters) {
        struct group *group = group_for(analysis, &by_stack, *waiter);
        VECTOR_PUSH(arena, &group->members, *waiter);
        *table_slot(&analysis->group_by_waiter, arena, waiter, sizeof *waiter) = group;
    }
    VECTOR_EACH(each, &analysis->groups) {
        struct group *group = *each;
        const struct waiter *first = group->members.items[0];
        group->backtrace =
            backtrace_of_thread(first->snapshot, &first->stack, first->managed, group->members.count == 1);
        const struct call *call =
            backtrace_managed_blame(&group->backtrace) ?: backtrace_blame(&group->backtrace, first->stack.items);
        group->place = call ? call_place(arena, call) : "an unknown place";
    }
}

/* By the time that nobody has caught an exception, the thread may have left the frames that threw it. */
static void explain_managed_crash(struct analysis *analysis)
{
    struct snapshot *snapshot = analysis->snapshot;
    analysis->verdict = analysis->crash.verdict;
    for (const struct managed_exception *each = analysis->crash.managed.exception; each; each = each->cause)
        VECTOR_PUSH(&snapshot->arena, &analysis->exceptions,
                    (struct traced_exception){each, backtrace_of_exception(snapshot, each)});
    if (analysis->exceptions.count)
        analysis->blamed = backtrace_managed_blame(&analysis->exceptions.items->backtrace);
    analysis->blamed = analysis->blamed ?: backtrace_managed_blame(&analysis->groups.items[0]->backtrace);
    if (analysis->blamed)
        analysis->source = excerpt_source(snapshot, analysis->blamed);
}

static void explain_crash(struct analysis *analysis)
{
    struct snapshot *snapshot = analysis->snapshot;
    const struct stack *stack = &analysis->graph.waiters.items[0]->stack;
    analysis->crash = crash_examine(snapshot, stack, analysis->graph.waiters.items[0]->runtime);
    if (crash_is_managed(&analysis->crash)) {
        explain_managed_crash(analysis);
        return;
    }
    /* Go's handler has returned since the fault, and the registers have been used again. */
    if (analysis->crash.death.fault_frame)
        stack->items[analysis->crash.death.fault_frame].registers.known &= 1 << DWARF_PC | 1 << DWARF_SP;
    analysis->finding = guard_finding_examine(snapshot, stack, &analysis->crash);
    analysis->verdict = analysis->crash.verdict;
    const struct frame *frame = &stack->items[analysis->crash.frame];
    analysis->blamed = backtrace_blame(&analysis->groups.items[0]->backtrace,
                                       &stack->items[larger(analysis->crash.frame, analysis->crash.panic.frame)]);
    if (analysis->crash.panic.kind == PANIC_DEADLOCK)
        analysis->blamed = NULL;
    if (analysis->blamed)
        analysis->source = excerpt_source(snapshot, analysis->blamed);
    /* The guard library's own trap says nothing of the program. */
    if (analysis->finding.is_trap && analysis->blamed)
        frame = analysis->blamed->frame;
    /* After a call to nowhere, the call is the instruction at fault. */
    if (!snapshot_is_code(snapshot, frame_pc(frame)) && analysis->crash.frame + 1 < stack->count && !frame[1].is_guess)
        frame++;
    if (snapshot_is_code(snapshot, frame_site(frame)) && (!analysis->crash.has_death || analysis->crash.frame))
        analysis->instructions = excerpt_disassemble(snapshot, frame);
}

static void gather_problems(struct analysis *analysis)
{
    struct snapshot *snapshot = analysis->snapshot;
    struct arena *arena = &snapshot->arena;
    VECTOR_EACH(problem, &snapshot->problems)
        VECTOR_PUSH(arena, &analysis->problems, *problem);
    const struct managed_process *runtime = analysis->graph.waiters.items[0]->runtime;
    if (runtime && runtime->problem)
        VECTOR_PUSH(arena, &analysis->problems,
                    arena_format(arena, "%s's frames: %s", runtime->language, runtime->problem));
    if (analysis->tasks)
        task_examine_add_problems(analysis);
    if (analysis->crash.panic.kind == PANIC_UNWOUND)
        VECTOR_PUSH(arena, &analysis->problems,
                    "the panic's place was lost as it unwound, so panics with one message that stop here have one "
                    "signature; build with -Cpanic=abort, or dump at the function rust_panic");
    if (analysis->crash.exception.has_unwound)
        VECTOR_PUSH(arena, &analysis->problems,
                    "the place of the first throw was lost as the exception unwound, so the stack shows where it was "
                    "thrown again, or could go no further");
    VECTOR_EACH(identity, &snapshot->identities) {
        const struct module *module = identity->module;
        const struct debug_file *debug = module_find_debug_file(module);
        const char *advice = snapshot->process || module->is_vdso ? "" : "; give a copy of it with --sysroot";
        if (module->problem)
            VECTOR_PUSH(arena, &analysis->problems,
                        arena_format(arena, "no names or code for %s: %s%s", module->name, module->problem, advice));
        else if (debug && debug->problem)
            VECTOR_PUSH(arena, &analysis->problems,
                        arena_format(arena, "no source lines for %s: %s", module->name, debug->problem));
        if (module->image)
            VECTOR_EACH(damage, module_damage(module))
                VECTOR_PUSH(arena, &analysis->problems, arena_string(arena, *damage));
    }
}

/* A thread that panics has no signal yet. It is put first, where a crashed one is, unless something worse was found. */
static bool put_panic_first(struct analysis *analysis, struct processes *processes)
{
    struct snapshot *snapshot = analysis->snapshot;
    enum verdict verdict = analysis->graph.judgement.verdict;
    if (verdict != VERDICT_HEALTHY && verdict != VERDICT_UNKNOWN)
        return false;
    for (size_t index = 0; index < snapshot->threads.count; index++) {
        if (!rust_panic_has_begun(&analysis->graph.waiters.items[index]->stack))
            continue;
        snapshot_put_first(snapshot, &snapshot->threads.items[index]);
        wait_graph_free(&analysis->graph);
        wait_graph_build(snapshot, processes, &analysis->graph);
        return true;
    }
    return false;
}

void analysis_run(struct snapshot *snapshot, struct processes *processes, const struct task_watch *watch,
                  struct analysis *out)
{
    *out = (struct analysis){snapshot};
    const struct thread *dying = managed_dying_thread(snapshot);
    if (dying)
        snapshot_put_first(snapshot, dying);
    wait_graph_build(snapshot, processes, &out->graph);
    out->has_crashed = snapshot->signal.si_signo || dying ? out->graph.waiters.items[0]->stack.count > 0
                                                          : put_panic_first(out, processes);
    out->verdict = out->graph.judgement.verdict;
    group_threads(out);
    if (out->has_crashed)
        explain_crash(out);
    task_examine(out, watch);
    out->sentence = wording_verdict(out);
    out->signature = signature_of(out);
    gather_problems(out);
}

void analysis_prepare(struct process *process, struct task_watch *watch)
{
    SCOPED(snapshot_release) struct snapshot *snapshot = NULL;
    error_free(live_snapshot_take(process, NULL, SNAPSHOT_PLAIN, &snapshot));
    if (snapshot)
        managed_runtime_of(snapshot->space);
    for (size_t index = 0; snapshot && index < snapshot->threads.count; index++) {
        struct stack stack = unwind_thread(snapshot, &snapshot->threads.items[index]);
        backtrace_describe(snapshot, &stack, false);
    }
    task_watch_run(process, watch);
}

#include "tools/analyze/report/wording.h"

#include "target/symbols/module_debug_info.h"
#include "tools/analyze/report/go_wording.h"

#include <inttypes.h>
#include <string.h>

enum { MOST_IN_SENTENCE = 3, MOST_PROCESSES = 4 };

static struct arena *arena_of(const struct analysis *analysis)
{
    return &analysis->snapshot->arena;
}

const char *wording_thread(const struct analysis *analysis, const struct waiter *waiter)
{
    const struct thread *thread = waiter->thread;
    const struct snapshot *snapshot = waiter->snapshot;
    if (snapshot == analysis->snapshot && waiter->managed && waiter->managed->name)
        return arena_format(arena_of(analysis), "thread %d (%s)", thread->id, waiter->managed->name);
    if (snapshot != analysis->snapshot && snapshot->threads.count == 1)
        return arena_format(arena_of(analysis), "process %d (%s)", snapshot->id, thread->name);
    if (snapshot != analysis->snapshot)
        return arena_format(arena_of(analysis), "thread %d of process %d (%s)", thread->id, snapshot->id, thread->name);
    /* A thread that was not given a name has the program's. */
    bool is_named = false;
    VECTOR_EACH(other, &snapshot->threads)
        is_named |= other->id == snapshot->id && !string_equals(other->name, thread->name);
    return arena_format(arena_of(analysis), is_named ? "thread %d (%s)" : "thread %d", thread->id, thread->name);
}

static const char *name_processes(const struct analysis *analysis, const struct ids *ids)
{
    SCOPED(text_free) struct text text = {0};
    text_add(&text, ids->count == 1 ? "process" : "processes");
    for (size_t index = 0; index < smaller(ids->count, MOST_PROCESSES); index++)
        text_format(&text, "%s %d", index ? "," : "", ids->items[index]);
    if (ids->count > MOST_PROCESSES)
        text_format(&text, " and %zu more", ids->count - MOST_PROCESSES);
    return arena_string(arena_of(analysis), text.bytes);
}

const char *wording_owner(const struct analysis *analysis, const struct waiter *waiter)
{
    struct arena *arena = arena_of(analysis);
    const struct wait *wait = &waiter->wait;
    const char *relation = wait_is_for_lock(wait)    ? "held by"
                           : wait->kind == WAIT_PIPE ? "whose other end is with"
                                                     : "namely";
    if (!wait->object)
        return "";
    if (wait->owner == MANAGED_OWNER_ENDED)
        return "held by a thread that no longer exists";
    if (waiter->owner_is_dead)
        return arena_format(arena, "held by thread %d, which no longer exists", wait->owner);
    if (waiter->owners.count == 1 && !waiter->has_unseen_owner)
        return arena_format(arena, "%s %s", relation,
                            waiter->owners.items[0] == waiter ? "itself"
                                                              : wording_thread(analysis, waiter->owners.items[0]));
    if (wait->processes.count)
        return arena_format(arena, "%s %s", relation, name_processes(analysis, &wait->processes));
    if (wait->owner)
        return arena_format(arena, "%s thread %d, which is not in this process", relation, wait->owner);
    if (wait->readers)
        return arena_format(arena, "held by %u reader%s that the C library does not record", wait->readers,
                            wait->readers == 1 ? "" : "s");
    if (wait->kind == WAIT_FUTEX)
        return "whose use is not known";
    if (wait->may_be_lock || (wait_is_for_lock(wait) && wait->kind != WAIT_FILE_LOCK))
        return "whose owner is not recorded";
    return wait->kind >= WAIT_JOIN ? "whose owner is not known" : "which has no owner";
}

const char *wording_activity(const struct analysis *analysis, const struct waiter *waiter)
{
    const struct wait *wait = &waiter->wait;
    if (waiter->thread->is_uninterruptible)
        return "is in an uninterruptible sleep";
    if (wait->object)
        return arena_format(arena_of(analysis), "waits%s for %s", wait->is_timed ? ", with a timeout," : "",
                            wait->object);
    if (wait->kind == WAIT_NONE)
        return waiter->snapshot->is_job_stopped ? "is stopped" : "is running";
    const char *function = "";
    for (size_t index = 0; index < waiter->stack.count && frame_is_in_runtime(&waiter->stack.items[index]); index++)
        if (!*function || (*frame_symbol(&waiter->stack.items[index]) && index < 3))
            function = frame_symbol(&waiter->stack.items[index]);
    return *function ? arena_format(arena_of(analysis), "waits in %s()", function) : "waits in a system call";
}

static void add_crash(const struct analysis *analysis, struct text *out)
{
    const struct waiter *waiter = analysis->graph.waiters.items[0];
    if (analysis->crash.death.task)
        text_format(out, "goroutine %" PRIu64 ", on %s, %s", analysis->crash.death.task,
                    wording_thread(analysis, waiter), analysis->crash.action);
    else
        text_format(out, "%s %s", wording_thread(analysis, waiter), analysis->crash.action);
    VECTOR_EACH(call, &analysis->groups.items[0]->backtrace) {
        if (analysis->verdict == VERDICT_STACK_EXHAUSTION && call->period) {
            text_format(out, ", %s%zu frames deep in a recursion", waiter->stack.end == STACK_TOO_DEEP ? "over " : "",
                        call->folded + call->period);
            break;
        }
    }
    if (analysis->crash.panic.kind == PANIC_DEADLOCK)
        go_wording_sleepers(analysis, out);
    const struct call *blamed = analysis->blamed;
    bool is_panic = analysis->verdict == VERDICT_PANIC || analysis->crash.panic.message;
    /* Without names, the runtime's frames cannot be told from the program's. */
    if (blamed && (blamed->frame->module || blamed->managed) && (blamed->function || !is_panic))
        text_format(out, ", %s %s", blamed->frame->is_guess ? "probably under" : "in",
                    call_place(arena_of(analysis), blamed));
    const struct call *caller = backtrace_managed_blame(&analysis->groups.items[0]->backtrace);
    if (caller && !crash_is_managed(&analysis->crash))
        text_format(out, ", called from %s's %s", waiter->runtime->language, call_place(arena_of(analysis), caller));
}

static void add_wait(const struct analysis *analysis, const struct waiter *waiter, struct text *out)
{
    text_format(out, "%s, in %s, %s", wording_thread(analysis, waiter), analysis_group_of(analysis, waiter)->place,
                wording_activity(analysis, waiter));
    if (waiter->wait.object)
        text_format(out, ", %s", wording_owner(analysis, waiter));
}

static void add_cycle(const struct analysis *analysis, struct text *out)
{
    const struct waiters *cycle = &analysis->graph.judgement.chain;
    if (!analysis->graph.judgement.is_cycle)
        text_add(out, "no thread is left that could end a wait; ");
    else if (cycle->count > MOST_IN_SENTENCE)
        text_format(out, "%zu threads wait for each other in a cycle; ", cycle->count);
    for (size_t index = 0; index < (cycle->count > MOST_IN_SENTENCE ? 1 : cycle->count); index++) {
        text_add(out, index ? "; " : "");
        add_wait(analysis, cycle->items[index], out);
    }
}

static void add_block(const struct analysis *analysis, struct text *out)
{
    const struct waiters *chain = &analysis->graph.judgement.chain;
    add_wait(analysis, chain->items[chain->count - 1], out);
    if (chain->count > 1)
        text_format(out, "; it is the head of a chain of %zu threads, and holds up %s", chain->count,
                    wording_thread(analysis, chain->items[0]));
    if (analysis->graph.judgement.is_standstill)
        text_add(out, "; no thread is left that could end a wait");
}

static bool may_be_for_lock(const struct waiter *waiter)
{
    return wait_is_for_lock(&waiter->wait) || waiter->wait.may_be_lock;
}

static void add_doubts(const struct analysis *analysis, struct text *out)
{
    const struct judgement *judgement = &analysis->graph.judgement;
    struct waiters own = wait_graph_own(&analysis->graph);
    const struct waiter *first = NULL;
    const struct waiter *second = NULL; /* that waits for another lock than the first does */
    size_t count = 0;
    VECTOR_EACH(each, &own) {
        if (judge_understands(*each))
            continue;
        if (!count++ || (may_be_for_lock(*each) && !may_be_for_lock(first)))
            first = *each;
        else if (!second && may_be_for_lock(*each) && (*each)->wait.address != first->wait.address)
            second = *each;
    }
    text_format(out, "no crash in process %d, but ", analysis->snapshot->id);
    const struct managed_process *runtime = own.items[0]->runtime;
    if (runtime && (!runtime->thread || runtime->problem)) {
        text_format(out, "it runs %s, whose own locks and tasks cannot be read", runtime->language);
    } else if (runtime && runtime->unread_tasks && !first) {
        text_format(out, "it runs %s, whose own locks and tasks cannot be read", runtime->unread_tasks);
    } else if (first) {
        text_format(out, "the wait%s of %zu of its %zu thread%s cannot be followed: ", count == 1 ? "" : "s", count,
                    own.count, own.count == 1 ? "" : "s");
        add_wait(analysis, first, out);
        if (second) {
            text_add(out, "; ");
            add_wait(analysis, second, out);
            text_add(out, "; if each holds the other's lock, they are deadlocked");
        }
    } else {
        text_add(out, analysis->snapshot->problems.count ? analysis->snapshot->problems.items[0]
                                                         : "its program cannot be read");
    }
    if (judgement->is_standstill)
        text_add(out, "; no thread is left that could end a wait");
}

static void add_health(const struct analysis *analysis, struct text *out)
{
    const struct snapshot *snapshot = analysis->snapshot;
    size_t running = 0;
    size_t ownerless = 0;
    for (size_t index = 0; index < snapshot->threads.count; index++) {
        const struct wait *wait = &analysis->graph.waiters.items[index]->wait;
        running += wait->kind == WAIT_NONE;
        ownerless += !wait->is_idle &&
                     (wait->kind == WAIT_CONDITION || wait->kind == WAIT_SEMAPHORE || wait->kind == WAIT_BARRIER);
    }
    text_format(out, "no crash and no deadlock in process %d; ", snapshot->id);
    if (snapshot->is_job_stopped)
        text_add(out, "a signal has stopped it");
    else if (snapshot->threads.count == 1)
        text_format(out, "its one thread %s", wording_activity(analysis, analysis->graph.waiters.items[0]));
    else
        text_format(out, "of its %zu threads, %zu running and %zu waiting", snapshot->threads.count, running,
                    snapshot->threads.count - running);
    if (ownerless && snapshot->threads.count > 1)
        text_format(out, "; whether another thread will wake %zu of them cannot be told", ownerless);
}

const char *wording_verdict(const struct analysis *analysis)
{
    SCOPED(text_free) struct text text = {0};
    const struct waiters *chain = &analysis->graph.judgement.chain;
    text_format(&text, "%s: ", verdict_title(analysis->verdict));
    if (analysis->has_crashed)
        add_crash(analysis, &text);
    else if (analysis->is_judged_by_tasks)
        go_wording_verdict(analysis, &text);
    else if (analysis->verdict == VERDICT_DEADLOCK)
        add_cycle(analysis, &text);
    else if (analysis->verdict == VERDICT_DEAD_OWNER)
        add_wait(analysis, chain->items[chain->count - 1], &text);
    else if (analysis->verdict == VERDICT_BLOCKED)
        add_block(analysis, &text);
    else if (analysis->verdict == VERDICT_UNKNOWN)
        add_doubts(analysis, &text);
    else
        add_health(analysis, &text);
    for (char *newline = NULL; (newline = strchr(text.bytes, '\n'));)
        *newline = ' ';
    return arena_format(arena_of(analysis), "%s.", text.bytes);
}

const char *wording_file_state(const struct module_identity *identity)
{
    static const char *const states[] = {[FILE_MATCHES] = "matches",
                                         [FILE_UNVERIFIED] = "unverified",
                                         [FILE_DIFFERS] = "differs",
                                         [FILE_MISSING] = "missing"};
    return states[identity->match];
}

const char *wording_debug_state(const struct module_identity *identity)
{
    const struct debug_file *debug = module_find_debug_file(identity->module);
    if (debug && debug->problem)
        return debug->image ? "damaged" : "differs";
    if (!debug || !debug->image)
        return "missing";
    return debug->path ? "matches" : "embedded";
}

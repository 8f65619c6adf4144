#include "tools/analyze/crash/managed_crash.h"

#include "base/text.h"

void managed_crash_take_raised(struct raised raised, struct managed_process *runtime, struct managed_crash *crash)
{
    bool is_thrown = raised.kind == RAISED_THROWN;
    if (!raised.kind || (crash->exception && is_thrown == (crash->kind == MANAGED_CRASH_THROWN)))
        return;
    *crash = (struct managed_crash){is_thrown ? MANAGED_CRASH_THROWN : MANAGED_CRASH_UNHANDLED,
                                    runtime && runtime->exception ? runtime->exception(runtime, raised.address) : NULL};
}

void managed_crash_conclude(struct arena *arena, struct crash *crash)
{
    static const struct {
        enum verdict verdict;
        const char *action;
    } kinds[] = {
        [MANAGED_CRASH_UNHANDLED] = {VERDICT_UNHANDLED_EXCEPTION, "did not catch"},
        [MANAGED_CRASH_THROWN] = {VERDICT_THROWN_EXCEPTION, "threw"},
        [MANAGED_CRASH_HEAP_EXHAUSTED] = {VERDICT_HEAP_EXHAUSTION, "ran out of memory"},
        [MANAGED_CRASH_STACK_OVERFLOW] = {VERDICT_STACK_EXHAUSTION, "ran out of stack"},
        [MANAGED_CRASH_FATAL_ERROR] = {VERDICT_ABORT, "aborted"},
    };
    enum managed_crash_kind kind = crash->managed.kind;
    const struct managed_exception *exception = crash->managed.exception;
    bool names_exception = kind == MANAGED_CRASH_UNHANDLED || kind == MANAGED_CRASH_THROWN;
    crash->verdict = kinds[kind].verdict;
    crash->message = exception && exception->message ? exception->message : crash->managed.message;
    SCOPED(text_free) struct text action = {0};
    text_add(&action, kinds[kind].action);
    if (exception)
        text_format(&action, names_exception ? " %s" : " (%s)", exception->type);
    else if (names_exception)
        text_add(&action, " an exception that cannot be read");
    if (crash->message && *crash->message)
        text_format(&action, " with \"%s\"", crash->message);
    crash->action = arena_string(arena, action.bytes);
}

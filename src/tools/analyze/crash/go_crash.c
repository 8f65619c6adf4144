#include "tools/analyze/crash/go_crash.h"

#include "base/text.h"

#include <string.h>

static void add_value(const struct managed_panic *panic, struct text *out)
{
    if (panic->is_text && panic->value)
        text_format(out, "\"%s\"", panic->value);
    else if (panic->value)
        text_format(out, panic->type ? "%s, of type %s" : "%s", panic->value, panic->type);
    else if (panic->type)
        text_format(out, "a value of type %s", panic->type);
    else
        text_add(out, "a value that cannot be read");
}

static void conclude_panic(struct crash *crash, struct text *action)
{
    const struct managed_death *death = &crash->death;
    crash->verdict = VERDICT_PANIC;
    text_add(action, "panicked");
    if (!death->panics.count)
        return;
    crash->message = death->panics.items->value;
    text_add(action, " with ");
    add_value(death->panics.items, action);
    const struct managed_panic *first = &death->panics.items[death->panics.count - 1];
    if (first == death->panics.items)
        return;
    text_add(action, first->was_recovered ? ", after it had recovered from a panic with " : ", during a panic with ");
    add_value(first, action);
}

static void conclude_fatal_error(struct crash *crash, struct text *action)
{
    const char *words = crash->message = crash->death.fatal_error;
    crash->panic.kind = words && strstr(words, "deadlock!") ? PANIC_DEADLOCK : PANIC_FATAL_ERROR;
    crash->verdict = crash->panic.kind == PANIC_DEADLOCK               ? VERDICT_DEADLOCK
                     : words && string_equals(words, "stack overflow") ? VERDICT_STACK_EXHAUSTION
                                                                       : VERDICT_ABORT;
    text_format(action, words ? "aborted with \"%s\"" : "met a fatal error of the runtime's", words);
}

void go_crash_conclude(struct arena *arena, struct crash *crash)
{
    SCOPED(text_free) struct text action = {0};
    if (crash->death.is_fatal_error || !(crash->death.panics.count || crash->death.frame))
        conclude_fatal_error(crash, &action);
    else
        conclude_panic(crash, &action);
    crash->panic.message = crash->message;
    crash->panic.frame = crash->death.frame;
    crash->action = arena_string(arena, action.bytes);
}

#include "tools/analyze/report/frames.h"

#include "output/escape.h"

#include <string.h>

static void add_arguments(const struct arguments *arguments, struct text *out)
{
    VECTOR_EACH(argument, arguments) {
        text_format(out, "%s%s=%s", argument == arguments->items ? "(" : ", ", argument->name,
                    argument->value ? argument->value : "?");
        if (argument->text) {
            text_add(out, " \"");
            escape_as_source(out, argument->text, strlen(argument->text), '"');
            text_add(out, argument->text_is_cut ? "\"..." : "\"");
        }
    }
    text_add(out, arguments->count ? ")" : "");
}

static void add_call(struct arena *arena, const struct call *call, struct text *out)
{
    if (call->managed)
        text_format(out, "    *  %s", call->function);
    else
        text_format(out, "  #%-3zu %s", call->number, call_name(arena, call));
    add_arguments(&call->arguments, out);
    if (call->file)
        text_format(out, call->line || !call->managed ? " at %s:%d" : " at %s", basename(call->file), call->line);
    if (!call->managed && call->function && call->frame->module && (!call->frame->module->is_program || !call->file))
        text_format(out, " in %s", call->frame->module->name);
    text_format(out, "%s%s\n", call->is_inlined ? " [inlined]" : "", call_is_guess(call) ? " [guess]" : "");
    if (call->period == 1)
        text_format(out, "       ... the frame above repeats %zu more times\n", call->folded);
    else if (call->period)
        text_format(out, "       ... the %zu frames above repeat %zu more times\n", call->period,
                    call->folded / call->period);
    else if (call->folded)
        text_format(out, "       ... %zu frames are left out\n", call->folded);
}

void report_backtrace_text(struct arena *arena, const struct backtrace *backtrace, enum stack_end end, struct text *out)
{
    static const char *const reasons[] = {
        [STACK_CORRUPT] = "the stack is corrupt here",
        [STACK_NO_RULES] = "there are no unwind tables for this code",
        [STACK_UNREADABLE] = "the memory or registers to go further are not at hand",
        [STACK_TOO_DEEP] = "the stack is too deep to follow further",
    };
    const char *reason = reasons[end];
    VECTOR_EACH(call, backtrace) {
        if (reason && call_is_guess(call)) {
            text_format(out, "       ... %s; the rest is a guess, from a scan of the stack\n", reason);
            reason = NULL;
        }
        add_call(arena, call, out);
    }
    if (reason)
        text_format(out, "       ... %s\n", reason);
}

void report_call_json(struct json *json, const char *key, const struct call *call)
{
    json_open_object(json, key);
    json_integer(json, "number", (int64_t)call->number);
    json_address(json, "address", frame_pc(call->frame));
    json_string(json, "module", call->frame->module ? call->frame->module->name : NULL);
    json_string(json, "function", call->function);
    json_string(json, "file", call->file);
    json_integer(json, "line", call->line);
    json_boolean(json, "inlined", call->is_inlined);
    json_boolean(json, "managed", call->managed != NULL);
    json_boolean(json, "guess", call_is_guess(call));
    json_integer(json, "folded", (int64_t)call->folded);
    json_integer(json, "period", (int64_t)call->period);
    json_open_array(json, "arguments");
    VECTOR_EACH(argument, &call->arguments) {
        json_open_object(json, NULL);
        json_string(json, "name", argument->name);
        json_string(json, "value", argument->value);
        json_string(json, "text", argument->text);
        json_close_object(json);
    }
    json_close_array(json);
    json_close_object(json);
}

void report_backtrace_json(struct json *json, const struct backtrace *backtrace)
{
    json_open_array(json, "frames");
    VECTOR_EACH(call, backtrace)
        report_call_json(json, NULL, call);
    json_close_array(json);
}

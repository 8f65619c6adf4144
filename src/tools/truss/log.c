#include "tools/truss/log.h"

#include "base/clock.h"
#include "output/json/json.h"
#include "tools/truss/arguments.h"
#include "tools/truss/numbers.h"

#include <inttypes.h>
#include <string.h>
#include <sys/wait.h>

enum { FORMAT_VERSION = 1 };

static const struct ending {
    const char *name, *words;
} starts[] = {[START_SEEN] = {"seen", ""},
              [START_BEFORE_TRACING] = {"before", " <began before tracing>"},
              [START_LOST] = {"lost", " <its start was lost>"}},
  ends[] = {[END_RETURNED] = {"returned", ""},
            [END_NEVER] = {"never", " = ? <does not return>"},
            [END_WAITING] = {"waiting", " ... <waiting>"},
            [END_UNFINISHED] = {"unfinished", " = ? <had not returned when tracing ended>"},
            [END_KILLED] = {"killed", " = ? <its thread ended>"},
            [END_LEFT] = {"left", " = ? <its process is no longer a target>"},
            [END_LOST] = {"lost", " = ? <its return was lost>"}};

static struct json open_line(struct truss_log *log, const char *type, const struct moment *moment)
{
    struct json json = {&log->text};
    json_open_object(&json, NULL);
    json_string(&json, "type", type);
    if (moment)
        json_unsigned(&json, "time", moment->time + log->wall_offset);
    if (moment && moment->thread) {
        json_integer(&json, "pid", moment->process);
        json_integer(&json, "tid", moment->thread);
    }
    return json;
}

static void close_line(struct json *json)
{
    json_close_object(json);
    text_add(json->text, "\n");
}

static void add_margin(struct truss_log *log, const struct moment *moment)
{
    struct text *out = &log->text;
    if (log->has_times) {
        struct timespec time = clock_span(moment->time + log->wall_offset);
        struct tm local;
        if (time.tv_sec != log->second && localtime_r(&time.tv_sec, &local) &&
            strftime(log->second_as_text, sizeof log->second_as_text, "%T", &local))
            log->second = time.tv_sec;
        text_format(out, "%s.%06ld ", log->second_as_text, time.tv_nsec / 1000);
    }
    if (!moment->thread || moment->thread == log->only_process)
        return;
    text_add(out, "[");
    show_decimal(out, moment->process);
    if (moment->thread != moment->process) {
        text_add(out, "/");
        show_decimal(out, moment->thread);
    }
    text_add(out, "] ");
}

void truss_log_begin(struct truss_log *log)
{
    log->wall_offset = clock_read(CLOCK_REALTIME) - clock_now();
    if (!log->is_json)
        return;
    struct json json = open_line(log, "header", NULL);
    json_integer(&json, "version", FORMAT_VERSION);
    close_line(&json);
}

static bool has_duration(const struct call *call)
{
    return call->start == START_SEEN && call->end == END_RETURNED;
}

static void add_arguments_as_json(struct truss_log *log, struct json *json, const struct call *call)
{
    json_open_array(json, "arguments");
    for (size_t index = 0; index < call->type->count; index++) {
        if (call_show_argument(&log->argument, call, index))
            json_bytes(json, NULL, log->argument.bytes, log->argument.length);
        text_truncate(&log->argument, 0);
    }
    json_close_array(json);
    json_open_array(json, "paths");
    for (size_t index = 0; index < call->type->count; index++) {
        const struct part *path = call_path(call, index);
        if (path)
            json_bytes(json, NULL, path->bytes, path->length);
    }
    json_close_array(json);
}

static void add_call_as_json(struct truss_log *log, const struct call *call, const struct moment *moment)
{
    struct json json = open_line(log, "call", moment);
    json_string(&json, "call", call->type->name);
    if (call->has_arguments)
        add_arguments_as_json(log, &json, call);
    json_string(&json, "start", starts[call->start].name);
    json_string(&json, "end", ends[call->end].name);
    if (call->end == END_RETURNED)
        json_integer(&json, "result", call_error(call) ? -1 : call->result);
    if (call_error(call)) {
        json_integer(&json, "errno", call_error(call));
        json_string(&json, "error", error_name(call_error(call)));
    }
    if (has_duration(call))
        json_unsigned(&json, "duration", call->end_time - call->start_time);
    close_line(&json);
}

static void add_result(struct text *out, const struct call *call)
{
    int error = call_error(call);
    text_add(out, error ? " = -1 " : " = ");
    if (!error) {
        show_number(out, call->type->result, call->result);
        return;
    }
    if (error_name(error))
        text_add(out, error_name(error));
    else
        show_decimal(out, error);
    text_add(out, " (");
    text_add(out, error_meaning(error));
    text_add(out, ")");
}

void truss_log_add_call(struct truss_log *log, const struct call *call)
{
    const struct moment moment = {call->process, call->thread, call->start_time};
    if (log->is_json) {
        add_call_as_json(log, call, &moment);
        return;
    }
    struct text *out = &log->text;
    add_margin(log, &moment);
    text_add(out, call->type->name);
    text_add(out, call->has_arguments || !call->type->count ? "(" : "(...");
    for (size_t index = 0; call->has_arguments && index < call->type->count; index++) {
        size_t length = out->length;
        text_append(out, ", ", index ? 2 : 0);
        if (!call_show_argument(out, call, index))
            text_truncate(out, length);
    }
    text_add(out, ")");
    if (call->end == END_RETURNED)
        add_result(out, call);
    else
        text_add(out, ends[call->end].words);
    if (call->start != START_SEEN)
        text_add(out, starts[call->start].words);
    if (log->has_times && has_duration(call)) {
        struct timespec span = clock_span(call->end_time - call->start_time);
        text_format(out, " <%ld.%06ld>", span.tv_sec, span.tv_nsec / 1000);
    }
    text_add(out, "\n");
}

static void add_signal_as_json(struct truss_log *log, struct json *json, int signal)
{
    show_signal(&log->argument, signal);
    json_string(json, "signal", text_string(&log->argument));
    text_truncate(&log->argument, 0);
}

void truss_log_add_signal(struct truss_log *log, struct moment moment, int signal)
{
    if (log->is_json) {
        struct json json = open_line(log, "signal", &moment);
        add_signal_as_json(log, &json, signal);
        close_line(&json);
        return;
    }
    add_margin(log, &moment);
    text_add(&log->text, sigabbrev_np(signal) ? "--- " : "--- signal ");
    show_signal(&log->text, signal);
    text_add(&log->text, " ---\n");
}

void truss_log_add_exit(struct truss_log *log, struct moment moment, int status)
{
    if (log->is_json) {
        struct json json = open_line(log, "exit", &moment);
        if (WIFSIGNALED(status))
            add_signal_as_json(log, &json, WTERMSIG(status));
        else
            json_integer(&json, "status", WEXITSTATUS(status));
        close_line(&json);
        return;
    }
    add_margin(log, &moment);
    text_add(&log->text, WIFSIGNALED(status) ? "+++ killed by " : "+++ exited with ");
    if (WIFSIGNALED(status))
        show_signal(&log->text, WTERMSIG(status));
    else
        show_decimal(&log->text, WEXITSTATUS(status));
    text_add(&log->text, " +++\n");
}

void truss_log_add_gap(struct truss_log *log, uint64_t first, uint64_t last)
{
    const struct moment moment = {.time = first};
    if (log->is_json) {
        struct json json = open_line(log, "gap", &moment);
        json_unsigned(&json, "duration", last - first);
        close_line(&json);
        return;
    }
    add_margin(log, &moment);
    text_format(&log->text, "!!! calls were lost during %" PRIu64 " us !!!\n", (last - first) / 1000 + 1);
}

void truss_log_free(struct truss_log *log)
{
    text_free(&log->text);
    text_free(&log->argument);
}

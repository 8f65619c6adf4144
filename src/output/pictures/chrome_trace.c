/* A flow in the Trace Event Format, which Perfetto and chrome://tracing open: a complete event for each call. */
#include "output/json/json.h"
#include "output/pictures/labels.h"
#include "output/pictures/picture.h"

#include <inttypes.h>

static void add_microseconds(struct json *json, const char *key, uint64_t nanoseconds)
{
    json_integer(json, key, (int64_t)(nanoseconds / 1000));
    text_format(json->text, ".%03" PRIu64, nanoseconds % 1000);
}

static void add_details(struct json *json, const struct logged_call *call)
{
    json_open_object(json, "args");
    if (call->end != CALL_RETURNED)
        json_string(json, "end", call_end_name(call->end));
    if (logged_call_error(call))
        json_string(json, "error", logged_call_error(call));
    else if (call->has_result)
        json_integer(json, "result", call->result);
    else if (call->suspended)
        add_microseconds(json, "suspended", call->suspended);
    json_close_object(json);
}

static void add_call(struct json *json, const struct picture *picture, pid_t process, int64_t track,
                     const struct logged_call *call)
{
    json_open_object(json, NULL);
    json_string(json, "ph", "X");
    json_string(json, "name", picture_routine(picture, call)->name);
    json_string(json, "cat", picture_routine(picture, call)->module);
    json_integer(json, "pid", process);
    json_integer(json, "tid", track);
    add_microseconds(json, "ts", call->start);
    add_microseconds(json, "dur", call->duration);
    if (call->end != CALL_RETURNED || call->has_result || call->suspended)
        add_details(json, call);
    json_close_object(json);
    text_add(json->text, "\n");
    picture_write_if_long(picture, json->text);
}

/* Of the process, or with a `track` of that. */
static void add_name(struct json *json, pid_t process, int64_t track, const char *name)
{
    json_open_object(json, NULL);
    json_string(json, "ph", "M");
    json_string(json, "name", track ? "thread_name" : "process_name");
    json_integer(json, "pid", process);
    if (track)
        json_integer(json, "tid", track);
    json_open_object(json, "args");
    json_string(json, "name", name);
    json_close_object(json);
    json_close_object(json);
}

/* The calls of one thread must nest, so a coroutine passes for a thread, with an id that Linux never gives. */
static void add_stack(struct json *json, const struct picture *picture, const struct logged_stack *stack)
{
    enum { THREAD_ID_LIMIT = 1 << 22 };
    int64_t track = stack->coroutine ? (int64_t)THREAD_ID_LIMIT + stack->coroutine : stack->thread;
    pid_t process = stack->process ? stack->process->process : picture->log->process;
    if (stack->coroutine)
        add_name(json, process, track, label_stack(stack).text);
    for (size_t index = 0; index < stack->count; index++)
        add_call(json, picture, process, track, &stack->calls[index]);
}

void render_chrome_trace(const struct picture *picture, struct text *out)
{
    struct json json = {.text = out};
    json_open_object(&json, NULL);
    json_string(&json, "displayTimeUnit", "ns");
    json_open_object(&json, "otherData");
    json_integer(&json, "version", picture_version(picture));
    json_integer(&json, "losses", (int64_t)picture->losses);
    json_close_object(&json);

    json_open_array(&json, "traceEvents");
    if (picture->log->process)
        add_name(&json, picture->log->process, 0, picture->title);
    VECTOR_EACH(stack, picture->log) {
        const struct routine *process = (*stack)->process;
        if (process && (stack == picture->log->items || stack[-1]->process != process))
            add_name(&json, process->process, 0, process->command);
        add_stack(&json, picture, *stack);
    }
    json_close_array(&json);
    json_close_object(&json);
    text_add(out, "\n");
}

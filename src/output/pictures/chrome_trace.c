/* A flow in the Trace Event Format, which Perfetto and chrome://tracing open: a complete event for each call. */
#include "output/json/json.h"
#include "output/pictures/picture.h"

#include <inttypes.h>

static void add_microseconds(struct json *json, const char *key, uint64_t nanoseconds)
{
    json_integer(json, key, (int64_t)(nanoseconds / 1000));
    text_format(json->text, ".%03" PRIu64, nanoseconds % 1000);
}

static void add_call(struct json *json, pid_t process, pid_t thread, const struct logged_call *call)
{
    json_open_object(json, NULL);
    json_string(json, "ph", "X");
    json_string(json, "name", call->routine->name);
    json_string(json, "cat", call->routine->module);
    json_integer(json, "pid", process);
    json_integer(json, "tid", thread);
    add_microseconds(json, "ts", call->start);
    add_microseconds(json, "dur", call->duration);
    if (call->end != CALL_RETURNED || call->routine->kind == ROUTINE_SYSTEM_CALL) {
        json_open_object(json, "args");
        if (call->end != CALL_RETURNED)
            json_string(json, "end", call_end_name(call->end));
        else if (logged_call_error(call))
            json_string(json, "error", logged_call_error(call));
        else
            json_integer(json, "result", call->result);
        json_close_object(json);
    }
    json_close_object(json);
    text_add(json->text, "\n");
}

void render_chrome_trace(const struct picture *picture, struct text *out)
{
    struct json json = {.text = out};
    json_open_object(&json, NULL);
    json_string(&json, "displayTimeUnit", "ns");
    json_open_object(&json, "otherData");
    json_integer(&json, "version", 1);
    json_integer(&json, "losses", (int64_t)picture->losses);
    json_close_object(&json);

    json_open_array(&json, "traceEvents");
    json_open_object(&json, NULL);
    json_string(&json, "ph", "M");
    json_string(&json, "name", "process_name");
    json_integer(&json, "pid", picture->log->process);
    json_open_object(&json, "args");
    json_string(&json, "name", picture->title);
    json_close_object(&json);
    json_close_object(&json);
    VECTOR_EACH(thread, picture->log)
        for (size_t index = 0; index < (*thread)->count; index++)
            add_call(&json, picture->log->process, (*thread)->id, &(*thread)->calls[index]);
    json_close_array(&json);
    json_close_object(&json);
    text_add(out, "\n");
}

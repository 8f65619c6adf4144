/* What --json prints for a flow and for a profile. Both list the functions, and refer to them by position. */
#include "output/json/json.h"
#include "output/pictures/picture.h"

static void begin(struct json *json, const struct picture *picture)
{
    const struct profile *profile = picture->profile;
    json_open_object(json, NULL);
    json_integer(json, "version", picture_version(picture));
    json_string(json, "title", picture->title);
    json_string(json, "unit", profile_unit(profile));
    json_integer(json, "total", (int64_t)profile->root.total);
    json_integer(json, "losses", (int64_t)picture->losses);
    json_open_array(json, "functions");
    for (const struct routine_cost *cost = profile->costs; cost < profile->costs + profile->routines.count; cost++) {
        json_open_object(json, NULL);
        json_string(json, "name", cost->routine->name);
        json_string(json, "module", cost->routine->module);
        json_string(json, "kind", routine_kind_name(cost->routine->kind));
        if (cost->routine->process) {
            json_integer(json, "pid", cost->routine->process);
            json_string(json, "command", cost->routine->command);
        }
        if (cost->routine->place_count) {
            json_string(json, "file", cost->routine->places->file);
            json_integer(json, "line", cost->routine->places->line);
        }
        json_integer(json, "self", (int64_t)cost->self);
        json_integer(json, "total", (int64_t)cost->total);
        if (profile->has_calls)
            json_integer(json, "calls", (int64_t)cost->calls);
        json_close_object(json);
    }
    json_close_array(json);
}

static void end(struct json *json)
{
    json_close_array(json);
    json_close_object(json);
    text_add(json->text, "\n");
}

static void add_call(struct json *json, const struct logged_call *call)
{
    json_open_object(json, NULL);
    json_integer(json, "function", call->routine);
    json_integer(json, "depth", call->depth);
    json_integer(json, "start", (int64_t)call->start);
    json_integer(json, "duration", (int64_t)call->duration);
    if (call->end != CALL_RETURNED)
        json_string(json, "end", call_end_name(call->end));
    if (logged_call_error(call))
        json_string(json, "error", logged_call_error(call));
    else if (call->has_result)
        json_integer(json, "result", call->result);
    else if (call->suspended)
        json_integer(json, "suspended", (int64_t)call->suspended);
    json_close_object(json);
}

void render_flow_json(const struct picture *picture, struct text *out)
{
    struct json json = {.text = out};
    begin(&json, picture);
    if (picture->log->process)
        json_integer(&json, "pid", picture->log->process);
    json_open_array(&json, "threads");
    VECTOR_EACH(stack, picture->log) {
        json_open_object(&json, NULL);
        if ((*stack)->process) {
            json_integer(&json, "pid", (*stack)->process->process);
            json_string(&json, "command", (*stack)->process->command);
        }
        json_integer(&json, "tid", (*stack)->thread);
        if ((*stack)->coroutine)
            json_integer(&json, "coroutine", (*stack)->coroutine);
        json_open_array(&json, "calls");
        for (size_t index = 0; index < (*stack)->count; index++) {
            add_call(&json, &(*stack)->calls[index]);
            picture_write_if_long(picture, out);
        }
        json_close_array(&json);
        json_close_object(&json);
    }
    end(&json);
}

static void add_frames(struct json *json, const struct path *path)
{
    if (path->parent->routine)
        add_frames(json, path->parent);
    json_integer(json, NULL, path->routine->index);
}

void render_profile_json(const struct picture *picture, struct text *out)
{
    struct json json = {.text = out};
    begin(&json, picture);
    json_open_array(&json, "stacks");
    for (const struct path *path = path_next(&picture->profile->root); path; path = path_next(path)) {
        if (!path->self && !path->calls)
            continue;
        json_open_object(&json, NULL);
        if (picture->profile->has_processes)
            json_integer(&json, "pid", path_process(path));
        json_open_array(&json, "frames");
        add_frames(&json, path);
        json_close_array(&json);
        json_integer(&json, "self", (int64_t)path->self);
        if (picture->profile->has_calls)
            json_integer(&json, "calls", (int64_t)path->calls);
        json_close_object(&json);
    }
    end(&json);
}

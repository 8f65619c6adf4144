/* One page that needs nothing else: the files of web/, and the data as JSON. Names reach the page only through that
 * JSON, and its scripts use them only as text. */
#include "base/embedded.h"
#include "output/json/json.h"
#include "output/pictures/picture.h"

#include <string.h>

extern const struct packed_file web_files[];

/* A page's scripts share one scope, and run in this order: the common ones, then its own. */
static const char *const common_scripts[] = {
    "data.js",  "wording.js",     "elements.js", "colours.js", "tree.js",    "scroller.js", "lanes.js", "painter.js",
    "chart.js", "chart_input.js", "pane.js",     "table.js",   "callers.js", "search.js",   "page.js",  NULL,
};
static const char *const flow_scripts[] = {"flow_recording.js", "threads.js", "call_tree.js", "flow.js", NULL};
static const char *const flame_scripts[] = {"flame_recording.js", "comparison.js", "flame.js", NULL};

static void add_functions(struct json *json, const struct profile *profile)
{
    json_open_array(json, "functions");
    for (const struct routine_cost *cost = profile->costs; cost < profile->costs + profile->routines.count; cost++) {
        json_open_array(json, NULL);
        json_string(json, NULL, cost->routine->name);
        json_string(json, NULL, cost->routine->module);
        json_string(json, NULL, routine_kind_name(cost->routine->kind));
        json_integer(json, NULL, (int64_t)cost->self);
        json_integer(json, NULL, (int64_t)cost->total);
        json_integer(json, NULL, (int64_t)cost->calls);
        json_integer(json, NULL, cost->routine->process);
        VECTOR_EACH(source, &cost->routine->sources)
            json_string(json, NULL, *source);
        json_close_array(json);
    }
    json_close_array(json);
}

/* The few calls that have more to say are listed by position: a result or an end in `notes`, a time in `suspended`. */
static void add_notes(struct json *json, const struct logged_stack *stack)
{
    const struct logged_call *end = stack->calls + stack->count;
    json_open_array(json, "notes");
    for (const struct logged_call *call = stack->calls; call < end; call++) {
        if (call->end == CALL_RETURNED && !call->has_result)
            continue;
        const char *words = call->end == CALL_RETURNED ? logged_call_error(call) : call_end_name(call->end);
        json_integer(json, NULL, call - stack->calls);
        if (words)
            json_string(json, NULL, words);
        else
            json_integer(json, NULL, call->result);
    }
    json_close_array(json);
    json_open_array(json, "suspended");
    for (const struct logged_call *call = stack->calls; call < end; call++) {
        if (logged_call_suspended(call)) {
            json_integer(json, NULL, call - stack->calls);
            json_integer(json, NULL, (int64_t)call->suspended);
        }
    }
    json_close_array(json);
}

/* In base 30, the highest digit first. The last digit counts from "=" and the others from "]", so none needs an escape.
 * A browser reads a million calls much sooner from this than from an array. flow_recording.js unpacks it. */
static void pack_number(struct text *out, uint64_t number)
{
    enum { BASE = 30 };
    char digits[16];
    size_t first = sizeof digits;
    digits[--first] = (char)('=' + number % BASE);
    while (number /= BASE)
        digits[--first] = (char)(']' + number % BASE);
    text_append(out, digits + first, sizeof digits - first);
}

/* Four numbers for each call: its function, its depth, twice the time since the last one began, and its duration. The
 * third is odd if that time is negative. */
static void add_calls(struct json *json, const struct logged_stack *stack)
{
    SCOPED(text_free) struct text packed = {0};
    uint64_t last = 0;
    for (const struct logged_call *call = stack->calls; call < stack->calls + stack->count; call++) {
        pack_number(&packed, call->routine);
        pack_number(&packed, call->depth);
        pack_number(&packed, call->start >= last ? 2 * (call->start - last) : 2 * (last - call->start) + 1);
        pack_number(&packed, call->duration);
        last = call->start;
    }
    json_string(json, "calls", text_string(&packed));
}

static void add_stack(struct json *json, const struct logged_stack *stack)
{
    json_open_object(json, NULL);
    json_integer(json, "id", stack->thread);
    json_string(json, "name", stack->name);
    json_integer(json, "coroutine", stack->coroutine);
    if (stack->process)
        json_integer(json, "process", stack->process->index);
    json_integer(json, "count", (int64_t)stack->count);
    add_calls(json, stack);
    add_notes(json, stack);
    json_close_object(json);
}

static void add_threads(struct json *json, const struct call_log *log)
{
    json_open_array(json, "threads");
    VECTOR_EACH(stack, log)
        add_stack(json, *stack);
    json_close_array(json);
}

/* Four numbers for each, depth first: its function, its depth, its total and its calls. */
static void add_paths(struct json *json, const struct profile *profile)
{
    json_open_array(json, "paths");
    for (const struct path *path = path_next(&profile->root); path; path = path_next(path)) {
        json_integer(json, NULL, path->routine->index);
        json_integer(json, NULL, path->depth);
        json_integer(json, NULL, (int64_t)path->total);
        json_integer(json, NULL, (int64_t)path->calls);
    }
    json_close_array(json);
}

/* The earlier self and total of each function, and the earlier total of each path, in the order of those lists. */
static void add_baseline(struct json *json, const struct picture *picture)
{
    const struct profile *baseline = picture->baseline;
    json_open_object(json, "baseline");
    json_unsigned(json, "total", baseline->root.total);
    json_open_array(json, "functions");
    VECTOR_EACH(routine, &picture->profile->routines) {
        struct routine_cost cost = picture_earlier_cost(picture, *routine);
        json_unsigned(json, NULL, cost.self);
        json_unsigned(json, NULL, cost.total);
    }
    json_close_array(json);
    json_open_array(json, "paths");
    const struct path *earlier = &baseline->root; /* the longest start of the last path that it has */
    for (const struct path *path = path_next(&picture->profile->root); path; path = path_next(path)) {
        while (earlier->depth >= path->depth)
            earlier = earlier->parent;
        if (earlier->depth + 1 == path->depth)
            earlier =
                profile_find_step(baseline, earlier, routines_find(&baseline->routines, path->routine)) ?: earlier;
        json_unsigned(json, NULL, earlier->depth == path->depth ? earlier->total : 0);
    }
    json_close_array(json);
    json_close_object(json);
}

/* Inside a script element only "<" has a meaning, and in JSON it can stand only in a string. */
static void add_data(const struct picture *picture, struct text *out)
{
    SCOPED(text_free) struct text data = {0};
    struct json json = {.text = &data};
    json_open_object(&json, NULL);
    json_integer(&json, "version", picture_version(picture));
    json_string(&json, "title", picture->title);
    json_string(&json, "unit", profile_unit(picture->profile));
    json_integer(&json, "total", (int64_t)picture->profile->root.total);
    json_integer(&json, "losses", (int64_t)picture->losses);
    json_string(&json, "limits", picture->limits ?: "");
    json_boolean(&json, "hasThreads", picture->profile->has_threads);
    json_boolean(&json, "hasCalls", picture->profile->has_calls);
    add_functions(&json, picture->profile);
    if (picture->log)
        add_threads(&json, picture->log);
    else
        add_paths(&json, picture->profile);
    if (picture->baseline)
        add_baseline(&json, picture);
    json_close_object(&json);

    for (const char *rest = text_string(&data); *rest;) {
        size_t length = strcspn(rest, "<");
        text_append(out, rest, length);
        text_add(out, rest[length] ? "\\u003c" : "");
        rest += length + (rest[length] != '\0');
        picture_write_if_long(picture, out);
    }
}

static void add_scripts(const char *const *names, struct text *out)
{
    for (; *names; names++)
        embedded_unpack(web_files, *names, out);
}

void render_html(const struct picture *picture, struct text *out)
{
    embedded_unpack(web_files, "page.html", out);
    text_add(out, "<style>\n");
    embedded_unpack(web_files, "page.css", out);
    text_add(out, "</style>\n<script id=\"data\" type=\"application/json\">");
    add_data(picture, out);
    text_add(out, "</script>\n<script>\n");
    add_scripts(common_scripts, out);
    add_scripts(picture->log ? flow_scripts : flame_scripts, out);
    text_add(out, "</script>\n");
}

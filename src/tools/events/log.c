#include "tools/events/log.h"

#include "base/clock.h"
#include "managed/runtimes.h"
#include "output/escape.h"
#include "output/pictures/labels.h"

#include <inttypes.h>

static const char *const kind_keys[] = {"collection", "finalizers", "exception", "failed-load"};

const char *event_bytes(int64_t bytes, struct arena *arena)
{
    static const char *const units[] = {"B", "KB", "MB", "GB", "TB"};
    double number = bytes < 0 ? -(double)bytes : (double)bytes;
    size_t unit = 0;
    for (; number >= 999.5 && unit + 1 < COUNT_OF(units); unit++)
        number /= 1024;
    return arena_format(arena, "%s%.*f %s", bytes < 0 ? "-" : "", unit ? (number < 99.95) + (number < 9.995) : 0,
                        number, units[unit]);
}

const char *event_duration(int64_t nanoseconds, struct arena *arena)
{
    struct amount amount = label_duration(nanoseconds);
    return arena_copy(arena, amount.text, strlen(amount.text) - string_ends_with(amount.text, " "));
}

void event_add_finalizers(struct text *out, int64_t queued, int64_t finalized, int64_t waiting)
{
    if (queued != EVENT_UNKNOWN)
        text_format(out, "%" PRId64 " queued%s", queued, finalized == EVENT_UNKNOWN ? "" : ", ");
    if (finalized != EVENT_UNKNOWN)
        text_format(out, "%" PRId64 " run", finalized);
    if (waiting > 0)
        text_format(out, "; the queue reached at least %" PRId64, waiting);
}

static const char *frame_place(const struct managed_frame *frame, struct arena *arena)
{
    if (!frame->file)
        return frame->function;
    return arena_format(arena, frame->line ? "%s (%s:%d)" : "%s (%s)", frame->function, basename(frame->file),
                        frame->line);
}

/* A native load may be asked for from any language. */
static bool is_machinery(const struct managed_event *event, const struct managed_frame *frame)
{
    const struct managed_runtime *runtime = NULL;
    if (event->kind != EVENT_FAILED_LOAD)
        return false;
    if (!event->language && !frame->line && frame->is_library)
        return true;
    for (size_t index = 0; (runtime = managed_runtime_at(index)); index++)
        if (runtime->events && runtime->events->is_machinery &&
            (!event->language || string_equals(event->language, runtime->language)) &&
            runtime->events->is_machinery(frame))
            return true;
    return false;
}

const char *event_place(const struct managed_event *event, struct arena *arena)
{
    const struct managed_frame *first = NULL;
    const struct managed_frame *own = NULL;
    VECTOR_EACH(frame, &event->stack) {
        if (!first && !is_machinery(event, frame))
            first = frame;
        if (first && !own && !frame->is_library)
            own = frame;
    }
    if (!first)
        return event->asker ?: event->stack.count ? frame_place(event->stack.items, arena) : NULL;
    if (!own || own == first)
        return frame_place(first, arena);
    return arena_format(arena, "%s, under %s", frame_place(first, arena), frame_place(own, arena));
}

void event_add_figure(struct json *json, const char *key, int64_t figure)
{
    if (figure == EVENT_UNKNOWN)
        json_string(json, key, NULL);
    else
        json_integer(json, key, figure);
}

static void add_json_stack(struct json *json, const struct managed_event *event, struct arena *arena)
{
    json_string(json, "message", event->message);
    json_string(json, "place", event_place(event, arena));
    json_open_array(json, "stack");
    VECTOR_EACH(frame, &event->stack) {
        json_open_object(json, NULL);
        json_string(json, "function", frame->function);
        json_string(json, "file", frame->file);
        event_add_figure(json, "line", frame->line ?: EVENT_UNKNOWN);
        json_close_object(json);
    }
    json_close_array(json);
}

static void add_json(struct event_log *log, const struct managed_event *event, struct arena *arena)
{
    struct json json = {.text = &log->text};
    json_open_object(&json, NULL);
    json_integer(&json, "version", EVENTS_FORMAT_VERSION);
    json_string(&json, "event", kind_keys[event->kind]);
    json_integer(&json, "time_ns", (int64_t)(event->time - log->start));
    json_integer(&json, "process", event->process);
    event_add_figure(&json, "thread", event->thread ?: EVENT_UNKNOWN);
    json_string(&json, "runtime", event->language ?: "native");
    if (event->kind == EVENT_COLLECTION) {
        json_string(&json, "generation", event->generation);
        event_add_figure(&json, "pause_ns", event->pause);
        event_add_figure(&json, "freed_bytes", event->freed_bytes);
        event_add_figure(&json, "freed_objects", event->freed_objects);
    } else if (event->kind == EVENT_FINALIZERS) {
        event_add_figure(&json, "queued", event->queued);
        event_add_figure(&json, "run", event->finalized);
        event_add_figure(&json, "most_waiting", event->waiting);
    } else if (event->kind == EVENT_EXCEPTION) {
        json_string(&json, "type", event->type);
        add_json_stack(&json, event, arena);
    } else {
        json_string(&json, "name", event->name);
        json_string(&json, "asker", event->asker);
        json_open_array(&json, "sought");
        VECTOR_EACH(place, &event->sought)
            json_string(&json, NULL, *place);
        json_close_array(&json);
        add_json_stack(&json, event, arena);
    }
    json_close_object(&json);
}

static void describe(const struct managed_event *event, struct text *out, struct arena *arena)
{
    const char *place = event_place(event, arena);
    bool has_message = event->message && *event->message;
    if (event->kind == EVENT_COLLECTION) {
        text_add(out, event->generation ?: "?");
        if (event->pause != EVENT_UNKNOWN)
            text_format(out, ", paused %s", event_duration(event->pause, arena));
        if (event->freed_bytes != EVENT_UNKNOWN)
            text_format(out, ", freed %s", event_bytes(event->freed_bytes, arena));
        if (event->freed_objects != EVENT_UNKNOWN)
            text_format(out, ", freed %" PRId64 " object%s", event->freed_objects,
                        event->freed_objects == 1 ? "" : "s");
    } else if (event->kind == EVENT_FINALIZERS) {
        event_add_finalizers(out, event->queued, event->finalized, event->waiting);
    } else if (event->kind == EVENT_EXCEPTION) {
        text_format(out, "%s%s%s%s%s", event->type, place ? " in " : "", place ?: "", has_message ? ": " : "",
                    has_message ? event->message : "");
    } else {
        has_message = has_message && !string_equals(event->message, event->name);
        text_format(out, "%s%s%s%s%s", event->name, place ? ", asked for by " : "", place ?: "",
                    has_message ? ": " : "", has_message ? event->message : "");
    }
}

static void add_text(struct event_log *log, const struct managed_event *event, struct arena *arena)
{
    struct text *out = &log->text;
    SCOPED(text_free) struct text words = {0};
    size_t start = out->length;
    text_format(out, "%10.6f ", (double)(int64_t)(event->time - log->start) / SECOND);
    if (log->names_processes)
        text_format(out, "%7d ", event->process);
    text_format(out, "%7s %-6s %-11s ", event->thread ? arena_format(arena, "%d", event->thread) : "-",
                event->language ?: "native", kind_keys[event->kind]);
    size_t indent = out->length - start;
    describe(event, &words, arena);
    escape_for_line(out, words.bytes, words.length);
    for (size_t index = 0; event->kind == EVENT_FAILED_LOAD && index < event->sought.count; index++) {
        text_add(out, "\n");
        text_repeat(out, ' ', indent);
        text_add(out, index ? "            " : "  sought in ");
        escape_for_line(out, event->sought.items[index], strlen(event->sought.items[index]));
    }
}

void event_log_add(struct event_log *log, const struct managed_event *event)
{
    SCOPED(arena_free) struct arena arena = {0};
    (log->is_json ? add_json : add_text)(log, event, &arena);
    text_add(&log->text, "\n");
}

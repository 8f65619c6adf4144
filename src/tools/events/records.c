#include "tools/events/records.h"

#include "base/clock.h"
#include "base/utf8.h"
#include "managed/native_loads.h"
#include "managed/runtimes.h"

#include <stdlib.h>

#define MEMORY (10 * SECOND)
/* For a thread that is in the middle of something, and may be short of a CPU or be reading a file. At most MEMORY. */
#define PATIENCE (10 * SECOND)

enum { MOST_LOOKED = 512, TEXT_ROOM = 512, MOST_SOUGHT = 256, LONGEST_MESSAGE = 4096 };

struct draft {
    bool is_open;
    struct managed_event event;
    struct managed_frames native;
    struct arena arena;
};

struct thread_records {
    pid_t id;
    uint64_t time;
    struct draft draft;
    struct draft doubtful; /* a failed load of Java's, which another loader may yet make good */
    struct strings looked;
    struct arena looked_arena;
};

static void discard(struct draft *draft)
{
    arena_free(&draft->arena);
    *draft = (struct draft){0};
}

static void give(const struct event_records *records, struct draft *draft)
{
    if (draft->is_open)
        records->sink.take(records->sink.context, &draft->event);
    discard(draft);
}

static bool has(const struct strings *strings, const char *wanted)
{
    VECTOR_EACH(string, strings)
        if (string_equals(*string, wanted))
            return true;
    return false;
}

/* Loaders that ask their parents fail one after another, which is one failure in all their places. */
static void doubt(const struct event_records *records, struct thread_records *thread)
{
    struct draft *draft = &thread->draft;
    struct managed_event exception = draft->event;
    exception.name = NULL;
    records->sink.take(records->sink.context, &exception);
    draft->event.kind = EVENT_FAILED_LOAD;
    const struct managed_event *earlier = &thread->doubtful.event;
    if (thread->doubtful.is_open && string_equals(earlier->name, draft->event.name) && draft->event.sought.count &&
        !has(&earlier->sought, draft->event.sought.items[0])) {
        struct strings sought = {0};
        VECTOR_EACH(place, &earlier->sought)
            VECTOR_PUSH(&draft->arena, &sought, arena_string(&draft->arena, *place));
        VECTOR_EACH(place, &draft->event.sought)
            VECTOR_PUSH(&draft->arena, &sought, *place);
        draft->event.sought = sought;
        discard(&thread->doubtful);
    }
    give(records, &thread->doubtful);
    thread->doubtful = *draft;
    *draft = (struct draft){0};
}

static void finish_draft(const struct event_records *records, struct thread_records *thread)
{
    struct draft *draft = &thread->draft;
    struct managed_event *event = &draft->event;
    if (!draft->is_open)
        return;
    const struct managed_runtime *runtime = event->language ? managed_runtime_named(event->language) : NULL;
    const struct managed_events *events = runtime ? runtime->events : &native_loads;
    if (!event->stack.count && (!runtime || string_equals(event->language, "Go")))
        event->stack = draft->native;
    if (events->complete)
        events->complete(event, &thread->looked, &draft->arena);
    if (event->kind == EVENT_LOAD) {
        if (thread->doubtful.is_open && event->name && string_equals(event->name, thread->doubtful.event.name))
            discard(&thread->doubtful);
        discard(draft);
    } else if (event->name && runtime && string_equals(event->language, "Java")) {
        doubt(records, thread);
    } else {
        give(records, draft);
    }
}

static void forget_looks(struct thread_records *thread)
{
    arena_free(&thread->looked_arena);
    thread->looked = (struct strings){0};
}

static void add_look(struct thread_records *thread, const char *path)
{
    if (thread->looked.count >= MOST_LOOKED) {
        struct arena old = thread->looked_arena;
        struct strings looked = thread->looked;
        thread->looked_arena = (struct arena){0};
        thread->looked = (struct strings){0};
        for (size_t index = looked.count / 2; index < looked.count; index++)
            VECTOR_PUSH(&thread->looked_arena, &thread->looked,
                        arena_string(&thread->looked_arena, looked.items[index]));
        arena_free(&old);
    }
    VECTOR_PUSH(&thread->looked_arena, &thread->looked, arena_string(&thread->looked_arena, path));
}

/* Go's frames are native ones, with its runtime's and its library's among them. */
static bool is_native_library(const struct symbolic_address *frame)
{
    const char *name = frame->symbol ?: "";
    return string_starts_with(frame->module, "libc.so") || string_starts_with(frame->module, "ld-") ||
           string_starts_with(frame->module, "libdl.") || string_starts_with(name, "runtime.") ||
           string_equals(name, "panic");
}

static void read_stack(const struct event_records *records, const struct value *stack, struct draft *draft)
{
    struct arena *arena = &draft->arena;
    struct stack_reader reader = stack_reader_over(&records->namer, stack);
    for (struct symbolic_address frame; stack_reader_next(&reader, &frame);) {
        const char *function = arena_string(arena, frame.symbol ?: "[unknown]");
        if (frame.is_in_script || frame.place_count) {
            struct source_place place =
                frame.place_count ? frame.places[0] : (struct source_place){.file = frame.module};
            VECTOR_PUSH(arena, &draft->event.stack,
                        (struct managed_frame){function, place.file ? arena_string(arena, place.file) : NULL,
                                               place.line, .is_library = !frame.is_in_script});
        } else if (frame.module) {
            VECTOR_PUSH(arena, &draft->native,
                        (struct managed_frame){function, arena_string(arena, frame.module),
                                               .is_library = is_native_library(&frame)});
        }
    }
}

/* NULL if it is no text, or cannot be read. */
static const char *read_text(uint64_t width, const struct value *block, struct arena *arena)
{
    struct cursor bytes = cursor_over(block->bytes, block->length);
    uint64_t size = cursor_integer(&bytes, sizeof size);
    if ((width != 1 && width != 2 && width != 4) || size > bytes.left)
        return NULL;
    SCOPED(text_free) struct text text = {0};
    utf8_from_units(&text, bytes.next, size, width);
    text_add(&text, size == TEXT_ROOM ? "..." : "");
    return arena_string(arena, text_string(&text));
}

static void take_text(struct draft *draft, const char *label, const char *text)
{
    struct managed_event *event = &draft->event;
    if (string_equals(label, "message") && event->message && strlen(event->message) < LONGEST_MESSAGE)
        event->message = arena_format(&draft->arena, "%s%s", event->message, text ?: "...");
    else if (string_equals(label, "message") && !event->message)
        event->message = text;
    else if (string_equals(label, "type"))
        event->type = text;
    else if (string_equals(label, "name"))
        event->name = text;
    else if (string_equals(label, "generation"))
        event->generation = text;
    else if (string_equals(label, "sought") && text && event->sought.count < MOST_SOUGHT)
        VECTOR_PUSH(&draft->arena, &event->sought, text);
}

static void take_number(struct managed_event *event, const char *label, int64_t number)
{
    const struct {
        const char *label;
        int64_t *member;
    } members[] = {{"pause", &event->pause},
                   {"freed-bytes", &event->freed_bytes},
                   {"freed-objects", &event->freed_objects},
                   {"queued", &event->queued},
                   {"finalized", &event->finalized}};
    for (size_t index = 0; index < COUNT_OF(members); index++)
        if (string_equals(label, members[index].label))
            *members[index].member = number;
}

/* A process can forge its records, so the language is looked up. */
static void open_draft(const struct event_records *records, struct thread_records *thread, const struct value *values)
{
    static const char *const kinds[EVENT_KINDS] = {"collection", "finalizers", "exception", "failed-load", "", "load"};
    finish_draft(records, thread);
    const struct managed_runtime *runtime = managed_runtime_named((const char *)values[1].bytes);
    for (enum event_kind kind = 0; kind < EVENT_KINDS; kind++) {
        if (!string_equals((const char *)values->bytes, kinds[kind]) ||
            !(runtime ? runtime->events != NULL : kind == EVENT_FAILED_LOAD))
            continue;
        thread->draft = (struct draft){true, managed_event_of(kind, runtime ? runtime->language : NULL, thread->time)};
        thread->draft.event.process = (pid_t)values[2].integer;
        thread->draft.event.thread = thread->id;
    }
}

static void take_action(const struct event_records *records, struct thread_records *thread,
                        const struct performed_action *action, size_t left)
{
    struct draft *draft = &thread->draft;
    const struct value *values = action->values;
    size_t count = action->action->fields.count;
    if (count && field_is_stack(values->field) && draft->is_open)
        read_stack(records, values, draft);
    if (action->action->kind != ACTION_PRINTF || !count)
        return;
    const char *label = (const char *)values->bytes;
    if (count == 3)
        open_draft(records, thread, values);
    else if (count == 1 && string_equals(label, "search"))
        forget_looks(thread);
    else if (count == 1)
        finish_draft(records, thread);
    else if (string_equals(label, "looked") && values[1].field->kind == FIELD_STRING)
        add_look(thread, (const char *)values[1].bytes);
    else if (string_equals(label, "stream"))
        records->take_stream(records->sink.context, (pid_t)values[1].integer);
    else if (!draft->is_open)
        return;
    else if (values[1].field->kind == FIELD_STRING)
        take_text(draft, label, arena_string(&draft->arena, (const char *)values[1].bytes));
    else if (left > 1 && action[1].action->kind == ACTION_TRACEMEM)
        take_text(draft, label, read_text(values[1].integer, action[1].values, &draft->arena));
    else
        take_number(&draft->event, label, (int64_t)values[1].integer);
}

void event_records_take(struct event_records *records, const struct firing *firing)
{
    struct thread_records *thread = table_find(&records->threads, &firing->thread, sizeof firing->thread);
    if (!thread) {
        thread = memory_allocate(1, sizeof *thread);
        thread->id = firing->thread;
        table_insert(&records->threads, &thread->id, sizeof thread->id, thread);
    }
    thread->time = firing->timestamp;
    for (size_t index = 0; index < firing->action_count; index++)
        take_action(records, thread, &firing->actions[index], firing->action_count - index);
}

void event_records_take_gap(struct event_records *records, const struct record_gap *gap)
{
    void *each = NULL;
    for (size_t position = 0; table_next(&records->threads, &position, &each);) {
        struct thread_records *thread = each;
        if (!gap_may_affect(gap, thread->id))
            continue;
        if (thread->draft.event.message)
            take_text(&thread->draft, "message", NULL);
        finish_draft(records, thread);
        forget_looks(thread);
    }
}

/* Whether a loader that is not the JDK's has a part in the load, and so may yet find the class. The JDK's own come
 * under a single ClassLoader.loadClass(). */
static bool may_be_made_good(const struct managed_event *failure)
{
    size_t count = 0;
    VECTOR_EACH(frame, &failure->stack)
        count += !string_starts_with(frame->function, "jdk.internal.loader.") &&
                 (string_ends_with(frame->function, ".loadClass") || string_ends_with(frame->function, ".findClass"));
    return count > 1;
}

void event_records_sweep(struct event_records *records, uint64_t time)
{
    struct table kept = {0};
    void *each = NULL;
    for (size_t position = 0; table_next(&records->threads, &position, &each);) {
        struct thread_records *thread = each;
        if (thread->draft.event.time + PATIENCE < time)
            finish_draft(records, thread);
        if (thread->doubtful.event.time + (may_be_made_good(&thread->doubtful.event) ? PATIENCE : 0) < time)
            give(records, &thread->doubtful);
        if (time < MEMORY || thread->time >= time - MEMORY) {
            table_insert(&kept, &thread->id, sizeof thread->id, thread);
            continue;
        }
        forget_looks(thread);
        free(thread);
    }
    table_free(&records->threads);
    records->threads = kept;
}

void event_records_finish(struct event_records *records)
{
    event_records_sweep(records, UINT64_MAX);
    table_free(&records->threads);
}

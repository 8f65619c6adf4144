#include "managed/dotnet/event_decoder.h"

#include <stdlib.h>

enum { KEYWORD_GC = 0x1, KEYWORD_ASSEMBLY_LOADER = 0x4, KEYWORD_JIT = 0x10, KEYWORD_EXCEPTION = 0x8000 };
enum {
    GC_START = 1,
    GC_END = 2,
    GC_RESTART_END = 3,
    GC_HEAP_STATS = 4,
    GC_SUSPEND_BEGIN = 9,
    GC_ALLOCATION_TICK = 10,
    GC_FINALIZERS_END = 13,
    EXCEPTION_THROWN = 80,
    METHOD_LOAD = 143,
    METHOD_RUNDOWN = 144,
    GC_HEAP_HISTORY = 204,
    ASSEMBLY_LOAD_STOP = 291,
    RESOLUTION_ATTEMPTED = 292,
    KNOWN_PATH_PROBED = 296,
};
enum { SUSPEND_FOR_GC = 1, SUSPEND_FOR_GC_PREPARATION = 6, GC_IS_BACKGROUND = 1, IS_RETHROWN = 4 };
enum {
    MOST_METHODS = 1 << 20,
    MOST_UNSORTED = 256,
    MOST_ENTRIES = 1 << 16,
    MOST_FRAMES = 256,
    LONGEST_SEARCH = 1 << 14
};

static const char language[] = ".NET";
static const char unnamed[] = "[precompiled]";

static bool wants(unsigned kinds, enum event_kind kind)
{
    return kinds >> kind & 1;
}

uint64_t event_decoder_keywords(unsigned kinds)
{
    bool wants_gc = wants(kinds, EVENT_COLLECTION) || wants(kinds, EVENT_FINALIZERS) || wants(kinds, EVENT_ALLOCATION);
    bool wants_stacks =
        wants(kinds, EVENT_EXCEPTION) || wants(kinds, EVENT_FAILED_LOAD) || wants(kinds, EVENT_ALLOCATION);
    return (wants_gc ? KEYWORD_GC : 0) | (wants_stacks ? KEYWORD_JIT : 0) |
           (wants(kinds, EVENT_EXCEPTION) ? KEYWORD_EXCEPTION : 0) |
           (wants(kinds, EVENT_FAILED_LOAD) ? KEYWORD_ASSEMBLY_LOADER : 0);
}

static void add_method(struct event_decoder *decoder, struct cursor payload, struct arena *arena)
{
    cursor_take(&payload, 16);
    struct jitted_method method = {cursor_integer(&payload, 8)};
    method.size = cursor_integer(&payload, 4);
    cursor_take(&payload, 8);
    const char *type = nettrace_string(&payload, arena);
    const char *name = nettrace_string(&payload, arena);
    if (payload.failed || decoder->methods.count >= MOST_METHODS)
        return;
    method.name = arena_format(&decoder->arena, "%.*s.%s", (int)strcspn(type, "["), type, name);
    VECTOR_PUSH(&decoder->arena, &decoder->methods, method);
}

static int compare_methods(const void *first, const void *second)
{
    uint64_t mine = ((const struct jitted_method *)first)->start;
    uint64_t theirs = ((const struct jitted_method *)second)->start;
    return (mine > theirs) - (mine < theirs);
}

static int compare_address(const void *address, const void *element)
{
    const struct jitted_method *method = element;
    return *(const uint64_t *)address < method->start ? -1 : *(const uint64_t *)address - method->start >= method->size;
}

static const char *method_at(struct event_decoder *decoder, uint64_t address)
{
    struct jitted_method *methods = decoder->methods.items;
    size_t count = decoder->methods.count;
    if (count - decoder->sorted_methods > MOST_UNSORTED) {
        qsort(methods, count, sizeof *methods, compare_methods);
        decoder->sorted_methods = count;
    }
    for (size_t index = count; index-- > decoder->sorted_methods;)
        if (!compare_address(&address, &methods[index]))
            return methods[index].name;
    const struct jitted_method *found =
        methods ? bsearch(&address, methods, decoder->sorted_methods, sizeof *methods, compare_address) : NULL;
    return found ? found->name : NULL;
}

/* Code that was compiled ahead has no name until a rundown lists it. */
static struct managed_frames name_stack(struct event_decoder *decoder, struct cursor stack, struct arena *arena)
{
    struct managed_frames frames = {0};
    while (stack.left >= sizeof(uint64_t) && frames.count < MOST_FRAMES) {
        const char *name = method_at(decoder, cursor_integer(&stack, sizeof(uint64_t)) - 1);
        bool is_library = !name || string_starts_with(name, "System.") || string_starts_with(name, "Microsoft.") ||
                          string_starts_with(name, "Interop") || string_starts_with(name, "dynamicClass.IL_STUB");
        VECTOR_PUSH(arena, &frames, (struct managed_frame){name ?: unnamed, .is_library = is_library});
    }
    return frames;
}

static struct managed_event begin(const struct event_decoder *decoder, enum event_kind kind,
                                  const struct nettrace_event *event)
{
    struct managed_event made = managed_event_of(kind, language, event->time);
    made.process = decoder->process;
    made.thread = decoder->has_own_ids ? 0 : (pid_t)event->thread;
    return made;
}

static void give(const struct event_decoder *decoder, const struct managed_event *event)
{
    if (wants(decoder->kinds, event->kind))
        decoder->sink.take(decoder->sink.context, event);
}

/* Each generation's size, less the free space in it, before and after. */
static int64_t read_freed(struct cursor payload)
{
    cursor_take(&payload, 2 + 6 * 8 + 6 * 4 + 8);
    uint64_t freed = 0;
    for (uint64_t count = cursor_integer(&payload, 4); count && !payload.failed; count--) {
        for (int figure = 0; figure < 6; figure++) {
            uint64_t bytes = cursor_integer(&payload, 8);
            freed += figure == 0 || figure > 3 ? bytes : -bytes;
        }
        cursor_take(&payload, 32);
    }
    return (int64_t)freed;
}

/* A background collection stops the threads twice, and ends while they run. A blocking one may share its first pause.
 */
static void end_pause(struct event_decoder *decoder, const struct nettrace_event *event)
{
    static const char *const generations[] = {"gen0", "gen1", "gen2"};
    struct managed_event made = begin(decoder, EVENT_COLLECTION, event);
    made.pause = (int64_t)(event->time - decoder->pause.suspended);
    made.generation = generations[smaller(decoder->pause.generation, COUNT_OF(generations) - 1)];
    made.freed_bytes = decoder->pause.has_sizes ? decoder->pause.freed : EVENT_UNKNOWN;
    if (decoder->pause.is_under_way)
        give(decoder, &made);
    else if (decoder->background.count)
        decoder->background.paused = (int64_t)((uint64_t)decoder->background.paused + (uint64_t)made.pause);
    decoder->pause = (__typeof__(decoder->pause)){0};
}

static void take_collection(struct event_decoder *decoder, const struct nettrace_event *event)
{
    struct cursor payload = event->payload;
    uint64_t first = cursor_integer(&payload, 4);
    uint64_t generation = cursor_integer(&payload, 4);
    cursor_integer(&payload, 4);
    if (event->id == GC_SUSPEND_BEGIN && (first == SUSPEND_FOR_GC || first == SUSPEND_FOR_GC_PREPARATION)) {
        decoder->pause = (__typeof__(decoder->pause)){.suspended = event->time, .thread = event->thread};
    } else if (event->id == GC_START && cursor_integer(&payload, 4) == GC_IS_BACKGROUND) {
        decoder->background = (__typeof__(decoder->background)){first};
    } else if (event->id == GC_START) {
        decoder->pause.is_under_way = true;
        decoder->pause.generation = generation;
    } else if (event->id == GC_HEAP_HISTORY && decoder->pause.is_under_way) {
        decoder->pause.freed = (int64_t)((uint64_t)decoder->pause.freed + (uint64_t)read_freed(event->payload));
        decoder->pause.has_sizes = true;
    } else if (event->id == GC_RESTART_END && decoder->pause.suspended) {
        end_pause(decoder, event);
    } else if (event->id == GC_END && first && first == decoder->background.count) {
        struct managed_event made = begin(decoder, EVENT_COLLECTION, event);
        made.generation = "gen2 background";
        made.pause = decoder->background.paused;
        give(decoder, &made);
        decoder->background.count = 0;
    }
}

static void take_finalizers(struct event_decoder *decoder, const struct nettrace_event *event)
{
    struct cursor payload = event->payload;
    struct managed_event made = begin(decoder, EVENT_FINALIZERS, event);
    if (event->id == GC_FINALIZERS_END)
        made.finalized = (int64_t)cursor_integer(&payload, 4);
    else if (cursor_take(&payload, 9 * sizeof(uint64_t)))
        made.queued = (int64_t)(uint32_t)cursor_integer(&payload, 8);
    if (made.finalized || made.queued)
        give(decoder, &made);
}

static void take_exception(struct event_decoder *decoder, const struct nettrace_event *event, struct arena *arena)
{
    struct cursor payload = event->payload;
    struct managed_event made = begin(decoder, EVENT_EXCEPTION, event);
    made.type = nettrace_string(&payload, arena);
    made.message = nettrace_string(&payload, arena);
    made.stack = name_stack(decoder, event->stack, arena);
    while (made.stack.count > 1 && (string_starts_with(made.stack.items->function, "System.Runtime.EH.") ||
                                    string_equals(made.stack.items->function, unnamed))) {
        made.stack.items++;
        made.stack.count--;
    }
    cursor_take(&payload, 12);
    if (!(cursor_integer(&payload, 2) & IS_RETHROWN))
        give(decoder, &made);
}

/* Its places, each with a NUL after it. NULL if there are too many threads. */
static struct text *search_of(struct event_decoder *decoder, uint64_t thread)
{
    struct text *search = table_find(&decoder->searches, &thread, sizeof thread);
    if (!search && decoder->searches.count < MOST_ENTRIES)
        search = *table_slot(&decoder->searches, &decoder->arena, &thread, sizeof thread) =
            ARENA_NEW(&decoder->arena, struct text);
    return search;
}

static void take_attempt(struct event_decoder *decoder, const struct nettrace_event *event, struct arena *arena)
{
    static const char *const stages[] = {NULL, /* those that are loaded already */
                                         "its load context's Load()",
                                         "the assemblies of the application and its frameworks",
                                         NULL,
                                         "the folder for its culture",
                                         "the handlers of AssemblyLoadContext.Resolving",
                                         "the handlers of AppDomain.AssemblyResolve"};
    struct cursor payload = event->payload;
    cursor_take(&payload, 2);
    const char *place = nettrace_string(&payload, arena);
    uint64_t stage = cursor_integer(&payload, 2);
    if (event->id == RESOLUTION_ATTEMPTED)
        place = stage < COUNT_OF(stages) ? stages[stage] : NULL;
    struct text *search = search_of(decoder, event->thread);
    if (place && search && search->length < LONGEST_SEARCH)
        text_append(search, place, strlen(place) + 1);
}

static void take_load(struct event_decoder *decoder, const struct nettrace_event *event, struct arena *arena)
{
    struct cursor payload = event->payload;
    struct managed_event made = begin(decoder, EVENT_FAILED_LOAD, event);
    cursor_take(&payload, 2);
    made.name = nettrace_string(&payload, arena);
    const char *plain = strstr(made.name, ", Culture=neutral, PublicKeyToken=null");
    made.name = plain ? arena_copy(arena, made.name, plain - made.name) : made.name;
    const char *path = nettrace_string(&payload, arena);
    const char *asker = nettrace_string(&payload, arena);
    nettrace_string(&payload, arena);
    nettrace_string(&payload, arena);
    struct text *search = search_of(decoder, event->thread);
    if (!cursor_integer(&payload, 4) && !payload.failed) {
        made.asker = *asker ? arena_copy(arena, asker, strcspn(asker, ",")) : NULL;
        made.stack = name_stack(decoder, event->stack, arena);
        if (*path)
            VECTOR_PUSH(arena, &made.sought, path);
        for (size_t at = 0; search && at < search->length; at += strlen(search->bytes + at) + 1)
            VECTOR_PUSH(arena, &made.sought, search->bytes + at);
        give(decoder, &made);
    }
    if (search)
        text_free(search);
}

/* The key is the type's name, and then the stack. The bytes are all that were allocated since the last tick. */
static void take_allocation(struct event_decoder *decoder, const struct nettrace_event *event, struct arena *arena)
{
    struct cursor payload = event->payload;
    cursor_take(&payload, 10);
    uint64_t bytes = cursor_integer(&payload, 8);
    cursor_take(&payload, 8);
    SCOPED(text_free) struct text key = {0};
    bool has_room = decoder->allocations.count < MOST_ENTRIES;
    const char *type = nettrace_string(&payload, arena);
    text_append(&key, type, strlen(type) + 1);
    text_append(&key, event->stack.next, smaller(event->stack.left, MOST_FRAMES * sizeof(uint64_t)));
    if (!has_room && !table_find(&decoder->allocations, key.bytes, key.length)) {
        decoder->sink.lose(decoder->sink.context, decoder->process, 1);
        return;
    }
    void **slot = table_slot(&decoder->allocations, &decoder->arena, key.bytes, key.length);
    uint64_t *sum = *slot = *slot ?: ARENA_ARRAY(&decoder->arena, uint64_t, 2);
    sum[0] += bytes;
    sum[1] = key.length;
}

void event_decoder_take(void *context, const struct nettrace_event *event)
{
    struct event_decoder *decoder = context;
    SCOPED(arena_free) struct arena arena = {0};
    uint32_t id = event->id;
    if (id == (event->is_rundown ? METHOD_RUNDOWN : METHOD_LOAD))
        add_method(decoder, event->payload, &arena);
    else if (event->is_rundown)
        return;
    else if (id == GC_HEAP_STATS || id == GC_FINALIZERS_END)
        take_finalizers(decoder, event);
    else if (id == EXCEPTION_THROWN)
        take_exception(decoder, event, &arena);
    else if (id == RESOLUTION_ATTEMPTED || id == KNOWN_PATH_PROBED)
        take_attempt(decoder, event, &arena);
    else if (id == ASSEMBLY_LOAD_STOP)
        take_load(decoder, event, &arena);
    else if (id == GC_ALLOCATION_TICK && wants(decoder->kinds, EVENT_ALLOCATION))
        take_allocation(decoder, event, &arena);
    else
        take_collection(decoder, event);
}

void event_decoder_finish(struct event_decoder *decoder)
{
    void *value = NULL;
    size_t position = 0;
    for (const char *key = NULL; (key = table_next(&decoder->allocations, &position, &value));) {
        SCOPED(arena_free) struct arena arena = {0};
        const uint64_t *sum = value;
        struct managed_event made = begin(decoder, EVENT_ALLOCATION, &(struct nettrace_event){0});
        made.type = key;
        made.bytes = (int64_t)sum[0];
        made.stack = name_stack(decoder, cursor_over(key + strlen(key) + 1, sum[1] - strlen(key) - 1), &arena);
        give(decoder, &made);
    }
    for (position = 0; table_next(&decoder->searches, &position, &value);)
        text_free(value);
    arena_free(&decoder->arena);
}

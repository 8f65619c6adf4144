#include "managed/dotnet/threads.h"

#include "managed/dotnet/code_map.h"
#include "managed/dotnet/methods.h"
#include "managed/dotnet/types.h"

enum { MOST_THREADS = 1 << 17, LONGEST_NAME = 256, THREAD_OBJECT_BYTES = 96, STATE_DEAD = 0x800 };
enum { REFERENCES_AT_ONCE = 128, MOST_REFERENCES = 1 << 20 };

bool threads_read(struct dotnet *dotnet, struct dotnet_threads *out)
{
    struct dac_thread_store store;
    if (!DAC_ASK(dotnet->dac, DAC_THREAD_STORE, DAC_OUT(&store)))
        return false;
    out->collecting = store.collecting;
    struct table seen = {0};
    for (uint64_t next = store.first; next;) {
        void **slot = table_slot(&seen, dotnet->arena, &next, sizeof next);
        struct dotnet_thread *thread = ARENA_NEW(dotnet->arena, struct dotnet_thread);
        if (*slot || out->count == MOST_THREADS || !DAC_ASK(dotnet->dac, DAC_THREAD, {next}, DAC_OUT(&thread->data)))
            return false;
        *slot = thread;
        thread->address = next;
        next = thread->data.next;
        VECTOR_PUSH(dotnet->arena, out, thread);
        if (!(thread->data.state & STATE_DEAD))
            *table_slot(&out->by_id, dotnet->arena, &thread->data.id, sizeof thread->data.id) = thread;
    }
    return true;
}

struct dotnet_thread *threads_find(const struct dotnet_threads *threads, pid_t id)
{
    return table_find(&threads->by_id, &id, sizeof id);
}

/* The object that a word of the record is a handle of, if it is a thread's and points back at the record. */
static uint64_t object_at_offset(struct dotnet *dotnet, const struct dotnet_thread *thread, size_t offset)
{
    uint64_t object = dotnet_word(dotnet, dotnet_word(dotnet, thread->address + offset));
    for (size_t field = OBJECT_FIELDS; object && field < THREAD_OBJECT_BYTES; field += sizeof object)
        if (dotnet_word(dotnet, object + field) == thread->address)
            return object_class_named(dotnet, object, "System.Threading.Thread") ? object : 0;
    return 0;
}

static uint64_t find_object(struct dotnet *dotnet, struct dotnet_threads *threads, const struct dotnet_thread *thread)
{
    for (size_t offset = 0; !threads->object_offset && offset < THREAD_RECORD_BYTES; offset += sizeof(uint64_t))
        if (object_at_offset(dotnet, thread, offset))
            threads->object_offset = offset;
    return threads->object_offset ? object_at_offset(dotnet, thread, threads->object_offset) : 0;
}

static const struct managed_frame *frame_at(struct dotnet *dotnet, struct dotnet_threads *threads, uint64_t site)
{
    void **slot = table_slot(&threads->frames_by_site, dotnet->arena, &site, sizeof site);
    if (!*slot) {
        struct managed_frame frame = method_frame_at(dotnet, site, 0);
        *slot = arena_copy(dotnet->arena, &frame, sizeof frame);
    }
    return *slot;
}

bool thread_describe(struct dotnet *dotnet, struct dotnet_threads *threads, struct dotnet_thread *thread,
                     const struct stack *stack)
{
    thread->stack = stack;
    thread->object = find_object(dotnet, threads, thread);
    struct dotnet_type *type = thread->object ? type_of_object(dotnet, thread->object) : NULL;
    uint64_t name = type ? object_field(dotnet, type, thread->object, "_name", sizeof name) : 0;
    thread->managed = (struct managed_thread){dotnet_string(dotnet, name, LONGEST_NAME)};
    bool is_whole = true;
    VECTOR_EACH(frame, stack) {
        if (frame->generated != dotnet_method_code)
            continue;
        struct managed_frame named = *frame_at(dotnet, threads, frame_site(frame));
        named.anchor = frame_sp(frame);
        if (named.function)
            managed_frames_add(dotnet->arena, &thread->managed.frames, named);
        is_whole &= named.function != NULL;
    }
    thread->managed.is_cut = thread->managed.frames.count && stack->end != STACK_COMPLETE;
    return is_whole;
}

bool thread_references(struct dotnet *dotnet, const struct dotnet_thread *thread, struct stack_references *out)
{
    uint64_t list = 0;
    if (!DAC_ASK(dotnet->dac, DAC_STACK_REFERENCES, {thread->data.id}, DAC_OUT(&list)) || !list)
        return false;
    bool is_read = true;
    for (uint32_t count = REFERENCES_AT_ONCE; count == REFERENCES_AT_ONCE && out->count < MOST_REFERENCES;) {
        struct dac_stack_reference some[REFERENCES_AT_ONCE];
        is_read = DAC_ASK_OF(dotnet->dac, list, DAC_NEXT, {count}, DAC_OUT(&some), DAC_OUT(&count));
        for (size_t index = 0; index < smaller(count, COUNT_OF(some)); index++)
            VECTOR_PUSH(dotnet->arena, out, some[index]);
    }
    DAC_ASK_OF(dotnet->dac, list, DAC_RELEASE, {0});
    return is_read;
}

uint64_t thread_find_object(struct dotnet *dotnet, const struct dotnet_thread *thread, uint64_t limit,
                            const char *class)
{
    struct stack_references references = {0};
    thread_references(dotnet, thread, &references);
    VECTOR_EACH(reference, &references) {
        if (reference->stack_pointer > limit)
            break;
        /* A string that is passed to native code is held by its characters. */
        uint64_t object = reference->object - (reference->flags & DAC_REFERENCE_IS_INTERIOR ? STRING_CHARACTERS : 0);
        if (object % sizeof object == 0 && object_class_named(dotnet, object, class))
            return object;
    }
    return 0;
}

const char *thread_transition(struct dotnet *dotnet, const struct dotnet_thread *thread)
{
    uint64_t method = 0;
    DAC_ASK(dotnet->dac, DAC_METHOD_OF_TRANSITION, {thread->data.frame}, DAC_OUT(&method));
    char *name = method ? dotnet_ask_name(dotnet, DAC_METHOD_NAME, method, dotnet->arena) : NULL;
    return name ? dotnet_tidy_name(name) : "";
}

#include "managed/jvm/heap_roots.h"

#include "base/text.h"
#include "machine/jvm_frame.h"
#include "machine/stack_frame.h"
#include "managed/jvm/heap_objects.h"
#include "managed/jvm/objects.h"

enum { MOST_STORAGES = 32, LONGEST_STORAGE_NAME = 64, HANDLES_IN_BLOCK = 32, LARGEST_FRAME = 1 << 20 };

static heap_label_t words_of(struct managed_heap *heap, const char *start, const char *name, const char *field)
{
    SCOPED(text_free) struct text words = {0};
    text_format(&words, "%s %s%s%s", start, name, field ? "." : "", field ?: "");
    return heap_label(heap, words.bytes);
}

static void add_classes(struct jvm_heap *state)
{
    struct jvm *jvm = &state->jvm;
    struct managed_heap *heap = state->heap;
    heap_label_t loaded = heap_label(heap, "the VM's list of classes");
    VECTOR_EACH(each, &state->classes) {
        struct jvm_class *class = (*each)->class;
        uint64_t mirror = (*each)->is_rooted ? jvm_class_mirror(jvm, class) : 0;
        if (!mirror)
            continue;
        heap_add_root(heap, (struct heap_root){mirror, HEAP_ROOT_OTHER, loaded});
        VECTOR_EACH(field, jvm_class_fields(jvm, class)) {
            uint64_t value =
                field->is_static && jvm_field_is_reference(field) ? jvm_reference(jvm, mirror + field->offset) : 0;
            if (value && jvm_spend(jvm, strlen(class->name)))
                heap_add_root(heap, (struct heap_root){value, HEAP_ROOT_STATIC,
                                                       words_of(heap, "the static", class->name, field->name)});
        }
    }
}

/* The interpreter keeps no narrow references. */
static void add_guess(struct jvm_heap *state, uint64_t word, struct heap_root root)
{
    uint64_t objects[3];
    jvm_heap_guess(state, word, objects);
    for (size_t index = 0; index < (root.kind == HEAP_ROOT_STACK ? 1 : COUNT_OF(objects)); index++) {
        root.address = objects[index];
        heap_add_root(state->heap, root);
    }
}

static void add_words(struct jvm_heap *state, uint64_t start, uint64_t end, struct heap_root root)
{
    if (end - start < LARGEST_FRAME && jvm_spend(&state->jvm, end - start))
        for (uint64_t next = start; next < end; next += WORD_BYTES)
            add_guess(state, page_cache_word(&state->heap->memory, next), root);
}

/* Compiled code does not clear the slots that it has done with, so what those hold is only a guess. */
static void add_activation(struct jvm_heap *state, const struct jvm_activation *activation, const char *function)
{
    bool is_interpreted = activation->site.kind == JVM_INTERPRETED;
    struct heap_root root = {
        0, is_interpreted ? HEAP_ROOT_STACK : HEAP_ROOT_OTHER,
        words_of(state->heap, is_interpreted ? "a variable of" : "what may be a variable of", function, NULL)};
    if (is_interpreted) {
        add_words(state, activation->sp, activation->fp + JVM_FRAME_END, root);
        add_words(state, activation->fp + FRAME_POINTER_TO_CFA, jvm_first_local(&state->jvm, activation) + WORD_BYTES,
                  root);
    } else {
        add_words(state, activation->sp, activation->caller_sp, root);
        add_guess(state, activation->fp, root);
    }
}

/* A stub's frame has the registers of the method that called it. */
static void add_frames(struct jvm_heap *state, const struct jvm_thread *thread)
{
    const char *function = "a thread";
    for (size_t index = thread->activations.count; index--;) {
        const struct jvm_activation *activation = &thread->activations.items[index];
        const struct jvm_frames *frames = jvm_frames_at(&state->jvm, &activation->site);
        if (frames && frames->frames.count)
            function = frames->frames.items[frames->frames.count - 1].function;
        add_activation(state, activation, function);
    }
    struct heap_root root = {0, HEAP_ROOT_OTHER, words_of(state->heap, "what may be a variable of", function, NULL)};
    const struct frame *innermost = thread->stack->count ? thread->stack->items : NULL;
    for (unsigned number = 0; innermost && number < DWARF_PC; number++)
        add_guess(state, innermost->registers.values[number], root);
}

/* The blocks of a thread's handles start with those. One that is not full is the last. */
static void add_local_handles(struct jvm_heap *state, const struct jvm_thread *thread)
{
    struct jvm *jvm = &state->jvm;
    struct heap_root root = {0, HEAP_ROOT_STACK, heap_label(state->heap, "a local reference of native code")};
    uint64_t block = jvm_word(jvm, thread->address + state->layout.thread_handles);
    while (block && jvm_spend(jvm, WORD_BYTES * HANDLES_IN_BLOCK)) {
        uint64_t count = smaller(jvm_int(jvm, block + state->layout.handles_top), HANDLES_IN_BLOCK);
        add_words(state, block, block + WORD_BYTES * count, root);
        block = count == HANDLES_IN_BLOCK ? jvm_word(jvm, block + state->layout.handles_next) : 0;
    }
}

static void add_threads(struct jvm_heap *state)
{
    struct managed_heap *heap = state->heap;
    struct heap_root root = {0, HEAP_ROOT_STACK, heap_label(heap, "a thread")};
    VECTOR_EACH(thread, &state->threads) {
        if (thread->managed.is_cut)
            VECTOR_PUSH(&heap->arena, &heap->notes,
                        arena_format(&heap->arena,
                                     "not all frames of thread %d can be found, so any word of its "
                                     "stack is taken for a reference",
                                     thread->id));
        heap_add_root(heap, (struct heap_root){thread->object, HEAP_ROOT_STATIC, root.words});
        add_guess(state, jvm_word(&state->jvm, thread->address + state->layout.thread_exception), root);
        add_frames(state, thread);
        add_local_handles(state, thread);
        if (!thread->managed.is_cut)
            continue;
        uint64_t end = jvm_word(&state->jvm, thread->address + state->layout.thread_stack_end);
        uint64_t start = thread->stack->count ? frame_sp(thread->stack->items)
                                              : jvm_word(&state->jvm, thread->address + state->layout.thread_anchor);
        struct heap_root guess = {0, HEAP_ROOT_OTHER, words_of(heap, "what may be a variable of", "a thread", NULL)};
        for (; start && start < end && jvm_spend(&state->jvm, PAGE_BYTES); start += PAGE_BYTES)
            add_words(state, start, smaller(start + PAGE_BYTES, end), guess);
    }
}

/* The VM does not describe its stores of handles. One has its name and then an array, which has its room, its length, a
 * count of uses, and its blocks. Those start with their handles, of which the free are null. */
static void add_storage(struct jvm_heap *state, uint64_t storage, struct heap_root root)
{
    enum { LENGTH = 8, BLOCKS = 24, HANDLES = 64 };
    struct jvm *jvm = &state->jvm;
    uint64_t array = jvm_word(jvm, storage + WORD_BYTES);
    uint64_t count = smaller(jvm_word(jvm, array + LENGTH), jvm_word(jvm, array));
    for (uint64_t index = 0; index < count && jvm_spend(jvm, WORD_BYTES * HANDLES); index++) {
        uint64_t block = jvm_word(jvm, array + BLOCKS + WORD_BYTES * index);
        for (size_t handle = 0; handle < HANDLES; handle++) {
            root.address = page_cache_word(&state->heap->memory, block + WORD_BYTES * handle);
            heap_add_root(state->heap, root);
        }
    }
}

static const char *name_of_storage(struct jvm *jvm, uint64_t storage)
{
    return snapshot_string(jvm->snapshot, jvm_word(jvm, storage), LONGEST_STORAGE_NAME);
}

/* The strong ones come first. */
static void add_handles(struct jvm_heap *state)
{
    struct jvm *jvm = &state->jvm;
    struct managed_heap *heap = state->heap;
    uint64_t global = jvm_word(jvm, state->layout.global_handles);
    const char *name = name_of_storage(jvm, global);
    if (!name || !string_equals(name, "JNI Global")) {
        heap_add_gap(heap, "the VM's handles cannot be read, so what only they hold counts as garbage");
        return;
    }
    add_storage(state, global,
                (struct heap_root){0, HEAP_ROOT_STATIC, heap_label(heap, "a global reference of native code")});
    if (!state->layout.storages)
        VECTOR_PUSH(&heap->arena, &heap->notes,
                    "the VM's file is stripped, so the few objects that only the VM itself holds count as garbage");
    for (size_t index = 0; state->layout.storages && index < MOST_STORAGES; index++) {
        uint64_t storage = jvm_word(jvm, state->layout.storages + WORD_BYTES * index);
        name = name_of_storage(jvm, storage);
        if (name && strstr(name, "Weak"))
            break;
        if (name && storage != global)
            add_storage(state, storage, (struct heap_root){0, HEAP_ROOT_OTHER, heap_label(heap, "the VM")});
    }
}

void jvm_heap_list_roots(struct managed_heap *heap)
{
    struct jvm_heap *state = heap->state;
    add_classes(state);
    add_threads(state);
    add_handles(state);
    if (!state->jvm.budget)
        heap_add_gap(heap, "the VM's own lists are damaged");
}

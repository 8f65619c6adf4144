#include "managed/jvm/heap.h"

#include "base/text.h"
#include "managed/jvm/chunks.h"
#include "managed/jvm/heap_objects.h"
#include "managed/jvm/heap_roots.h"
#include "managed/jvm/objects.h"

#include <inttypes.h>

enum { LONGEST_SUMMARY = 60 };

/* What is spent on classes, frames and handles is about their size, and so less than the process's. */
static uint64_t budget_for(const struct managed_heap *heap)
{
    return larger(JVM_BUDGET / 8, heap->budget / 4);
}

static const char *why_unsettled(struct snapshot *snapshot)
{
    struct jvm_layout layout;
    const char *problem = NULL;
    if (!jvm_layout_read(snapshot, &layout, &problem) || layout.collector > JVM_SERIAL)
        return NULL;
    struct jvm jvm = {snapshot, &layout};
    return jvm_byte(&jvm, jvm_word(&jvm, layout.heap) + layout.heap_is_collecting)
               ? "its heap is in the middle of a collection"
               : NULL;
}

static struct error *open_with(struct managed_heap *heap, const struct jvm_layout *layout)
{
    struct snapshot *snapshot = heap->snapshot;
    heap->runtime =
        arena_format(&heap->arena, "HotSpot %" PRIu64 " with %s", layout->version, jvm_collector_name(layout));
    if (layout->collector > JVM_SERIAL)
        return error_new("it runs %s, and only the heaps of G1, Parallel and Serial can be read", heap->runtime);
    if (layout->alignment < sizeof(uint64_t) || __builtin_popcountll(layout->alignment) != 1)
        return error_new("the VM's flags are damaged");
    struct jvm_heap *state = heap->state = ARENA_NEW(&heap->arena, struct jvm_heap);
    state->heap = heap;
    state->layout = *layout;
    state->jvm = (struct jvm){snapshot, &state->layout, budget_for(heap)};
    if (!jvm_has_classes(&state->jvm))
        return error_new("%s", jvm_lack_of_classes);
    if (!jvm_threads_read(&state->jvm, &state->threads))
        heap_add_gap(heap, "the VM's list of threads is damaged, or is not at hand");
    struct table natives = {0};
    VECTOR_EACH(native, &snapshot->threads)
        *table_slot(&natives, &heap->arena, &native->inner_id, sizeof(pid_t)) = native;
    VECTOR_EACH(thread, &state->threads)
        jvm_thread_read_java_frames(&state->jvm, thread, table_find(&natives, &thread->id, sizeof(pid_t)));
    jvm_heap_list_classes(state);
    jvm_heap_find_spans(state);
    return NULL;
}

static struct error *open_heap(struct managed_heap *heap)
{
    struct jvm_layout layout;
    const char *problem = NULL;
    if (!jvm_layout_read(heap->snapshot, &layout, &problem))
        return error_new("%s", problem ?: "the VM is still starting, or its memory is not at hand");
    jvm_chunks_describe(heap->snapshot, &layout);
    return open_with(heap, &layout);
}

static enum heap_value_kind kind_of(const struct jvm_layout *layout, const struct jvm_field *field)
{
    char letter = *field->signature;
    if (jvm_field_is_reference(field))
        return layout->has_narrow_references ? HEAP_BYTES : HEAP_POINTER;
    return strchr("FD", letter) ? HEAP_FLOAT
           : letter == 'Z'      ? HEAP_BOOLEAN
           : letter == 'C'      ? HEAP_UNSIGNED
                                : HEAP_SIGNED;
}

static void describe(struct managed_heap *heap, uint64_t address, struct heap_layout *out)
{
    struct jvm_heap *state = heap->state;
    const struct jvm_layout *layout = &state->layout;
    const struct jvm_heap_class *known = jvm_heap_measure(state, address, &out->size);
    if (!known)
        return;
    int64_t header = (int64_t)jvm_header_size(layout);
    VECTOR_PUSH(
        &heap->arena, &out->fields,
        (struct heap_field){layout->has_compact_headers ? "mark and class" : "mark", .size = 8, .is_header = true});
    if (!layout->has_compact_headers)
        VECTOR_PUSH(&heap->arena, &out->fields, (struct heap_field){"class", NULL, 8, header - 8, .is_header = true});
    struct jvm_class *class = known->class;
    if (class->shape < 0) {
        VECTOR_PUSH(&heap->arena, &out->fields, (struct heap_field){"length", "int", header, 4, HEAP_SIGNED, true});
        out->size = jvm_items_offset(class->shape);
        out->item_size = jvm_item_size(class->shape);
        return;
    }
    for (size_t depth = 0; class && depth < JVM_DEEPEST_CLASS; depth++, class = jvm_superclass(&state->jvm, class))
        VECTOR_EACH(field, jvm_class_fields(&state->jvm, class))
            if (!field->is_static && field->offset < out->size && jvm_spend(&state->jvm, sizeof(struct heap_field)))
                VECTOR_PUSH(&heap->arena, &out->fields,
                            (struct heap_field){field->name, jvm_type_name(&heap->arena, field->signature),
                                                field->offset, jvm_field_size(layout, field), kind_of(layout, field)});
}

static const char *summarize(struct managed_heap *heap, uint64_t address)
{
    struct jvm *jvm = &((struct jvm_heap *)heap->state)->jvm;
    const struct jvm_class *class = jvm_class_of(jvm, address);
    const struct jvm_class *mirrored = jvm_class_of_mirror(jvm, address);
    const char *string = jvm_string(jvm, address, LONGEST_SUMMARY);
    if (string)
        return arena_format(&heap->arena, "\"%s\"", string);
    if (!class || mirrored)
        return mirrored ? mirrored->name : NULL;
    if (class->shape < 0)
        return arena_format(&heap->arena, "of length %" PRIu64, jvm_length(jvm, address));
    if (string_equals(class->name, "java.lang.Integer"))
        return arena_format(&heap->arena, "%" PRId32, (int32_t)jvm_get(jvm, address, "value"));
    if (string_equals(class->name, "java.lang.Long"))
        return arena_format(&heap->arena, "%" PRId64, (int64_t)jvm_get(jvm, address, "value"));
    return NULL;
}

const struct heap_reader jvm_heap_reader = {
    why_unsettled, open_heap, jvm_heap_list_objects,     jvm_heap_list_roots, jvm_heap_examine,
    describe,      summarize, .finds_by_reference = true};

#include "managed/jvm/chunks.h"

#include "base/text.h"
#include "machine/jvm_frame.h"
#include "machine/stack_frame.h"
#include "managed/jvm/objects.h"
#include "managed/jvm/steps.h"

enum { MOST_KNOWN_CLASSES = 256, MOST_FIRST_BLOBS = 1024, LONGEST_BLOB_NAME = 64, LARGEST_STUBS = 1 << 16 };

/* The VM has an array of the classes that it uses itself, and loads them before it makes its interpreter. */
static struct jvm_class *known_class(struct jvm *jvm, const char *name)
{
    for (size_t index = 0; index < MOST_KNOWN_CLASSES; index++) {
        struct jvm_class *class = jvm_class_at(jvm, jvm_word(jvm, jvm->layout->first_class + WORD_BYTES * index));
        if (class && string_equals(class->name, name))
            return class;
    }
    return NULL;
}

/* Or 0. */
static uint8_t offset_of(struct jvm *jvm, struct jvm_class *class, const char *name)
{
    const struct jvm_field *field = jvm_class_field(jvm, class, name);
    return field && field->offset <= UINT8_MAX ? field->offset : 0;
}

static bool find_members(struct jvm *jvm, struct jvm_chunks *out)
{
    const struct jvm_layout *layout = jvm->layout;
    struct jvm_class *continuation = known_class(jvm, "jdk.internal.vm.Continuation");
    struct jvm_class *chunk = known_class(jvm, "jdk.internal.vm.StackChunk");
    if (!chunk || chunk->shape <= 0 || chunk->shape > UINT8_MAX)
        return false;
    out->tail = offset_of(jvm, continuation, "tail");
    out->is_mounted = offset_of(jvm, continuation, "mounted");
    out->parent = offset_of(jvm, chunk, "parent");
    /* The VM adds this one, beside the other reference. It is only ever compared. */
    out->owner = out->parent + WORD_BYTES < chunk->shape ? out->parent + WORD_BYTES : out->parent - WORD_BYTES;
    out->sp = offset_of(jvm, chunk, "sp");
    out->arguments = offset_of(jvm, chunk, "argsize");
    out->bottom = offset_of(jvm, chunk, out->arguments ? "size" : "bottom");
    out->stack = chunk->shape & -WORD_BYTES;
    out->class_offset = jvm_class_offset(layout);
    out->above_class = layout->has_narrow_classes && !layout->has_compact_headers ? 32 : 0;
    out->around_class = layout->has_compact_headers ? layout->mark_class_shift : out->above_class;
    out->chunk_class =
        layout->has_narrow_classes ? (chunk->address - layout->class_base) >> layout->class_shift : chunk->address;
    return out->tail && out->is_mounted && out->parent && out->sp && out->bottom;
}

/* They have a blob to themselves, among the first in the interpreter's heap. A block starts with its length. */
static bool find_stubs(struct jvm *jvm, struct jvm_chunks *out)
{
    const struct jvm_code *code = &jvm->layout->code;
    uint64_t block = 0;
    for (const struct jvm_code_heap *heap = code->heaps; heap < code->heaps + JVM_CODE_HEAPS; heap++)
        block = code->interpreter - heap->start < heap->size ? heap->start : block;
    for (size_t count = 0; count < MOST_FIRST_BLOBS && !out->stubs; count++) {
        uint64_t blob = block + code->block_header_size;
        const char *name = snapshot_string(jvm->snapshot, jvm_word(jvm, blob + code->blob_name), LONGEST_BLOB_NAME);
        block += (uint64_t)(uint32_t)jvm_int(jvm, block) << code->segment_bits;
        if (name && string_starts_with(name, "StubRoutines (continuation")) {
            out->stubs = jvm_blob_code(jvm, blob);
            out->stubs_size = block - out->stubs;
        }
    }
    for (uint64_t offset = 0; offset < smaller(out->stubs_size, LARGEST_STUBS) && !out->barrier; offset++)
        if (jvm_code_goes_to_entry(jvm_word(jvm, out->stubs + offset)))
            out->barrier = out->stubs + offset;
    return out->barrier;
}

void jvm_chunks_describe(struct snapshot *snapshot, struct jvm_layout *layout)
{
    struct jvm jvm = {snapshot, layout, JVM_BUDGET};
    struct jvm_chunks chunks = layout->code.chunks;
    if (!layout->thread_virtual || !find_members(&jvm, &chunks) || !find_stubs(&jvm, &chunks))
        return;
    chunks.is_collecting = jvm_word(&jvm, layout->heap) + layout->heap_is_collecting;
    if (layout->has_narrow_references) {
        chunks.reference_base = layout->reference_base;
        chunks.reference_shift = layout->reference_shift;
        chunks.above_reference = 32;
    }
    layout->code.chunks = chunks;
}

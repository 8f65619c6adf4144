/* Static fields lie in arrays that the runtime holds. Each field that can be named is made a root of its own, and the
 * arrays count only for the rest. */
#include "managed/dotnet/heap_roots.h"

#include "base/order.h"
#include "base/text.h"
#include "managed/dotnet/methods.h"

#include <stdlib.h>

enum { MOST_ASSEMBLIES = 2000, HANDLES_AT_ONCE = 256, HANDLE_IS_DEPENDENT = 6, TOP_OF_STACK_BYTES = 2048 };

static void add_root(struct dotnet_heap *state, uint64_t object, enum heap_root_kind kind, const char *words)
{
    if (object)
        heap_add_root(state->heap, (struct heap_root){object, kind, heap_label(state->heap, words)});
}

/* A struct is boxed. One whose bytes are in the assembly has no place in the block at all. */
static void add_fields(struct dotnet_heap *state, struct dotnet_type *type, uint64_t block, bool is_of_thread)
{
    const struct fields *fields = block ? type_fields(&state->dotnet, type) : &(struct fields){0};
    VECTOR_EACH(field, fields) {
        if (!field->is_static || field->is_thread_static != is_of_thread ||
            (field->kind != FIELD_REFERENCE && field->kind != FIELD_STRUCT))
            continue;
        uint64_t object = dotnet_word(&state->dotnet, block + field->offset);
        if (field->kind == FIELD_STRUCT && dotnet_word(&state->dotnet, object) != field->type)
            continue;
        SCOPED(text_free) struct text words = {0};
        text_format(&words, "the %sstatic %s.%s", is_of_thread ? "thread " : "", type->name, field->name);
        add_root(state, object, HEAP_ROOT_STATIC, words.bytes);
    }
}

/* In .NET 8 an assembly has one block for all its types, but for the generic ones. `thread` may be NULL. */
static uint64_t find_block(struct dotnet *dotnet, const struct dotnet_type *type, const struct dotnet_thread *thread)
{
    struct dac_statics found = {0};
    if (dotnet->coreclr.major > 8 && thread)
        DAC_ASK(dotnet->dac, DAC_THREAD_STATICS_OF_TYPE, {type->address}, {thread->address}, DAC_OUT(&found.values),
                DAC_OUT(&found.references));
    else if (dotnet->coreclr.major > 8)
        DAC_ASK(dotnet->dac, DAC_STATICS_OF_TYPE, {type->address}, DAC_OUT(&found.values), DAC_OUT(&found.references));
    else if (!type->data.has_dynamic_statics && thread)
        DAC_ASK(dotnet->dac, DAC_THREAD_STATICS_OF_MODULE, {thread->address},
                {assembly_at(dotnet, type->data.module)->module.index}, DAC_OUT(&found));
    else if (!type->data.has_dynamic_statics)
        DAC_ASK(dotnet->dac, DAC_STATICS_OF_MODULE, {type->data.module}, DAC_OUT(&found));
    return found.references;
}

static void add_statics_of_type(struct dotnet_heap *state, uint64_t address)
{
    struct dotnet *dotnet = &state->dotnet;
    struct dac_fields counts;
    if (!address || !DAC_ASK(dotnet->dac, DAC_FIELDS_OF_TYPE, {address}, DAC_OUT(&counts)) || !counts.static_count)
        return;
    struct dotnet_type *type = type_at(dotnet, address);
    if (!type)
        return;
    add_fields(state, type, find_block(dotnet, type, NULL), false);
    if (counts.thread_static_count && !assembly_at(dotnet, type->data.module)->is_library)
        VECTOR_EACH(thread, &state->threads)
            add_fields(state, type, find_block(dotnet, type, *thread), true);
}

static void add_statics(struct dotnet_heap *state)
{
    struct dotnet *dotnet = &state->dotnet;
    uint64_t domain = 0;
    uint64_t assemblies[MOST_ASSEMBLIES];
    uint32_t count = 0;
    DAC_ASK(dotnet->dac, DAC_DOMAINS, {1}, DAC_OUT(&domain), DAC_OUT(&count));
    DAC_ASK(dotnet->dac, DAC_ASSEMBLIES, {domain}, {MOST_ASSEMBLIES}, DAC_OUT(&assemblies), DAC_OUT(&count));
    for (size_t index = 0; index < smaller(count, MOST_ASSEMBLIES); index++) {
        uint64_t module = 0;
        DAC_ASK(dotnet->dac, DAC_MODULES_OF_ASSEMBLY, {assemblies[index]}, {1}, DAC_OUT(&module),
                DAC_OUT(&(uint32_t){0}));
        const struct assembly *assembly = assembly_at(dotnet, module);
        uint32_t rows = assembly->module.is_emitted ? 0 : assembly->metadata.rows[TABLE_TYPE];
        for (uint32_t row = 1; row <= rows && heap_spend(state->heap, 1); row++)
            add_statics_of_type(state, type_in_row(dotnet, assembly, row));
    }
    /* An instance of a generic type is in no assembly's table. Those that have objects are known. */
    void *each = NULL;
    for (size_t position = 0; table_next(&state->shapes, &position, &each);) {
        const struct shape *shape = each;
        if (shape->type && !shape->item_size && strchr(shape->type->name, '<'))
            add_statics_of_type(state, shape->address);
    }
}

static void add_handle(struct dotnet_heap *state, const struct dac_handle *handle)
{
    uint64_t object = page_cache_word(&state->heap->memory, handle->address);
    if (handle->kind == HANDLE_IS_DEPENDENT && object && handle->dependent)
        VECTOR_PUSH(&state->heap->arena, &state->dependents, (struct dependent){object, handle->dependent});
    const struct shape *shape =
        object && handle->is_strong && handle->kind != HANDLE_IS_DEPENDENT ? shape_of_object(state, object) : NULL;
    if (shape && shape->address == state->known.object_array)
        add_root(state, object, HEAP_ROOT_OTHER, "a static field or a GC handle");
    else if (shape && string_equals(shape->type->name, "System.Threading.Thread"))
        add_root(state, object, HEAP_ROOT_OTHER, "a thread");
    else if (shape)
        add_root(state, object, HEAP_ROOT_STATIC, "a GC handle");
}

static int compare_dependents(const void *left, const void *right)
{
    return compare_numbers(((const struct dependent *)left)->key, ((const struct dependent *)right)->key);
}

static bool add_handles(struct dotnet_heap *state)
{
    struct dac *dac = state->dotnet.dac;
    uint64_t list = 0;
    bool is_read = DAC_ASK(dac, DAC_HANDLES, DAC_OUT(&list)) && list;
    for (uint32_t count = HANDLES_AT_ONCE; is_read && count == HANDLES_AT_ONCE && heap_spend(state->heap, count);) {
        struct dac_handle some[HANDLES_AT_ONCE];
        is_read = DAC_ASK_OF(dac, list, DAC_NEXT, {count}, DAC_OUT(&some), DAC_OUT(&count));
        for (size_t index = 0; index < smaller(count, COUNT_OF(some)); index++)
            add_handle(state, &some[index]);
    }
    if (state->dependents.count)
        qsort(state->dependents.items, state->dependents.count, sizeof *state->dependents.items, compare_dependents);
    return is_read;
}

/* From .NET 9, no handle holds the array of a thread's statics. The thread's record points at its length, plus two,
 * and the array's address follows that. */
static void add_thread_statics(struct dotnet_heap *state, const struct dotnet_thread *thread)
{
    struct page_cache *memory = &state->heap->memory;
    for (size_t offset = 0; offset < THREAD_RECORD_BYTES; offset += sizeof(uint64_t)) {
        uint64_t data = dotnet_word(&state->dotnet, thread->address + offset);
        const struct region *region = snapshot_region_at(memory->snapshot, data);
        uint64_t array = region && region->writable ? dotnet_word(&state->dotnet, data + sizeof data) : 0;
        if (array && dotnet_word(&state->dotnet, array) == state->known.object_array &&
            snapshot_integer(memory->snapshot, data, 4) ==
                snapshot_integer(memory->snapshot, array + ARRAY_LENGTH, 4) + 2)
            add_root(state, array, HEAP_ROOT_OTHER, "a thread static");
    }
}

/* A thread that is running may be at an instruction for which no references are recorded. */
static void add_guesses(struct dotnet_heap *state, const struct thread *thread)
{
    struct heap_root root = {0, HEAP_ROOT_OTHER, heap_label(state->heap, "a running thread"), .is_interior = true};
    struct registers registers = thread_dwarf_registers(thread);
    for (unsigned number = 0; number < DWARF_PC; number++) {
        root.address = registers.values[number];
        heap_add_root(state->heap, root);
    }
    for (uint64_t offset = 0; offset < TOP_OF_STACK_BYTES; offset += sizeof offset) {
        root.address = dotnet_word(&state->dotnet, registers.values[DWARF_SP] + offset);
        heap_add_root(state->heap, root);
    }
}

static bool add_frames(struct dotnet_heap *state, const struct dotnet_thread *thread)
{
    struct stack_references references = {0};
    bool is_read = thread_references(&state->dotnet, thread, &references);
    VECTOR_EACH(reference, &references) {
        const char *method = reference->object && !reference->is_of_transition
                                 ? method_name_at(&state->dotnet, reference->source - 1)
                                 : NULL;
        SCOPED(text_free) struct text words = {0};
        text_format(&words, "a variable of %s", method ?: "the runtime");
        heap_add_root(state->heap,
                      (struct heap_root){reference->object, HEAP_ROOT_STACK, heap_label(state->heap, words.bytes),
                                         .is_interior = reference->flags & DAC_REFERENCE_IS_INTERIOR});
    }
    return is_read;
}

void dotnet_list_roots(struct dotnet_heap *state)
{
    add_statics(state);
    bool is_whole = add_handles(state);
    VECTOR_EACH(thread, &state->heap->snapshot->threads) {
        const struct dotnet_thread *known = threads_find(&state->threads, thread->inner_id);
        if (!known)
            continue;
        is_whole &= add_frames(state, known);
        if (known->data.is_cooperative)
            add_guesses(state, thread);
        if (state->dotnet.coreclr.major > 8)
            add_thread_statics(state, known);
    }
    if (!is_whole)
        heap_add_gap(state->heap, "some roots cannot be read, so what they hold counts as garbage");
}

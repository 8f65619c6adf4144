#include "managed/python/heap_roots.h"

#include "base/text.h"
#include "machine/stack_frame.h"
#include "managed/python/heap_objects.h"
#include "managed/python/threads.h"

enum { THREADS_BUDGET = 256 << 20, COST_OF_NAME = 16 };

struct named {
    const char *name;
    uint64_t value;
};

struct names {
    VECTOR_OF(struct named);
};

/* The entries whose keys are strings, of the dictionary at that address. */
static struct names names_in(struct python_heap *python, uint64_t dictionary, struct arena *arena)
{
    struct names names = {0};
    struct python_entries entries = python_entries_of_dictionary(&python->memory, dictionary);
    if (!heap_spend(python->heap, smaller(entries.count, UINT32_MAX) * COST_OF_NAME))
        return names;
    for (uint64_t index = 0; index < entries.count; index++) {
        uint64_t key = python_heap_word(python, entries.keys + index * entries.key_step);
        struct named named = {python_string(&python->memory, key),
                              python_heap_word(python, entries.values + index * entries.value_step)};
        if (named.name && named.value)
            VECTOR_PUSH(arena, &names, named);
    }
    return names;
}

static void add_static(struct managed_heap *heap, const char *kind, const char *owner, const struct named *named)
{
    SCOPED(text_free) struct text words = {0};
    text_format(&words, "the %s %s.%s", kind, owner, named->name);
    heap_add_root(heap, (struct heap_root){named->value, HEAP_ROOT_STATIC, heap_label(heap, words.bytes)});
}

static void add_globals(struct python_heap *python, const struct named *module, struct table *classes,
                        struct arena *arena)
{
    struct names globals = names_in(python, python_heap_word(python, module->value + PYTHON_MODULE_DICTIONARY), arena);
    VECTOR_EACH(global, &globals) {
        add_static(python->heap, "global", module->name, global);
        const struct python_type *metatype = python_type_of(python, global->value);
        struct python_type *type =
            metatype && metatype->kind == PYTHON_TYPE ? python_type_at(python, global->value) : NULL;
        if (!type || !(type->flags & PYTHON_IS_ON_HEAP) || table_find(classes, &type->address, sizeof type->address))
            continue;
        *table_slot(classes, arena, &type->address, sizeof type->address) = type;
        struct names attributes =
            names_in(python, python_heap_word(python, type->address + PYTHON_TYPE_DICTIONARY), arena);
        VECTOR_EACH(attribute, &attributes)
            add_static(python->heap, "class attribute", python_type_shown(python, type)->name, attribute);
    }
}

/* Those in sys.modules, of each interpreter. */
static struct names imported_modules(struct python_heap *python, struct arena *arena)
{
    struct names imported = {0};
    VECTOR_EACH(module, &python->modules) {
        if (!string_equals(python_string(&python->memory, python_heap_word(python, *module + PYTHON_MODULE_NAME)) ?: "",
                           "sys"))
            continue;
        struct names names =
            names_in(python, python_heap_lookup(python, *module + PYTHON_MODULE_DICTIONARY, "modules"), arena);
        VECTOR_EACH(named, &names) {
            const struct python_type *type = python_type_of(python, named->value);
            if (type && type->kind == PYTHON_MODULE)
                VECTOR_PUSH(arena, &imported, *named);
        }
    }
    return imported;
}

/* Of two names for one object, the program's own is the one that is shown. */
static void add_modules(struct python_heap *python)
{
    SCOPED(arena_free) struct arena arena = {0};
    struct names modules = imported_modules(python, &arena);
    VECTOR_EACH(module, &modules) {
        const char *file = python_string(
            &python->memory, python_heap_lookup(python, module->value + PYTHON_MODULE_DICTIONARY, "__file__"));
        if (string_equals(module->name, "__main__") || (file && !python_file_is_library(file)))
            table_put(&python->program_modules, &python->heap->arena, module->name, module->name);
    }
    struct table classes = {0};
    for (int is_library = 0; is_library < 2; is_library++)
        VECTOR_EACH(module, &modules)
            if ((table_get(&python->program_modules, module->name) == NULL) == is_library)
                add_globals(python, module, &classes, &arena);
}

/* The innermost frame may have taken values off its stack since it last said how many there were. */
static void add_frame(struct python_heap *python, const struct python_frame *frame, const char *function)
{
    struct managed_heap *heap = python->heap;
    struct python_slots slots = python_slots_of(python, frame->locals - python->memory.layout->frame_slots);
    for (uint64_t index = 0; slots.first && index < larger(slots.count, slots.local_count + frame->live_values);
         index++) {
        uint64_t value = python_reference(&python->memory, slots.first + index * WORD_BYTES);
        if (!value)
            continue;
        const char *name = python_slot_name(python, &slots, index);
        SCOPED(text_free) struct text words = {0};
        if (name)
            text_format(&words, "the variable %s of %s", name, function);
        else
            text_format(&words, "a temporary of %s", function);
        heap_add_root(
            heap, (struct heap_root){value, name ? HEAP_ROOT_STACK : HEAP_ROOT_OTHER, heap_label(heap, words.bytes)});
    }
}

/* What a broken stack holds is still found, by its count of references. */
void python_list_roots(struct managed_heap *heap)
{
    struct python_heap *python = heap->state;
    add_modules(python);
    struct python threads = {{heap->snapshot, python->memory.layout, THREADS_BUDGET}};
    python_read_threads(&threads, python->runtime);
    VECTOR_EACH(thread, &threads.threads)
        for (size_t index = (*thread)->frames.count; index--;)
            add_frame(python, &(*thread)->frames.items[index], (*thread)->managed.frames.items[index].function);
}

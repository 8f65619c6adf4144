#include "managed/python/heap.h"

#include "machine/stack_frame.h"
#include "managed/python/heap_display.h"
#include "managed/python/heap_objects.h"
#include "managed/python/heap_pools.h"
#include "managed/python/heap_roots.h"

/* The addresses of an interpreter's collector, and of its flag. */
struct collector {
    uint64_t state, collecting;
};

static struct collector collector_of(struct python_memory *memory, uint64_t runtime, uint64_t interpreter)
{
    const struct python_heap_layout *offsets = python_heap_layout_of(memory->layout);
    bool is_told = !memory->layout->interpreters;
    uint64_t state = interpreter + (is_told ? python_word(memory, runtime + offsets->collector) : offsets->collector);
    return (struct collector){
        state, state + (is_told ? python_word(memory, runtime + offsets->collecting) : offsets->collecting)};
}

/* A collection moves objects to lists of its own, which only its stack knows. A shutdown empties the modules. */
static const char *why_unsettled(struct snapshot *snapshot)
{
    struct python_memory memory = {snapshot, .budget = UINT64_MAX};
    uint64_t runtime = 0;
    if (python_find(snapshot, &runtime, &memory.layout))
        return NULL;
    uint64_t finalizing = python_heap_layout_of(memory.layout)->finalizing;
    if (python_word(&memory,
                    runtime + (memory.layout->interpreters ? finalizing : python_word(&memory, runtime + finalizing))))
        return "Python is shutting down in it";
    struct python_interpreters interpreters = python_interpreters_of(&memory, runtime);
    VECTOR_EACH(interpreter, &interpreters)
        if (python_int(&memory, collector_of(&memory, runtime, *interpreter).collecting) == 1)
            return "it is in the middle of a collection";
    return NULL;
}

static struct error *open_heap(struct managed_heap *heap)
{
    struct python_heap *python = heap->state = ARENA_NEW(&heap->arena, struct python_heap);
    python->heap = heap;
    python->memory = (struct python_memory){heap->snapshot, .budget = UINT64_MAX, .cache = &heap->memory};
    const char *problem = python_find(heap->snapshot, &python->runtime, &python->memory.layout);
    if (problem)
        return error_new("%s", problem);
    python->offsets = python_heap_layout_of(python->memory.layout);
    python->dictionary_label = heap_label(heap, "__dict__");
    python->class_label = heap_label(heap, "__class__");
    heap->runtime = arena_format(&heap->arena, "CPython 3.%u", python->memory.layout->minor);
    return NULL;
}

/* Gives the link at which it stopped, which is the head if the list is whole. */
static uint64_t follow(struct python_heap *python, uint64_t head, uint64_t direction)
{
    uint64_t link = head;
    while (heap_spend(python->heap, 1)) {
        link = python_heap_word(python, link + direction) & ~(uint64_t)PYTHON_LINK_FLAGS;
        uint64_t object = link + PYTHON_LINKS_BEFORE;
        if (!link || link == head || !python_heap_word(python, object + PYTHON_OBJECT_TYPE) ||
            !heap_add_object(python->heap, object))
            break;
        const struct python_type *type = python_type_of(python, object);
        if (type && type->kind == PYTHON_MODULE)
            VECTOR_PUSH(&python->heap->arena, &python->modules, object);
    }
    return link;
}

/* The thread may have been stopped as it added the last object, which then has no next. Otherwise what lies beyond a
 * break is had from the other end. */
static void list_generation(struct python_heap *python, uint64_t head)
{
    uint64_t end = follow(python, head, 0);
    uint64_t last = python_heap_word(python, head + WORD_BYTES) & ~(uint64_t)PYTHON_LINK_FLAGS;
    uint64_t added = last ? python_heap_word(python, last) : 0;
    if (end == head || (!end && added && added != head && !python_heap_word(python, added) &&
                        !heap_add_object(python->heap, added + PYTHON_LINKS_BEFORE)))
        return;
    follow(python, head, WORD_BYTES);
    heap_add_gap(python->heap, "the collector's list of objects is broken, or is not all at hand");
}

/* Debian's 3.13 aligns the generations otherwise. Up to that version, a pointer to the first comes after them. */
static uint64_t first_generation(struct python_heap *python, struct collector collector)
{
    uint64_t told = python_heap_word(python, collector.collecting - PYTHON_FROZEN_BEFORE_COLLECTING - WORD_BYTES);
    return told - collector.state <= PYTHON_GENERATIONS ? told : collector.state + PYTHON_GENERATIONS;
}

static void list_objects(struct managed_heap *heap)
{
    struct python_heap *python = heap->state;
    struct python_interpreters interpreters = python_interpreters_of(&python->memory, python->runtime);
    if (interpreters.is_cut)
        heap_add_gap(heap, "the list of interpreters is broken, or is not at hand");
    else if (!interpreters.count)
        heap->unsettled = "Python has not been started in it";
    VECTOR_EACH(interpreter, &interpreters) {
        struct collector collector = collector_of(&python->memory, python->runtime, *interpreter);
        uint64_t first = first_generation(python, collector);
        for (uint64_t generation = 0; generation < PYTHON_GENERATION_COUNT; generation++)
            list_generation(python, first + generation * PYTHON_GENERATION_BYTES);
        list_generation(python, collector.collecting - PYTHON_FROZEN_BEFORE_COLLECTING);
    }
    python_list_pools(python);
}

const struct heap_reader python_heap_reader = {why_unsettled,
                                               open_heap,
                                               list_objects,
                                               python_list_roots,
                                               python_examine,
                                               python_describe,
                                               python_summarize,
                                               .finds_by_reference = true,
                                               .counts_references = true};

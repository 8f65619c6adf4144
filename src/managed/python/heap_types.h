/* What the heap's reader knows of each of Python's types, and the state that its files share. */
#pragma once

#include "managed/heap.h"
#include "managed/python/interpreters.h"

/* Of the built-in type that it is derived from, if that needs code of its own. */
enum python_kind {
    PYTHON_PLAIN,
    PYTHON_DICT,
    PYTHON_LIST,
    PYTHON_TUPLE,
    PYTHON_SET,
    PYTHON_DEQUE,
    PYTHON_QUEUE,
    PYTHON_XML_ELEMENT,
    PYTHON_STR,
    PYTHON_BYTES,
    PYTHON_BYTE_ARRAY,
    PYTHON_ARRAY,
    PYTHON_INT,
    PYTHON_FLOAT,
    PYTHON_TYPE,
    PYTHON_WEAK,
    PYTHON_GENERATOR,
    PYTHON_FRAME,
    PYTHON_MODULE,
    PYTHON_CODE,
};

struct python_type {
    uint64_t address, flags, basic_size, item_size;
    int64_t dictionary_offset;
    enum python_kind kind;
    uint64_t kind_size;        /* the basic size of that built-in type */
    uint64_t header_size;      /* of what lies before the object */
    struct heap_layout layout; /* without the header */
    struct {
        VECTOR_OF(struct python_slot {
            uint32_t offset;
            heap_label_t label;
        });
    } slots; /* the words that may be references, but for those that its kind deals with */
    uint64_t shared_keys;
    struct {
        VECTOR_OF(heap_label_t);
    } attributes;                  /* those keys */
    const struct heap_type *shown; /* once it has been asked for */
};

struct python_heap {
    struct managed_heap *heap;
    struct python_memory memory;
    const struct python_heap_layout *offsets;
    uint64_t runtime;
    struct {
        VECTOR_OF(uint64_t);
    } modules;
    struct table program_modules; /* by name: those that are not of the library */
    heap_label_t dictionary_label, class_label;
    struct table types, key_labels, local_names; /* by address */
    struct python_type *recent_types[251];
    uint64_t dynamic_page; /* the latest that was found to be in no file */
};

/* NULL if there is no type at the address. */
struct python_type *python_type_at(struct python_heap *python, uint64_t address);
/* The type of the object at the address; or NULL if there is no object. */
struct python_type *python_type_of(struct python_heap *python, uint64_t object);
/* With its module, unless it is built in. Call these only once `program_modules` is whole. */
const struct heap_type *python_type_shown(struct python_heap *python, struct python_type *type);

static inline uint64_t python_heap_word(struct python_heap *python, uint64_t address)
{
    return page_cache_word(&python->heap->memory, address);
}

/* The attribute of a module or a class, from the dictionary whose address is at `place`. */
uint64_t python_heap_lookup(struct python_heap *python, uint64_t place, const char *name);

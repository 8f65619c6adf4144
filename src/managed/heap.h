/* How a runtime's heap is read. A reader tells what is there, and keeps nothing for each object if it can help it.
 * tools/heap/ builds the graph, and does all that is the same for every runtime.
 *
 * The snapshot never changes under a reader. It is a core, or a copy of a live process's memory in a nameless file,
 * which was taken in one short stop and reads like a core (`snapshot->process` is NULL). Read objects through
 * `heap->memory`, which is of bounded size, and only what there is little of through snapshot_read(). Reading is
 * cheapest in the order of addresses. The calls come in this order:
 *
 *     why_unsettled   on the stopped process, before it is copied; or on the core
 *     open
 *     list_objects    heap_add_object() for each, garbage included, in any order
 *     list_roots      heap_add_root() for each
 *     examine         for each object by rising address: its type and size, and heap_add_reference() for each
 *     examine, describe, summarize   for what the user asks to see
 *     close
 *
 * Nothing that is read is trusted. A reference or a root that leads to no object is dropped, so a reader need not check
 * them. */
#pragma once

#include "target/page_cache.h"

/* A name that has been given a number, by heap_label(). A chain shows a field as .name, and a label that starts with [
 * as it is. Chains with the same labels and types are folded, so a label has no index, address or thread's id in it. */
typedef uint32_t heap_label_t;

enum {
    HEAP_NO_LABEL, /* a link inside a container, which says nothing to the user */
    HEAP_ITEM,     /* [], for an item of an array or a value of a map */
    HEAP_KEY,      /* [key] */
    /* For a reader that `counts_references`: a word that may be stale, or may not keep its object alive. In the graph
     * it becomes one of HEAP_NO_LABEL and the next, or is dropped. */
    HEAP_UNNAMED_WORD,
    HEAP_UNCONFIRMED,
};

/* The types of one name count as one. */
struct heap_type {
    const char *name; /* as the language spells it, with its package: java.util.ArrayList, Shop.Order[] */
    bool is_library;  /* of the language or its library, and not the program's own */
    uint32_t number;
};

struct heap_object {
    const struct heap_type *type; /* from heap_type_named() */
    uint64_t size;                /* its own, with its header and its padding */
    uint64_t reference_count;     /* for a reader that `counts_references` */
};

/* A chain starts at a root of an earlier kind if it can. */
enum heap_root_kind {
    HEAP_ROOT_STATIC, /* a variable that lasts, or a handle that the program has made */
    HEAP_ROOT_STACK,
    HEAP_ROOT_OTHER, /* the runtime's own, or a guess: it counts only for objects that no other kind reaches */
};

struct heap_root {
    uint64_t address;
    enum heap_root_kind kind;
    heap_label_t words; /* what follows "held by": "the static Prog.registry", "a variable of Prog.main" */
    heap_label_t field; /* of the root, if that is a struct */
    bool is_interior;   /* the address may be of any byte of the object */
};

enum heap_value_kind { HEAP_BYTES, HEAP_SIGNED, HEAP_UNSIGNED, HEAP_FLOAT, HEAP_BOOLEAN, HEAP_POINTER };

struct heap_field {
    const char *name;
    const char *type_name; /* or NULL */
    int64_t offset;        /* from the object's address */
    uint64_t size;
    enum heap_value_kind kind; /* a compressed pointer is HEAP_BYTES: its reference shows where it leads */
    bool is_header;
};

/* What lies between fields, and after the last, is padding. */
struct heap_layout {
    struct {
        VECTOR_OF(struct heap_field); /* in any order, in the heap's arena; the inherited too */
    } fields;
    uint64_t size;      /* of all that is not items, from the first byte of the header */
    uint64_t item_size; /* of an array; or 0 */
};

struct managed_heap;

struct heap_reader {
    /* Optional. Why the heap cannot be read at this moment, such as "a collection is under way"; or NULL. A live
     * process is then let go, and stopped again a little later. It is stopped while this runs, so read little. */
    const char *(*why_unsettled)(struct snapshot *snapshot);
    /* Sets `runtime` and `state`. Fails for a version or a collector that is not known, and names it. */
    struct error *(*open)(struct managed_heap *heap);
    void (*list_objects)(struct managed_heap *heap);
    void (*list_roots)(struct managed_heap *heap);
    /* False if it is no object after all. It adds only references that keep their objects alive, and none before it is
     * sure to give true. */
    bool (*examine)(struct managed_heap *heap, uint64_t address, struct heap_object *out);
    /* The layout of an object's type. */
    void (*describe)(struct managed_heap *heap, uint64_t address, struct heap_layout *out);
    /* Optional. The value of a string, a number or the like, in a few words in the heap's arena; or NULL. */
    const char *(*summarize)(struct managed_heap *heap, uint64_t address);
    /* Optional. For what is not in the heap's arena. It is called even if `open` has failed. */
    void (*close)(struct managed_heap *heap);
    /* Not all objects can be listed, so whatever a reference or a root leads to is offered to `examine` too. */
    bool finds_by_reference;
    /* An object with more references than can be found is held from outside, and is a root. */
    bool counts_references;
};

struct managed_heap {
    struct snapshot *snapshot;
    struct page_cache memory;
    struct arena arena;

    /* For the reader to set. */
    const char *runtime; /* such as "CPython 3.11", or "HotSpot 17 with G1" */
    void *state;
    const char *unsettled; /* as from why_unsettled(), if that shows only later. All that was found is thrown away. */
    struct strings notes;  /* what the user should know of figures that are whole, in sentences */

    /* The rest is for the functions below. */
    struct strings gaps;
    uint64_t budget;
    struct strings labels;
    struct {
        VECTOR_OF(struct heap_type *);
    } types;
    struct {
        VECTOR_OF(struct heap_root);
    } roots;
    struct table labels_by_name, types_by_name;
    bool (*take_object)(void *context, uint64_t address);
    void (*take_reference)(void *context, uint64_t address, heap_label_t label);
    void *context;
};

void heap_begin(struct snapshot *snapshot, struct managed_heap *out);
void heap_free(struct managed_heap *heap);

/* These two copy the name. They look it up, so keep the result with the runtime's own record of the type. */
heap_label_t heap_label(struct managed_heap *heap, const char *name);
const struct heap_type *heap_type_named(struct managed_heap *heap, const char *name, bool is_library);

/* The address is a multiple of 8. False if it has been added already, or is in no mapping. */
static inline bool heap_add_object(struct managed_heap *heap, uint64_t address)
{
    return heap->take_object(heap->context, address);
}

void heap_add_root(struct managed_heap *heap, struct heap_root root);

static inline void heap_add_reference(struct managed_heap *heap, uint64_t address, heap_label_t label)
{
    if (address)
        heap->take_reference(heap->context, address, label);
}

/* Says what could not be read, in a sentence that is not copied. The totals are then marked as partial. Memory that a
 * core lacks is noted without this. */
void heap_add_gap(struct managed_heap *heap, const char *sentence);

/* Ask before each loop whose length has been read from the process, so that a corrupt one costs a bounded time. All
 * calls together may have each 4 bytes of the process's memory several times over. False once that is used up. */
bool heap_spend(struct managed_heap *heap, uint64_t steps);

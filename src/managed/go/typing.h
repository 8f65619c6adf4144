/* Gives the objects of Go's heap their shapes. Each pointer makes a claim on the object that it leads to, and the best
 * claim stands. It goes a span at a time, so that memory is read in order. */
#pragma once

#include "managed/go/pointer_bits.h"
#include "managed/go/shape_pointers.h"

enum { GO_BATCH = 64 };

/* What a pointer says is at an address. */
struct go_target {
    uint64_t address;
    struct go_shape *shape; /* or NULL */
    uint64_t count;         /* of a repeated shape; 0 if it is not known */
};

struct go_typing {
    struct managed_heap *heap;
    struct go_runtime runtime;
    const struct go_heap_layout *layout;
    struct go_shapes shapes;
    struct go_spans spans;
    struct go_pointer_bits pointer_bits;
    struct go_span_state {
        uint32_t *objects; /* 0 for one that is free */
        bool is_queued;
        const struct heap_type *untyped;
    } * states; /* by span */
    /* What locating an object needs of a span, together, by the lowest bits of the number of a page. */
    struct go_recent_span {
        uint64_t start, length, object_size;
        uint32_t number, header;
        uint32_t *objects;
    } * recent_spans;
    size_t recent_mask;
    struct {
        VECTOR_OF(uint32_t);
    } queue;
    struct {
        VECTOR_OF(struct go_target);
    } parts; /* claims on less than a whole object */
    struct table parts_met;
    struct arena brief;               /* for those three */
    struct go_target batch[GO_BATCH]; /* pointers that have been read, and wait for their turn */
    heap_label_t batch_labels[GO_BATCH];
    size_t batch_count;
};

struct go_object {
    const struct go_span *span;
    uint32_t *state;
    uint64_t address, room; /* without the header */
};

/* Reads the spans, and adds their objects to the heap. */
void go_typing_list_objects(struct go_typing *typing);
/* The one that has the byte at the address, if there is one. */
bool go_typing_find(struct go_typing *typing, uint64_t address, struct go_object *out);
/* NULL if it is not known. */
struct go_shape *go_typing_shape_of(struct go_typing *typing, const struct go_object *object);

/* Of the pointer at `place`, whose companion is at `companion`, or is not at hand if that is 0. */
struct go_target go_typing_target(struct go_typing *typing, const struct go_pointer *pointer, uint64_t place,
                                  uint64_t companion);
/* Gives the address of the object that is claimed, or 0 if there is none. */
uint64_t go_typing_claim(struct go_typing *typing, struct go_target target);
/* Follows all claims to their ends. */
void go_typing_finish(struct go_typing *typing);

/* Is given each pointer that is not nil, and where it is. */
struct go_visitor {
    void (*visit)(void *context, const struct go_pointer *pointer, uint64_t place);
    void *context;
};

/* Any word that the shape does not account for, up to `end`, is given as untyped, unless the collector
 * knows that it is no pointer. The shape may be NULL. */
void go_typing_walk(struct go_typing *typing, struct go_shape *shape, uint64_t start, uint64_t end,
                    struct go_visitor visitor);
/* Adds the references of an object to the heap. */
void go_typing_add_references(struct go_typing *typing, const struct go_object *object);

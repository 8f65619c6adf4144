/* What the reader of the heap knows of the VM's classes. */
#pragma once

#include "managed/heap.h"
#include "managed/jvm/threads.h"

struct jvm_slot {
    uint32_t offset;
    heap_label_t label;
};

struct jvm_slots {
    VECTOR_OF(struct jvm_slot);
};

struct jvm_heap_class {
    struct jvm_class *class;
    bool is_rooted; /* its loader is one that stays, or that a thread uses, so its static fields are roots */
    /* The rest are filled in by jvm_heap_class_at(). */
    enum {
        JVM_UNREAD,
        JVM_PLAIN,
        JVM_MIRROR,
        JVM_STACK_CHUNK, /* the frames of a virtual thread */
        JVM_FILLER,      /* it only takes up room, or is in the archive and of a class that has not been loaded */
    } kind;
    const struct heap_type *type;
    struct jvm_slots slots; /* an instance's references that keep objects alive */
    heap_label_t item_label;
    uint64_t mirror; /* if it is not rooted: each instance keeps that alive */
};

struct jvm_span {
    uint64_t start, end;
    bool is_single; /* it is of one large object, and then a filler */
};

struct jvm_spans {
    VECTOR_OF(struct jvm_span);
};

enum { JVM_RECENT_CLASSES = 1021 };

struct jvm_heap {
    struct managed_heap *heap;
    struct jvm_layout layout;
    struct jvm jvm;
    struct jvm_threads threads;
    struct jvm_spans spans; /* in which the objects lie, in order */
    struct {
        VECTOR_OF(struct jvm_heap_class *);
    } classes; /* all that are loaded */
    struct table classes_by_address;
    struct jvm_heap_class *recent[JVM_RECENT_CLASSES];
    heap_label_t class_label, constants_label;
};

/* The threads' frames have been read. */
void jvm_heap_list_classes(struct jvm_heap *state);
/* NULL if there is none. */
struct jvm_heap_class *jvm_heap_find_class(struct jvm_heap *state, uint64_t address);

static inline struct jvm_heap_class *jvm_heap_class_at(struct jvm_heap *state, uint64_t address)
{
    struct jvm_heap_class **recent = &state->recent[address % JVM_RECENT_CLASSES];
    return *recent && (*recent)->class->address == address ? *recent : (*recent = jvm_heap_find_class(state, address));
}

/* The array of the strings and other objects that a class's code refers to; or 0. */
uint64_t jvm_class_constants(struct jvm *jvm, const struct jvm_class *class);

/* Finding the objects of G1, Parallel and Serial, and their references. */
#pragma once

#include "managed/jvm/heap_classes.h"

/* Fills `spans`. */
void jvm_heap_find_spans(struct jvm_heap *state);

/* These two are those of a heap_reader. */
void jvm_heap_list_objects(struct managed_heap *heap);
bool jvm_heap_examine(struct managed_heap *heap, uint64_t address, struct heap_object *out);

/* The class of the object at `address`, and its size; or NULL. */
struct jvm_heap_class *jvm_heap_measure(struct jvm_heap *state, uint64_t address, uint64_t *size);
/* The objects that a word in a frame may refer to: as a whole, and as two narrow references. Those that it does not are
 * 0. */
void jvm_heap_guess(struct jvm_heap *state, uint64_t word, uint64_t out[3]);

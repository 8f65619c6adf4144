/* For a runtime that counts references: holds those that were found against the counts. */
#pragma once

#include "managed/heap.h"

/* As in a graph. */
struct counted_references {
    uint32_t count; /* of objects */
    uint32_t *first_reference, *targets;
    heap_label_t *labels;
};

/* Takes from each object's entry in `counts` the references to it. A word that only may be a reference is dropped if
 * the certain ones use up the count, and is marked as unconfirmed if the count has room for only some such words. */
void reference_counts_explain(const struct counted_references *graph, uint32_t *counts);

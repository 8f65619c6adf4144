/* The collector's own record of which words of the heap are pointers. It serves where an object's type is not known. */
#pragma once

#include "managed/go/spans.h"

struct go_pointer_bits {
    enum {
        GO_BITS_UNKNOWN,
        GO_BITS_TWO_IN_ARENA, /* Go 1.19 */
        GO_BITS_ONE_IN_ARENA, /* 1.20 and 1.21 */
        GO_BITS_IN_SPAN,      /* later, for objects that have no header */
    } kind;
    uint64_t arenas; /* the address of their table */
};

/* A word of which nothing is recorded counts as a pointer. */
enum go_word { GO_WORD_POINTER, GO_WORD_OTHER, GO_WORD_PAST_POINTERS };

struct go_pointer_bits go_pointer_bits_find(const struct go_runtime *runtime);
/* What follows a word that is past the pointers of its object is stale, so ask in rising order and stop there. */
enum go_word go_pointer_bits_at(const struct go_pointer_bits *bits, struct page_cache *memory,
                                const struct go_span *span, uint64_t place);

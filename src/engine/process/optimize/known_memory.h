/* What is known to lie in the memory that a firing has to itself: its scratch area, and the frames of its functions.
 * Other threads may change all other memory, so each access to that is made as written. */
#pragma once

#include "engine/process/optimize/fold.h"

enum { KNOWN_WORDS = 40 };

/* A zeroed one knows nothing. */
struct known_memory {
    struct known_word {
        struct term address, value;
        unsigned size;
    } words[KNOWN_WORDS]; /* the oldest first */
    size_t count;
};

/* Each adds the steps that are needed, if any. `size` is in bytes. */
struct term known_memory_load(struct known_memory *known, struct folder *folder, struct term address, unsigned size);
void known_memory_store(struct known_memory *known, struct folder *folder, struct term address, unsigned size,
                        struct term value);

/* Forgets what a write to `address` may have changed. */
void known_memory_overwrite(struct known_memory *known, const struct folder *folder, struct term address,
                            uint64_t size);
/* Forgets what a call may have changed. */
void known_memory_overwrite_any(struct known_memory *known);
/* `words` has a bit for each, from the frame's end downward. */
void known_memory_overwrite_frame(struct known_memory *known, const struct step *frame, uint64_t words);
/* Keeps what `other` knows too. */
void known_memory_meet(struct known_memory *known, const struct known_memory *other);

/* D text, places in it, and errors that point at them. */
#pragma once

#include "base/arena.h"
#include "base/error.h"

#include <stdbool.h>

/* From `offset` on, the text is line `line` of `file`. The preprocessor leaves these. */
struct line_marker {
    uint32_t offset;
    uint32_t line;
    const char *file;
};

struct source {
    const char *name;
    const char *text; /* with a NUL after it */
    uint32_t length;
    struct {
        VECTOR_OF(struct line_marker);
    } markers;
};

struct place {
    const struct source *source;
    uint32_t offset;
    uint32_t length;
};

struct position {
    const char *file;
    unsigned line;
    unsigned column; /* in characters, from 1 */
};

/* A copy of the text in `arena`, without a byte-order mark and with LF for every line ending. */
struct source *source_create(struct arena *arena, const char *name, const char *text, size_t length);

/* Takes time in proportion to the offset. */
struct position place_position(struct place place);
/* From the start of `first` to the end of `last`. */
struct place place_join(struct place first, struct place last);

/* Puts the place before the message, shows its line below it, and sets the tag unless it has one.
 * `hint` goes beside the carets, and may be NULL. Returns `error`. */
ERROR_MAKER struct error *error_locate(struct error *error, struct place place, const char *tag, const char *hint);
/* Undoes that, for a script that the user did not write. The hint joins the message. NULL stays NULL. */
MUST_CHECK struct error *error_unlocate(struct error *error);

/* What optimized code says of each of its calls, so that it can be given up there: the interpreter's frames that it
 * stands for. Maglev's code has no other record of its source. */
#pragma once

#include "base/arena.h"
#include "base/cursor.h"

struct v8_virtual_frame {
    int64_t offset;  /* in its bytecode; or -2, in a builtin */
    int64_t literal; /* the index of its function among the code's literals */
};

/* The outermost first. */
struct v8_virtual_frames {
    VECTOR_OF(struct v8_virtual_frame);
};

/* `operands` has a digit for each opcode. Gives no frames if the translation at `start` is damaged. */
struct v8_virtual_frames v8_translation_read(struct arena *arena, struct cursor all, uint64_t start,
                                             const char *operands);

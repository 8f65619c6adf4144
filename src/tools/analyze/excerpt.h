/* The instructions and the source lines around a place. Both live in the snapshot's arena, and may be empty. */
#pragma once

#include "tools/analyze/backtrace.h"

struct excerpt_line {
    uint64_t position; /* an address, or a line's number */
    const char *text;
    bool is_current;
};

struct excerpt {
    VECTOR_OF(struct excerpt_line);
};

struct excerpt excerpt_disassemble(struct snapshot *snapshot, const struct frame *frame);
/* The file is opened with the rights of the snapshot's user, who chose its name. */
struct excerpt excerpt_source(struct snapshot *snapshot, const struct call *call);

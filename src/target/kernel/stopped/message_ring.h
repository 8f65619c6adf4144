/* The messages that a stopped kernel holds in its log. */
#pragma once

#include "target/kernel/stopped/kernel_reader.h"

enum { MESSAGE_LEVELS = 8 };

struct kernel_message {
    uint64_t priority; /* its facility times MESSAGE_LEVELS, plus its level */
    uint64_t sequence, microseconds;
    const char *text; /* in which all but printable ASCII is escaped, as /dev/kmsg has it */
};

struct kernel_messages {
    VECTOR_OF(struct kernel_message);
};

/* The oldest first. */
MUST_CHECK struct error *message_ring_read(struct kernel_reader *reader, struct arena *arena,
                                           struct kernel_messages *out);

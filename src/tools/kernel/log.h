/* Reads the kernel's log, from /dev/kmsg or from a stopped kernel's memory, for fathom kernel log. */
#pragma once

#include "target/kernel/stopped/message_ring.h"

struct log_request {
    const char *output_path; /* or NULL for standard output; left as it is if the log cannot be read */
    bool wants_json;         /* an object on each line */
    bool skips_old;          /* shows only what comes from now on */
    bool follows;            /* waits for more */
    uint64_t duration;       /* nanoseconds, or 0 to wait until SIGINT or SIGTERM */
    struct warner warner;
};

/* Copies the kernel's messages to the output. They stay there for other readers. */
MUST_CHECK struct error *kernel_log_copy(const struct log_request *request);
/* Appends what a stopped kernel holds. */
MUST_CHECK struct error *kernel_log_read(struct kernel_reader *reader, bool wants_json, struct text *out);
void kernel_log_add_line(const struct kernel_message *message, bool wants_json, struct text *out);

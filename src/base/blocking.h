/* The main thread can be held up for any time by a reader of its output, or by a command. This lets it go on with one
 * duty meanwhile, such as answering a traced process that waits for it. Only the main thread may call these. */
#pragma once

#include "base/error.h"

#include <stdint.h>

/* `serve` is called whenever `descriptor` is readable. */
struct duty {
    int descriptor;
    void (*serve)(void *context);
    void *context;
};

/* NULL removes the duty, and writes the messages that were deferred. */
void blocking_set_duty(const struct duty *duty);

/* These three may call `serve` while they wait. Each first writes the messages that were deferred. */
void blocking_run(void (*work)(void *context), void *context);
/* As file_write(). */
MUST_CHECK struct error *blocking_write(int descriptor, const char *name, const void *bytes, size_t length);
void blocking_write_messages(void);

/* Ends early if it has called `serve`. */
void blocking_sleep(uint64_t nanoseconds);

/* Writes to standard error. While a duty is set, it defers the message instead, so that it neither blocks nor calls
 * `serve`. */
void blocking_add_message(const void *bytes, size_t length);

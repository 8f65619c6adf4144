/* A child of the server that runs one trace. It sends messages through a pipe, and takes orders of one byte through
 * another. Both ends are the same program, so a message may hold a struct. */
#pragma once

#include "base/cursor.h"
#include "base/error.h"
#include "base/text.h"

#include <sys/types.h>

enum message_kind {
    MESSAGE_COMPILED,  /* it waits for an order before it enables any probe */
    MESSAGE_METRIC,    /* a struct metric_shape and the three strings of a metric_description */
    MESSAGE_LIVE,      /* the probes are on; from the scripts' worker, with the option aggkeys in a word */
    MESSAGE_UPDATE,    /* a struct metric_update, and the labels */
    MESSAGE_CLEAR,     /* the index of a metric, in a word */
    MESSAGE_LOSS,      /* a count, in a word, and the tag of a drop; or for faults "" */
    MESSAGE_CAUGHT_UP, /* all that happened before the last SIGUSR1 has been sent */
    MESSAGE_PROFILE,   /* its number, in a byte, and the profile */
    MESSAGE_FAILURE,   /* in words */
};

/* The worker's end */

struct channel {
    int messages, orders;
    struct text unsent;
    size_t sent; /* of that */
};

/* Queues a message that has two parts. */
void channel_send(struct channel *channel, enum message_kind kind, const void *head, size_t head_size, const void *rest,
                  size_t rest_size);
/* Writes what the server takes within `patience`, in nanoseconds. */
void channel_flush(struct channel *channel, uint64_t patience);
/* False if there is none; or with `waits`, if there will be none. */
bool channel_take_order(struct channel *channel, bool waits, uint8_t *out);

/* The server's end. A zeroed one is not running. */

struct worker {
    pid_t id;
    int messages, orders;
    struct text unread;
};

typedef void message_handler(void *context, enum message_kind kind, struct cursor body);

/* The child exits with the result of `run`. It has no descriptor of the server's but the standard three, ignores
 * SIGHUP, and gets SIGTERM if the server dies. */
MUST_CHECK struct error *worker_start(struct worker *worker, int (*run)(void *context, struct channel *channel),
                                      void *context);
/* To poll; or -1. */
int worker_descriptor(const struct worker *worker);
void worker_order(const struct worker *worker, uint8_t order);
/* Does nothing unless it is running. */
void worker_signal(const struct worker *worker, int number);
/* Hands over the messages that have come. True if it has ended, and then `*status` is as waitpid() has it. */
bool worker_serve(struct worker *worker, message_handler *handle, void *context, int *status);
/* Kills it if it is running. */
void worker_free(struct worker *worker);

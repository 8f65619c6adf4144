/* What the consumer makes of the buffers. An event and all that it points to last only for the call that gets it. */
#pragma once

#include "base/cursor.h"
#include "lang/action.h"
#include "providers/probe.h"

/* A field, decoded. */
struct value {
    const struct field *field;
    uint64_t integer;     /* or an address */
    pid_t process;        /* of a user address or stack */
    const uint8_t *bytes; /* a string with its NUL, plain bytes, or the words of a stack */
    size_t length;        /* characters, bytes or frames */
    uint32_t mappings;    /* these two tie a user address or stack to its moment: see probe/stacks.h */
    uint64_t place;
};

/* Decodes the next field. The bytes are not trusted: see `cursor->failed` afterwards. */
struct value value_read(const struct field *field, struct cursor *cursor);

struct performed_action {
    const struct action *action;
    const struct value *values; /* one for each of its fields */
};

/* One clause ran and recorded. With no actions, it is the default action. */
struct firing {
    const struct probe *probe;
    uint64_t timestamp;
    unsigned cpu;
    pid_t thread;
    /* At a function's entry and return, where the return address lies. At a system call's entry, the thread's own if
     * the process engine is in use. Otherwise 0. For Go, see probe/goroutine.h. */
    uint64_t stack_pointer;
    const struct performed_action *actions;
    size_t action_count;
};

enum { GAP_THREAD_CLASSES = 64 };

/* Records were lost between two times. It comes before all later records of the threads that lost them. */
struct record_gap {
    uint64_t first, last;
    uint64_t threads; /* a bit for each class of thread that may have lost some */
};

static inline bool gap_may_affect(const struct record_gap *gap, pid_t thread)
{
    return gap->threads >> (uint32_t)thread % GAP_THREAD_CLASSES & 1;
}

/* What one CPU added to one key of an aggregation since the last snapshot. The same key may come any number of times.
 *
 *     count                 words[0] = how many
 *     sum, min, max         words[0] = how many, words[1] = the signed result
 *     avg                   words[0] = how many, words[1] = the sum
 *     stddev                as avg, and words[2], words[3] = the low and high half of the sum of squares
 *     the three histograms  words[0] = how many, words[1] = the signed sum of the increments to `bucket`;
 *                           or if the aggregation `sums_values`, of the values in that bucket */
struct aggregate_delta {
    const struct aggregation *aggregation;
    const uint8_t *key; /* the key fields, one after another */
    size_t key_size;
    uint32_t bucket;
    uint64_t words[4];
};

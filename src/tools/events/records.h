/* Puts events together from the records of lib/scripts/events, whose form events.d describes. */
#pragma once

#include "consume/address_names.h"
#include "managed/events.h"

/* Set the first three members, and zero the rest. */
struct event_records {
    struct event_sink sink;
    struct namer namer;
    void (*take_stream)(void *context, pid_t process); /* gets the sink's context */
    struct table threads;
};

void event_records_take(struct event_records *records, const struct firing *firing);
/* What was being put together may have lost a part. */
void event_records_take_gap(struct event_records *records, const struct record_gap *gap);
/* Gives the events that have waited in vain for more, if all records up to `time` have come, and forgets the threads
 * that are quiet. */
void event_records_sweep(struct event_records *records, uint64_t time);
/* Gives all that is left. */
void event_records_finish(struct event_records *records);

/* The tracer's steps in a call: see probe/mailbox.h. `call` is the tracer's own copy, which no process can change. */
#pragma once

#include "probe/mailbox.h"

#include <stdbool.h>

/* Copies a call that is waiting. */
bool mailbox_peek(const struct rt_call *shared, struct rt_call *call);
/* False if the caller has given up since. */
bool mailbox_take(struct rt_call *shared, const struct rt_call *call);
/* The call of a watch has no answer, and is only let go. Does nothing the second time. */
void mailbox_answer(struct rt_call *shared, const struct rt_call *call, uint64_t answer);

/* Wakes the timer thread. */
void mailbox_ring(struct rt_mailbox *mailbox);
/* Has it look for calls by itself from now on, for a process that may not wake it. */
void mailbox_start_polling(struct rt_mailbox *mailbox);

/* Frees the calls whose answers were already there at the last call of this function, and so will never be collected.
 * `states` has RT_CALLS words, for this function alone. */
void mailbox_free_forsaken(struct rt_mailbox *mailbox, uint32_t *states);
/* Lets go all who wait, and tells the rest not to. */
void mailbox_close(struct rt_mailbox *mailbox);

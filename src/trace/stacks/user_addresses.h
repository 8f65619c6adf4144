/* Turns the user stacks and addresses that probes record, in the form of probe/stacks.h, into locations. A stack is
 * then one word for each frame, and perhaps the mark of a cut. */
#pragma once

#include "consume/event.h"
#include "trace/stacks/imprecision.h"
#include "trace/stacks/managed_codes.h"
#include "trace/stacks/mapping_lists.h"
#include "trace/stacks/notices.h"

/* Set the first six, and zero the rest. */
struct user_addresses {
    struct symbolizer *symbolizer;
    struct mapping_lists *lists;
    struct stack_copies *copies;
    struct notices *notices; /* or NULL */
    const struct options *options;
    struct managed_codes *managed; /* or NULL */

    struct firing firing;
    struct text actions, values, frames;
    struct text heights; /* of the frames that a copy has added to the last stack */
    struct text starts;  /* where the locations of each of its frames are */
    struct aggregate_delta delta;
    struct text key;
    const char *key_imprecision; /* of a frame in the last key; or NULL */
    struct imprecision imprecision;
};

/* Each result is valid until the next call of its function. */
const struct firing *user_addresses_in_firing(struct user_addresses *addresses, const struct firing *firing);
const struct aggregate_delta *user_addresses_in_key(struct user_addresses *addresses,
                                                    const struct aggregate_delta *delta);

void user_addresses_free(struct user_addresses *addresses);

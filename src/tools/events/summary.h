/* The sums at the end of fathom events. A zeroed `struct event_summary` is empty. */
#pragma once

#include "tools/events/run_runtimes.h"

struct event_summary {
    struct {
        VECTOR_OF(struct summary_row *);
    } rows;
    struct table by_key;
    struct arena arena;
};

void event_summary_add(struct event_summary *summary, const struct managed_event *event);
void event_summary_write(struct event_summary *summary, const struct run_runtimes *runtimes, bool is_json,
                         struct text *out);

/* An event as a line of text or of JSON. */
#pragma once

#include "managed/events.h"
#include "output/json/json.h"

struct event_log {
    bool is_json, names_processes;
    uint64_t start; /* from which times count */
    struct text text;
};

enum { EVENTS_FORMAT_VERSION = 1 };

void event_log_add(struct event_log *log, const struct managed_event *event);

/* Who threw or asked, in words: the innermost frame that is not machinery, and if that is a library's, the program's
 * own under it. NULL if that is not known. */
const char *event_place(const struct managed_event *event, struct arena *arena);
void event_add_finalizers(struct text *out, int64_t queued, int64_t finalized, int64_t waiting);
/* EVENT_UNKNOWN is null. */
void event_add_figure(struct json *json, const char *key, int64_t figure);
/* To three figures, with a unit. */
const char *event_bytes(int64_t bytes, struct arena *arena);
const char *event_duration(int64_t nanoseconds, struct arena *arena);

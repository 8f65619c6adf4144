/* The kernel's records of each file that any process maps as code. */
#pragma once

#include "base/error.h"

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

struct mapping_events;

struct mapping_event {
    pid_t process;
    uint64_t inode;
    const char *path; /* as the process has it */
};

MUST_CHECK struct error *mapping_events_open(struct mapping_events **out);
void mapping_events_close(struct mapping_events *events);

/* Hands over those that have come since the last call. Returns false if some are missing. */
bool mapping_events_take(struct mapping_events *events, void (*take)(void *context, const struct mapping_event *event),
                         void *context);
/* Call it every second or so. Returns whether CPUs have come or gone, so that some may be missing. */
bool mapping_events_follow_cpus(struct mapping_events *events);

/* Tells the user of faults and drops. Each message names its remedy. */
#pragma once

#include "consume/consumer.h"
#include "trace/report.h"

struct mishaps {
    const struct compilation *compilation;
    const struct engines *engines;
    struct consumer *consumer;
    struct warner warner;
    uint64_t *losses; /* counts each drop and fault that is told */
    struct report *report;
    struct arena arena;
    const char **places; /* each in words, once it has been needed */
    uint64_t missed;     /* as told so far */
};

void mishaps_tell_fault(struct mishaps *mishaps, const struct fault *fault);
/* Those since the last call. */
void mishaps_tell_drops(struct mishaps *mishaps);
void mishaps_free(struct mishaps *mishaps);

/* Tells the user of faults and drops. Each message names its remedy. */
#pragma once

#include "consume/consumer.h"
#include "trace/request.h"

struct loss_report {
    const struct compilation *compilation;
    const struct engines *engines;
    struct consumer *consumer;
    struct warner warner;
    uint64_t *losses; /* counts each drop and fault that is told */
    struct report *report;
    const struct trace_observer *observer; /* or NULL */
    struct arena arena;
    const char **places; /* each in words, once it has been needed */
    uint64_t missed;     /* as told so far */
};

void loss_report_tell_fault(struct loss_report *loss_report, const struct fault *fault);
/* Those since the last call. */
void loss_report_tell_drops(struct loss_report *loss_report);
void loss_report_free(struct loss_report *loss_report);

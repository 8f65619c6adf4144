/* The tracer's side of every action: keeps the aggregations, prints, runs commands, changes options. */
#pragma once

#include "base/error.h"
#include "consume/aggregates.h"
#include "lang/options.h"

#include <sys/types.h>

struct kernel_image;
struct named_records;
struct processes;
struct report;

/* Carries out dump(), which is a higher layer's work. It must continue the process. `path` may be NULL. */
typedef struct error *dump_function(pid_t process, const char *path, const struct warner *warner);

struct report_setup {
    struct options *options; /* setopt() changes them */
    const struct aggregations *aggregations;
    const struct actions *actions;
    struct processes *processes; /* these three name addresses */
    struct symbolizer *symbolizer;
    struct kernel_image *kernel;
    const char *output_path; /* appended to; NULL for standard output */
    struct warner warner;
    dump_function *dump;                 /* needed if the program calls dump() */
    bool replaces_output;                /* that file is emptied, once there is something to write */
    const struct named_records *records; /* NULL; or what JSON Lines has in the place of firings */
};

MUST_CHECK struct error *report_create(const struct report_setup *setup, struct report **out);
void report_destroy(struct report *report);

/* These fail only when output cannot be written. A closed pipe is an error whose number is EPIPE. */
MUST_CHECK struct error *report_firing(struct report *report, const struct firing *firing);
MUST_CHECK struct error *report_flush(struct report *report);
/* Prints or exports the aggregations that no printa() has printed, and flushes. `losses` are drops and faults. */
MUST_CHECK struct error *report_finish(struct report *report, uint64_t losses);

void report_aggregate(struct report *report, const struct aggregate_delta *delta);

/* Under oformat=json these join the output. They do nothing otherwise. See output/json/json_lines.h. */
void report_drop(struct report *report, const char *kind, uint64_t count, int cpu, const char *message);
void report_error(struct report *report, const struct probe *probe, uint64_t timestamp, const char *message);
/* Marks the place in a flow, or in JSON Lines. */
void report_gap(struct report *report, const struct record_gap *gap);

struct namer report_namer(const struct report *report);
struct aggregates *report_aggregates(const struct report *report);

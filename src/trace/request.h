/* What a run of a D program is asked to do. */
#pragma once

#include "base/error.h"
#include "lang/options.h"
#include "lang/script.h"
#include "output/report.h"
#include "target/sets/selector.h"

struct probe_name;

struct trace_target {
    char *const *command; /* -c: NULL-terminated words; or NULL */
    pid_t process;        /* -p */
};

/* For a subcommand that makes its own report. Nothing is printed: it takes the firings, in time order, and asks for the
 * aggregations afterwards. Faults and drops still go to the warner. Either function may be NULL. */
struct trace_observer {
    struct error *(*firing)(void *context, const struct firing *firing);
    /* Called every few milliseconds, with the time since the probes were enabled. False ends the run. */
    bool (*progress)(void *context, uint64_t elapsed);
    void *context;
    /* Called on SIGUSR1, and each period unless that is 0, with the firings and aggregations up to date; or NULL. */
    struct error *(*checkpoint)(void *context);
    uint64_t checkpoint_period;
    void (*gap)(void *context, const struct record_gap *gap); /* or NULL */
    /* A probe that came during the run keeps no module. This has it, and the function's address, for a moment; or NULL.
     */
    void (*late_probe)(void *context, const struct probe *probe, const struct module *module, uint64_t address);
    bool spools; /* it would rather be late than lose records, and needs them in order only within each thread */
    uint64_t idle_pause; /* how long the buffers may be left while little comes, if that is longer than usual; or 0 */
    bool keeps_report;   /* firings are printed and carried out all the same */
    /* Sees each update of an aggregation, and says whether the run is to keep it too; or NULL. */
    bool (*aggregate)(void *context, const struct aggregate_delta *delta);
    /* Told of drops by their tag, such as DTRACEDROP_PRINCIPAL or "damage", and of faults with NULL; or NULL. */
    void (*loss)(void *context, const char *tag, uint64_t count);
};

struct trace_request {
    struct options options;
    struct scripts scripts;
    const char *program_name; /* $0 of a script from the command line */
    struct strings arguments; /* $1... */
    struct {
        VECTOR_OF(struct trace_target);
    } targets;                /* the first is $target */
    struct selector selector; /* in their place */
    bool holds_at_exec;       /* a command is traced from before its libraries are loaded */
    bool times_calls;         /* uprobes would swamp its times, so more sites may be left out before they are chosen */
    const char *const *arrays_of_processes; /* NULL, or names and a NULL: see engine_setup.ends_with_process */
    bool explains_engines;                  /* says which are used, and why */
    /* Picks probes that fire too often for uprobes; or NULL. The kernel engine leaves them out, and
     * `lacks_frequent_probes` is then set. */
    bool (*is_frequent)(const struct probe_name *probe);
    bool lacks_frequent_probes;
    const char *output_path;
    bool replaces_output; /* for these two, see struct report_setup */
    const struct named_records *records;
    const char *announcement; /* said once the probes are on; or NULL */
    struct warner warner;
    bool has_told_of_omissions; /* for the warner */
    dump_function *dump;
    uint64_t duration;                     /* in nanoseconds; 0 for no limit */
    const struct trace_observer *observer; /* NULL for the text report */
};

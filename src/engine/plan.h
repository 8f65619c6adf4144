/* Which probes a program enables, and which clauses each runs. */
#pragma once

#include "compile/clause_dispatch.h"
#include "engine/enabled_probe.h"
#include "probe/call_routes.h"
#include "target/sets/process_sets.h"

/* A system call that fires the probe of another name. */
struct call_route {
    unsigned number;
    enum site_kind side;
    struct rt_call_route row;
};

struct plan {
    struct compilation *compilation;
    struct enabled_probes probes;                    /* by rt_probe.index */
    const struct enabled_probe *begin, *end, *error; /* or NULL */
    struct {
        VECTOR_OF(struct call_route);
    } call_routes;
    bool has_copies;      /* some probe is of an inlined copy, or is a line's */
    bool has_conventions; /* some site has another than C's */
    bool awaits;
    /* See engine/goroutine_owners.h. */
    uint32_t goroutine_owners;       /* the offset of the rt_goroutine_owners; or 0 */
    const bool *goroutine_variables; /* by index */
    bool has_go;                     /* it has a use for goroutines, and has some from the start */
};

/* Adds the probes' rows to the compilation's data, and lives in its arena. */
void plan_create(struct compilation *compilation, const struct warner *warner, struct plan *out);

/* The runtime's constants that are the same in both engines. False if it is none of those. */
bool plan_constant(const struct plan *plan, const char *name, uint64_t *value);
/* How many probes one instruction can fire. */
uint64_t plan_longest_chain(const struct plan *plan);
/* The names of the runtime's layers that only some programs need; or "". */
const char *plan_source_layer(const struct plan *plan);
const char *plan_goroutine_layer(const struct plan *plan);

/* Adds a stand-in for the probes that a description may come to match in a set, so that the engine is made ready
 * for them. `clause` may be NULL. */
void plan_await(struct plan *plan, struct probe_name description, const struct process_set *set,
                const struct clause *clause);
/* Adds one such probe, during the run. */
struct enabled_probe *plan_enable(struct plan *plan, const struct probe *probe, const uint32_t *clauses, size_t count);

/* Those in which it has probes, or awaits some. */
struct process_set_list plan_sets(const struct plan *plan, struct arena *arena);
bool plan_awaits(const struct plan *plan, const struct process_set *set);
/* As in struct rt_site. */
uint32_t plan_filter(const struct process_set *set);

enum site_kind enabled_kind(const struct enabled_probe *enabled);
/* Whether it is at an instruction, or stands in for some that will be. */
bool enabled_is_in_process(const struct enabled_probe *enabled);
struct enabled_probes enabled_probes_of_kind(const struct enabled_probes *probes, enum site_kind kind,
                                             struct arena *arena);

/* What one BPF program must do to serve some of the probes. */
struct service {
    struct dispatch_request driver;
    unsigned needs;          /* enum subroutine_need */
    unsigned argument_count; /* its clauses read none beyond */
};

struct service plan_service(const struct plan *plan, const struct enabled_probes *probes, struct arena *arena);

/* An instruction at which one or more probes fire. */
struct probed_instruction {
    const struct instruction_site *site; /* of one of them */
    struct enabled_probes probes;
    uint32_t first;       /* the offset of the first rt_site in the chain */
    uint32_t counter;     /* one more than the index of its site_counter; or 0 */
    bool needs_registers; /* all of them: to tell whether a probe fires, or to find its values */
};

struct probed_instructions {
    VECTOR_OF(struct probed_instruction);
};

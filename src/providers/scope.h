/* Which processes the provider of a description is about.
 *
 *     pid123, python123    that process; and its descendants, under the option `follow`
 *     pid*, python*        the targets and their descendants; or without a target, all that the selector chooses
 *     *, sys*, nothing     these are mostly meant for the kernel, so only the processes that the run has anyway */
#pragma once

#include "target/sets/process_sets.h"

#define PID_PROVIDER "pid"
#define ALLOCATOR_PROVIDER "allocator"
#define PLOCKSTAT_PROVIDER "plockstat"
#define RUNTIME_PROVIDER "runtime"

struct scope {
    const char *pattern; /* for a provider's name */
    bool has_id;         /* that has been taken off the pattern */
    bool is_open;        /* it also matches in the files that come later */
    struct process_set_list sets;
};

/* `is_for_kernel` says that the field matches the name of a provider in the kernel. The result lives in `arena`. */
MUST_CHECK struct error *scope_find(struct process_sets *sets, const char *provider, bool is_for_kernel,
                                    struct arena *arena, struct scope *out);

/* Whether it is for one of Fathom's own providers, which a mere wildcard does not match. */
bool scope_is_of(const struct scope *scope, const char *provider);
/* Whether it is for any of those. */
bool scope_is_ours(const struct scope *scope);
/* Whether it matches a provider of static probes. */
bool scope_matches_markers(const struct scope *scope, const struct process_set *set, const char *provider);

/* The name that a provider has in the set's probes: pid123, or for the selector's set pid*. */
const char *scope_provider_name(const struct process_set *set, const char *provider, struct arena *arena);

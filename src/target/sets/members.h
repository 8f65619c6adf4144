/* A set of processes, and who is in it now. */
#pragma once

#include "target/process/procfs.h"
#include "target/sets/selector.h"

struct module;
struct process;

/* A file of code, and one process that has it. */
struct set_file {
    const struct process_set *set;
    struct process *process; /* NULL for a file that was named by its path, and that none has */
    const struct module *module;
};

struct set_files {
    VECTOR_OF(struct set_file);
};

/* The processes that a probe description is about: one, a tree, or those that a selector chooses. */
struct process_set {
    pid_t root; /* or 0, for the selector's */
    bool has_descendants;
    const struct selector *selector;
    const struct ids *roots; /* of all the run's trees; a process is only in that of the nearest */
    uint32_t number;         /* of a tree, from 1 */
    struct set_files files;  /* that its members had at the start, each once */
    size_t first_count;      /* of its members then */
};

static inline bool process_set_is_single(const struct process_set *set)
{
    return set->root && !set->has_descendants;
}

/* Whether it is every process that there is. */
static inline bool process_set_is_all(const struct process_set *set)
{
    return !set->root && !selector_is_narrow(set->selector);
}

/* Parents come before their children. The tracer and its own children are left out, unless one of those is the root.
 * Kernel threads are left out too. */
struct ids process_set_members(const struct process_set *set, struct arena *arena);

/* Whether a descendant runs the same program. */
bool process_has_workers(pid_t id);

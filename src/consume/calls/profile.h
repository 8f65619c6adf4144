/* Stacks with weights, merged into a tree of paths. A zeroed `struct profile` is empty. */
#pragma once

#include "consume/calls/routines.h"

#include <stdbool.h>

/* One way of reaching a routine. */
struct path {
    const struct routine *routine; /* NULL at the root */
    struct path *parent, *child, *sibling;
    struct path *latest; /* the child that was last asked for */
    uint32_t depth;      /* 0 at the root */
    bool is_used;        /* set by profile_finish(): it or a path below it has a weight or a call */
    uint64_t self, calls;
    uint64_t total; /* set by profile_finish() */
};

/* A routine, over all its paths. Recursion counts once in `total`. */
struct routine_cost {
    const struct routine *routine;
    uint64_t self, total, calls;
};

struct profile {
    const char *unit; /* of the weights, in the plural; NULL for nanoseconds */
    bool has_calls;
    bool has_processes;       /* each stack starts with the label of its process */
    bool has_threads;         /* stacks have the name of their thread as a label */
    bool wants_sources;       /* set before the first stack, for a format that shows where functions are defined */
    bool wants_addresses;     /* likewise: a user routine then stands for one address, and gets its site and places */
    uint64_t period;          /* the CPU time that each sample stands for; or 0 */
    uint64_t start, duration; /* in nanoseconds, the first since 1970; or 0 */
    struct routines routines;
    struct path root;

    /* Set by profile_finish(). */
    struct routine_cost *costs; /* by the routine's index */

    struct {
        VECTOR_OF(struct path *);
    } paths; /* a parent before its children */
    struct table by_parent;
    struct table frames; /* for stack_keys_find_sources() */
    struct arena arena;
};

/* Adds it if it is new. */
struct path *profile_step(struct profile *profile, struct path *parent, const struct routine *routine);
/* The same, but NULL if it is new. */
const struct path *profile_find_step(const struct profile *profile, const struct path *parent,
                                     const struct routine *routine);
/* The outermost path, of a label, that stands for a process. */
struct path *profile_process(struct profile *profile, pid_t process, const char *command);
/* The path, of a label, that stands for records that were lost. `root` is the profile's or a process's. */
struct path *profile_lost_records(struct profile *profile, struct path *root);
/* Adds the way to a path of another profile, with no weight. */
struct path *profile_copy_path(struct profile *profile, const struct path *other);
/* Gives the weights of a path, and of all below it, to the like paths under another parent. */
void profile_move(struct profile *profile, struct path *path, struct path *parent);
/* Works out the totals, drops the paths that have nothing, and puts siblings in the order of their names. */
void profile_finish(struct profile *profile);
void profile_free(struct profile *profile);

/* After profile_finish(): the next path, depth first, or NULL. Start from the root. */
const struct path *path_next(const struct path *path);
/* The id in the label that the path starts with; or 0. */
pid_t path_process(const struct path *path);
/* A copy of the costs that are not empty, the greatest self first. */
struct routine_cost *profile_rank(const struct profile *profile, struct arena *arena, size_t *count);
const char *profile_unit(const struct profile *profile);

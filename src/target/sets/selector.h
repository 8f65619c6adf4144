/* Chooses processes, present and future, by what they are and not by their ids. */
#pragma once

#include "base/arena.h"
#include "base/error.h"

#include <stdbool.h>
#include <sys/types.h>

enum { COMMAND_NAME_SIZE = 16, LONGEST_CGROUP_PATH = 1023 };

/* A process must meet all that is given. A zeroed one is no selector, though every process meets it. */
struct selector {
    const char *name;   /* of its main thread, of which the kernel keeps only the start */
    const char *cgroup; /* that it is in, or is below */
    bool is_all;
    const char *cgroup_mount; /* this is set, and `cgroup` is made as /proc has it, by selector_resolve() */
};

static inline bool selector_is_given(const struct selector *selector)
{
    return selector->name || selector->cgroup || selector->is_all;
}

/* Whether some process does not meet it. */
static inline bool selector_is_narrow(const struct selector *selector)
{
    return selector->name || selector->cgroup;
}

/* The cgroup need not exist. */
MUST_CHECK struct error *selector_resolve(struct selector *selector, struct arena *arena);

/* `directory` is the process's, in /proc. */
bool selector_chooses(const struct selector *selector, int directory);
/* The kernel's id for the cgroup; 0 while there is none. */
uint64_t selector_cgroup_id(const struct selector *selector);

/* That of the cgroup from which the tracer's paths start; or 0. */
uint64_t selector_cgroup_root(void);

/* What follows "process" or "processes", such as " named nginx". */
const char *selector_describe(const struct selector *selector, struct arena *arena);

/* What is known of the seccomp filters of a process that is being traced. Only root can read a filter. Anyone can know
 * one that the tracer has too, or that a probe saw the process install. */
#pragma once

#include "target/process/seccomp.h"

/* The filters that a process was seen to install. A zeroed one is empty. */
struct known_filters {
    VECTOR_OF(struct seccomp_program);
    bool is_incomplete; /* some thread has been found to have a filter that is not among them */
    struct arena arena;
};

/* Keeps a copy, unless there are very many already. */
void known_filters_add(struct known_filters *known, struct seccomp_program program);
void known_filters_inherit(struct known_filters *child, const struct known_filters *parent);
void known_filters_free(struct known_filters *known);

/* As seccomp_read(), but with the known filters in the place of those that cannot be read. */
struct seccomp_filters known_filters_of_thread(struct known_filters *known, pid_t process, pid_t stopped_thread,
                                               struct arena *arena);

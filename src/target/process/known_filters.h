/* What is known of the seccomp filters of a process that is being traced. Only root can read a filter. Anyone can know
 * one that the tracer has too, or that the process showed as it installed it. */
#pragma once

#include "target/process/process.h"
#include "target/process/seccomp.h"

/* A zeroed one is empty. */
struct shown_filters {
    VECTOR_OF(struct seccomp_program);
    bool is_incomplete; /* some thread has been seen to have another */
    struct arena arena;
};

/* Keeps a copy, unless it has very many. */
void sandbox_note_filter(struct process *process, struct seccomp_program program);
void sandbox_inherit(struct process *child, struct process *parent);

/* As seccomp_read(), with what else is known put in the place of those that are unread. */
struct seccomp_filters sandbox_filters(struct process *process, pid_t stopped_thread, struct arena *arena);

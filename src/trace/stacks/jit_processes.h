/* The tracer's side of probe/jit.h: describes to probes each process that runs generated code, and names its frames. */
#pragma once

#include "managed/runtime.h"
#include "target/symbols/symbolizer.h"
#include "trace/stacks/shared_tables.h"

struct jit_processes;

/* `members` are the run's own. */
struct jit_processes *jit_processes_create(const struct shared_tables *shared, struct processes *members,
                                           struct warner warner);
void jit_processes_destroy(struct jit_processes *jits);

/* Looks at a process without having been asked to. */
void jit_processes_add(struct jit_processes *jits, pid_t id);
/* The same for one whose runtime is about to start, however lately it was looked at. Gives what it has mapped now, or
 * NULL. */
const struct space *jit_processes_watch(struct jit_processes *jits, pid_t id);
/* Looks at those that probes have asked about. */
void jit_processes_serve(struct jit_processes *jits);
/* Forgets those that have ended. */
void jit_processes_review(struct jit_processes *jits);

struct jit_names {
    const char *language; /* NULL if the process has gone */
    struct managed_frames frames;
};

/* The result lasts until jit_processes_forget_memory(). Until then, each page is read once. */
struct jit_names jit_processes_name(struct jit_processes *jits, uint64_t salt, const struct rt_jit_frame *frame);
void jit_processes_forget_memory(struct jit_processes *jits);

struct jit_step;

/* As managed_jit.find_step. Gives the salt by which the frame can be named, or 0. It reads memory as naming does. */
uint64_t jit_processes_find_step(struct jit_processes *jits, pid_t id, uint64_t site, bool is_interrupted,
                                 struct jit_step *out);

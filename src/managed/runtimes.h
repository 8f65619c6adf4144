/* Recognises runtimes that keep stacks, locks and tasks of their own, and has those read that can be. */
#pragma once

#include "managed/runtime.h"

/* The one in this file, if it has a managed_jit; or NULL. */
const struct managed_runtime *managed_jit_in(const struct module *module);
/* The one in this file; or NULL. */
const struct managed_runtime *managed_runtime_in(const struct module *module);
/* If the file is a launcher, the path of the runtime that it will load; or NULL. */
const char *managed_file_to_come(struct arena *arena, const struct module *module);
/* All that are known, each once, and then NULL. */
const struct managed_runtime *managed_runtime_at(size_t index);
/* The one that has a managed_interpreter: probes know how to walk only one. */
const struct managed_runtime *managed_interpreted_runtime(void);
/* By its language; or NULL. */
const struct managed_runtime *managed_runtime_named(const char *language);
/* Of several in a process, the one that is read. NULL if there is none. */
const struct managed_runtime *managed_runtime_of(const struct space *space);

/* NULL if the process has no such runtime. */
struct managed_process *managed_process_read(struct snapshot *snapshot);
/* Takes NULL too. */
void managed_process_release(struct managed_process *process);

/* These three ask each runtime that has a managed_scheduler. */
struct managed_tasks *managed_tasks_read(struct snapshot *snapshot, const struct task_request *request);
bool managed_death_read(struct snapshot *snapshot, const struct stack *stack, struct managed_death *out);
enum task_frame_kind managed_frame_kind(const struct frame *frame);

/* Whether a runtime in the process may end it for a fault without raising a signal. */
bool managed_may_die_quietly(const struct space *space);
/* The thread on which one has begun to, or that `dump` has stopped at an exception; or NULL. */
const struct thread *managed_dying_thread(struct snapshot *snapshot);

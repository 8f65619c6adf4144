/* The tracer's side of probe/gate.h: finds out what the probes in a process may do, and tells them. */
#pragma once

#include "engine/process/state.h"
#include "target/ptrace/inject.h"

/* These two give the enum rt_restriction that seccomp filters call for: one at `address` that the process is about to
 * install, or all that its threads have. */
uint32_t gate_judge_filter(struct tracee *tracee, uint64_t address);
uint32_t gate_judge_filters(struct process *process, const struct injector *injector);

/* Lets the probes run. In a process that was not being watched, they must ask for everything until it is examined.
 * `is_new` says that the gate has just been mapped, and has kept every firing out so far. */
bool gate_open(const struct process_engine *engine, const struct tracee *tracee, const struct injector *injector,
               bool is_new);
/* Finds what the probes may do. The threads may run meanwhile, so the watches must be in place. */
MUST_CHECK struct error *gate_examine(const struct process_engine *engine, struct tracee *tracee,
                                      struct injector *injector);
bool gate_awaits_examination(const struct tracee *tracee);
void gate_forbid_all(const struct process_engine *engine, const struct tracee *tracee);
/* For a child that waits for the tracer, and has come to no other site. It is not stopped. False if it is no such
 * child. */
bool gate_open_for_child(struct process_engine *engine, struct tracee *tracee);

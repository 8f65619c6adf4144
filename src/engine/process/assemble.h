/* Links the clauses with the runtime's process layer, and translates the result for one address space. */
#pragma once

#include "engine/process/state.h"

/* Sets what the engine knows of the registers and the memory that the clauses read. */
MUST_CHECK struct error *assemble_find_needs(struct process_engine *engine);
/* Sets `code_size_limit`, and the number and size of the probe stacks. */
MUST_CHECK struct error *assemble_measure(struct process_engine *engine);
/* The support code with its parameters, and then the program. */
MUST_CHECK struct error *assemble_program(struct process_engine *engine, bool is_for_requests,
                                          const struct addresses *addresses, struct text *code);

/* How much private memory a process needs, from its gate to the end of its probe stacks. */
uint64_t assemble_private_size(const struct process_engine *engine, bool is_go);
/* Where the first of those stacks is, and how large each is. */
uint64_t assemble_first_stack(const struct process_engine *engine, const struct addresses *addresses);
uint64_t assemble_stack_size(const struct process_engine *engine, bool is_go);

/* Whether this engine's layers of the runtime define it. */
bool assemble_has_function(const char *name);
/* The address of the vDSO's clock_gettime(), or 0. */
uint64_t assemble_find_clock(struct process *process);
/* As assemble_program(), for a traced process. The result lasts until the next call. */
MUST_CHECK struct error *assemble_for_process(struct process_engine *engine, const struct addresses *addresses,
                                              const struct text **out);

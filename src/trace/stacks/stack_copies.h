/* Finishes the walks that probes in the kernel have left to the tracer, and makes the tables that they lacked. */
#pragma once

#include "probe/notices.h"
#include "trace/stacks/unwind_tables.h"

struct stack_copies;

/* With `makes_whole`, a file that a walk comes to gets all of its table. */
struct stack_copies *stack_copies_create(struct code_files *files, struct unwind_tables *tables,
                                         struct jit_processes *jits, struct managed_codes *managed, bool makes_whole);
void stack_copies_destroy(struct stack_copies *copies);

/* The files of the copy must be known. */
void stack_copies_unwind(struct stack_copies *copies, const struct rt_copy *copy);
/* What that has read of processes serves all the copies that had been begun by then. Call this before any later one. */
void stack_copies_forget_memory(struct stack_copies *copies);

/* Appends the words that take the place of a copy's mark, in the form of probe/stacks.h, and forgets them. False if the
 * copy has not been unwound, or was long ago. */
bool stack_copies_take(struct stack_copies *copies, uint64_t number, struct text *out);

/* A copy may lack a language's frames. So once one has passed through a runtime, the rest of that file's table is made,
 * some at each call. */
void stack_copies_serve(struct stack_copies *copies, uint64_t deadline);

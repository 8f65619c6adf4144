/* Reads what probes in the kernel send through probe/notices.h. */
#pragma once

#include "target/symbols/symbolizer.h"
#include "trace/stacks/stack_copies.h"

struct notices;

/* `engine` must have notices. */
MUST_CHECK struct error *notices_create(const struct engine *engine, struct symbolizer *symbolizer,
                                        struct unwind_tables *tables, struct stack_copies *copies,
                                        struct notices **out);
/* It and the rest accept NULL. */
void notices_destroy(struct notices *notices);

/* A descriptor that is readable when there is news, or -1. */
int notices_descriptor(const struct notices *notices);
/* Opens the files that have been told of. It is quick when there are none. */
void notices_take_files(struct notices *notices);
/* The same, and then unwinds the copies that are there, until the clock passes `deadline`. */
void notices_serve(struct notices *notices, uint64_t deadline);
bool notices_have_copies(const struct notices *notices);
/* Has probes tell again of what they meet and the tracer does not offer. */
void notices_forget_told(struct notices *notices);

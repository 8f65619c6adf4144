/* The functions that tie clauses to the runtime: rt_clauses(), rt_forget_thread() and rt_forget_goroutine().
 *
 *     rt_clauses      the prologue; clears this-> variables; then each group, until one is done
 *       group N       clauses in order. Before each, whether this probe runs it; after each, its fault
 *         errors      the clauses of ERROR, whose own faults fire nothing
 *
 * The verifier takes each function alone, and a program may have only 256, so a group holds many small clauses. */
#pragma once

#include "compile/compile.h"

struct clause_use {
    uint32_t index;
    bool is_conditional; /* only some of the program's probes run it */
};

struct clause_uses {
    VECTOR_OF(struct clause_use);
};

struct dispatch_request {
    const struct compiled_clause *prologue; /* or NULL */
    struct clause_uses clauses, error_clauses;
    const bool *goroutine_variables; /* by index: whether a goroutine owns it; or NULL */
};

struct codes {
    VECTOR_OF(const struct code *);
};

MUST_CHECK struct error *dispatch_generate(const struct compilation *compilation,
                                           const struct dispatch_request *request, struct arena *arena,
                                           struct codes *out);

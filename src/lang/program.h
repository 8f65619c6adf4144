/* The language's entry point: parses and checks D text, and gives a typed program. */
#pragma once

#include "lang/program_input.h"
#include "lang/tree.h"

struct checker;

/* Everything lives in `arena`, and refers to `input`. The checker is needed for program_add_prologue(). */
MUST_CHECK struct error *program_check(struct arena *arena, const struct program_input *input, struct program **program,
                                       struct checker **checker);

/* D expressions in which arg0, arg1... are a tracepoint's own arguments. Any may be NULL. */
struct prologue_text {
    const char *probe_name; /* for messages */
    const char *guard;
    const char *thread;
    const char *thread_guard; /* tested once that is the current thread */
    const char *arguments[PROBE_ARGUMENT_LIMIT];
};

MUST_CHECK struct error *program_add_prologue(struct checker *checker, const struct prologue_text *text,
                                              struct prologue *out);

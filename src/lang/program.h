/* D text to a checked program. */
#pragma once

#include "lang/script.h"
#include "lang/tree.h"

#include <sys/types.h>

struct library_file {
    const char *name;
    const char *text;
    size_t length;
};

struct library_files {
    VECTOR_OF(struct library_file);
};

struct program_input {
    const struct scripts *scripts;
    /* Called only when a name is found nowhere else. Earlier files win. */
    struct error *(*gather_libraries)(void *context, struct library_files *out);
    void *context;
    const char *program_name; /* $0 of a script that has no path */
    struct strings arguments;
    pid_t target;            /* or 0 */
    struct options *options; /* pragmas change them */
    struct environment environment;
};

struct checker;

/* Everything lives in `arena`, and refers to `input`. The checker is needed for program_add_prologue(). */
MUST_CHECK struct error *program_check(struct arena *arena, const struct program_input *input, struct program **program,
                                       struct checker **checker);

/* D expressions in which arg0, arg1... are a tracepoint's own arguments. Any may be NULL. */
struct prologue_text {
    const char *probe_name; /* for messages */
    const char *guard;
    const char *thread;
    const char *arguments[PROBE_ARGUMENT_LIMIT];
};

MUST_CHECK struct error *program_add_prologue(struct checker *checker, const struct prologue_text *text,
                                              struct prologue *out);

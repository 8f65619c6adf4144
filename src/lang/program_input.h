/* What a program is made from: its scripts, libraries, arguments and options. */
#pragma once

#include "lang/environment.h"
#include "lang/options.h"
#include "lang/script.h"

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
    bool has_selector;       /* in its place */
    struct options *options; /* pragmas change them */
    struct environment environment;
};

/* Macro variables: $1, $$1, $target, $pid and the rest. */
#pragma once

#include "lang/options.h"
#include "lang/source.h"

#include <sys/types.h>

#define MANY_TARGETS "$target"

struct macros {
    struct arena *arena;
    const struct options *options;
    const char *script_name; /* $0 */
    struct strings arguments;
    bool *referenced;  /* one for each argument */
    pid_t target;      /* or 0 */
    bool has_selector; /* $target is then * in a description, and elsewhere the name MANY_TARGETS */
    bool missed_target;
};

/* How many bytes of `text`, which starts with $, make up the reference. */
uint32_t macro_length(const char *text);

/* The text of the macro that is written at `place`. */
MUST_CHECK struct error *macro_value(struct macros *macros, struct place place, const char **out);

/* The text at `place`, with every macro in it replaced. */
MUST_CHECK struct error *macro_expand(struct macros *macros, struct place place, const char **out);

/* Fails if an argument was never referred to, unless the argref option allows that. */
MUST_CHECK struct error *macros_check_used(const struct macros *macros);

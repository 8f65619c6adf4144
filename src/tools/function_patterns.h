/* How a subcommand's flags name functions: NAME or MODULE`NAME, or where a pattern is allowed, also MODULE alone.
 * Each part is a glob. */
#pragma once

#include "base/arena.h"
#include "providers/probe.h"

struct modules;

/* The module that system calls are said to be in. */
#define SYSTEM_CALL_MODULE "syscall"

/* "MODULE:FUNCTION", for a probe description. */
const char *pattern_function_fields(const char *function, struct arena *arena);
/* Descriptions, with commas, of $target's probes called `name` in what the patterns name; with none, in everything. */
const char *patterns_describe(const struct strings *patterns, const char *name, struct arena *arena);
/* Sets `is_named[id]`, unless that is NULL, for each of the probes that the pattern names. False if there is none. */
bool pattern_mark(const char *written, const struct modules *modules, const struct probes *probes, bool *is_named);

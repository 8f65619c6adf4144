/* Evaluates a checked D expression against a stopped kernel. Nothing runs in the guest, and nothing is written. */
#pragma once

#include "lang/tree.h"
#include "target/kernel/stopped/stopped_kernel.h"
#include "tools/kernel/kernel_view.h"

/* What an expression sees. */
struct moment {
    struct kernel_view *view;
    const struct stopped_cpu *cpu;
    const uint64_t *arguments; /* PROBE_ARGUMENT_LIMIT of them; or NULL if the expression uses none */
};

struct evaluated {
    struct text bytes; /* as many as its type has; of a string, its characters, and none at all if it is NULL */
    uint64_t number;   /* of a scalar */
    uint64_t address;  /* of an object in the guest; otherwise 0 */
};

/* Refuses what only a probe can do, such as to assign. */
MUST_CHECK struct error *evaluate_check(const struct node *node, bool has_arguments);
/* The caller frees `out->bytes`, after a failure too. */
MUST_CHECK struct error *evaluate(const struct moment *moment, const struct node *node, struct evaluated *out);

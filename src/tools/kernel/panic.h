/* Finds out why a stopped kernel panicked, from its log and from the stack of the CPU that did. */
#pragma once

#include "tools/kernel/oops.h"

struct cpu_stack {
    int number;
    const char *task;
    struct named_stack stack;
};

/* It lives in the view's arena. */
struct panic {
    bool has_panicked;
    const char *verdict, *sentence;
    const char *message; /* of the panic, or NULL */
    struct oops oops;    /* that caused it; or else the first */
    bool is_by_oops;

    /* From the frame at fault on. Empty if nothing has gone wrong. */
    struct cpu_stack culprit;
    struct registers registers;       /* at the fault; none is known if there was none */
    const struct named_frame *blamed; /* the first that has a symbol, or NULL */
    const struct named_frame *driver; /* the first in a module, or NULL */
    struct {
        VECTOR_OF(struct cpu_stack);
    } others;
    struct kernel_messages log; /* from the first sign of trouble on */
};

MUST_CHECK struct error *panic_examine(struct kernel_view *view, struct module_sources *sources, struct panic *out);

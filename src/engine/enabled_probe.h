/* A probe that a program has enabled, with its clauses. */
#pragma once

#include "compile/compile.h"
#include "providers/probe.h"

struct enabled_probe {
    const struct probe *probe;
    uint32_t offset; /* of its rt_probe in linear memory */
    struct {
        VECTOR_OF(uint32_t);
    } clauses;
    uint32_t arguments_used;                /* a bit for each */
    const struct compiled_clause *prologue; /* of a probe on a tracepoint; or NULL */
    bool is_hidden;     /* no script has it: it only gives a name to the site at which goroutines end */
    bool is_incomplete; /* the engine has left out a site of it */
};

struct enabled_probes {
    VECTOR_OF(struct enabled_probe *);
};

/* Puts one whole BPF program together: an entry from the runtime, and all that it leads to. */
#pragma once

#include "compile/clause_dispatch.h"

/* What a name in the code stands for. */
struct link_value {
    enum {
        LINK_CONSTANT,
        LINK_MAP,       /* `value` is the engine's handle for it */
        LINK_MAP_VALUE, /* the same, for the address of its one value */
    } kind;
    uint64_t value;
};

struct link_request {
    const char *entry;
    const char *const *layers; /* of the runtime, in the order to search; NULL ends them */
    struct dispatch_request driver;
    /* `table` is the one that the function was instantiated for. */
    struct error *(*resolve)(void *context, const char *name, uint32_t table, struct link_value *out);
    void *context;
    uint32_t shared_tables; /* a bit for each whose variables the clauses reach through the layer `sharing` */
};

struct linked_function {
    const struct code *code;
    uint32_t table;
    uint32_t start;
};

struct linked_program {
    struct {
        VECTOR_OF(struct bpf_insn);
    } instructions;
    struct {
        VECTOR_OF(struct linked_function);
    } functions; /* in order; the first is the entry */
};

/* When the layers lack a function that the program calls, the error's number is ENOSYS. */
MUST_CHECK struct error *link_program(const struct compilation *compilation, const struct link_request *request,
                                      struct arena *arena, struct linked_program *out);

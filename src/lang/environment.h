/* What the checker asks of the layers above it: probes, their arguments, and the kernel's types and symbols. */
#pragma once

#include "base/error.h"
#include "lang/type.h"

struct probe;

struct probe_handles {
    VECTOR_OF(const struct probe *);
};

struct probe_query {
    const char *fields[4]; /* provider, module, function, name */
    bool with_unnamed;     /* as the option `unnamed` is now */
    int inlined;           /* likewise */
    bool by_id;
    bool may_wait; /* probes that do not exist yet will do, if no others match */
    uint32_t id;
};

struct probe_answer {
    struct probe_handles probes;
    /* When there are none: */
    bool may_come;      /* it is about processes that may yet start */
    int field_at_fault; /* or -1 */
    const char *advice; /* or NULL */
};

/* One of a probe's typed arguments, in D. */
struct argument_types {
    const char *native;
    const char *translated;  /* or NULL */
    const struct type *type; /* what `native` names, if the script's own types cannot say; or NULL */
    unsigned slot;           /* it is in this one of arg0, arg1..., unless it `is_located` */
    bool is_located;         /* it is a source value: see lang/tree.h */
    const char *problem;     /* why there is none, or why it has no type; or NULL */
    const char *loss;        /* why it cannot be read at any site of this probe; or NULL */
    const char *common;      /* its type where the probes of one description disagree; or NULL */
};

/* A global variable of the traced program. */
struct program_global {
    const struct type *type; /* NULL if there is none */
    const char *problem;     /* why not; or NULL */
    /* Unless each site finds it as a source value, it is at `address` in any process that has `mark` at `mark_address`.
     */
    bool is_located;
    uint64_t address, mark_address, mark;
};

struct environment {
    void *context;
    struct error *(*match_probes)(void *context, const struct probe_query *query, struct arena *arena,
                                  struct probe_answer *out);
    /* False when the probe has no typed argument with this index. */
    bool (*describe_argument)(void *context, const struct probe *probe, size_t index, struct argument_types *out);
    /* A kernel type: `kind` is TYPE_TYPEDEF or that of a tag. `module` may be NULL. Gives NULL if there is none. */
    struct error *(*find_type)(void *context, const char *module, enum type_kind kind, const char *name,
                               const struct type **out);
    /* A kernel symbol. Gives address 0 if there is none, and a NULL type if the kernel does not say. */
    struct error *(*find_symbol)(void *context, const char *module, const char *name, uint64_t *address,
                                 const struct type **type);
    bool (*has_module)(void *context, const char *name);
    struct warner warner;
    /* Called before any description is matched, for each module that is named by its path. It may be NULL. */
    void (*announce_file)(void *context, const char *path);
    /* As describe_argument(), for a parameter or a local variable that is in scope at the probe. */
    bool (*describe_local)(void *context, const struct probe *probe, const char *name, struct argument_types *out);
    /* As the clause of these probes would see it. `module` may be NULL. */
    struct program_global (*find_global)(void *context, const struct probe_handles *probes, const char *module,
                                         const char *name);
};

/* A checked program: every name is resolved, every node has a type, and every conversion is written out. */
#pragma once

#include "lang/action.h"
#include "lang/builtin.h"
#include "lang/environment.h"
#include "lang/options.h"
#include "lang/syntax.h"

enum { PROBE_ARGUMENT_LIMIT = 12 };

struct variable {
    const char *name; /* as it is written: self->start */
    enum variable_scope scope;
    const struct type *type;
    struct fields keys; /* of an associative array; a string's size is that of the longest that any use can give */
    bool is_declared;
    bool points_at_copy; /* it may be given a pointer to a temporary: see lang/check/saved_pointer.c */
    uint32_t index;
};

struct variables {
    VECTOR_OF(struct variable *);
};

/* A dynamic variable has storage only while it is not zero. */
static inline bool variable_is_dynamic(const struct variable *variable)
{
    return variable->scope == SCOPE_THREAD || variable->keys.count;
}

/* Whether its storage is an rt_saved_pointer. */
static inline bool variable_saves_copy(const struct variable *variable)
{
    return variable->points_at_copy && variable->scope != SCOPE_CLAUSE;
}

enum node_kind {
    NODE_INTEGER,      /* `value` */
    NODE_STRING,       /* `text` */
    NODE_VARIABLE,     /* `variable`, with `list` as its keys */
    NODE_ARGUMENT,     /* the probe's argument number `value` */
    NODE_SOURCE_VALUE, /* the program's source value number `value`, wherever the site has it */
    NODE_CALL,         /* `subroutine`, with `list`; built-in variables too */
    NODE_BINARY,       /* `left` and `right` have one type, except in shifts and logical operations */
    NODE_CONDITIONAL,  /* `condition` ? `left` : `right`; as a statement it is void, and may lack `right` */
    NODE_SEQUENCE,     /* `list`, with the value of the last */
    NODE_CONVERT,      /* `left`, to this node's type */
    NODE_ASSIGN,       /* `left` = `right`; a record may be given the integer 0 */
    NODE_UPDATE,       /* `left` = `left` `operation` `right`, computed in `inner_type` */
    NODE_DEREFERENCE,  /* *`left` */
    NODE_MEMBER,       /* `left`.`member` */
    NODE_ELEMENT,      /* `left`[`right`], of an array or a string; the index must be below `value` */
    NODE_ADDRESS,      /* &`left` */
    NODE_LET,          /* evaluates `left` once, then yields `right`; `value` numbers it */
    NODE_BOUND,        /* inside `right` of the NODE_LET numbered `value`: its `left` */
    NODE_COMPOSE,      /* a zeroed record; each of `list` is a NODE_MEMBER whose `right` is that member's value */
    NODE_STACK,        /* at most `value` frames; `field` says of which stack */
    NODE_SYMBOL,       /* the address `left`; `field` says how to name it */
    NODE_ACTION,       /* records `action`, with `list` as its fields */
    NODE_AGGREGATE,    /* updates `aggregation` under the keys `list` with `left`, by the increment `right` */
    NODE_SPECULATE,    /* sends the clause's record to the speculation `left` */
    NODE_EXIT,         /* with the status `left`; `value` says whether it is under an `if` */

    /* These have no value of their own, and never leave the checker. */
    NODE_TRANSLATION, /* `left`, seen through `translator` as `inner_type` */
    NODE_AGGREGATION, /* `aggregation` by name */
};

struct nodes {
    VECTOR_OF(struct node *);
};

struct node {
    enum node_kind kind;
    enum operation operation;
    const struct type *type;
    struct place place;
    uint32_t string_size; /* of a string: the most bytes that it can take, with its NUL */
    bool is_postfix;
    bool is_read_only;
    bool has_managed_frames; /* of a stack */
    bool is_kept; /* of a conversion from a string, or an address: what it points at must outlast the statement */
    enum field_kind field;
    uint64_t value;
    const struct type *inner_type;
    struct node *condition, *left, *right;
    struct nodes list;
    union {
        const char *text;
        struct variable *variable;
        const struct subroutine *subroutine;
        const struct member *member;
        const struct action *action;
        struct aggregation *aggregation;
        const struct translator *translator;
    };
};

struct clause {
    uint32_t index;   /* among the program's clauses, which run in this order */
    uint32_t ordinal; /* among the clauses as written: one with several descriptions may have been split */
    size_t script;
    struct place place;
    struct probe_handles probes; /* each once */
    struct node *predicate;      /* or NULL */
    struct node *body;
    bool records_always;     /* it has the default action */
    uint32_t arguments_used; /* a bit for each */
    struct {
        VECTOR_OF(uint32_t);
    } source_values; /* that it reads, each once */
};

/* Makes a probe out of a tracepoint: see program_add_prologue(). Any node may be NULL. */
struct prologue {
    struct node *guard;
    struct node *thread, *thread_guard;
    struct node *arguments[PROBE_ARGUMENT_LIMIT];
};

/* A parameter, a result or a variable of the traced program, which each site must be told how to find. */
struct source_value {
    const char *label; /* as D writes it: args[1], locals.count or ``total */
    const struct type *type;
};

/* A description, kept so that it can be matched against what a process loads later. */
struct probe_request {
    struct probe_query query;
    const struct clause *clause; /* NULL if that is typed, and has no probe to give the types */
    bool is_typed;               /* the clause uses args[] or the program's variables */
    bool is_matched;             /* by some probe at the start */
};

struct program {
    const struct options *options;
    const struct type *string_type;
    struct {
        VECTOR_OF(struct clause *);
    } clauses;
    struct {
        VECTOR_OF(struct probe_request);
    } requests;
    struct {
        VECTOR_OF(struct source_value);
    } source_values;
    struct variables variables;
    struct aggregations aggregations;
    struct actions actions;
    uint32_t let_count;
    unsigned needs; /* enum subroutine_need, of all that it calls */
    bool exits;
};

/* How `node` is recorded, or used as a key. */
struct field node_field(const struct node *node);
/* Whether evaluating `node` can change a variable. */
bool node_has_effects(const struct node *node);

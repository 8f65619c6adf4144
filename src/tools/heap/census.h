/* A heap by type, with who holds each: what is shown, saved and compared. It refers to nothing outside its arena, and
 * no string in it is trusted. */
#pragma once

#include "base/arena.h"

#include <stdbool.h>
#include <sys/types.h>

struct heap_analysis;

struct census_amount {
    int64_t count, bytes;
};

/* The objects of a type that have one chain. */
struct census_holder {
    const char *root;  /* such as "the static Prog.registry" */
    const char *chain; /* from there, such as ".orders[]"; or "" */
    struct census_amount amount;
    bool is_at_least; /* of growth: it held too few before to have been listed */
};

struct census_type {
    const char *name;
    struct census_amount reachable, garbage;
    int64_t retained;
    struct {
        VECTOR_OF(struct census_holder); /* the few that hold the most bytes, the largest first */
    } holders;
};

/* A root, and the objects that make it large. */
struct census_root {
    int64_t bytes; /* of all whose chains start at it */
    const char *type;
    struct census_holder holder;
};

struct census {
    pid_t process;
    const char *runtime;
    bool is_growth;
    int64_t since, time;  /* milliseconds from the start of watching, if it is part of that; the first is for growth */
    const char *problem;  /* why there are no figures; or NULL */
    struct strings gaps;  /* why they are partial */
    struct strings notes; /* what else bears on them */
    struct census_amount reachable, garbage;
    struct {
        VECTOR_OF(struct census_root); /* the largest few; none for growth */
    } roots;
    struct {
        VECTOR_OF(struct census_type); /* the largest first; for growth, only those that changed */
    } types;
};

struct censuses {
    VECTOR_OF(const struct census *);
};

struct census *census_take(const struct heap_analysis *analysis, struct arena *arena);
/* It shares strings with both. If either has a problem, so has the result. */
struct census *census_subtract(const struct census *after, const struct census *before, struct arena *arena);

enum census_order { BY_OWN_SIZE, BY_RETAINED_SIZE, BY_COUNT };

void census_sort(struct census *census, enum census_order order);

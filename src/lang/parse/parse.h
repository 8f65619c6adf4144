/* The parser's entry points: they turn tokens into a syntax tree, by recursive descent. */
#pragma once

#include "base/table.h"
#include "lang/environment.h"
#include "lang/parse/macro.h"
#include "lang/syntax.h"

/* How deep expressions, statements and declarations may nest. It bounds every recursion over them. */
enum { NESTING_LIMIT = 1000 };

struct dependency {
    const char *kind; /* library, module or provider */
    const char *name;
    struct place place;
};

/* #pragma D labels */
struct label_pragma {
    const char *aggregation;
    struct strings names;
    struct place place;
};

/* Shared by all the texts of one program. */
struct parse_context {
    struct arena *arena;
    struct macros *macros;
    struct options *options; /* pragmas set them as they are read */
    struct table typedefs;   /* the names that have been declared so */
    struct table values;     /* the names that have been seen in expressions */
    /* Asked only where syntax cannot tell, as in (name) - 1, since the answer may cost reading the kernel's types. */
    bool (*names_type)(void *context, const char *name);
    void *context;
};

struct parsed_file {
    struct items items;
    struct {
        VECTOR_OF(struct dependency);
    } dependencies;
    struct {
        VECTOR_OF(struct label_pragma);
    } labels;
};

MUST_CHECK struct error *parse_file(struct parse_context *context, struct source *source, struct parsed_file *out);

/* For the D that providers hand over: a whole text that is one expression, or one type name. */
MUST_CHECK struct error *parse_lone_expression(struct parse_context *context, struct source *source,
                                               struct syntax **out);
MUST_CHECK struct error *parse_lone_type(struct parse_context *context, struct source *source,
                                         struct type_syntax **out);

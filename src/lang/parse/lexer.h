/* Splits D text into tokens. A probe description is not made of tokens, so the parser says when it expects one. */
#pragma once

#include "lang/parse/macro.h"
#include "lang/type.h"

enum token_kind {
    TOKEN_END,
    TOKEN_NAME, /* keywords too: they are good member names */
    TOKEN_AGGREGATION,
    TOKEN_INTEGER,
    TOKEN_STRING,
    TOKEN_PUNCTUATION,
};

struct token {
    enum token_kind kind;
    struct place place;
    const char *text;        /* a name, a string's characters, or punctuation; otherwise "" */
    uint64_t value;          /* an integer, or a string's length */
    const struct type *type; /* an integer's */
};

struct lexer {
    struct arena *arena;
    struct source *source;
    struct macros *macros;
    uint32_t offset;        /* the parser may set this back */
    uint32_t directives_to; /* so that a directive is obeyed only once, even if it is read again */
    uint8_t packings[16];   /* of #pragma pack: the one in force, and then those that were pushed; 0 for none */
    /* Gets what follows `#pragma D`, up to the end of the line. */
    struct error *(*on_pragma)(void *context, struct place line);
    void *context;
};

/* Steps over white space, comments and directives. */
MUST_CHECK struct error *lexer_skip(struct lexer *lexer);
MUST_CHECK struct error *lexer_next(struct lexer *lexer, struct token *out);

/* After lexer_skip(): the probe description that would start here, which is empty if none can. Consumes nothing. */
struct place lexer_description(const struct lexer *lexer);
/* After lexer_skip(): the name that would start here, likewise. */
struct place lexer_name(const struct lexer *lexer);

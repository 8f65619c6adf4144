/* What the parts of the parser share.
 *
 * The first error is kept in the parser, and from then on every token is TOKEN_END. So each loop ends and each function
 * returns a well-formed, meaningless tree, and only the outermost caller has to look. */
#pragma once

#include "lang/parse/lexer.h"
#include "lang/parse/parse.h"

struct parser {
    struct parse_context *context;
    struct arena *arena;
    struct parsed_file *file;
    struct lexer lexer;
    struct token token;
    bool has_token;
    struct place previous; /* of the last token taken */
    unsigned depth;
    bool in_predicate;
    struct error *error;
};

/* `error` may be NULL. */
void parser_keep_error(struct parser *parser, struct error *error);
PRINTF_LIKE(4, 5) void parser_fail(struct parser *parser, struct place place, const char *tag, const char *format, ...);
/* Fails with "expected WHAT before" the next token. */
void parser_expected(struct parser *parser, const char *what);

const struct token *parser_peek(struct parser *parser);
/* The token `distance` after the next one. */
struct token parser_look_ahead(struct parser *parser, unsigned distance);
struct token parser_take(struct parser *parser);
/* Whether the token is this punctuation or this word. */
bool token_is(const struct token *token, const char *spelling);
bool parser_at(struct parser *parser, const char *spelling);
bool parser_accept(struct parser *parser, const char *spelling);
void parser_expect(struct parser *parser, const char *spelling);
/* Takes any name, even a keyword. */
const char *parser_expect_name(struct parser *parser, const char *what);

/* These two bracket each recursion. */
void parser_descend(struct parser *parser);
void parser_ascend(struct parser *parser);

bool is_keyword(const char *name);
/* Whether a declaration or a type name, and nothing else, can start with this word. */
bool is_declaration_keyword(const char *name);
/* Whether the name, where a value could stand as well, is a type. */
bool parser_names_type(struct parser *parser, const char *name);

struct syntax *parser_new_syntax(struct parser *parser, enum syntax_kind kind, struct place start);
struct syntax *parse_expression(struct parser *parser);
struct syntax *parse_assignment(struct parser *parser);
struct syntax *parse_conditional(struct parser *parser);

/* Adds any that come next to `out`. */
void parse_attributes(struct parser *parser, struct attributes *out);
struct type_syntax *parse_type_name(struct parser *parser);
struct item *parse_declaration(struct parser *parser);

/* For lexer.on_pragma, with the parser as its context. */
struct error *parse_pragma(void *context, struct place line);

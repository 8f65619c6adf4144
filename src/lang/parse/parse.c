/* The top level of a script, and the statements of its clauses. */
#include "lang/parse/parser_state.h"

#include "base/text.h"

#include <ctype.h>
#include <string.h>

static struct syntax *parse_statement(struct parser *parser);

static struct syntax *parse_block(struct parser *parser)
{
    parser_expect(parser, "{");
    struct syntax *block = parser_new_syntax(parser, SYNTAX_BLOCK, parser->previous);
    while (!parser_at(parser, "}") && parser_peek(parser)->kind != TOKEN_END)
        if (!parser_accept(parser, ";"))
            VECTOR_PUSH(parser->arena, &block->list, parse_statement(parser));
    parser_expect(parser, "}");
    return block;
}

static struct syntax *parse_if(struct parser *parser)
{
    struct syntax *syntax = parser_new_syntax(parser, SYNTAX_IF, parser->previous);
    parser_expect(parser, "(");
    syntax->condition = parse_expression(parser);
    parser_expect(parser, ")");
    syntax->left = parse_statement(parser);
    if (parser_accept(parser, "else"))
        syntax->right = parse_statement(parser);
    return syntax;
}

static struct syntax *parse_statement(struct parser *parser)
{
    struct syntax *statement = NULL;
    parser_descend(parser);
    if (parser_at(parser, "{")) {
        statement = parse_block(parser);
    } else if (parser_accept(parser, "if")) {
        statement = parse_if(parser);
    } else {
        statement = parse_expression(parser);
        if (!parser_at(parser, "}") && !parser_accept(parser, ";"))
            parser_expected(parser, "';' or '}'");
    }
    parser_ascend(parser);
    return statement;
}

/* Steps to the next thing in the text without reading it as a token. */
static bool skip_space(struct parser *parser)
{
    if (!parser->error)
        parser_keep_error(parser, lexer_skip(&parser->lexer));
    return !parser->error;
}

static void parse_description(struct parser *parser, struct item *clause)
{
    if (!skip_space(parser))
        return;
    struct description description = {.place = lexer_description(&parser->lexer)};
    if (description.place.length == 0) {
        parser_expected(parser, "a probe description");
        return;
    }
    parser->lexer.offset += description.place.length;
    parser->previous = description.place;
    parser_keep_error(parser, macro_expand(parser->context->macros, description.place, &description.text));
    VECTOR_PUSH(parser->arena, &clause->descriptions, description);
}

static struct item *parse_clause(struct parser *parser)
{
    struct item *clause = ARENA_NEW(parser->arena, struct item);
    *clause = (struct item){.kind = ITEM_CLAUSE, .place = lexer_description(&parser->lexer)};
    do
        parse_description(parser, clause);
    while (parser_accept(parser, ","));

    if (parser_accept(parser, "/")) {
        parser->in_predicate = true;
        clause->predicate = parse_expression(parser);
        parser->in_predicate = false;
        parser_expect(parser, "/");
    }
    if (parser_peek(parser)->kind == TOKEN_END)
        clause->body = parser_new_syntax(parser, SYNTAX_BLOCK, clause->place);
    else
        clause->body = parse_block(parser);
    return clause;
}

/* `foo_t *p;` is a declaration, and `foo*` a probe description. A name that nothing but a declarator can follow must be
 * a type. */
static bool at_declaration(struct parser *parser)
{
    struct lexer *lexer = &parser->lexer;
    struct place place = lexer_name(lexer);
    if (place.length == 0)
        return false;
    const char *name = arena_copy(parser->arena, lexer->source->text + place.offset, place.length);
    const char *after = lexer->source->text + place.offset + place.length;
    if (lexer_description(lexer).length > place.length) {
        size_t rest = lexer_description(lexer).length - place.length;
        char next = after[rest + strspn(after + rest, " \t")];
        return *after == '*' && (next == ';' || next == ',' || isalpha((unsigned char)next) || next == '_') &&
               !memchr(after, ':', rest) && parser_names_type(parser, name);
    }
    if (is_declaration_keyword(name) || string_equals(name, "self") || string_equals(name, "this"))
        return true;

    lexer->offset += place.length;
    skip_space(parser);
    char next = lexer->source->text[lexer->offset];
    lexer->offset = place.offset;
    return isalpha((unsigned char)next) || next == '_' || next == '*' || next == '(';
}

/* System headers define small functions, which D can neither call nor use. */
static bool skip_function(struct parser *parser)
{
    const char *text = parser->lexer.source->text + parser->lexer.offset;
    if (!string_starts_with(text, "static inline") && !string_starts_with(text, "static __inline"))
        return false;
    for (int open = 0; parser_peek(parser)->kind != TOKEN_END;) {
        struct token token = parser_take(parser);
        open += token_is(&token, "{") - token_is(&token, "}");
        if (open == 0 && (token_is(&token, "}") || token_is(&token, ";")))
            break;
    }
    return true;
}

static struct parser parser_for(struct parse_context *context, struct source *source, struct parsed_file *file)
{
    return (struct parser){
        .context = context,
        .arena = context->arena,
        .file = file,
        .lexer = {.arena = context->arena, .source = source, .macros = context->macros, .on_pragma = parse_pragma},
        .previous = {.source = source},
    };
}

struct error *parse_file(struct parse_context *context, struct source *source, struct parsed_file *out)
{
    struct parser parser = parser_for(context, source, out);
    parser.lexer.context = &parser;
    while (skip_space(&parser) && parser.lexer.offset < source->length) {
        if (source->text[parser.lexer.offset] == ';')
            parser.lexer.offset++;
        else if (!skip_function(&parser))
            VECTOR_PUSH(context->arena, &out->items,
                        at_declaration(&parser) ? parse_declaration(&parser) : parse_clause(&parser));
    }
    return parser.error;
}

static struct error *finish_lone(struct parser *parser)
{
    if (parser_peek(parser)->kind != TOKEN_END)
        parser_expected(parser, "nothing more");
    return parser->error;
}

struct error *parse_lone_expression(struct parse_context *context, struct source *source, struct syntax **out)
{
    struct parsed_file unused = {0};
    struct parser parser = parser_for(context, source, &unused);
    parser.lexer.context = &parser;
    *out = parse_expression(&parser);
    return finish_lone(&parser);
}

struct error *parse_lone_type(struct parse_context *context, struct source *source, struct type_syntax **out)
{
    struct parsed_file unused = {0};
    struct parser parser = parser_for(context, source, &unused);
    parser.lexer.context = &parser;
    *out = parse_type_name(&parser);
    return finish_lone(&parser);
}

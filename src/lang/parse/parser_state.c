#include "lang/parse/parser_state.h"

#include "base/text.h"

static bool listed(const char *name, const char *const *words, size_t count)
{
    for (size_t index = 0; index < count; index++)
        if (words[index][0] == name[0] && string_equals(words[index], name))
            return true;
    return false;
}

bool is_declaration_keyword(const char *name)
{
    static const char *const words[] = {
        "auto",   "char",     "const",    "double",   "enum",       "extern",     "float",
        "inline", "int",      "long",     "register", "restrict",   "short",      "signed",
        "static", "string",   "struct",   "_Bool",    "__signed__", "translator", "typedef",
        "union",  "unsigned", "userland", "void",     "volatile",   "__restrict", "__extension__",
    };
    return listed(name, words, COUNT_OF(words));
}

bool is_keyword(const char *name)
{
    static const char *const words[] = {"break",  "case",     "continue", "default",  "do",     "else",
                                        "for",    "goto",     "if",       "offsetof", "return", "self",
                                        "sizeof", "stringof", "this",     "switch",   "while",  "xlate"};
    return listed(name, words, COUNT_OF(words)) || is_declaration_keyword(name);
}

bool parser_names_type(struct parser *parser, const char *name)
{
    struct parse_context *context = parser->context;
    if (is_declaration_keyword(name) || table_get(&context->typedefs, name))
        return true;
    return !is_keyword(name) && !table_get(&context->values, name) && context->names_type(context->context, name);
}

void parser_keep_error(struct parser *parser, struct error *error)
{
    parser->error = error_first(parser->error, error);
    if (parser->error) {
        parser->token = (struct token){.kind = TOKEN_END, .place = parser->previous, .text = ""};
        parser->has_token = true;
    }
}

void parser_fail(struct parser *parser, struct place place, const char *tag, const char *format, ...)
{
    if (parser->error)
        return;
    va_list arguments;
    va_start(arguments, format);
    parser_keep_error(parser, error_locate(error_from_list(format, arguments), place, tag, NULL));
    va_end(arguments);
}

void parser_expected(struct parser *parser, const char *what)
{
    struct place place = parser_peek(parser)->place;
    if (parser->token.kind == TOKEN_END) {
        place = (struct place){place.source, parser->previous.offset + parser->previous.length, 0};
        parser_fail(parser, place, "D_SYNTAX", "syntax error: expected %s before the end of the script", what);
    } else {
        parser_fail(parser, place, "D_SYNTAX", "syntax error: expected %s before '%.*s'", what,
                    (int)smaller(place.length, 40), place.source->text + place.offset);
    }
}

const struct token *parser_peek(struct parser *parser)
{
    if (!parser->has_token) {
        parser->has_token = true;
        parser_keep_error(parser, lexer_next(&parser->lexer, &parser->token));
    }
    return &parser->token;
}

struct token parser_look_ahead(struct parser *parser, unsigned distance)
{
    struct token token = *parser_peek(parser);
    uint32_t offset = parser->lexer.offset;
    for (unsigned step = 0; step < distance && !parser->error; step++)
        parser_keep_error(parser, lexer_next(&parser->lexer, &token));
    parser->lexer.offset = offset;
    return parser->error ? parser->token : token;
}

struct token parser_take(struct parser *parser)
{
    struct token token = *parser_peek(parser);
    if (token.kind != TOKEN_END) {
        parser->previous = token.place;
        parser->has_token = false;
    }
    return token;
}

bool token_is(const struct token *token, const char *spelling)
{
    return (token->kind == TOKEN_PUNCTUATION || token->kind == TOKEN_NAME) && token->text[0] == spelling[0] &&
           string_equals(token->text, spelling);
}

bool parser_at(struct parser *parser, const char *spelling)
{
    return token_is(parser_peek(parser), spelling);
}

bool parser_accept(struct parser *parser, const char *spelling)
{
    if (!parser_at(parser, spelling))
        return false;
    parser_take(parser);
    return true;
}

void parser_expect(struct parser *parser, const char *spelling)
{
    if (!parser_accept(parser, spelling))
        parser_expected(parser, arena_format(parser->arena, "'%s'", spelling));
}

const char *parser_expect_name(struct parser *parser, const char *what)
{
    if (parser_peek(parser)->kind != TOKEN_NAME)
        parser_expected(parser, what);
    return parser_take(parser).text;
}

void parser_descend(struct parser *parser)
{
    if (++parser->depth > NESTING_LIMIT)
        parser_fail(parser, parser->previous, "D_SYNTAX", "this nests deeper than the limit of %d levels",
                    NESTING_LIMIT);
}

void parser_ascend(struct parser *parser)
{
    parser->depth--;
}

struct syntax *parser_new_syntax(struct parser *parser, enum syntax_kind kind, struct place start)
{
    struct syntax *syntax = ARENA_NEW(parser->arena, struct syntax);
    *syntax = (struct syntax){.kind = kind, .place = place_join(start, parser->previous), .text = ""};
    return syntax;
}

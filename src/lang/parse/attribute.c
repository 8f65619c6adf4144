/* GNU C's attributes, of which system headers are full. Those that change a layout are kept, and the rest passed over.
 */
#include "lang/parse/parser_state.h"

#include "base/text.h"

enum { LARGEST_ALIGNMENT = 16 };

/* Each word may also be written between double underscores. */
static bool is_word(const struct token *token, const char *word, struct arena *arena)
{
    return token_is(token, word) || token_is(token, arena_format(arena, "__%s__", word));
}

static void skip_arguments(struct parser *parser)
{
    for (int open = parser_accept(parser, "("); open > 0 && parser_peek(parser)->kind != TOKEN_END;) {
        struct token token = parser_take(parser);
        open += token_is(&token, "(") - token_is(&token, ")");
    }
}

static struct syntax *parse_argument(struct parser *parser)
{
    parser_expect(parser, "(");
    struct syntax *value = parse_conditional(parser);
    parser_expect(parser, ")");
    return value;
}

static struct syntax *parse_alignment(struct parser *parser)
{
    if (parser_at(parser, "("))
        return parse_argument(parser);
    struct syntax *largest = parser_new_syntax(parser, SYNTAX_INTEGER, parser->previous);
    largest->literal_type = &type_int;
    largest->value = LARGEST_ALIGNMENT;
    return largest;
}

/* The size of the integers of a machine mode; 0 for any other mode. */
static unsigned parse_mode(struct parser *parser)
{
    static const struct {
        const char *name;
        unsigned size;
    } modes[] = {{"QI", 1}, {"byte", 1}, {"HI", 2}, {"SI", 4}, {"DI", 8}, {"word", 8}, {"pointer", 8}};
    parser_expect(parser, "(");
    struct token mode = parser_take(parser);
    parser_expect(parser, ")");
    for (size_t index = 0; index < COUNT_OF(modes); index++)
        if (is_word(&mode, modes[index].name, parser->arena))
            return modes[index].size;
    return 0;
}

static void parse_attribute(struct parser *parser, struct attributes *out)
{
    struct token name = parser_take(parser);
    if (is_word(&name, "packed", parser->arena))
        out->is_packed = true;
    else if (is_word(&name, "aligned", parser->arena))
        out->alignment = parse_alignment(parser);
    else if (is_word(&name, "mode", parser->arena))
        out->integer_size = parse_mode(parser);
    else if (is_word(&name, "vector_size", parser->arena))
        out->vector_size = parse_argument(parser);
    else
        skip_arguments(parser);
}

void parse_attributes(struct parser *parser, struct attributes *out)
{
    while (parser_at(parser, "__attribute__") || parser_at(parser, "__asm__")) {
        if (string_equals(parser_take(parser).text, "__asm__")) {
            skip_arguments(parser);
            continue;
        }
        parser_expect(parser, "(");
        parser_expect(parser, "(");
        while (parser_peek(parser)->kind == TOKEN_NAME) {
            parse_attribute(parser, out);
            parser_accept(parser, ",");
        }
        parser_expect(parser, ")");
        parser_expect(parser, ")");
    }
}

/* Parses expressions, with C's precedence. */
#include "lang/parse/parser_state.h"

#include "base/text.h"

#include <string.h>

struct binary_operator {
    const char *spelling;
    enum operation operation;
    int precedence; /* 0 for assignments */
};

static const struct binary_operator operators[] = {
    {"=", OPERATION_NONE, 0},         {"+=", OPERATION_ADD, 0},           {"-=", OPERATION_SUBTRACT, 0},
    {"*=", OPERATION_MULTIPLY, 0},    {"/=", OPERATION_DIVIDE, 0},        {"%=", OPERATION_REMAINDER, 0},
    {"<<=", OPERATION_SHIFT_LEFT, 0}, {">>=", OPERATION_SHIFT_RIGHT, 0},  {"&=", OPERATION_BIT_AND, 0},
    {"|=", OPERATION_BIT_OR, 0},      {"^=", OPERATION_BIT_XOR, 0},       {"||", OPERATION_OR, 1},
    {"^^", OPERATION_XOR, 2},         {"&&", OPERATION_AND, 3},           {"|", OPERATION_BIT_OR, 4},
    {"^", OPERATION_BIT_XOR, 5},      {"&", OPERATION_BIT_AND, 6},        {"==", OPERATION_EQUAL, 7},
    {"!=", OPERATION_NOT_EQUAL, 7},   {"<", OPERATION_LESS, 8},           {"<=", OPERATION_LESS_EQUAL, 8},
    {">", OPERATION_GREATER, 8},      {">=", OPERATION_GREATER_EQUAL, 8}, {"<<", OPERATION_SHIFT_LEFT, 9},
    {">>", OPERATION_SHIFT_RIGHT, 9}, {"+", OPERATION_ADD, 10},           {"-", OPERATION_SUBTRACT, 10},
    {"*", OPERATION_MULTIPLY, 11},    {"/", OPERATION_DIVIDE, 11},        {"%", OPERATION_REMAINDER, 11},
};

static struct syntax *parse_unary(struct parser *parser);

static struct syntax *over(struct parser *parser, enum syntax_kind kind, struct place start, struct syntax *operand)
{
    struct syntax *syntax = parser_new_syntax(parser, kind, start);
    syntax->left = operand;
    return syntax;
}

static struct syntax *parse_name(struct parser *parser)
{
    struct token token = parser_take(parser);
    enum variable_scope scope = token_is(&token, "self")   ? SCOPE_THREAD
                                : token_is(&token, "this") ? SCOPE_CLAUSE
                                                           : SCOPE_GLOBAL;
    const char *name = token.text;
    if (scope != SCOPE_GLOBAL) {
        parser_expect(parser, "->");
        name = parser_expect_name(parser, "a variable's name");
    } else if (is_declaration_keyword(name)) {
        parser_fail(parser, token.place, "D_SYNTAX", "syntax error at '%s': declarations belong outside clauses", name);
    } else if (is_keyword(name)) {
        parser_fail(parser, token.place, "D_SYNTAX", "syntax error: '%s' is a reserved word, and cannot stand here",
                    name);
    } else {
        table_put(&parser->context->values, parser->arena, name, name);
    }
    struct syntax *syntax = parser_new_syntax(parser, SYNTAX_NAME, token.place);
    syntax->scope = scope;
    syntax->text = name;
    return syntax;
}

/* offsetof(type, member) and has_member(type, member) */
static struct syntax *parse_member_query(struct parser *parser, enum syntax_kind kind)
{
    struct place start = parser_take(parser).place;
    parser_expect(parser, "(");
    struct type_syntax *type = parse_type_name(parser);
    parser_expect(parser, ",");
    const char *member = parser_expect_name(parser, "a member's name");
    parser_expect(parser, ")");
    struct syntax *syntax = parser_new_syntax(parser, kind, start);
    syntax->type = type;
    syntax->text = member;
    return syntax;
}

static struct syntax *parse_parenthesised(struct parser *parser)
{
    parser_expect(parser, "(");
    struct syntax *inner = parse_expression(parser);
    parser_expect(parser, ")");
    return inner;
}

static struct syntax *parse_xlate(struct parser *parser)
{
    struct place start = parser_take(parser).place;
    parser_expect(parser, "<");
    struct type_syntax *type = parse_type_name(parser);
    parser_expect(parser, ">");
    struct syntax *syntax = over(parser, SYNTAX_XLATE, start, parse_parenthesised(parser));
    syntax->type = type;
    return syntax;
}

static struct syntax *parse_constant(struct parser *parser, enum syntax_kind kind)
{
    struct token token = parser_take(parser);
    while (kind == SYNTAX_STRING && parser_peek(parser)->kind == TOKEN_STRING) {
        token.text = arena_format(parser->arena, "%s%s", token.text, parser_take(parser).text);
        token.value = strlen(token.text);
        if (token.value > 1 << 16)
            parser_fail(parser, parser->previous, "D_SYNTAX", "adjacent strings may join to 65536 characters at most");
    }
    struct syntax *syntax = parser_new_syntax(parser, kind, token.place);
    syntax->text = token.text;
    syntax->value = token.value;
    syntax->literal_type = token.type;
    return syntax;
}

static struct syntax *parse_primary(struct parser *parser)
{
    switch (parser_peek(parser)->kind) {
    case TOKEN_INTEGER:
        return parse_constant(parser, SYNTAX_INTEGER);
    case TOKEN_STRING:
        return parse_constant(parser, SYNTAX_STRING);
    case TOKEN_AGGREGATION:
        return parse_constant(parser, SYNTAX_AGGREGATION);
    case TOKEN_NAME:
        if (parser_at(parser, "offsetof"))
            return parse_member_query(parser, SYNTAX_OFFSETOF);
        if (parser_at(parser, "has_member"))
            return parse_member_query(parser, SYNTAX_HAS_MEMBER);
        return parser_at(parser, "xlate") ? parse_xlate(parser) : parse_name(parser);
    default:
        if (parser_at(parser, "("))
            return parse_parenthesised(parser);
        parser_expected(parser, "an expression");
        return parser_new_syntax(parser, SYNTAX_BLOCK, parser->previous);
    }
}

static struct syntax *parse_list(struct parser *parser, enum syntax_kind kind, struct syntax *left, const char *closer)
{
    struct syntax_list list = {0};
    if (kind == SYNTAX_INDEX || !parser_at(parser, closer)) {
        do
            VECTOR_PUSH(parser->arena, &list, parse_assignment(parser));
        while (parser_accept(parser, ","));
    }
    parser_expect(parser, closer);
    struct syntax *syntax = over(parser, kind, left->place, left);
    syntax->list = list;
    return syntax;
}

static struct syntax *increment(struct syntax *syntax, const char *spelling)
{
    syntax->text = spelling;
    syntax->operation = spelling[0] == '+' ? OPERATION_ADD : OPERATION_SUBTRACT;
    return syntax;
}

static struct syntax *parse_postfix(struct parser *parser)
{
    for (struct syntax *left = parse_primary(parser);;) {
        if (parser_accept(parser, "(")) {
            left = parse_list(parser, SYNTAX_CALL, left, ")");
        } else if (parser_accept(parser, "[")) {
            left = parse_list(parser, SYNTAX_INDEX, left, "]");
        } else if (parser_at(parser, ".") || parser_at(parser, "->")) {
            enum syntax_kind kind = parser_take(parser).text[0] == '.' ? SYNTAX_DOT : SYNTAX_ARROW;
            const char *member = parser_expect_name(parser, "a member's name");
            left = over(parser, kind, left->place, left);
            left->text = member;
        } else if (parser_at(parser, "++") || parser_at(parser, "--")) {
            const char *spelling = parser_take(parser).text;
            left = increment(over(parser, SYNTAX_POSTFIX, left->place, left), spelling);
        } else {
            return left;
        }
    }
}

/* Whether the next tokens are a type name in parentheses. A lone name is one if an operand must follow it. */
static bool at_parenthesised_type(struct parser *parser)
{
    if (!parser_at(parser, "("))
        return false;
    struct token name = parser_look_ahead(parser, 1);
    if (name.kind != TOKEN_NAME || is_keyword(name.text))
        return name.kind == TOKEN_NAME && is_declaration_keyword(name.text);

    struct token second = parser_look_ahead(parser, 2);
    struct token third = parser_look_ahead(parser, 3);
    if (token_is(&second, "*"))
        return token_is(&third, ")") || (token_is(&third, "*") && parser_names_type(parser, name.text));
    if (!token_is(&second, ")"))
        return (token_is(&second, "const") || token_is(&second, "volatile"));
    if (third.kind == TOKEN_PUNCTUATION && !strchr("(~", third.text[0]) && !token_is(&third, "!"))
        return strchr("+-*&", third.text[0]) && parser_names_type(parser, name.text);
    return third.kind != TOKEN_END;
}

static struct type_syntax *parse_parenthesised_type(struct parser *parser)
{
    parser_expect(parser, "(");
    struct type_syntax *type = parse_type_name(parser);
    parser_expect(parser, ")");
    return type;
}

/* In sizeof(name), the checker finds out whether the name is a type. */
static struct syntax *parse_sizeof(struct parser *parser, enum syntax_kind kind, struct place start)
{
    struct token second = parser_look_ahead(parser, 2);
    struct token first = parser_look_ahead(parser, 1);
    bool lone_name = parser_at(parser, "(") && !is_keyword(first.text) && token_is(&second, ")");
    if (lone_name)
        return over(parser, kind, start, parse_parenthesised(parser));
    if (!at_parenthesised_type(parser))
        return over(parser, kind, start, parse_unary(parser));
    struct type_syntax *type = parse_parenthesised_type(parser);
    struct syntax *syntax = parser_new_syntax(parser, kind, start);
    syntax->type = type;
    return syntax;
}

static struct syntax *parse_prefixed(struct parser *parser)
{
    static const struct {
        const char *spelling;
        enum syntax_kind kind;
    } prefixes[] = {
        {"+", SYNTAX_UNARY},   {"-", SYNTAX_UNARY},       {"~", SYNTAX_UNARY},
        {"!", SYNTAX_UNARY},   {"*", SYNTAX_DEREFERENCE}, {"&", SYNTAX_ADDRESS},
        {"++", SYNTAX_PREFIX}, {"--", SYNTAX_PREFIX},     {"stringof", SYNTAX_STRINGOF},
    };
    struct place start = parser_peek(parser)->place;
    for (size_t index = 0; index < COUNT_OF(prefixes); index++) {
        if (parser_accept(parser, prefixes[index].spelling)) {
            struct syntax *syntax = over(parser, prefixes[index].kind, start, parse_unary(parser));
            syntax->text = prefixes[index].spelling;
            return syntax->kind == SYNTAX_PREFIX ? increment(syntax, syntax->text) : syntax;
        }
    }
    if (parser_accept(parser, "sizeof"))
        return parse_sizeof(parser, SYNTAX_SIZEOF, start);
    if (parser_accept(parser, "__alignof__") || parser_accept(parser, "_Alignof"))
        return parse_sizeof(parser, SYNTAX_ALIGNOF, start);
    if (!at_parenthesised_type(parser))
        return parse_postfix(parser);
    struct type_syntax *type = parse_parenthesised_type(parser);
    struct syntax *cast = over(parser, SYNTAX_CAST, start, parse_unary(parser));
    cast->type = type;
    return cast;
}

static struct syntax *parse_unary(struct parser *parser)
{
    parser_descend(parser);
    struct syntax *syntax = parse_prefixed(parser);
    parser_ascend(parser);
    return syntax;
}

static const struct binary_operator *next_operator(struct parser *parser)
{
    if (parser->in_predicate && parser_at(parser, "/")) {
        struct token after = parser_look_ahead(parser, 1);
        if (after.kind == TOKEN_END || token_is(&after, "{"))
            return NULL;
    }
    for (size_t index = 0; index < COUNT_OF(operators); index++)
        if (parser_at(parser, operators[index].spelling))
            return &operators[index];
    return NULL;
}

static struct syntax *join(struct parser *parser, enum syntax_kind kind, const struct binary_operator *joiner,
                           struct syntax *left, struct syntax *right)
{
    struct syntax *syntax = over(parser, kind, left->place, left);
    syntax->right = right;
    syntax->operation = joiner->operation;
    syntax->text = joiner->spelling;
    return syntax;
}

static struct syntax *parse_binary(struct parser *parser, int precedence)
{
    struct syntax *left = parse_unary(parser);
    for (const struct binary_operator *next; (next = next_operator(parser)) && next->precedence >= precedence;) {
        parser_take(parser);
        left = join(parser, SYNTAX_BINARY, next, left, parse_binary(parser, next->precedence + 1));
    }
    return left;
}

struct syntax *parse_conditional(struct parser *parser)
{
    struct syntax *condition = parse_binary(parser, 1);
    if (!parser_accept(parser, "?"))
        return condition;
    parser_descend(parser);
    struct syntax *left = parse_expression(parser);
    parser_expect(parser, ":");
    struct syntax *right = parse_conditional(parser);
    parser_ascend(parser);
    struct syntax *syntax = over(parser, SYNTAX_CONDITIONAL, condition->place, left);
    syntax->condition = condition;
    syntax->right = right;
    return syntax;
}

struct syntax *parse_assignment(struct parser *parser)
{
    struct syntax *left = parse_conditional(parser);
    const struct binary_operator *next = next_operator(parser);
    if (!next)
        return left;
    parser_take(parser);
    parser_descend(parser);
    struct syntax *right = parse_assignment(parser);
    parser_ascend(parser);
    return join(parser, SYNTAX_ASSIGN, next, left, right);
}

struct syntax *parse_expression(struct parser *parser)
{
    static const struct binary_operator comma = {","};
    struct syntax *left = parse_assignment(parser);
    while (parser_accept(parser, ","))
        left = join(parser, SYNTAX_COMMA, &comma, left, parse_assignment(parser));
    return left;
}

/* C's declarations and type names, with D's additions: self, this, tuples, inline and translator. */
#include "lang/parse/parser_state.h"

#include "base/text.h"

#include <string.h>

enum basic_word { WORD_NONE, WORD_VOID, WORD_CHAR, WORD_INT, WORD_FLOAT, WORD_DOUBLE, WORD_BOOL };

struct specifiers {
    struct place place;
    const char *storage; /* the keyword, or NULL */
    enum basic_word basic;
    unsigned shorts, longs, signeds, unsigneds;
    bool is_userland;
    struct attributes attributes;
    struct type_syntax *named; /* a typedef's name or a tag */
};

static struct declarator parse_declarator(struct parser *parser, struct type_syntax *base,
                                          const struct specifiers *specifiers);
static struct type_syntax *parse_specifiers(struct parser *parser, struct specifiers *specifiers);

static struct type_syntax *new_type(struct parser *parser, enum type_syntax_kind kind, struct type_syntax *target)
{
    struct type_syntax *type = ARENA_NEW(parser->arena, struct type_syntax);
    *type = (struct type_syntax){.kind = kind, .place = parser->previous, .name = "", .target = target};
    return type;
}

static bool accept_qualifier(struct parser *parser, struct attributes *attributes)
{
    parse_attributes(parser, attributes);
    return parser_accept(parser, "const") || parser_accept(parser, "volatile") || parser_accept(parser, "restrict") ||
           parser_accept(parser, "__restrict") || parser_accept(parser, "__extension__");
}

/* A type and one declarator: a parameter, a key, or a type name. */
static struct declarator parse_parameter(struct parser *parser)
{
    struct specifiers specifiers = {0};
    struct type_syntax *base = parse_specifiers(parser, &specifiers);
    if (specifiers.storage && !string_equals(specifiers.storage, "register"))
        parser_fail(parser, specifiers.place, "D_DECL_PARMCLASS", "'%s' cannot be used here", specifiers.storage);
    return parse_declarator(parser, base, &specifiers);
}

static void parse_members(struct parser *parser, struct type_syntax *record)
{
    while (!parser_at(parser, "}") && parser_peek(parser)->kind != TOKEN_END) {
        struct specifiers specifiers = {0};
        struct type_syntax *base = parse_specifiers(parser, &specifiers);
        if (specifiers.storage)
            parser_fail(parser, specifiers.place, "D_SYNTAX", "a member cannot be '%s'", specifiers.storage);
        do {
            struct declarator member = parse_declarator(parser, base, &specifiers);
            if (parser_accept(parser, ":"))
                member.value = parse_conditional(parser);
            parse_attributes(parser, &member.attributes);
            VECTOR_PUSH(parser->arena, &record->list, member);
        } while (parser_accept(parser, ","));
        parser_expect(parser, ";");
    }
}

static void parse_enumerators(struct parser *parser, struct type_syntax *enumeration)
{
    do {
        struct declarator enumerator = {.name = parser_expect_name(parser, "an enumerator")};
        enumerator.place = parser->previous;
        table_put(&parser->context->values, parser->arena, enumerator.name, enumerator.name);
        if (parser_accept(parser, "="))
            enumerator.value = parse_conditional(parser);
        VECTOR_PUSH(parser->arena, &enumeration->list, enumerator);
    } while (parser_accept(parser, ",") && !parser_at(parser, "}"));
}

static struct type_syntax *parse_tag(struct parser *parser, enum type_kind tag)
{
    struct type_syntax *type = new_type(parser, TYPE_SYNTAX_TAG, NULL);
    type->tag = tag;
    parse_attributes(parser, &type->attributes);
    if (!parser_at(parser, "{"))
        type->name = parser_expect_name(parser, "a tag or '{'");
    type->place = place_join(type->place, parser->previous);
    type->has_body = parser_accept(parser, "{");
    if (!type->has_body)
        return type;
    if (strchr(type->name, '`'))
        parser_fail(parser, type->place, "D_SYNTAX", "a type cannot be defined inside a kernel module's scope");
    parser_descend(parser);
    if (tag == TYPE_ENUM)
        parse_enumerators(parser, type);
    else
        parse_members(parser, type);
    parser_ascend(parser);
    parser_expect(parser, "}");
    type->packing = parser->lexer.packings[0];
    parse_attributes(parser, &type->attributes);
    return type;
}

static bool has_size_or_sign(const struct specifiers *specifiers)
{
    return specifiers->shorts || specifiers->longs || specifiers->signeds || specifiers->unsigneds;
}

static void set_base(struct parser *parser, struct specifiers *specifiers, enum basic_word basic,
                     struct type_syntax *named)
{
    if (specifiers->basic || specifiers->named)
        parser_fail(parser, named ? named->place : parser->previous, "D_DECL_COMBO",
                    "two types in one declaration; is a ';' missing before this one?");
    specifiers->basic = basic;
    specifiers->named = named;
}

static bool accept_storage(struct parser *parser, struct specifiers *specifiers)
{
    static const char *const classes[] = {"typedef", "extern", "self", "this", "static", "auto", "register"};
    for (size_t index = 0; index < COUNT_OF(classes); index++) {
        if (parser_accept(parser, classes[index])) {
            if (specifiers->storage)
                parser_fail(parser, parser->previous, "D_DECL_CLASS", "a declaration cannot be both '%s' and '%s'",
                            specifiers->storage, classes[index]);
            specifiers->storage = classes[index];
            return true;
        }
    }
    return false;
}

static bool accept_type_word(struct parser *parser, struct specifiers *specifiers)
{
    static const char *const basics[] = {[WORD_VOID] = "void",   [WORD_CHAR] = "char",     [WORD_INT] = "int",
                                         [WORD_FLOAT] = "float", [WORD_DOUBLE] = "double", [WORD_BOOL] = "_Bool"};
    for (enum basic_word basic = WORD_VOID; basic < COUNT_OF(basics); basic++) {
        if (parser_accept(parser, basics[basic])) {
            set_base(parser, specifiers, basic, NULL);
            return true;
        }
    }
    if (parser_accept(parser, "short"))
        specifiers->shorts++;
    else if (parser_accept(parser, "long"))
        specifiers->longs++;
    else if (parser_accept(parser, "signed") || parser_accept(parser, "__signed__"))
        specifiers->signeds++;
    else if (parser_accept(parser, "unsigned"))
        specifiers->unsigneds++;
    else if (parser_accept(parser, "userland"))
        specifiers->is_userland = true;
    else if (parser_accept(parser, "struct"))
        set_base(parser, specifiers, WORD_NONE, parse_tag(parser, TYPE_STRUCT));
    else if (parser_accept(parser, "union"))
        set_base(parser, specifiers, WORD_NONE, parse_tag(parser, TYPE_UNION));
    else if (parser_accept(parser, "enum"))
        set_base(parser, specifiers, WORD_NONE, parse_tag(parser, TYPE_ENUM));
    else
        return false;
    return true;
}

/* In `self x;` the name is what is declared, as an int. Anywhere else, a name in a type's position is a type. */
static bool accept_type_name(struct parser *parser, struct specifiers *specifiers)
{
    const struct token *token = parser_peek(parser);
    if (token->kind != TOKEN_NAME || specifiers->basic || specifiers->named || has_size_or_sign(specifiers) ||
        (is_keyword(token->text) && !token_is(token, "string")))
        return false;
    if (specifiers->storage) {
        struct token after = parser_look_ahead(parser, 1);
        if (token_is(&after, ";") || token_is(&after, ",") || token_is(&after, "["))
            return false;
    }
    const char *name = parser_take(parser).text;
    specifiers->named = new_type(parser, TYPE_SYNTAX_NAME, NULL);
    specifiers->named->name = name;
    return true;
}

static void check_modifiers(struct parser *parser, const struct specifiers *specifiers)
{
    struct place place = place_join(specifiers->place, parser->previous);
    bool sized = specifiers->shorts || specifiers->longs;
    bool integer = !specifiers->named && (specifiers->basic == WORD_NONE || specifiers->basic == WORD_INT);
    bool long_double = specifiers->basic == WORD_DOUBLE && specifiers->longs == 1 && !specifiers->shorts;
    if (specifiers->basic == WORD_VOID && has_size_or_sign(specifiers))
        parser_fail(parser, place, "D_DECL_VOIDATTR", "void has no size or sign");
    else if (specifiers->basic == WORD_CHAR && sized)
        parser_fail(parser, place, "D_DECL_CHARATTR", "a char cannot be short or long");
    else if (sized && !integer && !long_double)
        parser_fail(parser, place, "D_DECL_LONGINT", "only integers can be short or long");
    else if ((specifiers->signeds || specifiers->unsigneds) && !integer && specifiers->basic != WORD_CHAR)
        parser_fail(parser, place, "D_DECL_SIGNINT", "only integers can be signed or unsigned");
    else if (specifiers->signeds + specifiers->unsigneds > 1 || 2 * specifiers->shorts + specifiers->longs > 2)
        parser_fail(parser, place, "D_UNKNOWN", "there is no such integer type");
}

static const struct type *basic_type(const struct specifiers *specifiers)
{
    bool is_unsigned = specifiers->unsigneds;
    switch (specifiers->basic) {
    case WORD_VOID:
        return &type_void;
    case WORD_BOOL:
        return &type_bool;
    case WORD_FLOAT:
        return &type_float;
    case WORD_DOUBLE:
        return specifiers->longs ? &type_long_double : &type_double;
    case WORD_CHAR:
        return is_unsigned ? &type_unsigned_char : specifiers->signeds ? &type_signed_char : &type_char;
    default:
        break;
    }
    if (specifiers->shorts)
        return is_unsigned ? &type_unsigned_short : &type_short;
    if (specifiers->longs == 1)
        return is_unsigned ? &type_unsigned_long : &type_long;
    if (specifiers->longs)
        return is_unsigned ? &type_unsigned_long_long : &type_long_long;
    return is_unsigned ? &type_unsigned_int : &type_int;
}

static struct type_syntax *parse_specifiers(struct parser *parser, struct specifiers *specifiers)
{
    specifiers->place = parser_peek(parser)->place;
    bool any = false;
    while (accept_qualifier(parser, &specifiers->attributes) || accept_storage(parser, specifiers) ||
           accept_type_word(parser, specifiers) || accept_type_name(parser, specifiers))
        any = true;
    if (!any)
        parser_expected(parser, "a type");
    check_modifiers(parser, specifiers);
    if (specifiers->named)
        return specifiers->named;
    struct type_syntax *type = new_type(parser, TYPE_SYNTAX_BASIC, NULL);
    type->resolved = basic_type(specifiers);
    return type;
}

static void parse_parameters(struct parser *parser, struct type_syntax *type, const char *closer)
{
    while (!parser_at(parser, closer) && parser_peek(parser)->kind != TOKEN_END) {
        if (type->list.count)
            parser_expect(parser, ",");
        if (parser_accept(parser, "...")) {
            if (type->kind == TYPE_SYNTAX_TUPLE)
                parser_fail(parser, parser->previous, "D_DECL_PROTO_VARARGS", "an array has a fixed number of keys");
            break;
        }
        VECTOR_PUSH(parser->arena, &type->list, parse_parameter(parser));
    }
}

static bool at_key_type(struct parser *parser)
{
    const struct token *token = parser_peek(parser);
    return token_is(token, "...") || (token->kind == TOKEN_NAME && parser_names_type(parser, token->text));
}

/* The brackets and parentheses after a declared name. The first is the outermost type. */
static struct type_syntax *parse_suffixes(struct parser *parser, struct type_syntax *base)
{
    bool is_function = parser_accept(parser, "(");
    if (!is_function && !parser_accept(parser, "["))
        return base;
    const char *closer = is_function ? ")" : "]";
    struct type_syntax *type = new_type(parser, is_function ? TYPE_SYNTAX_FUNCTION : TYPE_SYNTAX_ARRAY, NULL);
    parser_descend(parser);
    if (!is_function && at_key_type(parser))
        type->kind = TYPE_SYNTAX_TUPLE;
    if (type->kind != TYPE_SYNTAX_ARRAY)
        parse_parameters(parser, type, closer);
    else if (!parser_at(parser, closer))
        type->count = parse_conditional(parser);
    parser_expect(parser, closer);
    type->place = place_join(type->place, parser->previous);
    type->target = parse_suffixes(parser, base);
    parser_ascend(parser);
    return type;
}

static bool at_nested_declarator(struct parser *parser)
{
    if (!parser_at(parser, "("))
        return false;
    struct token after = parser_look_ahead(parser, 1);
    return token_is(&after, "*");
}

static struct declarator parse_declarator(struct parser *parser, struct type_syntax *base,
                                          const struct specifiers *specifiers)
{
    struct declarator declarator = {.name = "", .place = base->place, .attributes = specifiers->attributes};
    parser_descend(parser);
    if (parser_accept(parser, "*")) {
        struct type_syntax *pointer = new_type(parser, TYPE_SYNTAX_POINTER, base);
        pointer->is_userland = specifiers->is_userland;
        while (accept_qualifier(parser, &(struct attributes){0}))
            continue;
        declarator = parse_declarator(parser, pointer, specifiers);
    } else if (at_nested_declarator(parser)) {
        /* In int (*name)[4], what the inner part derives from is known only after it. */
        parser_take(parser);
        struct type_syntax *later = new_type(parser, TYPE_SYNTAX_BASIC, NULL);
        declarator = parse_declarator(parser, later, specifiers);
        parser_expect(parser, ")");
        *later = *parse_suffixes(parser, base);
    } else {
        if (parser_peek(parser)->kind == TOKEN_NAME && !is_declaration_keyword(parser->token.text)) {
            declarator.name = parser_take(parser).text;
            declarator.place = parser->previous;
        }
        declarator.type = parse_suffixes(parser, base);
    }
    parse_attributes(parser, &declarator.attributes);
    parser_ascend(parser);
    return declarator;
}

struct type_syntax *parse_type_name(struct parser *parser)
{
    struct declarator declarator = parse_parameter(parser);
    if (declarator.name[0])
        parser_fail(parser, declarator.place, "D_SYNTAX", "syntax error: expected a type alone, with no name after it");
    return declarator.type;
}

static void parse_inline(struct parser *parser, struct item *item)
{
    struct declarator declarator = parse_parameter(parser);
    if (!declarator.name[0])
        parser_expected(parser, "a name");
    item->kind = ITEM_INLINE;
    VECTOR_PUSH(parser->arena, &item->declarators, declarator);
    table_put(&parser->context->values, parser->arena, declarator.name, declarator.name);
    VECTOR_EACH(key, &declarator.type->list)
        table_put(&parser->context->values, parser->arena, key->name, key->name);
    parser_expect(parser, "=");
    item->body = parse_assignment(parser);
}

static void parse_translator(struct parser *parser, struct item *item)
{
    item->kind = ITEM_TRANSLATOR;
    item->type = parse_type_name(parser);
    parser_expect(parser, "<");
    item->input = parse_parameter(parser);
    table_put(&parser->context->values, parser->arena, item->input.name, item->input.name);
    parser_expect(parser, ">");
    parser_expect(parser, "{");
    while (parser_peek(parser)->kind == TOKEN_NAME) {
        struct declarator member = {.name = parser_take(parser).text};
        member.place = parser->previous;
        parser_expect(parser, "=");
        member.value = parse_assignment(parser);
        parser_expect(parser, ";");
        VECTOR_PUSH(parser->arena, &item->declarators, member);
    }
    parser_expect(parser, "}");
}

static void apply_storage(struct parser *parser, const struct specifiers *specifiers, struct item *item)
{
    const char *storage = specifiers->storage ? specifiers->storage : "";
    item->kind = string_equals(storage, "typedef")  ? ITEM_TYPEDEF
                 : string_equals(storage, "extern") ? ITEM_EXTERN
                                                    : ITEM_VARIABLES;
    item->scope = string_equals(storage, "self")   ? SCOPE_THREAD
                  : string_equals(storage, "this") ? SCOPE_CLAUSE
                                                   : SCOPE_GLOBAL;
    if (storage[0] && item->kind == ITEM_VARIABLES && item->scope == SCOPE_GLOBAL)
        parser_fail(parser, specifiers->place, "D_DECL_BADCLASS", "D has no '%s' variables", storage);
}

static void parse_plain_declaration(struct parser *parser, struct item *item)
{
    struct specifiers specifiers = {0};
    item->type = parse_specifiers(parser, &specifiers);
    apply_storage(parser, &specifiers, item);
    if (parser_at(parser, ";")) {
        if (item->type->kind != TYPE_SYNTAX_TAG)
            parser_fail(parser, specifiers.place, "D_DECL_USELESS", "this declares nothing");
        return;
    }
    do {
        struct declarator declarator = parse_declarator(parser, item->type, &specifiers);
        if (!declarator.name[0] || is_keyword(declarator.name))
            parser_expected(parser, "a name to declare");
        if (strchr(declarator.name, '`'))
            parser_fail(parser, declarator.place, "D_DECL_SCOPE", "a declared name cannot hold a backquote");
        struct table *names = item->kind == ITEM_TYPEDEF ? &parser->context->typedefs : &parser->context->values;
        table_put(names, parser->arena, declarator.name, declarator.name);
        VECTOR_PUSH(parser->arena, &item->declarators, declarator);
    } while (parser_accept(parser, ","));
    if (parser_at(parser, "="))
        parser_fail(parser, parser->token.place, "D_SYNTAX", "a declaration cannot give a value: assign it in BEGIN");
}

struct item *parse_declaration(struct parser *parser)
{
    struct item *item = ARENA_NEW(parser->arena, struct item);
    item->place = parser_peek(parser)->place;
    if (parser_accept(parser, "inline"))
        parse_inline(parser, item);
    else if (parser_accept(parser, "translator"))
        parse_translator(parser, item);
    else
        parse_plain_declaration(parser, item);
    parser_expect(parser, ";");
    return item;
}

/* Declarations of variables, typedefs, inlines and translators. */
#include "lang/check/checker.h"

#include "base/text.h"

static void redeclared(struct checker *checker, const struct declarator *declarator)
{
    check_fail(checker, declarator->place, "D_DECL_IDRED", "'%s' is already %s", declarator->name,
               is_builtin_name(declarator->name) ? "part of D" : "declared, as something else");
}

static void declare_typedef(struct checker *checker, const struct declarator *declarator)
{
    struct type *type = check_typedef(checker, declarator);
    const struct type *earlier = table_get(&checker->scope->types, type->name);
    if (earlier && !type_equals(earlier, type))
        redeclared(checker, declarator);
    table_put(&checker->scope->types, checker->arena, type->name, type);
}

static struct fields check_key_types(struct checker *checker, const struct type_syntax *tuple)
{
    struct fields keys = {0};
    VECTOR_EACH(key, &tuple->list) {
        const struct type *type = check_type(checker, key->type);
        if (!type_is_complete(type) || type_kind(type) == TYPE_FUNCTION)
            check_fail(checker, key->place, "D_DECL_PROTO_TYPE", "a key cannot have the type %s",
                       type_name(checker->arena, type));
        VECTOR_PUSH(checker->arena, &keys, node_field(&(struct node){.type = type, .string_size = 1}));
    }
    return keys;
}

static void declare_variable(struct checker *checker, enum variable_scope where, const struct declarator *declarator)
{
    bool is_associative = declarator->type->kind == TYPE_SYNTAX_TUPLE;
    const struct type *type = check_type(checker, is_associative ? declarator->type->target : declarator->type);
    struct fields keys = is_associative ? check_key_types(checker, declarator->type) : (struct fields){0};
    if (type_kind(type) == TYPE_FUNCTION)
        return;
    if (is_associative && where == SCOPE_CLAUSE)
        check_fail(checker, declarator->place, "D_DECL_LOCASSC", "a this-> variable cannot be an associative array");
    if (type_kind(type) == TYPE_ARRAY && type_resolve(type)->count == 0)
        check_fail(checker, declarator->place, "D_DECL_ARRNULL", "an array needs a size, or the types of its keys");
    check_object_type(checker, type, declarator->place);

    const struct symbol *earlier = table_get(&checker->scope->symbols[where], declarator->name);
    if (earlier && earlier->variable && type_equals(type_shown(earlier->type), type) &&
        earlier->variable->keys.count == keys.count)
        return;
    if (earlier || (where == SCOPE_GLOBAL && is_builtin_name(declarator->name)))
        redeclared(checker, declarator);
    /* Scripts keep times and pointers in an int, since DTrace does not truncate what it stores. */
    if (type == &type_int)
        type = &type_wide_int;
    struct variable *variable = scope_add_variable(checker, where, declarator->name, type);
    variable->keys = keys;
    variable->is_declared = true;
}

/* An extern declaration gives a type to a kernel symbol for which the kernel has none. */
static void declare_extern(struct checker *checker, const struct declarator *declarator)
{
    scope_add_symbol(checker, SCOPE_GLOBAL, arena_format(checker->arena, "`%s", declarator->name), SYMBOL_EXTERN,
                     check_type(checker, declarator->type));
}

static void declare_inline(struct checker *checker, const struct item *item)
{
    const struct declarator *declarator = &item->declarators.items[0];
    bool has_keys = declarator->type->kind == TYPE_SYNTAX_TUPLE;
    if (table_get(&checker->scope->symbols[SCOPE_GLOBAL], declarator->name) || is_builtin_name(declarator->name) ||
        subroutine_find(&builtin_subroutines, declarator->name))
        redeclared(checker, declarator);

    struct symbol symbol = {.kind = SYMBOL_INLINE, .item = item, .home = checker->scope};
    symbol.type = check_type(checker, has_keys ? declarator->type->target : declarator->type);
    if (checker->scope == &checker->script)
        check_inline_body(checker, &symbol);
    *scope_add_symbol(checker, SCOPE_GLOBAL, declarator->name, SYMBOL_INLINE, symbol.type) = symbol;
}

static void declare_translator(struct checker *checker, const struct item *item)
{
    struct translator *translator = ARENA_NEW(checker->arena, struct translator);
    *translator = (struct translator){.item = item, .home = checker->scope};
    if (checker->scope == &checker->script) {
        translator->output = check_type(checker, item->type);
        translator->input = check_type(checker, item->input.type);
        if (find_translator(checker, translator->output, translator->input, true))
            check_fail(checker, item->place, "D_XLATE_REDECL", "there is already a translator from %s to %s",
                       type_name(checker->arena, translator->input), type_name(checker->arena, translator->output));
        if (!type_is_record(translator->output) || !type_is_complete(translator->output))
            check_fail(checker, item->type->place, "D_XLATE_SOU",
                       "a translator must yield a struct or union that is defined");
        check_translator_body(checker, translator);
    }
    VECTOR_PUSH(checker->arena, &checker->scope->translators, translator);
}

void check_declaration(struct checker *checker, const struct item *item)
{
    if (item->kind == ITEM_INLINE) {
        declare_inline(checker, item);
        return;
    }
    if (item->kind == ITEM_TRANSLATOR) {
        declare_translator(checker, item);
        return;
    }
    check_type(checker, item->type);
    VECTOR_EACH(declarator, &item->declarators) {
        if (item->kind == ITEM_TYPEDEF)
            declare_typedef(checker, declarator);
        else if (item->kind == ITEM_EXTERN)
            declare_extern(checker, declarator);
        else
            declare_variable(checker, item->scope, declarator);
    }
}

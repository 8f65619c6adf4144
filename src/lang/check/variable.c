/* What a name means in an expression: a variable, a constant, an inline, an argument or a kernel symbol. */
#include "lang/check/checker.h"

#include "base/text.h"
#include "machine/user_registers.h"

#include <ctype.h>
#include <string.h>

static bool is_numbered_argument(const char *name)
{
    return string_starts_with(name, "arg") && isdigit((unsigned char)name[3]) && !name[4];
}

static bool is_builtin_array(const char *name)
{
    return string_equals(name, "args") || string_equals(name, "uregs");
}

bool is_builtin_name(const char *name)
{
    const struct subroutine *variable = subroutine_find(&builtin_variables, name);
    return is_numbered_argument(name) || is_builtin_array(name) || string_equals(name, "NULL") ||
           (variable && !variable->yields);
}

struct node *argument_node(struct checker *checker, unsigned index, struct place place)
{
    struct node *node = node_new(checker, NODE_ARGUMENT, builtin_typedef("int64_t"), place);
    node->value = index;
    checker->state.clause->arguments_used |= 1U << index;
    return node;
}

static struct node *undefined(struct checker *checker, const struct syntax *syntax)
{
    struct spelling spelling = {.written = syntax->text};
    spelling_consider_keys(&spelling, &checker->scope->symbols[syntax->scope]);
    if (syntax->scope == SCOPE_GLOBAL) {
        for (size_t index = 0; index < builtin_variables.count; index++)
            spelling_consider(&spelling, builtin_variables.rows[index].name);
        spelling_consider_keys(&spelling, &checker->library.pending_symbols);
    }
    for (enum variable_scope other = 0; other < SCOPE_COUNT; other++) {
        const struct symbol *symbol = table_get(&checker->scope->symbols[other], syntax->text);
        if (symbol && symbol->variable)
            spelling.best = symbol->variable->name;
    }
    const char *prefix = syntax->scope == SCOPE_THREAD ? "self->" : syntax->scope == SCOPE_CLAUSE ? "this->" : "";
    return check_fail_spelling(checker, syntax->place, syntax->scope == SCOPE_GLOBAL ? "D_IDENT_UNDEF" : "D_VAR_UNDEF",
                               &spelling, "%s%s has not been declared or assigned before this", prefix, syntax->text);
}

static struct node *check_kernel_symbol(struct checker *checker, const struct syntax *syntax)
{
    const struct environment *environment = checker->environment;
    const char *module = NULL;
    const char *name = split_module(checker, syntax->text, &module);
    struct node *other =
        stand_in_for_symbol(checker, syntax) ?: stand_in_for_enumerator(checker, module, name, syntax->place);
    if (other)
        return other;
    uint64_t address = 0;
    const struct type *type = NULL;
    check_keep(checker, environment->find_symbol(environment->context, module, name, &address, &type), syntax->place,
               "D_IDENT_UNDEF");
    if (!address && !type)
        return check_fail(checker, syntax->place, "D_IDENT_UNDEF", "the kernel has no symbol %s", syntax->text);

    const struct symbol *declared = scope_find_symbol(checker, SCOPE_GLOBAL, arena_format(checker->arena, "`%s", name));
    type = declared ? declared->type : type ? type : &type_unsigned_long;
    struct node *pointer = node_integer(checker, type_pointer_to(checker->arena, type), address, syntax->place);
    struct node *node = node_over(checker, NODE_DEREFERENCE, type, pointer);
    node->is_read_only = true;
    return node;
}

static struct node *check_builtin(struct checker *checker, const struct syntax *syntax)
{
    const char *name = syntax->text;
    if (is_numbered_argument(name))
        return argument_node(checker, name[3] - '0', syntax->place);
    if (string_equals(name, "NULL"))
        return node_integer(checker, &type_int, 0, syntax->place);
    if (is_builtin_array(name))
        return check_fail(checker, syntax->place, "D_IDENT_BADREF", "%s is an array, and needs an index", name);
    return call_subroutine(checker, subroutine_find(&builtin_variables, name), &(struct syntax_list){0}, syntax->place);
}

static struct node *variable_node(struct checker *checker, struct variable *variable, struct place place)
{
    struct node *node = node_new(checker, NODE_VARIABLE, variable->type, place);
    node->variable = variable;
    return node;
}

static bool takes_keys(const struct symbol *symbol)
{
    if (symbol->kind == SYMBOL_INLINE)
        return symbol->item->declarators.items[0].type->kind == TYPE_SYNTAX_TUPLE;
    return symbol->variable && symbol->variable->keys.count;
}

struct node *check_name(struct checker *checker, const struct syntax *syntax)
{
    if (syntax->scope == SCOPE_GLOBAL) {
        struct node *bound = find_binding(checker, syntax);
        if (bound)
            return bound;
        if (is_builtin_name(syntax->text))
            return check_builtin(checker, syntax);
        if (string_equals(syntax->text, MANY_TARGETS))
            return check_fail(checker, syntax->place, "D_IDENT_BADREF",
                              "$target stands for many processes here, and can only be compared with pid");
        if (strstr(syntax->text, "``"))
            return check_program_global(checker, syntax);
        if (strchr(syntax->text, '`'))
            return check_kernel_symbol(checker, syntax);
    }
    const struct symbol *symbol = scope_find_symbol(checker, syntax->scope, syntax->text);
    if (!symbol && syntax->scope == SCOPE_GLOBAL && subroutine_find(&builtin_variables, syntax->text)) {
        checker->state.yielding_builtin = subroutine_find(&builtin_variables, syntax->text);
        return check_builtin(checker, syntax);
    }
    if (!symbol && is_locals(syntax))
        return check_fail(checker, syntax->place, "D_IDENT_UNDEF",
                          "locals needs a variable's name, as in locals.count");
    if (!symbol)
        return declare_if_unmatched(checker, syntax) ?: undefined(checker, syntax);
    if (takes_keys(symbol))
        return check_fail(checker, syntax->place, "D_IDENT_BADREF", "%s is an associative array, and needs a key",
                          syntax->text);
    if (symbol->kind == SYMBOL_INLINE)
        return expand_inline(checker, symbol, syntax);
    if (symbol->kind == SYMBOL_CONSTANT)
        return node_integer(checker, symbol->type, symbol->value, syntax->place);
    return variable_node(checker, symbol->variable, syntax->place);
}

static struct node *check_builtin_element(struct checker *checker, const struct syntax *syntax)
{
    const char *name = syntax->left->text;
    if (syntax->list.count != 1)
        return check_fail(checker, syntax->place, "D_PROTO_LEN", "%s takes one index", name);
    const struct node *index = check_expression(checker, syntax->list.items[0]);
    if (index->kind != NODE_INTEGER)
        return check_fail(checker, index->place, "D_PROTO_ARG", "the index of %s must be an integer constant", name);
    if (string_equals(name, "args"))
        return check_typed_argument(checker, index->value, syntax->place);
    if (index->value >= USER_REGISTER_COUNT)
        return check_fail(checker, index->place, "D_REGS_IDX",
                          "there is no such register; use a constant such as " USER_REGISTER_EXAMPLE);
    return call_subroutine(checker, &builtin_user_register, &syntax->list, syntax->place);
}

/* Integer keys all take a word, so a key whose type was never declared is not cut down to that of its first use. */
static struct node *match_key(struct checker *checker, struct node *key, struct field *field, bool declared)
{
    if (!declared && type_is_scalar(key->type) && field->kind == FIELD_INTEGER &&
        type_is_integer(key->type) == type_is_integer(field->type)) {
        if (type_size(key->type) > field->size)
            *field = node_field(key);
        return key;
    }
    if (key->kind == NODE_STACK || key->kind == NODE_SYMBOL)
        return key->field == field->kind ? key : NULL;
    return convert_implicitly(checker, key, field->type);
}

void check_keys(struct checker *checker, const struct syntax *use, struct fields *keys, bool first, bool declared,
                struct nodes *out)
{
    const struct syntax_list *written = &use->list;
    const char *name = use->kind == SYNTAX_INDEX ? use->left->text : use->text;
    if (!first && written->count != keys->count)
        check_fail(checker, use->place, "D_PROTO_LEN", "%s has %zu key%s elsewhere, and %zu here", name, keys->count,
                   keys->count == 1 ? "" : "s", written->count);
    for (size_t index = 0; index < written->count && !checker->error; index++) {
        struct node *key = check_expression(checker, written->items[index]);
        bool is_traced_only = key->kind == NODE_STACK || key->kind == NODE_SYMBOL;
        if (type_kind(key->type) == TYPE_VOID || !type_is_complete(key->type) || (is_traced_only && name[0] != '@'))
            check_fail(checker, key->place, "D_KEY_TYPE", "%s cannot be a key of %s", node_type_name(checker, key),
                       name);
        if (type_kind(key->type) == TYPE_ARRAY && type_is_text(key->type))
            key = convert_to_string(checker, key);
        if (name[0] == '@')
            key = convert_scalar(checker, key, type_shown(key->type));
        if (first)
            VECTOR_PUSH(checker->arena, keys, node_field(key));

        struct field *field = &keys->items[index];
        struct node *matched = match_key(checker, key, field, declared);
        if (!matched)
            matched = check_fail(checker, key->place, "D_PROTO_ARG", "key %zu of %s is %s elsewhere, and %s here",
                                 index + 1, name, type_name(checker->arena, field->type), node_type_name(checker, key));
        if (field->kind != FIELD_INTEGER)
            field->size = larger(field->size, node_field(matched).size);
        VECTOR_PUSH(checker->arena, out, matched);
    }
}

static bool is_plain_name(struct checker *checker, const struct syntax *syntax)
{
    return syntax->kind == SYNTAX_NAME &&
           (syntax->scope != SCOPE_GLOBAL ||
            (!is_builtin_name(syntax->text) && !strchr(syntax->text, '`') && !find_binding(checker, syntax)));
}

struct node *check_index(struct checker *checker, const struct syntax *syntax)
{
    const struct syntax *left = syntax->left;
    if (left->kind == SYNTAX_NAME && left->scope == SCOPE_GLOBAL && is_builtin_array(left->text))
        return check_builtin_element(checker, syntax);
    const struct symbol *symbol =
        is_plain_name(checker, left) ? scope_find_symbol(checker, left->scope, left->text) : NULL;
    if (!symbol || !takes_keys(symbol))
        return stand_in_for_symbol(checker, syntax) ?: (symbol ? NULL : declare_if_unmatched(checker, syntax)) ?: check_element(checker, syntax);
    if (symbol->kind == SYMBOL_INLINE)
        return expand_inline(checker, symbol, syntax);
    struct node *node = variable_node(checker, symbol->variable, syntax->place);
    check_keys(checker, syntax, &symbol->variable->keys, false, symbol->variable->is_declared, &node->list);
    return node;
}

/* Assigning to a name from a library makes a variable that hides it, so that a library that grows breaks no script. */
bool names_new_variable(struct checker *checker, const struct syntax *syntax)
{
    const struct syntax *name = syntax->kind == SYNTAX_INDEX ? syntax->left : syntax;
    return is_plain_name(checker, name) && !table_get(&checker->scope->symbols[name->scope], name->text);
}

struct node *check_target(struct checker *checker, const struct syntax *syntax, const struct type *type)
{
    checker->target = syntax;
    if (!names_new_variable(checker, syntax))
        return check_expression(checker, syntax);
    if (syntax->kind == SYNTAX_NAME)
        return variable_node(checker, scope_add_variable(checker, syntax->scope, syntax->text, type), syntax->place);
    if (syntax->left->scope == SCOPE_CLAUSE)
        return check_fail(checker, syntax->place, "D_ARR_LOCAL", "a this-> variable cannot be an associative array");

    struct fields keys = {0};
    struct nodes values = {0};
    check_keys(checker, syntax, &keys, true, false, &values);
    struct node *node = variable_node(
        checker, scope_add_variable(checker, syntax->left->scope, syntax->left->text, type), syntax->place);
    node->variable->keys = keys;
    node->list = values;
    return node;
}

void declare_if_new_array(struct checker *checker, const struct syntax *syntax)
{
    if (syntax->kind == SYNTAX_INDEX && syntax->left->scope == SCOPE_GLOBAL && names_new_variable(checker, syntax) &&
        !scope_find_symbol(checker, SCOPE_GLOBAL, syntax->left->text))
        check_target(checker, syntax, builtin_typedef("int64_t"));
}

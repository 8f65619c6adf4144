/* Where names are looked up: the script, then what is built in, then the library, then the kernel. */
#include "lang/check/checker.h"

#include "base/text.h"

#include <string.h>

struct symbol *scope_find_symbol(struct checker *checker, enum variable_scope where, const char *name)
{
    struct symbol *symbol = table_get(&checker->scope->symbols[where], name);
    if (symbol)
        return symbol;
    if (where == SCOPE_GLOBAL)
        library_declare_symbol(checker, name);
    return where == SCOPE_GLOBAL ? table_get(&checker->library.scope.symbols[where], name) : NULL;
}

struct symbol *scope_add_symbol(struct checker *checker, enum variable_scope where, const char *name,
                                enum symbol_kind kind, const struct type *type)
{
    struct symbol *symbol = ARENA_NEW(checker->arena, struct symbol);
    *symbol = (struct symbol){.kind = kind, .type = type, .home = checker->scope};
    table_put(&checker->scope->symbols[where], checker->arena, name, symbol);
    return symbol;
}

struct variable *scope_add_variable(struct checker *checker, enum variable_scope where, const char *name,
                                    const struct type *type)
{
    static const char *const prefixes[] = {[SCOPE_GLOBAL] = "", [SCOPE_THREAD] = "self->", [SCOPE_CLAUSE] = "this->"};
    struct variable *variable = ARENA_NEW(checker->arena, struct variable);
    *variable = (struct variable){.name = arena_format(checker->arena, "%s%s", prefixes[where], name),
                                  .scope = where,
                                  .type = type,
                                  .index = checker->program->variables.count};
    VECTOR_PUSH(checker->arena, &checker->program->variables, variable);
    scope_add_symbol(checker, where, name, SYMBOL_VARIABLE, type)->variable = variable;
    return variable;
}

const char *scope_type_key(struct checker *checker, enum type_kind kind, const char *name)
{
    return type_name(checker->arena, &(struct type){.kind = kind, .name = name});
}

const char *split_module(struct checker *checker, const char *scoped, const char **module)
{
    const char *quote = strrchr(scoped, '`');
    *module = quote && quote > scoped ? arena_copy(checker->arena, scoped, quote - scoped) : NULL;
    return quote ? quote + 1 : scoped;
}

static const struct type *find_in_d(struct checker *checker, enum type_kind kind, const char *name)
{
    const char *key = scope_type_key(checker, kind, name);
    const struct type *type = table_get(&checker->scope->types, key);
    if (!type && kind == TYPE_TYPEDEF)
        type = string_equals(name, "string") ? checker->program->string_type : builtin_typedef(name);
    if (type)
        return type;
    library_declare_type(checker, key);
    return table_get(&checker->library.scope.types, key);
}

const struct type *scope_find_type(struct checker *checker, enum type_kind kind, const char *name, struct place place)
{
    const char *module = NULL;
    const char *bare = split_module(checker, name, &module);
    bool ours_only = module && (string_equals(module, "D") || string_equals(module, "C"));
    const struct type *type = bare == name || ours_only ? find_in_d(checker, kind, bare) : NULL;
    if (!type && !ours_only) {
        const struct environment *environment = checker->environment;
        struct error *error = environment->find_type(environment->context, module, kind, bare, &type);
        check_keep(checker, error_prefix(error, "cannot look up the type %s", name), place, "D_SYNTAX");
    }
    return type;
}

bool scope_names_type(void *context, const char *name)
{
    struct checker *checker = context;
    if (builtin_typedef(name))
        return true;
    if (is_builtin_name(name))
        return false;
    const char *module = NULL;
    const char *bare = split_module(checker, name, &module);
    const struct type *type = NULL;
    library_parse(checker);
    if (table_get(&checker->library.pending_types, name))
        return true;
    if (table_get(&checker->library.pending_symbols, name))
        return false;
    /* Without the kernel's types the name is taken for a value, and its use says what is missing. */
    error_free(checker->environment->find_type(checker->environment->context, module, TYPE_TYPEDEF, bare, &type));
    return type != NULL;
}

void spelling_consider_keys(struct spelling *spelling, const struct table *table)
{
    size_t position = 0;
    void *value = NULL;
    for (const char *key; (key = table_next(table, &position, &value));)
        spelling_consider(spelling, key);
}

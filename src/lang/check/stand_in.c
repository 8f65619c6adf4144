/* Names that the library supplies where the kernel or the compiler has none. Each goes by a prefix of its own there:
 *
 *     `freemem            inline __symbol_freemem
 *     strerror(n)         inline __subroutine_strerror[n]
 *     curthread->t_pri    the member of a translation to struct __members_task_struct */
#include "lang/check/checker.h"

#include "base/text.h"

static const struct symbol *find_inline(struct checker *checker, const char *prefix, const char *name, bool has_keys)
{
    const struct symbol *symbol =
        scope_find_symbol(checker, SCOPE_GLOBAL, arena_format(checker->arena, "%s%s", prefix, name));
    if (!symbol || symbol->kind != SYMBOL_INLINE)
        return NULL;
    return (symbol->item->declarators.items[0].type->kind == TYPE_SYNTAX_TUPLE) == has_keys ? symbol : NULL;
}

struct node *stand_in_for_symbol(struct checker *checker, const struct syntax *use)
{
    const struct syntax *name = use->kind == SYNTAX_INDEX ? use->left : use;
    if (name->kind != SYNTAX_NAME || name->scope != SCOPE_GLOBAL || name->text[0] != '`')
        return NULL;
    const struct symbol *symbol = find_inline(checker, "__symbol_", name->text + 1, use != name);
    return symbol ? expand_inline(checker, symbol, use) : NULL;
}

struct node *stand_in_for_call(struct checker *checker, const struct syntax *call)
{
    const struct symbol *symbol = find_inline(checker, "__subroutine_", call->left->text, true);
    if (!symbol)
        return NULL;
    size_t count = symbol->item->declarators.items[0].type->list.count;
    if (!check_argument_count(checker, call, count, count))
        return node_integer(checker, &type_int, 1, call->place);
    struct syntax use = *call;
    use.kind = SYNTAX_INDEX;
    return expand_inline(checker, symbol, &use);
}

struct node *stand_in_for_member(struct checker *checker, struct node *pointer, const struct syntax *use)
{
    const struct type *record = type_resolve(type_resolve(pointer->type)->target);
    if (!record->is_foreign || !record->name || type_find_member(record, use->text, &(struct member){0}))
        return NULL;
    const char *tag = arena_format(checker->arena, "D`__members_%s", record->name);
    const struct type *members = scope_find_type(checker, TYPE_STRUCT, tag, use->place);
    if (!members || !type_find_member(members, use->text, &(struct member){0}))
        return NULL;
    return translate_member(checker, translate(checker, members, pointer, use->place), use->text, use->place);
}

/* pageflags`PG_locked. The values of the kernel's enumerators differ from one build to the next. */
struct node *stand_in_for_enumerator(struct checker *checker, const char *tag, const char *name, struct place place)
{
    const struct environment *environment = checker->environment;
    const struct type *type = NULL;
    if (tag && !environment->has_module(environment->context, tag))
        error_free(environment->find_type(environment->context, "vmlinux", TYPE_ENUM, tag, &type));
    if (type)
        VECTOR_EACH(enumerator, &type->enumerators)
            if (string_equals(enumerator->name, name))
                return node_integer(checker, &type_long, enumerator->value, place);
    return NULL;
}

#include "lang/check/key_names.h"

#include "base/text.h"

#include <inttypes.h>
#include <string.h>

/* The variable or member that the value comes from; failing that, the function; or NULL. */
static const char *name_of(struct arena *arena, const struct syntax *syntax)
{
    switch (syntax->kind) {
    case SYNTAX_NAME:
    case SYNTAX_DOT:
    case SYNTAX_ARROW:
        return strrchr(syntax->text, '`') ? strrchr(syntax->text, '`') + 1 : syntax->text;
    case SYNTAX_INDEX:
        if (string_equals(name_of(arena, syntax->left) ?: "", "args") && syntax->list.count &&
            syntax->list.items[0]->kind == SYNTAX_INTEGER)
            return arena_format(arena, "arg%" PRIu64, syntax->list.items[0]->value);
        return name_of(arena, syntax->left);
    case SYNTAX_CALL:
        return (syntax->list.count ? name_of(arena, syntax->list.items[0]) : NULL) ?: name_of(arena, syntax->left);
    case SYNTAX_CAST:
    case SYNTAX_STRINGOF:
    case SYNTAX_DEREFERENCE:
        return name_of(arena, syntax->left);
    default:
        return NULL;
    }
}

void name_keys_by_expressions(struct checker *checker, const struct syntax *left, struct aggregation *aggregation)
{
    for (size_t index = 0; index < aggregation->keys.count && !checker->error; index++) {
        const struct syntax *key = left->list.items[index];
        bool is_code = aggregation->keys.items[index].kind >= FIELD_STACK && key->kind == SYNTAX_CALL;
        const char *name = name_of(checker->arena, is_code ? key->left : key);
        VECTOR_PUSH(checker->arena, &aggregation->key_names, name ?: arena_format(checker->arena, "key%zu", index + 1));
    }
}

void name_keys_by_pragmas(struct checker *checker, const struct parsed_file *file)
{
    VECTOR_EACH(pragma, &file->labels) {
        struct aggregation *aggregation = table_get(&checker->aggregations, pragma->aggregation);
        size_t count = aggregation ? aggregation->keys.count : 0;
        if (!aggregation && !table_get(&checker->passed_over, pragma->aggregation))
            check_fail(checker, pragma->place, "D_PRAGMA_INVAL", "no clause assigns to %s", pragma->aggregation);
        else if (aggregation && count != pragma->names.count)
            check_fail(checker, pragma->place, "D_PRAGMA_INVAL", "%s has %zu key%s, and this names %zu",
                       pragma->aggregation, count, count == 1 ? "" : "s", pragma->names.count);
        else if (aggregation)
            aggregation->key_names = pragma->names;
    }
}

/* Under -Z, a clause that uses args[] may match no probe. It has no types then, and is not compiled. The rest of the
 * script may still use what it assigns. */
#include "lang/check/checker.h"

static const struct syntax *name_of(const struct syntax *target)
{
    return target->kind == SYNTAX_INDEX ? target->left : target;
}

void note_unmatched(struct checker *checker, const struct syntax *statement)
{
    if (!statement)
        return;
    if (statement->kind == SYNTAX_ASSIGN || statement->kind == SYNTAX_PREFIX || statement->kind == SYNTAX_POSTFIX) {
        const struct syntax *name = name_of(statement->left);
        if ((name->kind == SYNTAX_NAME || name->kind == SYNTAX_AGGREGATION) &&
            !table_get(&checker->unmatched[name->scope], name->text))
            table_put(&checker->unmatched[name->scope], checker->arena, name->text, statement);
        note_unmatched(checker, statement->right);
    } else if (statement->kind == SYNTAX_BLOCK) {
        VECTOR_EACH(each, &statement->list)
            note_unmatched(checker, *each);
    } else if (statement->kind == SYNTAX_IF || statement->kind == SYNTAX_CONDITIONAL) {
        note_unmatched(checker, statement->left);
        note_unmatched(checker, statement->right);
    }
}

/* A string if the value is plainly one. Anything else is never more than zero, which an int64_t holds. */
static const struct type *type_given(struct checker *checker, const struct syntax *value)
{
    const struct type *number = builtin_typedef("int64_t");
    if (!value)
        return number;
    const struct subroutine *called =
        value->kind == SYNTAX_CALL ? subroutine_find(&builtin_subroutines, value->left->text) : NULL;
    if (value->kind == SYNTAX_STRINGOF || (called && called->returns == VALUE_STRING))
        return checker->program->string_type;
    if (value->kind != SYNTAX_NAME && value->kind != SYNTAX_STRING)
        return number;
    const struct subroutine *builtin = subroutine_find(&builtin_variables, value->text);
    return value->kind == SYNTAX_STRING || (builtin && builtin->returns == VALUE_STRING) ? checker->program->string_type
                                                                                         : number;
}

struct node *declare_if_unmatched(struct checker *checker, const struct syntax *use)
{
    const struct syntax *name = name_of(use);
    const struct syntax *statement = name->kind == SYNTAX_NAME && checker->scope == &checker->script
                                         ? table_get(&checker->unmatched[name->scope], name->text)
                                         : NULL;
    if (!statement || statement->left->kind != use->kind || !names_new_variable(checker, use))
        return NULL;
    return check_target(checker, use, type_given(checker, statement->right));
}

static bool is_unmatched_aggregation(const struct checker *checker, const struct syntax *argument)
{
    return argument->kind == SYNTAX_AGGREGATION && table_get(&checker->unmatched[argument->scope], argument->text) &&
           !table_get(&checker->aggregations, argument->text);
}

/* Beside a real aggregation, an empty one is a column of zeroes, and takes the other's keys. */
static void declare_beside(struct checker *checker, const char *name, const struct aggregation *other)
{
    struct aggregation *empty = ARENA_NEW(checker->arena, struct aggregation);
    *empty = (struct aggregation){.index = checker->program->aggregations.count, .name = name};
    const struct syntax *statement = table_get(&checker->unmatched[SCOPE_GLOBAL], name);
    bool counts = statement->right && statement->right->kind == SYNTAX_CALL && !statement->right->list.count;
    empty->function = counts ? AGGREGATE_COUNT : AGGREGATE_SUM;
    VECTOR_EACH(key, &other->keys)
        VECTOR_PUSH(checker->arena, &empty->keys, *key);
    table_put(&checker->aggregations, checker->arena, name, empty);
    VECTOR_PUSH(checker->arena, &checker->program->aggregations, empty);
}

bool acts_only_on_unmatched(struct checker *checker, const struct syntax *call)
{
    const struct aggregation *real = NULL;
    VECTOR_EACH(argument, &call->list) {
        if ((*argument)->kind != SYNTAX_AGGREGATION || is_unmatched_aggregation(checker, *argument))
            continue;
        real = table_get(&checker->aggregations, (*argument)->text);
        if (!real)
            return false;
    }
    bool is_empty = false;
    VECTOR_EACH(argument, &call->list) {
        if (!is_unmatched_aggregation(checker, *argument))
            continue;
        if (real)
            declare_beside(checker, (*argument)->text, real);
        else
            table_put(&checker->passed_over, checker->arena, (*argument)->text, *argument);
        is_empty = !real;
    }
    return is_empty;
}

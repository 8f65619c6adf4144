#include "trace/process_variables.h"

#include "lang/builtin.h"

enum use {
    USED_IN_PROCESS = 1,
    USED_ELSEWHERE = 2,
    CHANGED_LATE = 4, /* other than by BEGIN */
    KEYED_OTHERWISE = 8,
};

/* Of the clause in hand, or of a variable */
typedef unsigned uses;

static bool is_pid(const struct node *node)
{
    while (node->kind == NODE_CONVERT)
        node = node->left;
    return node->kind == NODE_CALL && string_equals(node->subroutine->name, "pid");
}

/* A string's address can be stored through, as any other's can. */
static void note_uses(const struct node *node, uses clause, bool is_changed, uses *by_variable)
{
    if (!node)
        return;
    if (node->kind == NODE_VARIABLE)
        by_variable[node->variable->index] |= (is_changed ? clause : clause & ~CHANGED_LATE) |
                                              (node->list.count && is_pid(node->list.items[0]) ? 0 : KEYED_OTHERWISE);
    bool changes = node->kind == NODE_ASSIGN || node->kind == NODE_UPDATE || node->kind == NODE_ADDRESS ||
                   (node->kind == NODE_CONVERT && type_is_pointer(node->type) && !type_is_scalar(node->left->type)) ||
                   (is_changed && (node->kind == NODE_MEMBER || node->kind == NODE_ELEMENT));
    note_uses(node->left, clause, changes, by_variable);
    note_uses(node->right, clause, false, by_variable);
    note_uses(node->condition, clause, false, by_variable);
    VECTOR_EACH(part, &node->list)
        note_uses(*part, clause, false, by_variable);
}

static uses *find_clause_uses(const struct plan *plan, struct arena *arena)
{
    uses *by_clause = ARENA_ARRAY(arena, uses, plan->compilation->program->clauses.count);
    VECTOR_EACH(enabled, &plan->probes) {
        uses use = enabled_is_in_process(*enabled) ? USED_IN_PROCESS | CHANGED_LATE
                   : *enabled == plan->error       ? USED_IN_PROCESS | USED_ELSEWHERE | CHANGED_LATE
                   : *enabled == plan->begin       ? USED_ELSEWHERE
                                                   : USED_ELSEWHERE | CHANGED_LATE;
        VECTOR_EACH(clause, &(*enabled)->clauses)
            by_clause[*clause] |= use;
    }
    return by_clause;
}

const bool *process_variables_find(const struct plan *plan, const struct engine_split *split, struct arena *arena)
{
    const struct compilation *compilation = plan->compilation;
    const struct program *program = compilation->program;
    if (program->needs & NEED_SPECULATION || split->shares_globals || sharing_is_on(&split->sharing))
        return NULL;
    const uses *by_clause = find_clause_uses(plan, arena);
    uses *by_variable = ARENA_ARRAY(arena, uses, program->variables.count);
    VECTOR_EACH(clause, &program->clauses) {
        note_uses((*clause)->predicate, by_clause[(*clause)->index], false, by_variable);
        note_uses((*clause)->body, by_clause[(*clause)->index], false, by_variable);
    }
    bool *is_by_process = ARENA_ARRAY(arena, bool, program->variables.count + 1);
    VECTOR_EACH(each, &program->variables) {
        const struct variable *variable = *each;
        uses use = by_variable[variable->index];
        if (variable->scope != SCOPE_GLOBAL || !(use & USED_IN_PROCESS))
            continue;
        is_by_process[variable->index] = variable->keys.count;
        if (variable->keys.count ? use & (USED_ELSEWHERE | KEYED_OTHERWISE) || !type_is_scalar(variable->type)
                                 : use & CHANGED_LATE)
            return NULL;
    }
    return is_by_process;
}

const bool *process_variables_named(const struct program *program, const char *const *names, struct arena *arena)
{
    bool *is_named = names ? ARENA_ARRAY(arena, bool, program->variables.count) : NULL;
    for (; names && *names; names++)
        VECTOR_EACH(variable, &program->variables)
            is_named[(*variable)->index] |= (*variable)->keys.count && string_equals((*variable)->name, *names);
    return is_named;
}

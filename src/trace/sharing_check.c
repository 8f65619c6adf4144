#include "trace/sharing_check.h"

#include "engine/process/engine.h"

/* What a value may depend on. */
enum taint {
    TAINT_OWN = 1,     /* the thread in which the probe fires, or its process */
    TAINT_SECRET = 2,  /* the kernel's memory, or another process */
    TAINT_HOSTILE = 4, /* shared memory */
};

/* The clauses are gone through until what is known of the variables stops changing. */
struct check {
    const struct plan *plan;
    const struct engine_split *split;
    struct arena *arena;
    unsigned *taints;      /* by variable */
    bool *is_set_anywhere; /* by variable: a self-> one that a thread of another process may have */
    unsigned *bindings;    /* by the number of a NODE_LET */
    unsigned memory;       /* of all that is stored through pointers */
    bool has_changed;
    const char *danger;

    /* Of the clause in hand */
    bool has_own_arguments; /* they are those of a system call */
    bool is_impersonal;     /* it is for BEGIN, END or tick, whose firing tells nothing of any process */
    bool is_confined;       /* its predicate holds only in the traced processes */
    unsigned control;       /* of what decides whether the node in hand is evaluated */
};

static unsigned taint_of(struct check *check, const struct node *node);

static void add_taint(struct check *check, unsigned *known, unsigned taint)
{
    check->has_changed |= (taint & ~*known) != 0;
    *known |= taint;
}

static void refuse(struct check *check, const struct node *node, const char *words, const char *name)
{
    struct position position = place_position(node->place);
    if (!check->danger)
        check->danger = arena_format(check->arena, "at %s:%u a probe in the kernel %s%s", position.file, position.line,
                                     words, name);
}

static bool is_traced(const struct check *check, uint64_t process)
{
    VECTOR_EACH(set, &check->split->sets)
        if ((uint64_t)(*set)->root == process)
            return true;
    return false;
}

/* A conversion of 0 gives 0, and no conversion makes the id of one process into another's. */
static const struct node *without_widening(const struct node *node)
{
    while (node->kind == NODE_CONVERT && type_is_scalar(node->left->type) && type_is_scalar(node->type) &&
           type_size(node->type) >= type_size(node->left->type))
        node = node->left;
    return node;
}

static bool is_zero(const struct node *node)
{
    node = node->kind == NODE_CONVERT ? node->left : node;
    return node->kind == NODE_INTEGER && !node->value;
}

static bool is_set_only_there(const struct check *check, const struct node *node)
{
    return node->kind == NODE_VARIABLE && node->variable->scope == SCOPE_THREAD &&
           !check->is_set_anywhere[node->variable->index];
}

static bool comparison_confines(const struct check *check, enum operation operation, const struct node *left,
                                const struct node *right)
{
    if (operation != OPERATION_EQUAL)
        return is_set_only_there(check, left) && is_zero(right);
    bool is_pid = left->kind == NODE_CALL && string_equals(left->subroutine->name, "pid");
    return right->kind == NODE_INTEGER &&
           (is_pid ? is_traced(check, right->value) : is_set_only_there(check, left) && right->value);
}

/* Whether it can be true only in a traced process. */
static bool confines(const struct check *check, const struct node *node)
{
    node = without_widening(node);
    if (node->kind != NODE_BINARY)
        return is_set_only_there(check, node);
    if (node->operation == OPERATION_AND)
        return confines(check, node->left) || confines(check, node->right);
    if (node->operation == OPERATION_OR)
        return confines(check, node->left) && confines(check, node->right);
    const struct node *left = without_widening(node->left);
    const struct node *right = without_widening(node->right);
    bool is_strict = node->operation == OPERATION_EQUAL || node->operation == OPERATION_NOT_EQUAL ||
                     node->operation == OPERATION_GREATER || node->operation == OPERATION_LESS;
    return is_strict && (comparison_confines(check, node->operation, left, right) ||
                         comparison_confines(check, node->operation, right, left));
}

/* What a value depends on, once it is where other threads can read it. */
static unsigned as_global(const struct check *check, unsigned taint)
{
    taint |= check->control | (check->is_impersonal ? 0 : TAINT_OWN);
    return (taint & ~TAINT_OWN) | (taint & TAINT_OWN && !check->is_confined ? TAINT_SECRET : 0);
}

static void reveal(struct check *check, const struct node *node, unsigned taint, const char *name)
{
    if (taint & TAINT_SECRET)
        refuse(check, node, "could let the process learn of the kernel or of other processes through ", name);
}

static void use_as_address(struct check *check, const struct node *node, unsigned taint, bool is_in_process)
{
    if (taint & TAINT_HOSTILE && !(is_in_process && check->is_confined))
        refuse(check, node, "reads at an address that the process could choose", "");
}

static unsigned taint_of_all(struct check *check, const struct nodes *nodes)
{
    unsigned taint = 0;
    VECTOR_EACH(node, nodes)
        taint |= taint_of(check, *node);
    return taint;
}

static void store_variable(struct check *check, const struct node *node, unsigned taint, bool is_freeing)
{
    const struct variable *variable = node->variable;
    taint = variable->scope == SCOPE_GLOBAL ? as_global(check, taint) : taint | check->control;
    if (check->split->sharing.variables[variable->index])
        reveal(check, node, taint, variable->name);
    add_taint(check, &check->taints[variable->index], taint);
    if (!check->is_confined && !is_freeing && !check->is_set_anywhere[variable->index])
        check->has_changed = check->is_set_anywhere[variable->index] = true;
}

static void store(struct check *check, const struct node *node, unsigned taint, bool is_freeing)
{
    if (node->kind == NODE_VARIABLE)
        store_variable(check, node, taint | taint_of_all(check, &node->list), is_freeing);
    else if (node->kind == NODE_MEMBER || node->kind == NODE_ELEMENT)
        store(check, node->left, taint | (node->kind == NODE_ELEMENT ? taint_of(check, node->right) : 0), false);
    else
        add_taint(check, &check->memory, taint | taint_of(check, node));
}

/* A pointer to a plain variable can be stored through. One to a dynamic variable leads to a copy. */
static void expose(struct check *check, const struct node *node)
{
    if (node->kind == NODE_VARIABLE && !variable_is_dynamic(node->variable))
        add_taint(check, &check->taints[node->variable->index], check->memory | TAINT_SECRET);
    else if (node->kind == NODE_MEMBER || node->kind == NODE_ELEMENT)
        expose(check, node->left);
}

static bool is_own_copy(const struct node *pointer)
{
    pointer = without_widening(pointer);
    return pointer->kind == NODE_CALL && string_equals(pointer->subroutine->name, "copyin");
}

static unsigned read_through(struct check *check, const struct node *node, const struct node *pointer)
{
    unsigned taint = taint_of(check, pointer);
    bool is_in_process = type_resolve(pointer->type)->is_userland;
    if (is_own_copy(pointer))
        return taint;
    use_as_address(check, node, taint, is_in_process);
    return taint | (is_in_process ? TAINT_OWN : TAINT_SECRET | check->memory);
}

static unsigned taint_of_call(struct check *check, const struct node *node)
{
    const struct subroutine *subroutine = node->subroutine;
    unsigned taint = 0;
    for (size_t index = 0; index < node->list.count; index++) {
        enum value_class takes = subroutine->takes[index];
        const struct node *argument = node->list.items[index];
        bool is_pointer = takes == VALUE_POINTER || takes == VALUE_SOURCE || takes == VALUE_IPV6;
        unsigned its = is_pointer ? read_through(check, node, argument) : taint_of(check, argument);
        if (takes == VALUE_ADDRESS)
            use_as_address(check, node, its, true);
        taint |= its;
    }
    if (subroutine->returns == VALUE_NONE && !(subroutine->needs & NEED_SPECULATION))
        add_taint(check, &check->memory, taint);
    if (subroutine->destructive && (taint | check->control) & TAINT_HOSTILE && !check->is_confined)
        refuse(check, node, "lets the process decide on a call of ", subroutine->name);
    if (subroutine->needs & NEED_SPECULATION && check->split->sharing.has_speculations) {
        reveal(check, node, as_global(check, taint), "a speculation");
        taint |= TAINT_HOSTILE;
    }
    if (subroutine->needs & NEED_KERNEL_STACK || !process_engine_has(subroutine->runtime))
        return taint | TAINT_SECRET;
    bool is_time = string_equals(subroutine->name, "timestamp") || string_equals(subroutine->name, "walltimestamp");
    bool is_pure = node->list.count && !(subroutine->needs & ~NEED_SPECULATION) && subroutine != &builtin_user_register;
    return taint | (is_time || is_pure ? 0 : TAINT_OWN) | (subroutine->needs & NEED_TOKENIZER ? TAINT_SECRET : 0);
}

static unsigned taint_of_choice(struct check *check, const struct node *condition, const struct node *if_true,
                                const struct node *if_false)
{
    unsigned outer = check->control;
    bool was_confined = check->is_confined;
    unsigned taint = taint_of(check, condition);
    check->control |= taint;
    taint |= taint_of(check, if_false);
    check->is_confined |= confines(check, condition);
    taint |= taint_of(check, if_true);
    check->is_confined = was_confined;
    check->control = outer;
    return taint;
}

static unsigned taint_of_conversion(struct check *check, const struct node *node)
{
    enum type_kind from = type_kind(node->left->type);
    if (type_kind(node->type) == TYPE_STRING && from != TYPE_ARRAY && from != TYPE_STRING && !is_zero(node->left))
        return read_through(check, node, node->left);
    unsigned taint = taint_of(check, node->left);
    if (from == TYPE_STRING && type_is_scalar(node->type)) {
        add_taint(check, &check->memory, taint);
        expose(check, node->left);
    }
    return taint;
}

static unsigned taint_of_parts(struct check *check, const struct node *node)
{
    return taint_of(check, node->left) | taint_of(check, node->right) | taint_of_all(check, &node->list);
}

/* What lies past a string's end was left by earlier firings. */
static unsigned taint_of(struct check *check, const struct node *node)
{
    if (!node)
        return 0;
    unsigned taint = 0;
    switch (node->kind) {
    case NODE_VARIABLE:
        return check->taints[node->variable->index] | taint_of_all(check, &node->list);
    case NODE_ARGUMENT:
        return check->has_own_arguments ? TAINT_OWN : TAINT_SECRET;
    case NODE_SOURCE_VALUE:
        return TAINT_OWN;
    case NODE_CALL:
        return taint_of_call(check, node);
    case NODE_BINARY:
        return node->operation == OPERATION_AND  ? taint_of_choice(check, node->left, node->right, NULL)
               : node->operation == OPERATION_OR ? taint_of_choice(check, node->left, NULL, node->right)
                                                 : taint_of_parts(check, node);
    case NODE_CONDITIONAL:
        return taint_of_choice(check, node->condition, node->left, node->right);
    case NODE_CONVERT:
        return taint_of_conversion(check, node);
    case NODE_ASSIGN:
    case NODE_UPDATE:
        taint = taint_of(check, node->right) | (node->kind == NODE_UPDATE ? taint_of(check, node->left) : 0);
        store(check, node->left, taint, node->kind == NODE_ASSIGN && is_zero(node->right));
        return taint;
    case NODE_DEREFERENCE:
        return read_through(check, node, node->left);
    case NODE_ELEMENT:
        return taint_of_parts(check, node) | (type_kind(node->left->type) == TYPE_STRING ? TAINT_SECRET : 0);
    case NODE_ADDRESS:
        expose(check, node->left);
        taint = taint_of(check, node->left);
        add_taint(check, &check->memory, taint);
        return taint;
    case NODE_LET:
        check->bindings[node->value] = taint_of(check, node->left);
        return taint_of(check, node->right);
    case NODE_BOUND:
        return check->bindings[node->value];
    case NODE_STACK:
        return node->field == FIELD_STACK ? TAINT_SECRET : TAINT_OWN;
    default:
        return taint_of_parts(check, node);
    }
}

static bool speculates(const struct node *node)
{
    if (!node)
        return false;
    VECTOR_EACH(part, &node->list)
        if (speculates(*part))
            return true;
    return node->kind == NODE_SPECULATE || speculates(node->left) || speculates(node->right);
}

static void check_clause(struct check *check, const struct clause *clause)
{
    check->is_confined = false;
    check->control = 0;
    check->control = taint_of(check, clause->predicate);
    check->is_confined = clause->predicate && confines(check, clause->predicate);
    unsigned taint = taint_of(check, clause->body);
    if (check->split->sharing.has_speculations && speculates(clause->body))
        reveal(check, clause->body, as_global(check, taint | TAINT_OWN), "a speculation");
}

struct clause_probes {
    bool is_in_kernel, has_other_arguments, is_personal;
};

static struct clause_probes *find_clause_probes(const struct check *check)
{
    struct clause_probes *all =
        ARENA_ARRAY(check->arena, struct clause_probes, check->plan->compilation->program->clauses.count);
    VECTOR_EACH(enabled, &check->split->kernel) {
        enum site_kind kind = enabled_kind(*enabled);
        VECTOR_EACH(index, &(*enabled)->clauses) {
            all[*index].is_in_kernel = true;
            all[*index].has_other_arguments |= kind != SITE_SYSCALL_ENTRY && kind != SITE_SYSCALL_RETURN;
            all[*index].is_personal |= kind == SITE_ERROR || !engine_split_can_run_in_tracer(*enabled);
        }
    }
    return all;
}

const char *sharing_find_danger(const struct plan *plan, const struct engine_split *split, struct arena *arena)
{
    const struct program *program = plan->compilation->program;
    struct check check = {plan,
                          split,
                          arena,
                          ARENA_ARRAY(arena, unsigned, program->variables.count),
                          ARENA_ARRAY(arena, bool, program->variables.count),
                          ARENA_ARRAY(arena, unsigned, program->let_count + 1),
                          .has_changed = true};
    for (size_t index = 0; index < program->variables.count; index++)
        check.taints[index] = split->sharing.variables[index] ? TAINT_HOSTILE : 0;
    const struct clause_probes *probes = find_clause_probes(&check);
    while (check.has_changed && !check.danger) {
        check.has_changed = false;
        VECTOR_EACH(clause, &program->clauses) {
            check.has_own_arguments = !probes[(*clause)->index].has_other_arguments;
            check.is_impersonal = !probes[(*clause)->index].is_personal;
            if (probes[(*clause)->index].is_in_kernel)
                check_clause(&check, *clause);
        }
    }
    return check.danger;
}

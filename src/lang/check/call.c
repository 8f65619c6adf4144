/* Calls, and the subroutines among them. */
#include "lang/check/checker.h"

#include "base/text.h"

static const struct type *class_type(struct checker *checker, enum value_class class, struct place place)
{
    switch (class) {
    case VALUE_NONE:
        return &type_void;
    case VALUE_INT:
        return &type_int;
    case VALUE_UNSIGNED:
        return &type_unsigned_int;
    case VALUE_UINT16:
        return builtin_typedef("uint16_t");
    case VALUE_INT64:
        return builtin_typedef("int64_t");
    case VALUE_UINT64:
        return builtin_typedef("uint64_t");
    case VALUE_ADDRESS:
        return builtin_typedef("uintptr_t");
    case VALUE_STRING:
    case VALUE_STRING_OR_NULL:
        return checker->program->string_type;
    case VALUE_TASK: {
        const struct type *task = scope_find_type(checker, TYPE_STRUCT, "`task_struct", place);
        return task ? type_pointer_to(checker->arena, task) : &type_void_pointer;
    }
    default:
        return &type_void_pointer;
    }
}

static struct node *convert_argument(struct checker *checker, struct node *node, enum value_class class,
                                     const struct type *type)
{
    if (class == VALUE_ADDRESS && type_is_pointer(node->type))
        return convert_scalar(checker, convert_array(checker, node), type);
    if ((class == VALUE_POINTER || class == VALUE_IPV6) && node_is_string(node))
        return NULL;
    if (class == VALUE_IPV6 && type_kind(node->type) == TYPE_POINTER) {
        uint64_t size = type_size(type_resolve(node->type)->target);
        if (size > 1 && size < 16)
            return NULL;
    }
    return convert_implicitly(checker, node, type);
}

struct node *check_argument(struct checker *checker, const char *function, const struct syntax_list *arguments,
                            size_t index, enum value_class class)
{
    struct node *node = check_expression(checker, arguments->items[index]);
    const struct type *type = class_type(checker, class, node->place);
    struct node *converted = convert_argument(checker, node, class, type);
    if (converted)
        return converted;
    const char *wanted = class == VALUE_ADDRESS  ? "an address"
                         : class == VALUE_IPV6   ? "a pointer to an IPv6 address"
                         : type_is_integer(type) ? "an integer"
                         : type_is_pointer(type) ? "a pointer"
                                                 : "a string";
    bool forgot_copy = type_kind(type) == TYPE_STRING && node->kind == NODE_ARGUMENT;
    return check_fail(checker, node->place, "D_PROTO_ARG", "argument %zu of %s() must be %s, not %s%s", index + 1,
                      function, wanted, node_type_name(checker, node),
                      forgot_copy ? "; copyinstr() reads a string from a process" : "");
}

bool check_argument_count(struct checker *checker, const struct syntax *call, size_t least, size_t most)
{
    size_t given = call->list.count;
    size_t wanted = given < least ? least : most;
    if (given < least || given > most)
        check_fail(checker, call->place, "D_PROTO_LEN", "%s() takes %s%zu argument%s, not %zu", call->left->text,
                   least == most   ? ""
                   : given < least ? "at least "
                                   : "at most ",
                   wanted, wanted == 1 ? "" : "s", given);
    return !checker->error;
}

void check_destructive(struct checker *checker, const char *name, struct place place)
{
    if (checker->state.speculates)
        check_fail(checker, place, "D_ACT_SPEC", "%s() is destructive, and cannot follow speculate()", name);
    if (!checker->options->destructive)
        check_fail(checker, place, "D_UNKNOWN",
                   "%s() is destructive; allow it with -w, or with #pragma D option destructive", name);
}

static size_t parameter_count(const struct subroutine *subroutine)
{
    size_t count = 0;
    while (count < SUBROUTINE_ARGUMENT_LIMIT && subroutine->takes[count] != VALUE_NONE)
        count++;
    return count;
}

static void check_allocation(struct checker *checker, const struct node *call)
{
    if (!(call->subroutine->needs & NEED_ALLOCA) || call->subroutine->returns != VALUE_POINTER)
        return;
    const struct node *size = call->list.items[call->list.count - 1];
    if (size->kind == NODE_INTEGER && size->value > checker->options->scratchsize)
        check_fail(checker, size->place, "D_ALLOCA_SIZE",
                   "a clause has %llu bytes of scratch memory; raise scratchsize",
                   (unsigned long long)checker->options->scratchsize);
}

struct node *call_subroutine(struct checker *checker, const struct subroutine *subroutine,
                             const struct syntax_list *arguments, struct place place)
{
    struct node *node = node_new(checker, NODE_CALL, class_type(checker, subroutine->returns, place), place);
    node->subroutine = subroutine;
    for (size_t index = 0; index < parameter_count(subroutine); index++) {
        enum value_class class = subroutine->takes[index];
        VECTOR_PUSH(checker->arena, &node->list,
                    index < arguments->count
                        ? check_argument(checker, subroutine->name, arguments, index, class)
                        : node_integer(checker, class_type(checker, class, place), subroutine->fallback, place));
    }
    if (subroutine->returns == VALUE_SAME)
        node->type = check_expression(checker, arguments->items[0])->type;
    if (subroutine->string_size)
        node->string_size = smaller(node->string_size, subroutine->string_size);
    if (subroutine->refusal)
        return check_fail(checker, place,
                          subroutine->destructive && checker->state.speculates ? "D_ACT_SPEC" : "D_UNKNOWN",
                          "%s is not available: %s", subroutine->name, subroutine->refusal);
    if (subroutine->destructive)
        check_destructive(checker, subroutine->name, place);
    check_allocation(checker, node);
    checker->program->needs |= subroutine->needs;
    return node;
}

static struct node *unknown_function(struct checker *checker, const struct syntax *name)
{
    struct spelling spelling = {.written = name->text};
    for (size_t index = 0; index < builtin_subroutines.count; index++)
        spelling_consider(&spelling, builtin_subroutines.rows[index].name);
    consider_action_names(&spelling);
    consider_aggregating_names(&spelling);
    return check_fail_spelling(checker, name->place, "D_FUNC_UNDEF", &spelling, "there is no function named %s",
                               name->text);
}

struct node *check_call(struct checker *checker, const struct syntax *syntax)
{
    const struct syntax *name = syntax->left;
    if (name->kind != SYNTAX_NAME || name->scope != SCOPE_GLOBAL)
        return check_fail(checker, name->place, "D_FUNC_IDENT", "only D's own functions can be called");
    if (is_aggregating_function(name->text))
        return check_fail(checker, syntax->place, "D_CG_EXPR",
                          "%s() must be assigned to an aggregation, as in @name = %s(...)", name->text, name->text);
    struct node *action = check_action(checker, syntax);
    if (action)
        return action;
    const struct subroutine *subroutine = subroutine_find(&builtin_subroutines, name->text);
    if (!subroutine)
        return stand_in_for_call(checker, syntax) ?: unknown_function(checker, name);
    return check_subroutine_call(checker, subroutine, syntax);
}

struct node *check_subroutine_call(struct checker *checker, const struct subroutine *subroutine,
                                   const struct syntax *call)
{
    size_t count = parameter_count(subroutine);
    if (!check_argument_count(checker, call, count - subroutine->last_is_optional, count))
        return node_integer(checker, &type_int, 1, call->place);
    return call_subroutine(checker, subroutine, &call->list, call->place);
}

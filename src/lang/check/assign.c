/* Assignments, which also declare a variable that is new. */
#include "lang/check/checker.h"

static bool check_writable(struct checker *checker, const struct syntax *syntax, const struct node *target)
{
    const struct node *root = target;
    while (root->kind == NODE_MEMBER || root->kind == NODE_ELEMENT)
        root = root->left;
    const struct syntax *left = syntax->left;
    bool is_named = left->kind == SYNTAX_NAME || (left->kind == SYNTAX_INDEX && left->left->kind == SYNTAX_NAME);
    bool is_object = root->kind == NODE_VARIABLE || root->kind == NODE_DEREFERENCE;
    if (root->is_read_only || (!is_object && is_named))
        check_fail(checker, left->place, "D_OP_WRITE", "%s cannot change what is read-only", syntax->text);
    else if (!is_object)
        check_fail(checker, left->place, "D_OP_LVAL", "%s needs a variable to change", syntax->text);
    else if (root->kind == NODE_DEREFERENCE && type_resolve(root->left->type)->is_userland)
        check_fail(checker, left->place, "D_OP_WRITE", "only copyout() can write to a process");
    else if (type_kind(target->type) == TYPE_ARRAY)
        check_fail(checker, left->place, "D_OP_ARRFUN", "an array cannot be assigned as a whole");
    return !checker->error;
}

/* The type of a variable whose first value is `value`. */
static const struct type *implied_type(struct checker *checker, const struct syntax *syntax, struct node *value)
{
    enum type_kind kind = type_kind(value->type);
    if (kind == TYPE_ARRAY)
        return type_is_text(value->type) ? checker->program->string_type : convert_array(checker, value)->type;
    if (kind == TYPE_VOID || kind == TYPE_STACK || kind == TYPE_SYMBOL || kind == TYPE_FUNCTION)
        return check_fail(checker, syntax->place, value->type == &type_void ? "D_OP_VOID" : "D_OP_DYN",
                          "%s cannot be kept in a variable", node_type_name(checker, value))
            ->type;
    return kind == TYPE_INTEGER && type_equals(value->type, &type_int) ? &type_wide_int : value->type;
}

static struct node *check_update(struct checker *checker, const struct syntax *syntax, struct node *target,
                                 struct node *value)
{
    enum operation operation = syntax->operation;
    bool additive = operation == OPERATION_ADD || operation == OPERATION_SUBTRACT;
    bool on_pointer = additive && type_kind(target->type) == TYPE_POINTER;
    if (!check_writable(checker, syntax, target))
        return target;
    if (additive && type_is_integer(target->type) && type_equals(value->type, &type_void_pointer))
        return check_fail(checker, syntax->place, "D_OP_VFPTR", "operator %s cannot take a void pointer", syntax->text);
    if (!(on_pointer || type_is_integer(target->type)) || !type_is_integer(value->type))
        return check_fail(checker, syntax->place,
                          !syntax->right ? "D_OP_SCALAR"
                          : additive     ? "D_OP_INCOMPAT"
                                         : "D_OP_INT",
                          "operator %s cannot take %s and %s", syntax->text, node_type_name(checker, target),
                          node_type_name(checker, value));

    struct node *node = node_over(checker, NODE_UPDATE, target->type, target);
    node->operation = operation;
    node->is_postfix = syntax->kind == SYNTAX_POSTFIX;
    if (on_pointer) {
        node->inner_type = target->type;
        node->right = pointer_step(checker, target, value);
    } else if (operation == OPERATION_SHIFT_LEFT || operation == OPERATION_SHIFT_RIGHT) {
        node->inner_type = type_promote(target->type);
        node->right = value;
    } else {
        node->inner_type =
            additive && target->type == &type_wide_int ? target->type : type_common(target->type, value->type);
        node->right = convert_scalar(checker, value, node->inner_type);
    }
    check_divisor(checker, operation, node->right);
    return node;
}

struct node *check_increment(struct checker *checker, const struct syntax *syntax)
{
    struct node *target = check_target(checker, syntax->left, builtin_typedef("int64_t"));
    return check_update(checker, syntax, target, node_integer(checker, &type_int, 1, syntax->place));
}

/* A declared int takes 32 bits as signed. A function that passes a negative int leaves the register's upper half zero.
 */
static struct node *as_given(struct checker *checker, struct node *value, const struct node *target)
{
    if (target->type != &type_wide_int || target->kind != NODE_VARIABLE || !target->variable->is_declared)
        return value;
    if (type_is_integer(value->type) && type_size(value->type) == sizeof(int32_t))
        return convert_scalar(checker, value, &type_int);
    if (value->kind != NODE_ARGUMENT)
        return value;
    struct node *call = call_subroutine(checker, &builtin_register_int, &(struct syntax_list){0}, value->place);
    call->list.items[0] = value;
    return call;
}

struct node *check_assign(struct checker *checker, const struct syntax *syntax)
{
    if (aggregation_at_root(syntax->left))
        return check_aggregate(checker, syntax);
    struct node *value = check_expression(checker, syntax->right);
    bool is_new = names_new_variable(checker, syntax->left);
    if (syntax->operation != OPERATION_NONE) {
        if (is_new && !type_is_integer(value->type))
            return check_fail(checker, syntax->left->place, "D_VAR_UNDEF",
                              "this variable has not been declared or assigned before");
        return check_update(checker, syntax, check_target(checker, syntax->left, builtin_typedef("int64_t")), value);
    }

    struct node *target = check_target(checker, syntax->left, is_new ? implied_type(checker, syntax, value) : NULL);
    if (!check_writable(checker, syntax, target))
        return target;
    value = as_given(checker, value, target);
    bool clears = type_is_record(target->type) && node_is_zero(value) && target->kind == NODE_VARIABLE;
    struct node *node = node_over(checker, NODE_ASSIGN, clears ? &type_void : target->type, target);
    node->right = clears ? value : convert_implicitly(checker, value, target->type);
    if (!node->right)
        return check_fail(checker, syntax->place, "D_OP_INCOMPAT", "cannot assign %s to %s",
                          node_type_name(checker, value), node_type_name(checker, target));
    note_saved_pointer(checker, node);
    return node;
}

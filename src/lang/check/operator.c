/* Unary, binary and conditional operators, folded where their operands are constant. */
#include "lang/check/checker.h"

#include "base/text.h"
#include "lang/arithmetic.h"

bool check_divisor(struct checker *checker, enum operation operation, const struct node *right)
{
    if ((operation == OPERATION_DIVIDE || operation == OPERATION_REMAINDER) && node_is_zero(right))
        check_fail(checker, right->place, "D_DIV_ZERO", "division by zero");
    return !checker->error;
}

static struct node *node_binary(struct checker *checker, enum operation operation, const struct type *type,
                                struct node *left, struct node *right)
{
    if (check_divisor(checker, operation, right) && left->kind == NODE_INTEGER && right->kind == NODE_INTEGER)
        return node_integer(checker, type,
                            operation_apply(operation, type_is_signed(left->type), left->value, right->value),
                            left->place);
    struct node *node = node_over(checker, NODE_BINARY, type, left);
    node->operation = operation;
    node->right = right;
    return node;
}

static uint64_t element_size(struct checker *checker, const struct node *pointer)
{
    const struct type *target = type_resolve(pointer->type)->target;
    if (type_is_complete(target) && type_size(target))
        return type_size(target);
    check_fail(checker, pointer->place, type_kind(target) == TYPE_VOID ? "D_OP_INCOMPAT" : "D_OP_INCOMPLETE",
               "%s points at something of unknown size, so it takes no arithmetic; cast it to char *",
               node_type_name(checker, pointer));
    return 1;
}

struct node *pointer_step(struct checker *checker, const struct node *pointer, struct node *count)
{
    struct node *size = node_integer(checker, &type_long, element_size(checker, pointer), count->place);
    count = convert_scalar(checker, count, &type_long);
    return size->value == 1 ? count : node_binary(checker, OPERATION_MULTIPLY, &type_long, count, size);
}

struct node *pointer_add(struct checker *checker, enum operation operation, struct node *pointer, struct node *count)
{
    pointer = node_is_string(pointer) ? node_over(checker, NODE_CONVERT, &type_char_pointer, pointer)
                                      : convert_array(checker, pointer);
    return node_binary(checker, operation, pointer->type, pointer, pointer_step(checker, pointer, count));
}

static struct node *incompatible(struct checker *checker, const struct syntax *syntax, const char *tag,
                                 const struct node *left, const struct node *right)
{
    bool joining = syntax->operation == OPERATION_ADD && node_is_string(left) && node_is_string(right);
    return check_fail(checker, syntax->place, tag, "operator %s cannot take %s and %s%s", syntax->text,
                      node_type_name(checker, left), node_type_name(checker, right), joining ? "; use strjoin()" : "");
}

static struct node *integer_operation(struct checker *checker, enum operation operation, struct node *left,
                                      struct node *right)
{
    if (operation == OPERATION_SHIFT_LEFT || operation == OPERATION_SHIFT_RIGHT) {
        const struct type *type = type_promote(left->type);
        /* C leaves 1 << 40 undefined, and scripts count on DTrace's 64-bit registers for it. */
        if (operation == OPERATION_SHIFT_LEFT && right->kind == NODE_INTEGER && right->value >= 32 &&
            right->value < 64 && type_size(type_shown(type)) == 4)
            type = type_is_signed(type) ? &type_long : &type_unsigned_long;
        return node_binary(checker, operation, type, convert_scalar(checker, left, type), right);
    }
    const struct type *type = type_common(left->type, right->type);
    /* Scripts likewise count on 64 bits for a product of constants, such as 5 * 1000000000. */
    int32_t product;
    if (operation == OPERATION_MULTIPLY && left->kind == NODE_INTEGER && right->kind == NODE_INTEGER &&
        type_is_signed(type) && type_size(type) == 4 &&
        __builtin_mul_overflow((int32_t)left->value, (int32_t)right->value, &product))
        type = &type_long;
    return node_binary(checker, operation, operation_compares(operation) ? &type_int : type,
                       convert_scalar(checker, left, type), convert_scalar(checker, right, type));
}

static bool is_number(const struct node *node)
{
    return type_is_integer(node->type) || type_is_pointer(node->type);
}

static struct node *as_address(struct checker *checker, struct node *node, const struct type *type)
{
    return convert_scalar(checker, convert_array(checker, node), type);
}

/* If one operand is a string, converts the other to a string where that is possible. */
static bool unite_strings(struct checker *checker, struct node **left, struct node **right)
{
    if (!node_is_string(*left) && !node_is_string(*right))
        return false;
    struct node *first = convert_implicitly(checker, *left, checker->program->string_type);
    struct node *second = convert_implicitly(checker, *right, checker->program->string_type);
    if (!first || !second)
        return false;
    *left = first;
    *right = second;
    return true;
}

static struct node *check_comparison(struct checker *checker, const struct syntax *syntax, struct node *left,
                                     struct node *right)
{
    if (unite_strings(checker, &left, &right))
        return node_binary(checker, syntax->operation, &type_int, left, right);
    if (!is_number(left) || !is_number(right))
        return incompatible(checker, syntax, "D_OP_INCOMPAT", left, right);
    return node_binary(checker, syntax->operation, &type_int, as_address(checker, left, &type_unsigned_long),
                       as_address(checker, right, &type_unsigned_long));
}

static struct node *check_additive(struct checker *checker, const struct syntax *syntax, struct node *left,
                                   struct node *right)
{
    bool swapped = syntax->operation == OPERATION_ADD && type_is_integer(left->type);
    struct node *pointer = swapped ? right : left;
    struct node *count = swapped ? left : right;
    if (type_is_integer(count->type) && type_is_pointer(pointer->type))
        return pointer_add(checker, syntax->operation, pointer, count);
    if (type_is_integer(count->type) && node_is_string(pointer))
        return convert_to_string(checker, pointer_add(checker, syntax->operation, pointer, count));

    if (syntax->operation == OPERATION_ADD || !type_is_pointer(left->type) || !type_is_pointer(right->type) ||
        !convert_implicitly(checker, right, convert_array(checker, left)->type))
        return incompatible(checker, syntax, "D_OP_INCOMPAT", left, right);
    struct node *size = node_integer(checker, &type_long, element_size(checker, left), syntax->place);
    struct node *bytes = node_binary(checker, OPERATION_SUBTRACT, &type_long, as_address(checker, left, &type_long),
                                     as_address(checker, right, &type_long));
    return node_binary(checker, OPERATION_DIVIDE, &type_long, bytes, size);
}

static bool is_named(const struct syntax *syntax, const char *name)
{
    return syntax->kind == SYNTAX_NAME && syntax->scope == SCOPE_GLOBAL && string_equals(syntax->text, name);
}

/* `pid == $target` and its kin, where that is many processes; otherwise NULL. */
static struct node *check_target_test(struct checker *checker, const struct syntax *syntax)
{
    if ((syntax->operation != OPERATION_EQUAL && syntax->operation != OPERATION_NOT_EQUAL) ||
        !((is_named(syntax->left, "pid") && is_named(syntax->right, MANY_TARGETS)) ||
          (is_named(syntax->left, MANY_TARGETS) && is_named(syntax->right, "pid"))))
        return NULL;
    struct node *is_target = call_subroutine(checker, subroutine_find(&builtin_variables, "istarget"),
                                             &(struct syntax_list){0}, syntax->place);
    return integer_operation(checker, syntax->operation, is_target, node_integer(checker, &type_int, 1, syntax->place));
}

/* On Solaris the idle threads are called sched, and the tracer dtrace. A comparison with those names covers ours too.
 */
static struct node *with_solaris_name(struct checker *checker, const struct syntax *syntax, struct node *comparison)
{
    bool is_equality = syntax->operation == OPERATION_EQUAL;
    if (comparison->kind != NODE_BINARY || (!is_equality && syntax->operation != OPERATION_NOT_EQUAL))
        return comparison;
    const struct node *name = is_named(syntax->left, "execname")    ? comparison->right
                              : is_named(syntax->right, "execname") ? comparison->left
                                                                    : NULL;
    if (!name || name->kind != NODE_STRING ||
        !(string_equals(name->text, "sched") || string_equals(name->text, "dtrace")))
        return comparison;
    const char *test = string_equals(name->text, "sched") ? "__is_idle" : "__is_tracer";
    struct node *is_ours = check_name(checker, &(struct syntax){SYNTAX_NAME, .place = syntax->place, .text = test});
    if (is_equality)
        return node_binary(checker, OPERATION_OR, &type_int, comparison, is_ours);
    return node_binary(
        checker, OPERATION_AND, &type_int, comparison,
        integer_operation(checker, OPERATION_EQUAL, is_ours, node_integer(checker, &type_int, 0, syntax->place)));
}

struct node *check_binary(struct checker *checker, const struct syntax *syntax)
{
    enum operation operation = syntax->operation;
    struct node *target_test = check_target_test(checker, syntax);
    if (target_test)
        return target_test;
    if (operation >= OPERATION_AND) {
        const char *what = arena_format(checker->arena, "an operand of %s", syntax->text);
        struct node *first = check_scalar(checker, syntax->left, "D_OP_SCALAR", what);
        return node_binary(checker, operation, &type_int, first,
                           check_scalar(checker, syntax->right, "D_OP_SCALAR", what));
    }
    struct node *left = check_expression(checker, syntax->left);
    struct node *right = check_expression(checker, syntax->right);
    if (type_is_integer(left->type) && type_is_integer(right->type))
        return integer_operation(checker, operation, left, right);
    if (operation_compares(operation))
        return with_solaris_name(checker, syntax, check_comparison(checker, syntax, left, right));
    if (operation == OPERATION_ADD || operation == OPERATION_SUBTRACT)
        return check_additive(checker, syntax, left, right);
    bool arithmetic = operation == OPERATION_MULTIPLY || operation == OPERATION_DIVIDE;
    return incompatible(checker, syntax, arithmetic ? "D_OP_ARITH" : "D_OP_INT", left, right);
}

struct node *check_unary(struct checker *checker, const struct syntax *syntax)
{
    char symbol = syntax->text[0];
    struct node *zero = node_integer(checker, &type_int, 0, syntax->place);
    if (symbol == '!') {
        declare_if_new_array(checker, syntax->left);
        struct node *operand = check_scalar(checker, syntax->left, "D_OP_SCALAR", "the operand of !");
        return node_binary(checker, OPERATION_EQUAL, &type_int, operand, convert_scalar(checker, zero, operand->type));
    }
    struct node *operand = check_expression(checker, syntax->left);
    if (!type_is_integer(operand->type))
        return check_fail(checker, syntax->place, symbol == '~' ? "D_OP_INT" : "D_OP_ARITH",
                          "operator %c takes an integer, not %s", symbol, node_type_name(checker, operand));
    if (symbol == '~')
        return integer_operation(checker, OPERATION_BIT_XOR, operand,
                                 node_integer(checker, &type_int, -1, syntax->place));
    return integer_operation(checker, symbol == '-' ? OPERATION_SUBTRACT : OPERATION_ADD, zero, operand);
}

/* Gives both arms one type, or returns false. */
static bool unite_arms(struct checker *checker, struct node **left, struct node **right)
{
    if (unite_strings(checker, left, right))
        return true;
    const struct type *type = convert_array(checker, node_is_zero(*left) ? *right : *left)->type;
    if (type_is_integer((*left)->type) && type_is_integer((*right)->type))
        type = type_common((*left)->type, (*right)->type);
    struct node *first = convert_implicitly(checker, *left, type);
    struct node *second = convert_implicitly(checker, *right, type);
    if (!first || !second)
        return false;
    *left = first;
    *right = second;
    return true;
}

struct node *check_condition(struct checker *checker, const struct syntax *conditional)
{
    return check_scalar(checker, conditional->condition, "D_OP_SCALAR", "the condition of ?:");
}

struct node *check_arms(struct checker *checker, const struct syntax *syntax, struct node *condition)
{
    struct node *left = check_expression(checker, syntax->left);
    struct node *right = check_expression(checker, syntax->right);
    if (left->type == &type_void || right->type == &type_void)
        return check_fail(checker, syntax->place, "D_OP_ACT",
                          "only a constant can choose an action with ?:; use if and else");
    if (!unite_arms(checker, &left, &right))
        return check_fail(checker, syntax->place, "D_OP_INCOMPAT", "?: cannot choose between %s and %s",
                          node_type_name(checker, left), node_type_name(checker, right));
    struct node *node = node_over(checker, NODE_CONDITIONAL, left->type, left);
    node->place = syntax->place;
    node->condition = condition;
    node->right = right;
    node->string_size = larger(left->string_size, right->string_size);
    return node;
}

/* DTrace never looks at the arm that a constant rules out, so that one may be wrong, or about another kernel. If it is
 * valid, it takes part in choosing the result's type, as in C. */
static struct node *check_chosen_arm(struct checker *checker, const struct syntax *chosen, const struct syntax *other)
{
    struct node *node = check_expression(checker, chosen);
    if (checker->error || !type_is_scalar(node->type))
        return node;
    struct node *unused = check_expression(checker, other);
    if (!checker->error)
        unite_arms(checker, &node, &unused);
    error_free(checker->error);
    checker->error = NULL;
    return node;
}

struct node *check_conditional(struct checker *checker, const struct syntax *syntax)
{
    struct node *condition = check_condition(checker, syntax);
    if (condition->kind != NODE_INTEGER)
        return check_arms(checker, syntax, condition);
    return condition->value ? check_chosen_arm(checker, syntax->left, syntax->right)
                            : check_chosen_arm(checker, syntax->right, syntax->left);
}

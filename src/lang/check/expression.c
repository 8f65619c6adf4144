/* Sends each kind of expression to the part of the checker that knows it. */
#include "lang/check/checker.h"

#include <string.h>

static struct node *check_string(struct checker *checker, const struct syntax *syntax)
{
    struct node *node = node_new(checker, NODE_STRING, checker->program->string_type, syntax->place);
    node->text = syntax->text;
    node->value = syntax->value;
    node->string_size = smaller(node->string_size, strlen(syntax->text) + 1);
    return node;
}

static struct node *check_stringof(struct checker *checker, const struct syntax *syntax)
{
    struct node *operand = check_expression(checker, syntax->left);
    if (!type_is_scalar(operand->type) && !type_is_pointer(operand->type) && !node_is_string(operand) &&
        !type_is_byte_slice(operand->type))
        return check_fail(checker, operand->place, "D_STRINGOF_TYPE", "stringof takes an address or an array, not %s",
                          node_type_name(checker, operand));
    return convert_to_string(checker, operand);
}

static struct node *check_statement(struct checker *checker, const struct syntax *syntax);

/* Scripts switch a statement on and off with a constant, as in `OPTION ? printf(...) : 1`. */
static struct node *check_choice(struct checker *checker, const struct syntax *syntax)
{
    if (!check_descend(checker, syntax->place))
        return node_integer(checker, &type_int, 1, syntax->place);
    struct node *condition = check_condition(checker, syntax);
    struct node *node = condition->kind == NODE_INTEGER
                            ? check_statement(checker, condition->value ? syntax->left : syntax->right)
                            : check_arms(checker, syntax, condition);
    checker->depth--;
    return node;
}

/* An expression whose value is not used. */
static struct node *check_statement(struct checker *checker, const struct syntax *syntax)
{
    if (syntax->kind == SYNTAX_CONDITIONAL)
        return check_choice(checker, syntax);
    const struct syntax *aggregation = aggregation_at_root(syntax);
    if (aggregation && aggregation != syntax)
        return check_fail(checker, syntax->place, "D_AGG_NULL",
                          "%s needs an aggregating function, as in %s[key] = count()", aggregation->text,
                          aggregation->text);
    checker->statement = syntax;
    struct node *node = check_expression(checker, syntax);
    if (node->kind == NODE_AGGREGATION)
        return check_fail(checker, syntax->place, "D_AGG_NULL", "to print %s, write printa(%s)", syntax->text,
                          syntax->text);
    if (node->type == &type_dynamic)
        return check_fail(checker, syntax->place, "D_CG_DYN", "pick a member of this translated value");
    return node->kind == NODE_STACK || node->kind == NODE_SYMBOL ? action_trace(checker, node) : node;
}

/* A comma is the one way by which an action, having no value, could get into an expression. */
static struct node *check_comma(struct checker *checker, const struct syntax *syntax)
{
    bool is_statement = checker->statement == syntax;
    size_t actions = checker->program->actions.count;
    struct node *first = check_statement(checker, syntax->left);
    if (!is_statement && checker->program->actions.count != actions)
        return check_fail(checker, syntax->left->place, "D_OP_ACT",
                          "an action cannot be a part of an expression; make it a statement, under if");
    struct node *last = check_expression(checker, syntax->right);
    if (last->type == &type_dynamic || last->kind == NODE_STACK || last->kind == NODE_SYMBOL)
        return check_fail(checker, last->place, "D_OP_DYN", "%s cannot follow a comma", node_type_name(checker, last));
    struct node *node = node_new(checker, NODE_SEQUENCE, last->type, syntax->place);
    VECTOR_PUSH(checker->arena, &node->list, first);
    VECTOR_PUSH(checker->arena, &node->list, last);
    return node;
}

static struct node *check_block(struct checker *checker, const struct syntax *syntax)
{
    struct node *node = node_new(checker, NODE_SEQUENCE, &type_void, syntax->place);
    VECTOR_EACH(statement, &syntax->list)
        VECTOR_PUSH(checker->arena, &node->list, check_statement(checker, *statement));
    return node;
}

static struct node *check_if(struct checker *checker, const struct syntax *syntax)
{
    struct node *node = node_new(checker, NODE_CONDITIONAL, &type_void, syntax->place);
    node->condition = check_scalar(checker, syntax->condition, "D_PRED_SCALAR", "a condition");

    /* The rules on the order of actions hold within each branch, and after them for what either did. */
    bool was_under_if = checker->state.is_under_if;
    checker->state.is_under_if = true;
    struct clause_state before = checker->state;
    node->left = check_statement(checker, syntax->left);
    struct clause_state first = checker->state;
    checker->state = before;
    node->right = syntax->right ? check_statement(checker, syntax->right) : NULL;
    checker->state.records |= first.records;
    checker->state.commits |= first.commits;
    checker->state.speculates |= first.speculates;
    checker->state.is_under_if = was_under_if;
    return node;
}

static struct node *check_xlate(struct checker *checker, const struct syntax *syntax)
{
    const struct type *output = check_type(checker, syntax->type);
    return translate(checker, output, check_expression(checker, syntax->left), syntax->place);
}

static struct node *check_integer(struct checker *checker, const struct syntax *syntax)
{
    return node_integer(checker, syntax->literal_type, syntax->value, syntax->place);
}

static struct node *(*const checks[])(struct checker *, const struct syntax *) = {
    [SYNTAX_INTEGER] = check_integer,
    [SYNTAX_STRING] = check_string,
    [SYNTAX_NAME] = check_name,
    [SYNTAX_AGGREGATION] = check_aggregation_name,
    [SYNTAX_CALL] = check_call,
    [SYNTAX_INDEX] = check_index,
    [SYNTAX_DOT] = check_member,
    [SYNTAX_ARROW] = check_member,
    [SYNTAX_UNARY] = check_unary,
    [SYNTAX_DEREFERENCE] = check_dereference,
    [SYNTAX_ADDRESS] = check_address,
    [SYNTAX_PREFIX] = check_increment,
    [SYNTAX_POSTFIX] = check_increment,
    [SYNTAX_BINARY] = check_binary,
    [SYNTAX_ASSIGN] = check_assign,
    [SYNTAX_CONDITIONAL] = check_conditional,
    [SYNTAX_COMMA] = check_comma,
    [SYNTAX_CAST] = check_cast,
    [SYNTAX_SIZEOF] = check_sizeof,
    [SYNTAX_ALIGNOF] = check_sizeof,
    [SYNTAX_OFFSETOF] = check_member_query,
    [SYNTAX_HAS_MEMBER] = check_member_query,
    [SYNTAX_STRINGOF] = check_stringof,
    [SYNTAX_XLATE] = check_xlate,
    [SYNTAX_IF] = check_if,
    [SYNTAX_BLOCK] = check_block,
};

struct node *check_lazily(struct checker *checker, const struct syntax *syntax)
{
    if (!check_descend(checker, syntax->place))
        return node_integer(checker, &type_int, 1, syntax->place);
    struct node *node = checks[syntax->kind](checker, syntax);
    checker->depth--;
    if (!checker->use.source)
        node->place = syntax->place;
    return node;
}

struct node *check_object(struct checker *checker, const struct syntax *syntax)
{
    struct node *node = check_lazily(checker, syntax);
    const struct node *translation = translation_of(node);
    return translation && type_is_record(translation->inner_type) ? translate_record(checker, node) : node;
}

struct node *check_expression(struct checker *checker, const struct syntax *syntax)
{
    struct node *node = check_object(checker, syntax);
    return type_resolve(node->type)->sequence == SEQUENCE_STRING ? convert_to_string(checker, node) : node;
}

struct node *check_scalar(struct checker *checker, const struct syntax *syntax, const char *tag, const char *what)
{
    struct node *node = check_expression(checker, syntax);
    if (type_is_scalar(node->type))
        return node;
    return check_fail(checker, syntax->place, tag, "%s must be an integer or a pointer, not %s%s", what,
                      node_type_name(checker, node), node_is_string(node) ? "; compare it with NULL or \"\"" : "");
}

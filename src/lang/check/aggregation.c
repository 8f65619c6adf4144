/* Assignments to aggregations, and the parameters of the histograms. */
#include "lang/check/checker.h"

#include "base/text.h"
#include "lang/check/key_names.h"

#include <assert.h>

enum { LEVEL_LIMIT = UINT16_MAX };

/* A constant argument of lquantize() or llquantize(), with the tags of what can be wrong with it. */
struct parameter {
    const char *name;
    int64_t least, most;
    const char *not_constant, *out_of_range, *differs;
    bool is_step; /* DTrace takes a step below 1 for one of the wrong type */
};

static const struct parameter linear[] = {
    {"lower bound", INT32_MIN, INT32_MAX, "D_LQUANT_BASETYPE", "D_LQUANT_BASEVAL", "D_LQUANT_MATCHBASE"},
    {"upper bound", INT32_MIN, INT32_MAX, "D_LQUANT_LIMTYPE", "D_LQUANT_LIMVAL", "D_LQUANT_MATCHLIM"},
    {"step", 1, UINT16_MAX, "D_LQUANT_STEPTYPE", "D_LQUANT_STEPVAL", "D_LQUANT_MATCHSTEP", true},
};

static const struct parameter log_linear[] = {
    {"factor", 2, UINT16_MAX, "D_LLQUANT_FACTORTYPE", "D_LLQUANT_FACTORVAL", "D_LLQUANT_MATCHFACTOR"},
    {"low magnitude", 0, UINT16_MAX, "D_LLQUANT_LMAGTYPE", "D_LLQUANT_LMAGVAL", "D_LLQUANT_MATCHLMAG"},
    {"high magnitude", 0, UINT16_MAX, "D_LLQUANT_HMAGTYPE", "D_LLQUANT_HMAGVAL", "D_LLQUANT_MATCHHMAG"},
    {"number of steps", 1, UINT16_MAX, "D_LLQUANT_STEPTYPE", "D_LLQUANT_STEPVAL", "D_LLQUANT_MATCHSTEPS", true},
};

static const struct function_rule {
    const char *name;
    size_t least, most;
    const struct parameter *parameters;
    size_t parameter_count;
} functions[] = {
    [AGGREGATE_COUNT] = {"count", 0, 0},
    [AGGREGATE_SUM] = {"sum", 1, 1},
    [AGGREGATE_AVG] = {"avg", 1, 1},
    [AGGREGATE_MIN] = {"min", 1, 1},
    [AGGREGATE_MAX] = {"max", 1, 1},
    [AGGREGATE_STDDEV] = {"stddev", 1, 1},
    [AGGREGATE_QUANTIZE] = {"quantize", 1, 2},
    [AGGREGATE_LQUANTIZE] = {"lquantize", 3, 5, linear, COUNT_OF(linear)},
    [AGGREGATE_LLQUANTIZE] = {"llquantize", 5, 6, log_linear, COUNT_OF(log_linear)},
};

const char *aggregating_function_name(enum aggregating_function function)
{
    return functions[function].name;
}

static const struct function_rule *find_function(const char *name)
{
    for (size_t index = 0; index < COUNT_OF(functions); index++)
        if (string_equals(functions[index].name, name))
            return &functions[index];
    return NULL;
}

bool is_aggregating_function(const char *name)
{
    return find_function(name) != NULL;
}

void consider_aggregating_names(struct spelling *spelling)
{
    for (size_t index = 0; index < COUNT_OF(functions); index++)
        spelling_consider(spelling, functions[index].name);
}

const struct syntax *aggregation_at_root(const struct syntax *syntax)
{
    while (syntax->kind == SYNTAX_INDEX)
        syntax = syntax->left;
    return syntax->kind == SYNTAX_AGGREGATION ? syntax : NULL;
}

struct node *check_aggregation_name(struct checker *checker, const struct syntax *syntax)
{
    struct node *node = node_new(checker, NODE_AGGREGATION, &type_dynamic, syntax->place);
    node->aggregation = table_get(&checker->aggregations, syntax->text);
    if (node->aggregation)
        return node;
    struct spelling spelling = {.written = syntax->text};
    spelling_consider_keys(&spelling, &checker->aggregations);
    return check_fail_spelling(checker, syntax->place, "D_IDENT_UNDEF", &spelling,
                               "%s has not been assigned before this", syntax->text);
}

static int64_t check_parameter(struct checker *checker, const struct syntax *call, size_t index,
                               const struct parameter *parameter)
{
    if (index >= call->list.count)
        return 1;
    const struct node *node = check_expression(checker, call->list.items[index]);
    int64_t value = (int64_t)node->value;
    bool is_constant = node->kind == NODE_INTEGER;
    if (is_constant && value >= parameter->least && value <= parameter->most)
        return value;
    check_fail(checker, node->place,
               !is_constant || (parameter->is_step && value < 1) ? parameter->not_constant : parameter->out_of_range,
               "the %s of %s() must be a constant from %lld to %lld", parameter->name, call->left->text,
               (long long)parameter->least, (long long)parameter->most);
    return 1;
}

static void check_linear(struct checker *checker, const int64_t *parameters, struct place place)
{
    assert(parameters[2] > 0);
    int64_t levels = (parameters[1] - parameters[0]) / parameters[2];
    if (levels == 0)
        check_fail(checker, place, "D_LQUANT_STEPLARGE", "the step of lquantize() is larger than its range");
    if (levels > LEVEL_LIMIT)
        check_fail(checker, place, "D_LQUANT_STEPSMALL", "lquantize() has at most %d buckets; use a larger step",
                   LEVEL_LIMIT);
}

static void check_log_linear(struct checker *checker, const int64_t *parameters, struct place place)
{
    int64_t factor = parameters[0];
    int64_t low = parameters[1];
    int64_t high = parameters[2];
    int64_t steps = parameters[3];
    assert(factor > 0 && steps > 0);
    if (high < low)
        check_fail(checker, place, "D_LLQUANT_HMAGVAL", "the high magnitude of llquantize() is below the low one");
    /* Magnitude 0 has no more buckets than integers, so the first that the steps must divide is 1. */
    int64_t first_top = 1;
    int64_t top = 1;
    for (int64_t magnitude = 0; magnitude <= (high > 1 ? high : 1) && !checker->error; magnitude++) {
        if (__builtin_mul_overflow(top, factor, &top))
            check_fail(checker, place, "D_LLQUANT_HMAGVAL", "the high magnitude of llquantize() goes beyond 64 bits");
        if (magnitude == (low > 1 ? low : 1))
            first_top = top;
    }
    if (steps < factor ? factor % steps != 0 : steps % factor != 0 || first_top % steps != 0)
        check_fail(checker, place, "D_LLQUANT_STEPVAL",
                   "the number of steps must divide the factor, or be a multiple of it that divides each magnitude");
}

static void check_parameters(struct checker *checker, const struct syntax *call, const struct function_rule *rule,
                             int64_t *parameters)
{
    for (size_t index = 0; index < rule->parameter_count; index++) {
        parameters[index] = check_parameter(checker, call, index + 1, &rule->parameters[index]);
        if (rule->parameters == linear && index == 1 && parameters[1] <= parameters[0])
            check_fail(checker, call->place, "D_LQUANT_MISMATCH",
                       "the upper bound of lquantize() must be above the lower");
    }
    if (!checker->error && rule->parameters)
        (rule->parameters == linear ? check_linear : check_log_linear)(checker, parameters, call->place);
}

static void check_agreement(struct checker *checker, const struct aggregation *earlier, const struct aggregation *now,
                            struct place place)
{
    const struct function_rule *rule = &functions[earlier->function];
    if (earlier->function != now->function)
        check_fail(checker, place, "D_AGG_REDEF", "%s is %s() elsewhere, and %s() here", now->name, rule->name,
                   functions[now->function].name);
    for (size_t index = 0; index < rule->parameter_count; index++)
        if (earlier->parameters[index] != now->parameters[index])
            check_fail(checker, place, rule->parameters[index].differs, "the %s of %s is %lld elsewhere, and %lld here",
                       rule->parameters[index].name, now->name, (long long)earlier->parameters[index],
                       (long long)now->parameters[index]);
}

static const struct function_rule *check_form(struct checker *checker, const struct syntax *assignment)
{
    const struct syntax *left = assignment->left;
    const struct syntax *call = assignment->right;
    bool is_call = call->kind == SYNTAX_CALL && assignment->operation == OPERATION_NONE;
    const struct function_rule *rule = is_call ? find_function(call->left->text) : NULL;
    if (left->kind == SYNTAX_INDEX && left->left->kind == SYNTAX_INDEX)
        check_fail(checker, left->place, "D_AGG_MDIM",
                   "write an aggregation's keys in one pair of brackets, with commas");
    if (!rule && is_call)
        check_expression(checker, call);
    if (!rule)
        check_fail(checker, assignment->place, "D_AGG_FUNC",
                   "an aggregation takes only an aggregating function, as in @ = sum(x)");
    if (checker->state.commits)
        check_fail(checker, assignment->place, "D_AGG_COMM", "an aggregation cannot follow commit()");
    if (checker->state.speculates)
        check_fail(checker, assignment->place, "D_AGG_SPEC", "an aggregation cannot follow speculate()");
    return rule && check_argument_count(checker, call, rule->least, rule->most) ? rule : NULL;
}

static bool is_negated(const struct syntax *value)
{
    if (value->kind == SYNTAX_CONDITIONAL)
        return is_negated(value->left) || is_negated(value->right);
    if (value->kind == SYNTAX_CAST)
        return is_negated(value->left);
    return value->kind == SYNTAX_UNARY && string_equals(value->text, "-");
}

struct node *check_aggregate(struct checker *checker, const struct syntax *assignment)
{
    const struct syntax *call = assignment->right;
    struct node *node = node_new(checker, NODE_AGGREGATE, &type_void, assignment->place);
    const struct function_rule *rule = check_form(checker, assignment);
    if (!rule)
        return node;
    struct aggregation now = {.index = checker->program->aggregations.count,
                              .name = aggregation_at_root(assignment->left)->text,
                              .function = rule - functions,
                              .sums_values = rule - functions >= AGGREGATE_QUANTIZE};
    if (call->list.count > 0)
        node->left = check_scalar(checker, call->list.items[0], "D_AGG_SCALAR", "the value to aggregate");
    check_parameters(checker, call, rule, now.parameters);
    if (call->list.count > 1 + rule->parameter_count)
        node->right = check_argument(checker, rule->name, &call->list, 1 + rule->parameter_count, VALUE_INT64);

    node->aggregation = table_get(&checker->aggregations, now.name);
    bool is_first = !node->aggregation;
    const struct syntax *early = table_get(&checker->passed_over, now.name);
    if (early)
        check_aggregation_name(checker, early);
    if (is_first)
        node->aggregation = arena_copy(checker->arena, &now, sizeof now);
    check_agreement(checker, node->aggregation, &now, call->place);
    check_keys(checker, assignment->left, &node->aggregation->keys, is_first, false, &node->list);
    node->aggregation->sums_values &= !node->right;
    node->aggregation->subtracts |= now.function == AGGREGATE_SUM && is_negated(call->list.items[0]);
    if (is_first) {
        name_keys_by_expressions(checker, assignment->left, node->aggregation);
        table_put(&checker->aggregations, checker->arena, now.name, node->aggregation);
        VECTOR_PUSH(checker->arena, &checker->program->aggregations, node->aggregation);
    }
    return node;
}

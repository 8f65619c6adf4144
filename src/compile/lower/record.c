/* What goes to the tracer: the fields of actions, and the keys and values of aggregations. */
#include "compile/lower/lower.h"
#include "probe/stacks.h"

static uint64_t size_of_fields(const struct nodes *nodes)
{
    uint64_t size = 0;
    VECTOR_EACH(node, nodes)
        size += align_up(node_field(*node).size, sizeof(uint64_t));
    return size;
}

uint64_t record_size_of(const struct node *node)
{
    if (!node)
        return 0;
    uint64_t size = node->kind == NODE_ACTION ? sizeof(uint64_t) + size_of_fields(&node->list) : 0;
    VECTOR_EACH(child, &node->list)
        size += record_size_of(*child);
    return size + record_size_of(node->condition) + record_size_of(node->left) + record_size_of(node->right);
}

static struct operand put_word(struct lowering *lowering, struct operand to, struct operand word)
{
    ir_store(lowering->ir, to, 8, word);
    return ir_add(lowering->ir, to, sizeof(uint64_t));
}

static struct operand put_bytes(struct lowering *lowering, const struct node *node, struct operand to)
{
    struct object object = lower_object(lowering, node);
    uint64_t padded = align_up(object.size, sizeof(uint64_t));
    if (padded != object.size)
        ir_store(lowering->ir, ir_add(lowering->ir, to, padded - sizeof(uint64_t)), 8, ir_constant(0));
    object_read(lowering, &object, to);
    return ir_add(lowering->ir, to, padded);
}

/* A script that asks for fewer frames than usual wants only the top, and need not be told that there are more. */
static struct operand wants_all(const struct node *stack)
{
    struct options usual = options_default();
    return ir_constant(stack->value >= (stack->field == FIELD_STACK ? usual.stackframes : usual.ustackframes));
}

static struct operand put_user_stack(struct lowering *lowering, const struct node *node, struct operand to)
{
    struct operand most = ir_constant(node->value);
    uint64_t wants = (wants_all(node).value ? RT_WANTS_ALL : 0) | (node->has_managed_frames ? RT_WANTS_MANAGED : 0);
    struct operand end = IR_CALL(lowering->ir, "rt_append_user_stack", SCRATCH, to, most, ir_constant(wants));
    lowering->clause->needs |= NEED_USER_STACK;
    return node->has_managed_frames ? IR_CALL(lowering->ir, "rt_append_python_frames", SCRATCH, to, end, most) : end;
}

struct operand lower_field(struct lowering *lowering, const struct node *node, struct operand to)
{
    struct ir *ir = lowering->ir;
    switch (node_field(node).kind) {
    case FIELD_INTEGER:
        return put_word(lowering, to, lower_value(lowering, node));
    case FIELD_STRING:
        return IR_CALL(ir, "rt_string_append", to, lower_string(lowering, node), ir_constant(node->string_size));
    case FIELD_BYTES:
        return put_bytes(lowering, node, to);
    case FIELD_STACK:
        lowering->clause->needs |= NEED_KERNEL_STACK;
        return IR_CALL(ir, "rt_append_stack", SCRATCH, IR_CONTEXT, to, ir_constant(node->value), wants_all(node));
    case FIELD_USER_STACK:
        return put_user_stack(lowering, node, to);
    case FIELD_SYMBOL:
    case FIELD_MODULE:
        return put_word(lowering, to, lower_value(lowering, node->left));
    default:
        return IR_CALL(ir, "rt_append_user_address", SCRATCH, to, lower_value(lowering, node->left));
    }
}

static struct operand put_fields(struct lowering *lowering, const struct nodes *nodes, struct operand to)
{
    VECTOR_EACH(node, nodes) {
        uint64_t temporaries = lowering->temporaries;
        to = lower_field(lowering, *node, to);
        lowering->temporaries = temporaries;
    }
    return to;
}

/* The rest only show data. */
static bool is_command(enum action_kind kind)
{
    return kind != ACTION_TRACE && kind != ACTION_TRACEMEM && kind != ACTION_PRINT && kind != ACTION_PRINTF;
}

void lower_action(struct lowering *lowering, const struct node *node)
{
    lowering->clause->has_command |= is_command(node->action->kind);
    lowering->cursor =
        put_fields(lowering, &node->list, put_word(lowering, lowering->cursor, ir_constant(node->action->index)));
}

/* Constant 0 for a function that has no buckets. */
static struct operand lower_bucket(struct lowering *lowering, const struct aggregation *aggregation,
                                   struct operand value)
{
    struct operand arguments[IR_OPERANDS] = {value};
    size_t count = aggregation->function == AGGREGATE_LLQUANTIZE  ? 4
                   : aggregation->function == AGGREGATE_LQUANTIZE ? 3
                                                                  : 0;
    for (size_t index = 0; index < count; index++)
        arguments[1 + index] = ir_constant(aggregation->parameters[index]);
    if (aggregation->function < AGGREGATE_QUANTIZE)
        return ir_constant(0);
    return ir_call(lowering->ir,
                   count == 4 ? "rt_llquantize_bucket"
                   : count    ? "rt_lquantize_bucket"
                              : "rt_quantize_bucket",
                   0, arguments);
}

static enum rt_combiner combiner_of(enum aggregating_function function)
{
    return function == AGGREGATE_MIN      ? RT_COMBINE_MIN
           : function == AGGREGATE_MAX    ? RT_COMBINE_MAX
           : function == AGGREGATE_STDDEV ? RT_COMBINE_SQUARES
                                          : RT_COMBINE_SUM;
}

void lower_aggregate(struct lowering *lowering, const struct node *node)
{
    struct ir *ir = lowering->ir;
    const struct aggregation *aggregation = node->aggregation;
    const struct slot_range *slots = &lowering->storage->slots[aggregation->index];
    uint64_t key_size = sizeof(union rt_key_head) + size_of_fields(&node->list);
    struct operand key = lower_temporary(lowering, key_size);
    struct operand key_end = put_fields(lowering, &node->list, ir_add(ir, key, sizeof(union rt_key_head)));

    struct operand value = node->left ? lower_value(lowering, node->left) : ir_constant(0);
    struct operand bucket = lower_bucket(lowering, aggregation, value);
    if (aggregation->function >= AGGREGATE_QUANTIZE && !aggregation->sums_values)
        value = node->right ? lower_value(lowering, node->right) : ir_constant(1);
    struct operand combiner = ir_constant(combiner_of(aggregation->function));
    if (slots->count) {
        struct operand slot = slots->count > 1 ? ir_operate(ir, BPF_MUL, bucket, ir_constant(SLOT_SIZE)) : bucket;
        IR_CALL(ir, "rt_aggregate_slot", SCRATCH, ir_add(ir, slot, slots->offset), combiner, value);
        return;
    }
    ir_store(ir, key, 8, ir_add(ir, bucket, (union rt_key_head){.aggregation = aggregation->index}.word));
    IR_CALL(ir, "rt_aggregate", SCRATCH, key, key_end, combiner, value);
    uint64_t entry_size = sizeof(struct rt_entry) + key_size;
    lowering->clause->table_size += entry_size;
    lowering->compilation->largest_record = larger(lowering->compilation->largest_record, entry_size);
}

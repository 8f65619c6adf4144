/* Operators, conversions, calls and control flow. */
#include "compile/lower/lower.h"

static const struct operand nothing = {OPERAND_CONSTANT, 0};

struct operand lower_wrap(struct lowering *lowering, struct operand value, const struct type *type)
{
    struct ir *ir = lowering->ir;
    uint64_t unused = 64 - 8 * type_size(type);
    if (value.kind == OPERAND_CONSTANT)
        return ir_constant(type_wrap(type, value.value));
    if (type_resolve(type) == &type_bool) {
        struct operand negated = ir_operate(ir, BPF_SUB, ir_constant(0), value);
        return ir_operate(ir, BPF_RSH, ir_operate(ir, BPF_OR, value, negated), ir_constant(63));
    }
    if (type_size(type) >= sizeof(uint64_t))
        return value;
    if (!type_is_signed(type))
        return ir_operate(ir, BPF_AND, value, ir_constant(UINT64_MAX >> unused));
    return ir_operate(ir, BPF_ARSH, ir_operate(ir, BPF_LSH, value, ir_constant(unused)), ir_constant(unused));
}

static struct operand lower_division(struct lowering *lowering, const struct node *node, const struct type *type,
                                     struct operand left, struct operand right)
{
    bool divides = node->operation == OPERATION_DIVIDE;
    if (node->right->kind != NODE_INTEGER)
        lower_require(lowering, node, BPF_JNE, right, ir_constant(0), RT_FAULT_DIVISION);
    if (type_is_signed(type))
        return IR_CALL(lowering->ir, divides ? "rt_signed_divide" : "rt_signed_remainder", left, right);
    return ir_operate(lowering->ir, divides ? BPF_DIV : BPF_MOD, left, right);
}

struct operand lower_arithmetic(struct lowering *lowering, const struct node *node, const struct type *type,
                                struct operand left, struct operand right)
{
    static const uint8_t opcodes[] = {
        [OPERATION_ADD] = BPF_ADD,        [OPERATION_SUBTRACT] = BPF_SUB,    [OPERATION_MULTIPLY] = BPF_MUL,
        [OPERATION_SHIFT_LEFT] = BPF_LSH, [OPERATION_SHIFT_RIGHT] = BPF_RSH, [OPERATION_BIT_AND] = BPF_AND,
        [OPERATION_BIT_OR] = BPF_OR,      [OPERATION_BIT_XOR] = BPF_XOR,
    };
    enum operation operation = node->operation;
    if (operation == OPERATION_DIVIDE || operation == OPERATION_REMAINDER)
        return lower_wrap(lowering, lower_division(lowering, node, type, left, right), type);
    uint8_t opcode = operation == OPERATION_SHIFT_RIGHT && type_is_signed(type) ? BPF_ARSH : opcodes[operation];
    struct operand result = ir_operate(lowering->ir, opcode, left, right);
    return operation >= OPERATION_SHIFT_RIGHT ? result : lower_wrap(lowering, result, type);
}

static void lower_comparison(struct lowering *lowering, const struct node *node, bool when, uint32_t label)
{
    static const struct {
        uint8_t if_signed, if_unsigned;
        enum operation opposite;
    } jumps[] = {
        [OPERATION_EQUAL] = {BPF_JEQ, BPF_JEQ, OPERATION_NOT_EQUAL},
        [OPERATION_NOT_EQUAL] = {BPF_JNE, BPF_JNE, OPERATION_EQUAL},
        [OPERATION_LESS] = {BPF_JSLT, BPF_JLT, OPERATION_GREATER_EQUAL},
        [OPERATION_LESS_EQUAL] = {BPF_JSLE, BPF_JLE, OPERATION_GREATER},
        [OPERATION_GREATER] = {BPF_JSGT, BPF_JGT, OPERATION_LESS_EQUAL},
        [OPERATION_GREATER_EQUAL] = {BPF_JSGE, BPF_JGE, OPERATION_LESS},
    };
    enum operation operation = when ? node->operation : jumps[node->operation].opposite;
    bool is_signed = type_is_signed(node->left->type);
    struct operand left = lower_value(lowering, node->left);
    struct operand right = lower_value(lowering, node->right);
    if (type_kind(node->left->type) == TYPE_STRING) {
        uint64_t length = smaller(node->left->string_size, node->right->string_size);
        left = IR_CALL(lowering->ir, "rt_strncmp", SCRATCH, left, right, ir_constant(length));
        right = ir_constant(0);
        is_signed = true;
    }
    ir_branch(lowering->ir, is_signed ? jumps[operation].if_signed : jumps[operation].if_unsigned, left, right, label);
}

void lower_branch(struct lowering *lowering, const struct node *node, bool when, uint32_t label)
{
    enum operation operation = node->kind == NODE_BINARY ? node->operation : OPERATION_NONE;
    if (operation_compares(operation)) {
        lower_comparison(lowering, node, when, label);
    } else if (operation == OPERATION_AND || operation == OPERATION_OR) {
        bool decides = operation == OPERATION_OR;
        uint32_t past = ir_new_label(lowering->ir);
        lower_branch(lowering, node->left, decides, decides == when ? label : past);
        lower_branch(lowering, node->right, when, label);
        ir_place_label(lowering->ir, past);
    } else {
        ir_branch(lowering->ir, when ? BPF_JNE : BPF_JEQ, lower_value(lowering, node), ir_constant(0), label);
    }
}

/* 1 or 0. The value is stored in the scratch area and loaded again, so that the verifier stops tracking it. Otherwise
 * each such value would double the paths that it has to explore. */
static struct operand lower_truth(struct lowering *lowering, const struct node *node)
{
    struct ir *ir = lowering->ir;
    struct operand truth = lower_temporary(lowering, 0);
    uint32_t past = ir_new_label(ir);
    ir_store(ir, truth, 8, ir_constant(0));
    lower_branch(lowering, node, false, past);
    ir_store(ir, truth, 8, ir_constant(1));
    ir_place_label(ir, past);
    return ir_load(ir, truth, 8);
}

static struct operand lower_binary(struct lowering *lowering, const struct node *node)
{
    if (node->operation == OPERATION_XOR) {
        struct operand left = lower_truth(lowering, node->left);
        return ir_operate(lowering->ir, BPF_XOR, left, lower_truth(lowering, node->right));
    }
    if (node->operation >= OPERATION_EQUAL)
        return lower_truth(lowering, node);
    struct operand left = lower_value(lowering, node->left);
    return lower_arithmetic(lowering, node, node->type, left, lower_value(lowering, node->right));
}

/* Both arms store their result in the scratch area, so that the verifier's paths join. They store the end of the record
 * there too, if they add to it. */
static struct operand lower_conditional(struct lowering *lowering, const struct node *node)
{
    struct ir *ir = lowering->ir;
    bool has_value = type_kind(node->type) != TYPE_VOID;
    bool records = record_size_of(node->left) || record_size_of(node->right);
    struct operand result = lower_temporary(lowering, sizeof(uint64_t));
    struct operand cursor = ir_add(ir, result, sizeof(uint64_t));
    uint32_t labels[] = {ir_new_label(ir), ir_new_label(ir)};
    lower_branch(lowering, node->condition, false, labels[0]);

    struct operand start = lowering->cursor;
    const struct node *arms[] = {node->left, node->right};
    for (size_t index = 0; index < COUNT_OF(arms); index++) {
        lowering->cursor = start;
        if (has_value)
            ir_store(ir, result, 8, lower_value(lowering, arms[index]));
        else if (arms[index])
            lower_statement(lowering, arms[index]);
        if (records)
            ir_store(ir, cursor, 8, lowering->cursor);
        if (index == 0)
            ir_jump(ir, labels[1]);
        ir_place_label(ir, labels[index]);
    }
    if (records)
        lowering->cursor = ir_load(ir, cursor, 8);
    return has_value ? ir_load(ir, result, 8) : nothing;
}

static struct operand string_room(struct lowering *lowering, const struct node *node)
{
    return lower_temporary(lowering, larger(node->string_size, RT_STRING_ROOM));
}

static struct operand convert_to_string(struct lowering *lowering, const struct node *node)
{
    struct ir *ir = lowering->ir;
    const struct type *from = type_resolve(node->left->type);
    if (node->left->kind == NODE_INTEGER && node->left->value == 0)
        return ir_constant(0);
    struct operand room = string_room(lowering, node);
    if (from->kind == TYPE_ARRAY) {
        struct object array = lower_object(lowering, node->left);
        array.size = node->string_size - 1;
        object_read(lowering, &array, room);
        ir_store(ir, ir_add(ir, room, array.size), 1, ir_constant(0));
        return room;
    }
    struct operand address = lower_value(lowering, node->left);
    struct operand string = from->sequence ? IR_CALL(ir, "rt_copyin_counted", SCRATCH, room, address)
                            : from->is_userland
                                ? IR_CALL(ir, "rt_copyinstr", SCRATCH, room, address, ir_constant(UINT64_MAX))
                                : IR_CALL(ir, "rt_read_string", SCRATCH, room, address, ir_constant(node->string_size));
    lowering->clause->needs |= from->is_userland || from->sequence ? NEED_USER_MEMORY : 0;
    lower_check_fault(lowering, node);
    return string;
}

static struct operand convert_from_string(struct lowering *lowering, const struct node *node)
{
    struct ir *ir = lowering->ir;
    struct operand string = lower_value(lowering, node->left);
    if (type_kind(node->type) == TYPE_ARRAY) {
        uint64_t size = type_size(node->type);
        struct operand array = lower_temporary(lowering, size);
        lower_clear(lowering, array, size);
        IR_CALL(ir, "rt_string_append", array, string, ir_constant(larger(size, 1)));
        return array;
    }
    /* The NULL string becomes the null pointer: only then is the mask zero. */
    struct operand mask = ir_operate(ir, BPF_ARSH, ir_operate(ir, BPF_SUB, ir_constant(0), string), ir_constant(63));
    return ir_operate(ir, BPF_OR, string, ir_operate(ir, BPF_AND, mask, ir_constant(RT_POINTER_BASE)));
}

/* `pointer` is the value of `node`, and leads to `size` bytes, or with 0 to a string. */
static struct operand kept(struct lowering *lowering, const struct node *node, struct operand pointer, uint64_t size)
{
    if (!node->is_kept)
        return pointer;
    return lower_allocated(lowering, node, IR_CALL(lowering->ir, "rt_keep", SCRATCH, pointer, ir_constant(size)));
}

static bool keeps_value(const struct type *from, const struct type *to)
{
    if (type_resolve(to) == &type_bool)
        return type_resolve(from) == &type_bool;
    if (type_is_signed(from) == type_is_signed(to))
        return type_size(to) >= type_size(from);
    return type_is_signed(to) && type_size(to) > type_size(from);
}

static struct operand lower_convert(struct lowering *lowering, const struct node *node)
{
    if (type_kind(node->type) == TYPE_VOID) {
        lower_statement(lowering, node->left);
        return nothing;
    }
    if (type_kind(node->type) == TYPE_STRING)
        return convert_to_string(lowering, node);
    if (type_kind(node->left->type) == TYPE_STRING)
        return kept(lowering, node, convert_from_string(lowering, node), 0);
    struct operand value = lower_value(lowering, node->left);
    if (type_kind(node->left->type) == TYPE_FLOAT) {
        value = IR_CALL(lowering->ir, "rt_truncate_float", SCRATCH, value, ir_constant(type_size(node->left->type)),
                        ir_constant(type_is_signed(node->type)));
        lower_check_fault(lowering, node);
        return lower_wrap(lowering, value, node->type);
    }
    return keeps_value(node->left->type, node->type) ? value : lower_wrap(lowering, value, node->type);
}

static struct operand lower_call(struct lowering *lowering, const struct node *node)
{
    const struct subroutine *subroutine = node->subroutine;
    struct operand arguments[IR_OPERANDS] = {SCRATCH};
    size_t count = 1;
    if (subroutine->takes_context)
        arguments[count++] = IR_CONTEXT;
    if (subroutine->returns == VALUE_STRING)
        arguments[count++] = string_room(lowering, node);
    for (size_t index = 0; index < node->list.count; index++)
        arguments[count++] =
            (subroutine->takes[index] == VALUE_STRING ? lower_string : lower_value)(lowering, node->list.items[index]);
    struct operand result = ir_call(lowering->ir, subroutine->runtime, 0, arguments);
    lowering->clause->needs |= subroutine->needs;
    if (subroutine->faults)
        lower_check_fault(lowering, node);
    return result;
}

static struct operand lower_let(struct lowering *lowering, const struct node *node)
{
    struct arena *arena = lowering->ir->arena;
    struct operand value = lower_value(lowering, node->left);
    *table_slot(&lowering->bindings, arena, &node->value, sizeof node->value) = arena_copy(arena, &value, sizeof value);
    return lower_value(lowering, node->right);
}

static struct operand lower_compose(struct lowering *lowering, const struct node *node)
{
    struct object record = {.base = lower_temporary(lowering, type_size(node->type)), .offset = ir_constant(0)};
    lower_clear(lowering, record.base, type_size(node->type));
    VECTOR_EACH(part, &node->list) {
        struct object member = object_member(lowering, record, *part);
        object_store(lowering, &member, lower_value(lowering, (*part)->right));
    }
    return record.base;
}

static struct operand lower_sequence(struct lowering *lowering, const struct node *node)
{
    bool has_value = type_kind(node->type) != TYPE_VOID;
    for (size_t index = 0; index + has_value < node->list.count; index++)
        lower_statement(lowering, node->list.items[index]);
    return has_value ? lower_value(lowering, node->list.items[node->list.count - 1]) : nothing;
}

static void lower_speculate(struct lowering *lowering, const struct node *node)
{
    struct operand goes_on = IR_CALL(lowering->ir, "rt_speculate", SCRATCH, lower_value(lowering, node->left));
    lower_check_fault(lowering, node);
    ir_branch(lowering->ir, BPF_JEQ, goes_on, ir_constant(0), lowering->end);
    lowering->speculates = true;
    lowering->clause->needs |= NEED_SPECULATION;
}

struct operand lower_value(struct lowering *lowering, const struct node *node)
{
    struct compilation *compilation = lowering->compilation;
    switch (node->kind) {
    case NODE_INTEGER:
        if (type_is_pointer(node->type) && node->value >= RT_POINTER_BASE && node->value < (uint64_t)-4096)
            lowering->clause->needs |= NEED_KERNEL_MEMORY;
        return ir_constant(node->value);
    case NODE_STRING:
        return ir_constant(storage_string(lowering->storage, compilation->arena, node->text, node->string_size - 1));
    case NODE_ARGUMENT:
        return ir_load(lowering->ir, ir_add(lowering->ir, IR_SCRATCH_FIELD(arguments), 8 * node->value), 8);
    case NODE_VARIABLE:
    case NODE_SOURCE_VALUE:
    case NODE_DEREFERENCE:
    case NODE_MEMBER:
    case NODE_ELEMENT: {
        struct object object = lower_object(lowering, node);
        return object_load(lowering, &object);
    }
    case NODE_CALL:
        return lower_call(lowering, node);
    case NODE_BINARY:
        return lower_binary(lowering, node);
    case NODE_CONDITIONAL:
        return lower_conditional(lowering, node);
    case NODE_SEQUENCE:
        return lower_sequence(lowering, node);
    case NODE_CONVERT:
        return lower_convert(lowering, node);
    case NODE_ASSIGN:
        return lower_assign(lowering, node);
    case NODE_UPDATE:
        return lower_update(lowering, node);
    case NODE_ADDRESS:
        return kept(lowering, node, lower_address(lowering, node->left), type_size(node->left->type));
    case NODE_LET:
        return lower_let(lowering, node);
    case NODE_BOUND:
        return *(struct operand *)table_find(&lowering->bindings, &node->value, sizeof node->value);
    case NODE_COMPOSE:
        return lower_compose(lowering, node);
    case NODE_ACTION:
        lower_action(lowering, node);
        break;
    case NODE_AGGREGATE:
        lower_aggregate(lowering, node);
        break;
    case NODE_SPECULATE:
        lower_speculate(lowering, node);
        break;
    case NODE_EXIT:
        IR_CALL(lowering->ir, "rt_exit", SCRATCH, lower_value(lowering, node->left), ir_constant(node->value));
        lowering->clause->may_exit = true;
        break;
    default: /* stacks and symbols are only ever fields, and the rest stay in the checker */
        break;
    }
    return nothing;
}

void lower_statement(struct lowering *lowering, const struct node *node)
{
    uint64_t temporaries = lowering->temporaries;
    lower_value(lowering, node);
    lowering->temporaries = temporaries;
}

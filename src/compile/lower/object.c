/* Reading and assigning variables, members, elements, and what pointers point at. */
#include "compile/lower/lower.h"

static const struct variable_storage *storage_of(const struct lowering *lowering, const struct variable *variable)
{
    return &lowering->storage->variables[variable->index];
}

/* `owned` is the self-> variable whose owner the key is to have; or NULL for a global. */
static void start_key(struct lowering *lowering, struct operand key, uint32_t variable, const struct variable *owned)
{
    struct ir *ir = lowering->ir;
    struct operand owner =
        owned ? IR_CALL(ir, "rt_variable_owner", SCRATCH, ir_constant(owned->index)) : ir_constant(0);
    ir_store(ir, key, 8, ir_constant(variable));
    ir_store(ir, ir_add(ir, key, offsetof(struct rt_variable_key, thread)), 8, owner);
}

static struct operand lower_key(struct lowering *lowering, const struct node *node)
{
    struct ir *ir = lowering->ir;
    const struct variable *variable = node->variable;
    uint32_t size = lowering->storage->tables.items[storage_of(lowering, variable)->table].key_size;
    struct operand key = lower_temporary(lowering, size);
    struct operand next = ir_add(ir, key, sizeof(struct rt_variable_key));
    start_key(lowering, key, variable->index, variable->scope == SCOPE_THREAD ? variable : NULL);
    lower_clear(lowering, next, size - sizeof(struct rt_variable_key));
    for (size_t index = 0; index < node->list.count; index++) {
        const struct node *value = node->list.items[index];
        if (type_kind(value->type) == TYPE_STRING)
            IR_CALL(ir, "rt_string_append", next, lower_value(lowering, value), ir_constant(value->string_size));
        else
            lower_field(lowering, value, next);
        next = ir_add(ir, next, align_up(variable->keys.items[index].size, sizeof(uint64_t)));
    }
    return key;
}

static struct object object_at(const struct node *node, struct operand base)
{
    return (struct object){.base = base, .offset = ir_constant(0), .node = node, .size = type_size(node->type)};
}

static struct object variable_object(struct lowering *lowering, const struct node *node)
{
    const struct variable *variable = node->variable;
    const struct variable_storage *storage = storage_of(lowering, variable);
    struct object object =
        object_at(node, variable->scope == SCOPE_GLOBAL ? ir_constant(storage->offset) : ir_scratch(storage->offset));
    object.size = storage->size;
    VECTOR_PUSH(lowering->compilation->arena, &lowering->clause->variables, variable->index);
    lowering->clause->uses_locals |= variable->scope == SCOPE_CLAUSE;
    if (variable_is_dynamic(variable)) {
        object.space = OBJECT_DYNAMIC;
        object.variable = variable;
        object.base = lower_key(lowering, node);
    }
    return object;
}

struct object object_member(struct lowering *lowering, struct object record, const struct node *member)
{
    uint64_t bit = member->member->bit_offset;
    uint64_t start = bit / 8;
    record.node = member;
    record.size = type_size(member->member->type);
    record.bit_width = member->member->bit_width;
    if (record.bit_width) {
        /* The unit of its type that holds it; or, in a packed struct, the word that starts with it. */
        if (bit % (8 * (uint64_t)record.size) + record.bit_width <= 8 * (uint64_t)record.size)
            start -= start % record.size;
        else
            record.size = sizeof(uint64_t);
        record.bit_offset = bit - 8 * start;
        record.is_signed = type_is_signed(member->member->type);
    }
    record.offset = ir_add(lowering->ir, record.offset, start);
    return record;
}

static struct object object_element(struct lowering *lowering, struct object array, const struct node *node)
{
    struct operand index = lower_value(lowering, node->right);
    array.node = node;
    array.size = type_size(node->type);
    if (node->right->kind == NODE_INTEGER) {
        array.offset = ir_add(lowering->ir, array.offset, index.value * array.size);
        return array;
    }
    lower_require(lowering, node, BPF_JLT, index, ir_constant(node->value), RT_FAULT_BAD_INDEX);
    array.offset = ir_operate(lowering->ir, BPF_ADD, array.offset,
                              ir_operate(lowering->ir, BPF_MUL, index, ir_constant(array.size)));
    return array;
}

struct object lower_object(struct lowering *lowering, const struct node *node)
{
    switch (node->kind) {
    case NODE_VARIABLE:
        return variable_object(lowering, node);
    case NODE_SOURCE_VALUE: {
        struct object object = object_at(node, ir_constant(node->value));
        object.space = OBJECT_AT_SITE;
        lowering->clause->needs |= NEED_USER_MEMORY;
        return object;
    }
    case NODE_MEMBER:
        return object_member(lowering, lower_object(lowering, node->left), node);
    case NODE_ELEMENT:
        return object_element(lowering, lower_object(lowering, node->left), node);
    case NODE_DEREFERENCE: {
        struct object object = object_at(node, lower_value(lowering, node->left));
        object.space = type_resolve(node->left->type)->is_userland ? OBJECT_USERLAND : OBJECT_POINTER;
        lowering->clause->needs |= object.space == OBJECT_USERLAND ? NEED_USER_MEMORY : 0;
        return object;
    }
    default:
        return object_at(node, lower_value(lowering, node));
    }
}

static struct operand start_of(struct lowering *lowering, const struct object *object)
{
    return ir_operate(lowering->ir, BPF_ADD, object->base, object->offset);
}

static uint32_t table_of(const struct lowering *lowering, const struct object *object)
{
    return storage_of(lowering, object->variable)->table;
}

static bool is_whole_variable(const struct object *object)
{
    return object->space == OBJECT_DYNAMIC && object->node->kind == NODE_VARIABLE;
}

static bool saves_copy(const struct object *object)
{
    return object->node->kind == NODE_VARIABLE && variable_saves_copy(object->node->variable);
}

static struct variable_table *table_holding(const struct lowering *lowering, const struct object *object)
{
    return &lowering->storage->tables.items[table_of(lowering, object)];
}

/* Gives `to`, or 0 if the variable has no value. */
static struct operand read_dynamic(struct lowering *lowering, const struct object *object, struct operand to)
{
    uint32_t table = table_of(lowering, object);
    const char *function = table_holding(lowering, object)->holds_objects ? "rt_object_read" : "rt_variable_read";
    return IR_CALL_ON_TABLE(lowering->ir, function, table, SCRATCH, object->base, to, object->offset,
                            ir_constant(object->size));
}

static void write_dynamic(struct lowering *lowering, const struct object *object, struct operand from)
{
    struct ir *ir = lowering->ir;
    uint32_t table = table_of(lowering, object);
    struct operand size = ir_constant(object->size);
    if (!table_holding(lowering, object)->holds_objects) {
        IR_CALL_ON_TABLE(ir, "rt_variable_write", table, SCRATCH, object->base, from, object->offset, size);
    } else if (is_whole_variable(object)) {
        IR_CALL_ON_TABLE(ir, "rt_object_store", table, SCRATCH, object->base, from, size);
    } else {
        table_holding(lowering, object)->has_parts = true;
        IR_CALL_ON_TABLE(ir, "rt_object_store_part", table, SCRATCH, object->base, from, object->offset, size);
    }
}

void object_read(struct lowering *lowering, const struct object *object, struct operand to)
{
    struct operand size = ir_constant(object->size);
    if (object->space == OBJECT_OURS) {
        lower_copy(lowering, to, start_of(lowering, object), object->size);
    } else if (object->space == OBJECT_DYNAMIC) {
        read_dynamic(lowering, object, to);
    } else {
        const char *function = object->space == OBJECT_POINTER    ? "rt_read"
                               : object->space == OBJECT_USERLAND ? "rt_read_userland"
                                                                  : "rt_site_read";
        IR_CALL(lowering->ir, function, SCRATCH, to, object->base, object->offset, size);
        lower_check_fault(lowering, object->node);
    }
}

/* The offset of its bytes, or of a copy of them. */
static struct operand object_bytes(struct lowering *lowering, const struct object *object)
{
    if (object->space == OBJECT_OURS)
        return start_of(lowering, object);
    struct operand copy = lower_temporary(lowering, object->size);
    object_read(lowering, object, copy);
    return copy;
}

/* Zero-extended. */
static struct operand load_unit(struct lowering *lowering, const struct object *object)
{
    unsigned size = smaller(object->size, sizeof(uint64_t));
    if (object->space != OBJECT_POINTER)
        return ir_load(lowering->ir, object_bytes(lowering, object), size);
    struct operand value = IR_CALL(lowering->ir, "rt_load", SCRATCH, object->base, object->offset, ir_constant(size));
    lower_check_fault(lowering, object->node);
    return value;
}

static struct operand extract_bits(struct lowering *lowering, const struct object *object, struct operand unit,
                                   unsigned offset)
{
    struct operand raised = ir_operate(lowering->ir, BPF_LSH, unit, ir_constant(64 - offset - object->bit_width));
    return ir_operate(lowering->ir, object->is_signed ? BPF_ARSH : BPF_RSH, raised,
                      ir_constant(64 - object->bit_width));
}

static struct operand load_string(struct lowering *lowering, const struct object *object)
{
    struct ir *ir = lowering->ir;
    if (is_whole_variable(object))
        return read_dynamic(lowering, object, lower_temporary(lowering, object->size));
    return IR_CALL(ir, "rt_string_load", object_bytes(lowering, object));
}

struct operand object_load(struct lowering *lowering, const struct object *object)
{
    const struct type *type = object->node->type;
    if (type_kind(type) == TYPE_STRING)
        return load_string(lowering, object);
    if (!type_is_scalar(type))
        return object_bytes(lowering, object);
    if (saves_copy(object))
        return lower_allocated(lowering, object->node,
                               IR_CALL(lowering->ir, "rt_restore_pointer", SCRATCH, object_bytes(lowering, object)));
    if (is_whole_variable(object))
        return IR_CALL_ON_TABLE(lowering->ir, "rt_variable_load", table_of(lowering, object), SCRATCH, object->base);
    struct operand unit = load_unit(lowering, object);
    if (object->bit_width)
        return extract_bits(lowering, object, unit, object->bit_offset);
    return type_is_signed(type) ? lower_wrap(lowering, unit, type) : unit;
}

/* Goroutines end often, and most have freed their keys by then. So the mark counts the keys, where that can be done. */
static void count_keys(struct lowering *lowering, const struct object *object, struct operand value, struct operand key,
                       uint32_t past)
{
    struct ir *ir = lowering->ir;
    struct operand count = IR_CALL(ir, "rt_variable_load", SCRATCH, key);
    if (is_whole_variable(object) && type_is_scalar(object->node->type)) {
        struct operand had = lower_wrap(lowering, object_load(lowering, object), &type_bool);
        count = ir_operate(ir, BPF_ADD, ir_operate(ir, BPF_SUB, count, had), lower_wrap(lowering, value, &type_bool));
    } else {
        count = ir_operate(ir, BPF_OR, count, ir_constant(UINT64_C(1) << 62));
    }
    ir_branch(ir, BPF_JEQ, IR_CALL(ir, "rt_variable_store", SCRATCH, key, count), ir_constant(0), past);
}

/* A thread that has arrays is marked, so that they are looked for when it ends. Without room for the mark, goes to
 * `past`. */
static void mark_thread(struct lowering *lowering, const struct object *object, struct operand value, uint32_t past)
{
    struct ir *ir = lowering->ir;
    if (object->variable->scope != SCOPE_THREAD || !object->variable->keys.count)
        return;
    uint32_t marked = ir_new_label(ir);
    struct operand key = lower_temporary(lowering, sizeof(struct rt_variable_key));
    uint32_t has_none = ir_new_label(ir);
    start_key(lowering, key, lowering->storage->has_arrays_variable, object->variable);
    ir_branch(ir, BPF_JEQ, IR_CALL(ir, "rt_has_goroutines", SCRATCH), ir_constant(0), has_none);
    count_keys(lowering, object, value, key, past);
    ir_jump(ir, marked);
    ir_place_label(ir, has_none);
    ir_branch(ir, BPF_JEQ, value, ir_constant(0), marked);
    ir_branch(ir, BPF_JEQ, IR_CALL(ir, "rt_variable_store", SCRATCH, key, ir_constant(1)), ir_constant(0), past);
    ir_place_label(ir, marked);
}

/* Into memory of ours at `to`. A dynamic variable is copied whole, perhaps to where a process can read it, so it must
 * keep nothing that an earlier firing left there. */
static void store_at(struct lowering *lowering, const struct object *object, struct operand to, struct operand value)
{
    const struct type *type = object->node->type;
    bool may_keep_rest = object->node->kind == NODE_VARIABLE && object->space != OBJECT_DYNAMIC;
    if (saves_copy(object))
        IR_CALL(lowering->ir, "rt_save_pointer", SCRATCH, to, value,
                ir_constant(object->size - sizeof(struct rt_saved_pointer)));
    else if (type_is_scalar(type))
        ir_store(lowering->ir, to, smaller(object->size, sizeof(uint64_t)), value);
    else if (type_kind(type) == TYPE_STRING)
        IR_CALL(lowering->ir, may_keep_rest ? "rt_string_store" : "rt_string_store_member", to, value,
                ir_constant(object->size));
    else if (value.kind == OPERAND_CONSTANT && value.value == 0)
        lower_clear(lowering, to, object->size);
    else
        lower_copy(lowering, to, value, object->size);
}

static void store_dynamic(struct lowering *lowering, const struct object *object, struct operand value)
{
    struct ir *ir = lowering->ir;
    uint32_t table = table_of(lowering, object);
    uint32_t past = ir_new_label(ir);
    mark_thread(lowering, object, is_whole_variable(object) ? value : ir_constant(1), past);
    if (is_whole_variable(object) && type_is_scalar(object->node->type) && !saves_copy(object)) {
        IR_CALL_ON_TABLE(ir, "rt_variable_store", table, SCRATCH, object->base, value);
    } else {
        if (is_whole_variable(object)) {
            uint32_t has_value = ir_new_label(ir);
            ir_branch(ir, BPF_JNE, value, ir_constant(0), has_value);
            bool is_object = table_holding(lowering, object)->holds_objects;
            IR_CALL_ON_TABLE(ir, is_object ? "rt_object_delete" : "rt_variable_delete", table, SCRATCH, object->base);
            ir_jump(ir, past);
            ir_place_label(ir, has_value);
        }
        struct operand bytes = lower_temporary(lowering, object->size);
        store_at(lowering, object, bytes, value);
        write_dynamic(lowering, object, bytes);
    }
    ir_place_label(ir, past);
}

void object_store(struct lowering *lowering, const struct object *object, struct operand value)
{
    struct ir *ir = lowering->ir;
    if (object->bit_width) {
        uint64_t mask = UINT64_MAX >> (64 - object->bit_width) << object->bit_offset;
        struct operand bits =
            ir_operate(ir, BPF_AND, ir_operate(ir, BPF_LSH, value, ir_constant(object->bit_offset)), ir_constant(mask));
        value = ir_operate(ir, BPF_OR, ir_operate(ir, BPF_AND, load_unit(lowering, object), ir_constant(~mask)), bits);
    }
    if (object->space == OBJECT_DYNAMIC) {
        store_dynamic(lowering, object, value);
    } else if (object->space == OBJECT_OURS) {
        store_at(lowering, object, start_of(lowering, object), value);
    } else {
        struct operand to =
            IR_CALL(ir, "rt_writable", SCRATCH, object->base, object->offset, ir_constant(object->size));
        lower_check_fault(lowering, object->node);
        store_at(lowering, object, to, value);
    }
}

/* An array inside a dynamic variable has no address, so a pointer to it points at a copy. */
struct operand lower_address(struct lowering *lowering, const struct node *node)
{
    struct object object = lower_object(lowering, node);
    if (object.space == OBJECT_POINTER || object.space == OBJECT_USERLAND)
        return start_of(lowering, &object);
    if (object.space == OBJECT_AT_SITE) {
        const struct operand zero = ir_constant(0);
        object.base = IR_CALL(lowering->ir, "rt_site_read", SCRATCH, zero, object.base, zero, zero);
        lower_check_fault(lowering, node);
        return start_of(lowering, &object);
    }
    return ir_operate(lowering->ir, BPF_OR, object_bytes(lowering, &object), ir_constant(RT_POINTER_BASE));
}

/* A NULL string becomes empty before a character of it is changed, or the other bytes of the marker for NULL would
 * appear as text. */
static struct object changed_object(struct lowering *lowering, const struct node *node)
{
    if (node->kind != NODE_ELEMENT || type_kind(node->left->type) != TYPE_STRING)
        return lower_object(lowering, node);
    struct ir *ir = lowering->ir;
    struct object string = lower_object(lowering, node->left);
    struct object character = object_element(lowering, string, node);
    uint32_t has_value = ir_new_label(ir);
    ir_branch(ir, BPF_JNE, load_string(lowering, &string), ir_constant(0), has_value);
    object_store(lowering, &string,
                 ir_constant(storage_string(lowering->storage, lowering->compilation->arena, "", 0)));
    ir_place_label(ir, has_value);
    return character;
}

struct operand lower_assign(struct lowering *lowering, const struct node *node)
{
    struct operand value = lower_value(lowering, node->right);
    struct object object = changed_object(lowering, node->left);
    object_store(lowering, &object, value);
    return object.bit_width ? extract_bits(lowering, &object, value, 0) : value;
}

/* Counting in a global is common, and must not lose counts when two CPUs add at once. */
static bool can_be_atomic(const struct node *node, const struct object *object)
{
    return (node->operation == OPERATION_ADD || node->operation == OPERATION_SUBTRACT) &&
           node->left->kind == NODE_VARIABLE && node->left->variable->scope == SCOPE_GLOBAL &&
           object->space == OBJECT_OURS && (object->size == 4 || object->size == 8) && !node_has_effects(node->right);
}

struct operand lower_update(struct lowering *lowering, const struct node *node)
{
    struct ir *ir = lowering->ir;
    struct object object = changed_object(lowering, node->left);
    bool is_atomic = can_be_atomic(node, &object);
    struct operand before = is_atomic ? ir_constant(0) : object_load(lowering, &object);
    struct operand right = lower_value(lowering, node->right);
    if (is_atomic) {
        struct operand change =
            node->operation == OPERATION_ADD ? right : ir_operate(ir, BPF_SUB, ir_constant(0), right);
        before = lower_wrap(lowering, ir_fetch_add(ir, object.base, object.size, change), node->type);
    }
    struct operand widened = lower_wrap(lowering, before, node->inner_type);
    struct operand after =
        lower_wrap(lowering, lower_arithmetic(lowering, node, node->inner_type, widened, right), node->type);
    if (!is_atomic)
        object_store(lowering, &object, after);
    return node->is_postfix ? before : object.bit_width ? extract_bits(lowering, &object, after, 0) : after;
}

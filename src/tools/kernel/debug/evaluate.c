/* As in the compiler, a scalar is held in 64 bits, extended as its type says, and anything else as its address. That is
 * the guest's, or one in a scratch area that lies where no machine has memory. */
#include "tools/kernel/debug/evaluate.h"

#include "base/cursor.h"
#include "lang/arithmetic.h"

#include <errno.h>
#include <inttypes.h>
#include <string.h>

#define SCRATCH_BASE UINT64_C(0x7d00000000000000)
enum { LARGEST_OBJECT = 16 << 20, STRING_SIZE = 256 };

/* A failure is kept in the reader, and after one nothing more is read. */
struct evaluation {
    const struct moment *moment;
    struct kernel_reader *reader;
    struct text scratch;
    struct table bindings; /* values, by the number of a NODE_LET */
    struct arena arena;
};

static uint64_t fail(struct evaluation *evaluation, struct error *error)
{
    kernel_reader_keep(evaluation->reader, error);
    return 0;
}

/* An address in the lower half is the current task's. */
static void read_bytes(struct evaluation *evaluation, uint64_t address, void *out, size_t size)
{
    const struct kernel_cpu *cpu = &evaluation->moment->cpu->state;
    struct kernel_space space = evaluation->reader->space;
    uint64_t offset = address - SCRATCH_BASE;
    if (address <= INT64_MAX && cpu->levels)
        page_tables_of_cpu(&space.tables, cpu->page_table, cpu->levels);
    if (offset < evaluation->scratch.length && size <= evaluation->scratch.length - offset)
        memcpy(out, evaluation->scratch.bytes + offset, size);
    else if (!evaluation->reader->error)
        fail(evaluation, kernel_space_read(&space, address, out, size));
}

static uint64_t keep(struct evaluation *evaluation, const void *bytes, size_t size)
{
    uint64_t address = SCRATCH_BASE + evaluation->scratch.length;
    text_append(&evaluation->scratch, bytes, size);
    text_repeat(&evaluation->scratch, '\0', 1);
    return address;
}

static void *copy_of(struct evaluation *evaluation, uint64_t address, uint64_t size)
{
    if (size > LARGEST_OBJECT)
        size = fail(evaluation, error_new("an object of %" PRIu64 " bytes is too large", size));
    void *bytes = arena_allocate(&evaluation->arena, size + 1, 1);
    read_bytes(evaluation, address, bytes, size);
    return bytes;
}

static const char *string_at(struct evaluation *evaluation, uint64_t address, uint64_t most)
{
    char *string = arena_allocate(&evaluation->arena, STRING_SIZE + 1, 1);
    for (size_t length = 0; length < smaller(most, STRING_SIZE) && (!length || string[length - 1]); length++)
        read_bytes(evaluation, address + length, string + length, 1);
    return string;
}

static uint64_t keep_string(struct evaluation *evaluation, const char *string)
{
    return string ? keep(evaluation, string, strnlen(string, STRING_SIZE - 1)) : 0;
}

static uint64_t task_field(struct evaluation *evaluation, const char *first, const char *second)
{
    uint64_t value = kernel_field(evaluation->reader, evaluation->moment->cpu->task, first);
    return second ? kernel_field(evaluation->reader, value, second) : value;
}

enum builtin {
    PID,
    TID,
    PPID,
    UID,
    GID,
    EXECNAME,
    CURTHREAD,
    CPU,
    PROBEFUNC,
    PROBEMOD,
    PER_CPU,
    TASK_PID,
    TASK_TID,
    STRLEN,
    STRSTR,
    STRJOIN,
    COPYIN,
    COPYINSTR,
    HTONS,
    NTOHS,
    HTONL,
    NTOHL,
    HTONLL,
    NTOHLL,
    BUILTINS,
};

/* BUILTINS for one that only a probe has. */
static enum builtin builtin_of(const struct node *call)
{
    static const char names[BUILTINS][sizeof "curthread"] = {
        "pid",       "tid",       "ppid",    "uid",      "gid",      "execname", "curthread", "cpu",
        "probefunc", "probemod",  "per_cpu", "task_pid", "task_tid", "strlen",   "strstr",    "strjoin",
        "copyin",    "copyinstr", "htons",   "ntohs",    "htonl",    "ntohl",    "htonll",    "ntohll"};
    enum builtin builtin = 0;
    while (builtin < BUILTINS && !string_equals(names[builtin], call->subroutine->name))
        builtin++;
    return builtin;
}

static uint64_t call_builtin(struct evaluation *evaluation, const struct node *node, uint64_t first, uint64_t second)
{
    const struct stopped_cpu *cpu = evaluation->moment->cpu;
    struct kernel_reader *reader = evaluation->reader;
    enum builtin builtin = builtin_of(node);
    switch (builtin) {
    case PID:
    case TID:
        return task_field(evaluation, builtin == PID ? "task_struct.tgid" : "task_struct.pid", NULL);
    case PPID:
        return task_field(evaluation, "task_struct.real_parent", "task_struct.tgid");
    case UID:
    case GID:
        return task_field(evaluation, "task_struct.cred", builtin == UID ? "cred.uid" : "cred.gid");
    case EXECNAME:
        return keep_string(evaluation, string_at(evaluation, cpu->task + kernel_offset(reader, "task_struct.comm"),
                                                 node->string_size - 1));
    case CURTHREAD:
        return cpu->task;
    case CPU:
        return cpu->number;
    case PROBEFUNC:
    case PROBEMOD: {
        struct symbolic_address place = kernel_image_symbolize(reader->image, cpu->state.registers.values[DWARF_PC]);
        return keep_string(evaluation, (builtin == PROBEFUNC ? place.symbol : place.module) ?: "");
    }
    case PER_CPU:
        return first + cpu->per_cpu_base;
    case TASK_PID:
    case TASK_TID:
        return kernel_field(reader, first, builtin == TASK_PID ? "task_struct.tgid" : "task_struct.pid");
    case STRLEN:
        return strlen(string_at(evaluation, first, STRING_SIZE));
    case STRSTR:
        return keep_string(
            evaluation, strstr(string_at(evaluation, first, STRING_SIZE), string_at(evaluation, second, STRING_SIZE)));
    case STRJOIN:
        return keep_string(evaluation,
                           arena_format(&evaluation->arena, "%s%s", string_at(evaluation, first, STRING_SIZE),
                                        string_at(evaluation, second, STRING_SIZE)));
    case COPYIN: {
        const void *bytes = copy_of(evaluation, first, second);
        return reader->error ? 0 : keep(evaluation, bytes, second);
    }
    case COPYINSTR:
        return keep_string(evaluation, string_at(evaluation, first, second));
    default:
        return __builtin_bswap64(first) >> (64 - 8 * type_size(node->type));
    }
}

static uint64_t value_of(struct evaluation *evaluation, const struct node *node);

static uint64_t call(struct evaluation *evaluation, const struct node *node)
{
    uint64_t first = node->list.count > 0 ? value_of(evaluation, node->list.items[0]) : 0;
    uint64_t second = node->list.count > 1 ? value_of(evaluation, node->list.items[1]) : 0;
    uint64_t result = call_builtin(evaluation, node, first, second);
    return type_is_scalar(node->type) ? type_wrap(node->type, result) : result;
}

static bool is_object(const struct node *node)
{
    return node->kind == NODE_DEREFERENCE || node->kind == NODE_MEMBER || node->kind == NODE_ELEMENT;
}

/* Of a bit-field, that of its first byte. */
static uint64_t address_of(struct evaluation *evaluation, const struct node *node)
{
    uint64_t start = value_of(evaluation, node->left);
    if (node->kind != NODE_ELEMENT)
        return start + (node->kind == NODE_MEMBER ? node->member->bit_offset / 8 : 0);
    uint64_t index = value_of(evaluation, node->right);
    if (index >= node->value)
        return fail(evaluation, error_new("index %" PRId64 " is outside the array", (int64_t)index));
    return start + index * type_size(node->type);
}

static uint64_t load(struct evaluation *evaluation, const struct node *node, uint64_t address)
{
    if (!type_is_scalar(node->type))
        return address;
    bool is_bit_field = node->kind == NODE_MEMBER && node->member->bit_width;
    unsigned offset = is_bit_field ? node->member->bit_offset % 8 : 0;
    unsigned bits = is_bit_field ? node->member->bit_width : smaller(8 * type_size(node->type), 64);
    uint8_t bytes[sizeof(uint64_t) + 1] = {0};
    read_bytes(evaluation, address, bytes, (offset + bits + 7) / 8);
    return bits_read(bytes, offset, bits, type_is_signed(is_bit_field ? node->member->type : node->type));
}

static uint64_t operate(struct evaluation *evaluation, const struct node *node)
{
    uint64_t left = value_of(evaluation, node->left);
    if (node->operation == (left ? OPERATION_OR : OPERATION_AND))
        return left != 0;
    uint64_t right = value_of(evaluation, node->right);
    if (type_kind(node->left->type) == TYPE_STRING)
        return operation_holds(node->operation, strcmp(left ? string_at(evaluation, left, STRING_SIZE) : "",
                                                       right ? string_at(evaluation, right, STRING_SIZE) : ""));
    if (!right && (node->operation == OPERATION_DIVIDE || node->operation == OPERATION_REMAINDER))
        return fail(evaluation, error_new("division by zero"));
    return operation_apply(node->operation, type_is_signed(node->left->type), left, right);
}

static uint64_t convert(struct evaluation *evaluation, const struct node *node)
{
    uint64_t value = value_of(evaluation, node->left);
    if (type_kind(node->type) == TYPE_STRING) {
        bool is_null = node->left->kind == NODE_INTEGER && !value;
        return is_null ? 0 : keep_string(evaluation, string_at(evaluation, value, node->string_size - 1));
    }
    if (type_kind(node->type) != TYPE_ARRAY)
        return type_is_scalar(node->type) ? type_wrap(node->type, value) : value;
    uint64_t size = smaller(type_size(node->type), LARGEST_OBJECT);
    const char *string = value && size ? string_at(evaluation, value, size - 1) : "";
    return keep(evaluation, memcpy(arena_allocate(&evaluation->arena, size + 1, 1), string, strlen(string)), size);
}

/* What a translator makes. */
static uint64_t compose(struct evaluation *evaluation, const struct node *node)
{
    uint8_t *record = arena_allocate(&evaluation->arena, type_size(node->type) + 1, 1);
    VECTOR_EACH(part, &node->list) {
        const struct member *member = (*part)->member;
        uint64_t size = type_size(member->type);
        uint64_t value = value_of(evaluation, (*part)->right);
        uint8_t *place = record + member->bit_offset / 8;
        if (type_is_scalar(member->type)) {
            memcpy(place, &value, smaller(size, sizeof value));
        } else if (value && type_kind(member->type) == TYPE_STRING) {
            const char *string = string_at(evaluation, value, size - 1);
            memcpy(place, string, strlen(string) + 1);
        } else if (value) {
            read_bytes(evaluation, value, place, size);
        }
    }
    return keep(evaluation, record, type_size(node->type));
}

static uint64_t value_of(struct evaluation *evaluation, const struct node *node)
{
    uint64_t value = 0;
    switch (node->kind) {
    case NODE_INTEGER:
        return node->value;
    case NODE_STRING:
        return keep_string(evaluation, node->text);
    case NODE_ARGUMENT:
        return evaluation->moment->arguments[node->value];
    case NODE_CALL:
        return call(evaluation, node);
    case NODE_BINARY:
        return type_wrap(node->type, operate(evaluation, node));
    case NODE_CONDITIONAL:
        return value_of(evaluation, value_of(evaluation, node->condition) ? node->left : node->right);
    case NODE_SEQUENCE:
        VECTOR_EACH(each, &node->list)
            value = value_of(evaluation, *each);
        return value;
    case NODE_CONVERT:
        return convert(evaluation, node);
    case NODE_ADDRESS:
        return is_object(node->left) ? address_of(evaluation, node->left) : value_of(evaluation, node->left);
    case NODE_LET:
        value = value_of(evaluation, node->left);
        *table_slot(&evaluation->bindings, &evaluation->arena, &node->value, sizeof node->value) = (void *)value;
        return value_of(evaluation, node->right);
    case NODE_BOUND:
        return (uint64_t)table_find(&evaluation->bindings, &node->value, sizeof node->value);
    case NODE_COMPOSE:
        return compose(evaluation, node);
    default:
        return load(evaluation, node, address_of(evaluation, node));
    }
}

struct error *evaluate_check(const struct node *node, bool has_arguments)
{
    if (!node)
        return NULL;
    if (node->kind == NODE_VARIABLE || node->kind == NODE_ASSIGN || node->kind == NODE_UPDATE)
        return error_new("an expression cannot assign here, and has no variables");
    if (node->kind == NODE_CALL && builtin_of(node) == BUILTINS)
        return error_new("%s needs a running kernel, and is only for scripts", node->subroutine->name);
    if (node->kind == NODE_ARGUMENT && !has_arguments)
        return error_new("a function's arguments are known only if it was stopped at its entry");
    if (node->kind > NODE_COMPOSE || node->kind == NODE_SOURCE_VALUE)
        return error_new("actions, stacks and symbols are only for scripts; the command stack shows the stack");
    if (node->kind == NODE_CONVERT && type_kind(node->left->type) == TYPE_FLOAT)
        return error_new("a floating-point value can only be printed here");
    VECTOR_EACH(each, &node->list)
        TRY(evaluate_check(*each, has_arguments));
    TRY(evaluate_check(node->condition, has_arguments));
    TRY(evaluate_check(node->left, has_arguments));
    return evaluate_check(node->right, has_arguments);
}

struct error *evaluate(const struct moment *moment, const struct node *node, struct evaluated *out)
{
    struct evaluation evaluation = {moment, &moment->view->stopped->reader};
    uint64_t size = type_size(node->type);
    uint64_t address = is_object(node) ? address_of(&evaluation, node) : 0;
    bool is_bit_field = node->kind == NODE_MEMBER && node->member->bit_width;
    uint64_t value = is_object(node) ? load(&evaluation, node, address) : value_of(&evaluation, node);
    *out = (struct evaluated){.number = value,
                              .address = is_bit_field || address >> 32 == SCRATCH_BASE >> 32 ? 0 : address};
    if (type_kind(node->type) == TYPE_STRING) {
        if (value)
            text_add(&out->bytes, string_at(&evaluation, value, STRING_SIZE));
    } else if (type_is_scalar(node->type) && (size <= sizeof value || !out->address)) {
        text_append(&out->bytes, &value, sizeof value);
        text_repeat(&out->bytes, '\0', sizeof value); /* for an integer of 128 bits */
    } else {
        const void *bytes = copy_of(&evaluation, type_is_scalar(node->type) ? address : value, size);
        text_append(&out->bytes, bytes, evaluation.reader->error ? 0 : size);
    }
    text_free(&evaluation.scratch);
    arena_free(&evaluation.arena);
    return kernel_reader_outcome(evaluation.reader);
}

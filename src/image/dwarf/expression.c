#include "image/dwarf/expression.h"

#include "base/memory.h"

#include <dwarf.h>

enum { STACK_DEPTH = 64, MOST_STEPS = 1000 };

struct evaluation {
    const struct dwarf_machine *machine;
    uint64_t stack[STACK_DEPTH];
    size_t depth;
    bool failed;
};

static void push(struct evaluation *run, uint64_t value)
{
    run->failed |= run->depth == STACK_DEPTH;
    if (!run->failed)
        run->stack[run->depth++] = value;
}

static uint64_t peek(struct evaluation *run, uint64_t below)
{
    run->failed |= below >= run->depth;
    return run->failed ? 0 : run->stack[run->depth - 1 - below];
}

static uint64_t pop(struct evaluation *run)
{
    uint64_t value = peek(run, 0);
    run->depth -= !run->failed;
    return value;
}

static uint64_t fetch_register(struct evaluation *run, const struct registers *registers, uint64_t number)
{
    if (registers && registers_have(registers, number))
        return registers->values[number];
    run->failed = true;
    return 0;
}

static uint64_t required(struct evaluation *run, uint64_t value)
{
    run->failed |= !value;
    return value;
}

int expression_register(const Dwarf_Op *operations, size_t count)
{
    if (count != 1)
        return -1;
    if (operations->atom == DW_OP_regx)
        return (int)smaller(operations->number, INT16_MAX);
    return operations->atom >= DW_OP_reg0 && operations->atom <= DW_OP_reg31 ? operations->atom - DW_OP_reg0 : -1;
}

static uint64_t entry_value(struct evaluation *run, const Dwarf_Op *operation)
{
    Dwarf_Attribute inner;
    Dwarf_Op *operations = NULL;
    size_t count = 0;
    if (dwarf_getlocation_attr(run->machine->attribute, operation, &inner) != 0 ||
        dwarf_getlocation(&inner, &operations, &count) != 0)
        count = 0;
    return fetch_register(run, run->machine->entered, (uint64_t)expression_register(operations, count));
}

static uint64_t indexed_address(struct evaluation *run, const Dwarf_Op *operation)
{
    Dwarf_Attribute inner;
    Dwarf_Addr address = 0;
    run->failed |= dwarf_getlocation_attr(run->machine->attribute, operation, &inner) != 0 ||
                   dwarf_formaddr(&inner, &address) != 0;
    return address + run->machine->bias;
}

static uint64_t dereference(struct evaluation *run, size_t size)
{
    uint64_t value = 0;
    run->failed |= !location_read(run->machine, (struct location){LOCATION_MEMORY, pop(run)}, size, &value);
    return value;
}

static uint64_t combine(struct evaluation *run, uint8_t atom)
{
    uint64_t right = pop(run);
    uint64_t left = pop(run);
    switch (atom) {
    case DW_OP_and:
        return left & right;
    case DW_OP_or:
        return left | right;
    case DW_OP_xor:
        return left ^ right;
    case DW_OP_plus:
        return left + right;
    case DW_OP_minus:
        return left - right;
    case DW_OP_mul:
        return left * right;
    case DW_OP_div:
        run->failed |= !right;
        return right + 1 > 1 ? (uint64_t)((int64_t)left / (int64_t)right) : -left;
    case DW_OP_mod:
        run->failed |= !right;
        return right ? left % right : 0;
    case DW_OP_shl:
        return right < 64 ? left << right : 0;
    case DW_OP_shr:
        return right < 64 ? left >> right : 0;
    case DW_OP_shra:
        return (int64_t)left >> smaller(right, 63);
    case DW_OP_eq:
        return left == right;
    case DW_OP_ne:
        return left != right;
    case DW_OP_lt:
        return (int64_t)left < (int64_t)right;
    case DW_OP_le:
        return (int64_t)left <= (int64_t)right;
    case DW_OP_gt:
        return (int64_t)left > (int64_t)right;
    case DW_OP_ge:
        return (int64_t)left >= (int64_t)right;
    default:
        run->failed = true;
        return 0;
    }
}

/* For the operations that leave one value. */
static uint64_t compute(struct evaluation *run, const Dwarf_Op *operation)
{
    const struct dwarf_machine *machine = run->machine;
    switch (operation->atom) {
    case DW_OP_lit0 ... DW_OP_lit31:
        return operation->atom - DW_OP_lit0;
    case DW_OP_const1u ... DW_OP_consts:
        return operation->number;
    case DW_OP_addr:
        return operation->number + machine->bias;
    case DW_OP_addrx:
    case DW_OP_GNU_addr_index:
        return indexed_address(run, operation);
    case DW_OP_breg0 ... DW_OP_breg31:
        return fetch_register(run, machine->registers, operation->atom - DW_OP_breg0) + operation->number;
    case DW_OP_bregx:
        return fetch_register(run, machine->registers, operation->number) + operation->number2;
    case DW_OP_fbreg:
        return required(run, machine->frame_base) + operation->number;
    case DW_OP_call_frame_cfa:
        return required(run, machine->frame_address);
    case DW_OP_entry_value:
    case DW_OP_GNU_entry_value:
        return entry_value(run, operation);
    case DW_OP_dup:
        return peek(run, 0);
    case DW_OP_over:
        return peek(run, 1);
    case DW_OP_pick:
        return peek(run, operation->number);
    case DW_OP_deref:
        return dereference(run, sizeof(uint64_t));
    case DW_OP_deref_size:
        return dereference(run, operation->number);
    case DW_OP_plus_uconst:
        return pop(run) + operation->number;
    case DW_OP_neg:
        return -pop(run);
    case DW_OP_not:
        return ~pop(run);
    default:
        return combine(run, operation->atom);
    }
}

static void perform(struct evaluation *run, const Dwarf_Op *operation)
{
    if (operation->atom == DW_OP_swap) {
        uint64_t top = pop(run);
        uint64_t below = pop(run);
        push(run, top);
        push(run, below);
    } else if (operation->atom == DW_OP_drop) {
        pop(run);
    } else if (operation->atom != DW_OP_nop) {
        push(run, compute(run, operation));
    }
}

/* A branch's operand is a number of bytes from the end of the branch. */
static size_t branch_target(const Dwarf_Op *operations, size_t count, const Dwarf_Op *branch)
{
    size_t index = 0;
    while (index < count && operations[index].offset != branch->offset + 3 + (int16_t)branch->number)
        index++;
    return index;
}

struct location expression_run(const struct dwarf_machine *machine, const Dwarf_Op *operations, size_t count)
{
    struct evaluation run = {.machine = machine};
    struct location result = {LOCATION_MEMORY};
    int number = expression_register(operations, count);
    if (number >= 0) {
        result = (struct location){LOCATION_VALUE, fetch_register(&run, machine->registers, number)};
        return run.failed ? (struct location){0} : result;
    }
    for (size_t index = 0, steps = 0; index < count && !run.failed; steps++) {
        const Dwarf_Op *operation = &operations[index++];
        run.failed = steps > MOST_STEPS;
        if (operation->atom == DW_OP_stack_value)
            result.kind = LOCATION_VALUE;
        else if (operation->atom != DW_OP_skip && operation->atom != DW_OP_bra)
            perform(&run, operation);
        else if (operation->atom == DW_OP_skip || pop(&run))
            index = branch_target(operations, count, operation);
    }
    result.value = pop(&run);
    return run.failed ? (struct location){0} : result;
}

bool location_read(const struct dwarf_machine *machine, struct location location, size_t size, uint64_t *out)
{
    *out = 0;
    if (location.kind == LOCATION_UNKNOWN || size == 0 || size > sizeof *out)
        return false;
    if (location.kind == LOCATION_MEMORY)
        return machine->memory.read(machine->memory.context, location.value, out, size);
    *out = location.value & (UINT64_MAX >> (64 - 8 * size));
    return true;
}

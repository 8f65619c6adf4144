#include "compile/register_allocation.h"

enum { FIRST = BPF_REG_3, FIRST_PRESERVED = BPF_REG_6, LAST = BPF_REG_8 };

struct interval {
    uint32_t number;
    uint32_t start, end;     /* instructions, counted from 1 */
    uint32_t calls_to_start; /* how many calls there are up to and including its start */
    bool crosses_call;
};

struct allocator {
    struct home *homes;
    const struct interval *holders[LAST + 1];
    uint32_t spill_end;
};

/* Returns the intervals in the order of their starts. */
static struct interval **find_intervals(const struct ir *ir, size_t *count)
{
    struct interval *intervals = ARENA_ARRAY(ir->arena, struct interval, ir->register_count);
    struct interval **ordered = ARENA_ARRAY(ir->arena, struct interval *, ir->register_count);
    uint32_t position = 0;
    uint32_t calls = 0;
    VECTOR_EACH(instruction, &ir->instructions) {
        position++;
        for (size_t index = 0; index < IR_OPERANDS; index++) {
            if (instruction->operands[index].kind == OPERAND_REGISTER) {
                struct interval *used = &intervals[instruction->operands[index].value];
                used->end = position;
                used->crosses_call = calls > used->calls_to_start;
            }
        }
        calls += instruction->kind == IR_INVOKE || instruction->kind == IR_INCLUDE;
        if (instruction->result.kind != OPERAND_REGISTER)
            continue;
        struct interval *assigned = &intervals[instruction->result.value];
        *assigned = (struct interval){instruction->result.value, position, 0, calls, false};
        ordered[(*count)++] = assigned;
    }
    return ordered;
}

static void spill(struct allocator *allocator, const struct interval *interval)
{
    allocator->homes[interval->number] = (struct home){HOME_SCRATCH, allocator->spill_end};
    allocator->spill_end += sizeof(uint64_t);
}

/* Takes a free register, or that of the value whose last use is furthest off, if that is not this one. */
static void place(struct allocator *allocator, const struct interval *interval)
{
    unsigned chosen = 0;
    uint32_t furthest = interval->end;
    for (unsigned candidate = interval->crosses_call ? FIRST_PRESERVED : FIRST; candidate <= LAST; candidate++) {
        const struct interval *holder = allocator->holders[candidate];
        if (!holder || holder->end <= interval->start) {
            allocator->holders[chosen = candidate] = NULL;
            break;
        }
        if (holder->end > furthest) {
            furthest = holder->end;
            chosen = candidate;
        }
    }
    if (!chosen) {
        spill(allocator, interval);
        return;
    }
    if (allocator->holders[chosen])
        spill(allocator, allocator->holders[chosen]);
    allocator->holders[chosen] = interval;
    allocator->homes[interval->number] = (struct home){HOME_REGISTER, chosen};
}

struct home *allocate_registers(const struct ir *ir, uint32_t *scratch_size)
{
    struct allocator allocator = {.homes = ARENA_ARRAY(ir->arena, struct home, ir->register_count),
                                  .spill_end = *scratch_size};
    size_t count = 0;
    struct interval **intervals = find_intervals(ir, &count);
    for (size_t index = 0; index < count; index++)
        if (intervals[index]->end)
            place(&allocator, intervals[index]);
    *scratch_size = allocator.spill_end;
    return allocator.homes;
}

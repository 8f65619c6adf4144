#include "engine/process/optimize/control_flow.h"

enum { CALL_WRITES = (1 << BPF_REG_6) - 1 };

static bool is_jump(const struct bpf_insn *instruction)
{
    return (BPF_CLASS(instruction->code) == BPF_JMP || BPF_CLASS(instruction->code) == BPF_JMP32) &&
           BPF_OP(instruction->code) != BPF_CALL;
}

static bool has_target(const struct bpf_insn *instruction)
{
    return is_jump(instruction) && BPF_OP(instruction->code) != BPF_EXIT;
}

static void find_blocks(struct control_flow *flow, const struct bpf_insn *instructions, uint32_t count,
                        struct arena *arena)
{
    SCOPED(memory_release) uint32_t *block_at = memory_allocate(count + 1, sizeof *block_at);
    for (uint32_t index = 0; index < count; index++) {
        block_at[index + 1] |= is_jump(&instructions[index]);
        if (has_target(&instructions[index]))
            block_at[index + 1 + instructions[index].off] = true;
    }
    for (uint32_t index = 0; index < count; index++) {
        if (index == 0 || block_at[index])
            VECTOR_PUSH(arena, flow, (struct basic_block){index, .rank = SIZE_MAX});
        block_at[index] = flow->count - 1;
        flow->items[flow->count - 1].end = index + 1;
    }
    VECTOR_EACH(block, flow) {
        const struct bpf_insn *last = &instructions[block->end - 1];
        if (!is_jump(last) || (has_target(last) && BPF_OP(last->code) != BPF_JA))
            block->successors[0] = block->end < count ? block + 1 : NULL;
        if (has_target(last))
            block->successors[1] = &flow->items[block_at[block->end + last->off]];
    }
}

/* Depth first, so that the reverse of the order in which blocks are finished is the one wanted. */
static void visit(struct control_flow *flow, struct basic_block *block, struct arena *arena)
{
    block->rank = 0;
    for (size_t index = COUNT_OF(block->successors); index-- > 0;) {
        struct basic_block *next = block->successors[index];
        if (next)
            VECTOR_PUSH(arena, &next->predecessors, block);
        if (next && next->rank == SIZE_MAX)
            visit(flow, next, arena);
    }
    VECTOR_PUSH(arena, &flow->order, block);
}

static void note_writes(struct basic_block *header, const struct bpf_insn *instruction)
{
    unsigned class = BPF_CLASS(instruction->code);
    bool is_call = instruction->code == (BPF_JMP | BPF_CALL);
    header->loop_writes_memory |= is_call || class == BPF_ST || class == BPF_STX;
    if ((class == BPF_ST || class == BPF_STX) && instruction->dst_reg == BPF_REG_10)
        header->loop_writes_frame |= UINT64_C(1) << (-instruction->off - 1) / 8 % 64;
    if (class != BPF_LDX && instruction->src_reg == BPF_REG_10)
        header->loop_writes_frame = UINT64_MAX;
    if (is_call)
        header->loop_writes |= CALL_WRITES;
    else if (class == BPF_STX && BPF_MODE(instruction->code) == BPF_ATOMIC)
        header->loop_writes |= 1U << BPF_REG_0 | 1U << instruction->src_reg;
    else if (class != BPF_ST && class != BPF_STX && !is_jump(instruction) && instruction->code)
        header->loop_writes |= 1U << instruction->dst_reg;
}

struct loop {
    struct control_flow *flow;
    const struct bpf_insn *instructions;
    struct basic_block *header;
    bool *is_member;
};

/* With all that leads to it without passing the header. */
static void add_to_loop(const struct loop *loop, struct basic_block *block)
{
    if (loop->is_member[block - loop->flow->items])
        return;
    loop->is_member[block - loop->flow->items] = block->is_in_loop = true;
    for (uint32_t index = block->start; index < block->end; index++)
        note_writes(loop->header, &loop->instructions[index]);
    if (block == loop->header)
        return;
    loop->flow->is_irreducible |= block == loop->flow->items;
    VECTOR_EACH(predecessor, &block->predecessors)
        add_to_loop(loop, *predecessor);
}

static void find_loop(struct control_flow *flow, const struct bpf_insn *instructions, struct basic_block *header)
{
    VECTOR_EACH(predecessor, &header->predecessors) {
        if ((*predecessor)->rank < header->rank)
            continue;
        SCOPED(memory_release) bool *is_member = memory_allocate(flow->count, sizeof *is_member);
        header->is_header = true;
        add_to_loop(&(struct loop){flow, instructions, header, is_member}, *predecessor);
    }
}

struct control_flow control_flow_of(const struct bpf_insn *instructions, uint32_t count, struct arena *arena)
{
    struct control_flow flow = {0};
    find_blocks(&flow, instructions, count, arena);
    if (flow.items)
        visit(&flow, flow.items, arena);
    for (size_t low = 0, high = flow.order.count; low < high--; low++) {
        struct basic_block *other = flow.order.items[low];
        (flow.order.items[low] = flow.order.items[high])->rank = low;
        (flow.order.items[high] = other)->rank = high;
    }
    VECTOR_EACH(block, &flow.order)
        find_loop(&flow, instructions, *block);
    VECTOR_EACH(block, &flow) {
        if (flow.is_irreducible && block->predecessors.count > 1) {
            block->is_header = block->loop_writes_memory = true;
            block->loop_writes = (1U << BPF_REG_10) - 1;
            block->loop_writes_frame = UINT64_MAX;
        }
    }
    return flow;
}

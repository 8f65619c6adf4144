/* Unwinds a kernel's stack by its ORC tables, which are read where they lie in its memory. Neither they nor the stack
 * are trusted. Each processor implements it in target/orc.c. */
#pragma once

#include "base/arena.h"
#include "target/kernel/stopped/kernel_cpu.h"

struct orc_table {
    uint64_t addresses, entries, count;
};

struct kernel_frame {
    struct registers registers; /* the pc and the stack pointer, and the others that can be recovered */
    uint64_t frame_address;     /* the CFA, or 0 */
    bool is_interrupted;        /* the pc is the next instruction to run, not a return address */
    bool is_in_user_mode;       /* then it is the last */
    int64_t system_call;        /* that such a frame seems to make, or -1 */
};

enum { MOST_KERNEL_FRAMES = 2048 };

/* The innermost frame first. */
struct kernel_stack {
    VECTOR_OF(struct kernel_frame);
    const char *problem; /* why it ends early, or NULL */
};

struct orc_source {
    void *context;
    bool (*read)(void *context, uint64_t address, void *out, size_t size);
    bool (*find_table)(void *context, uint64_t address, struct orc_table *out);
    /* Where these members of struct orc_entry are, in bits; 0 for one that this kernel lacks. */
    unsigned signal_bit, end_bit;
};

/* Gives at most `most` frames, each with its CFA if that can be found. */
struct kernel_stack orc_unwind(const struct orc_source *source, struct kernel_frame first, size_t most,
                               struct arena *arena);

static inline uint64_t kernel_frame_pc(const struct kernel_frame *frame)
{
    return frame->registers.values[DWARF_PC];
}

/* An address within the instruction that the frame is at: a call can be the last of its function. */
static inline uint64_t kernel_frame_place(const struct kernel_frame *frame)
{
    return kernel_frame_pc(frame) - !frame->is_interrupted;
}

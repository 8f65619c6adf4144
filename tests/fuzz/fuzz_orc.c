/* A kernel's memory, with an ORC table and a stack in it, to frames. The input is that memory, and repeats through most
 * of the address space. It starts with the number of entries, and the version of their format. */
#include "fuzz.h"

#include "base/cursor.h"
#include "target/kernel/stopped/orc.h"

#define BASE UINT64_C(0xffffffffc0000000)
enum { HEADER_SIZE = 4, MOST_FRAMES = 64 };

static bool read_memory(void *context, uint64_t address, void *out, size_t size)
{
    const struct cursor *memory = context;
    for (size_t index = 0; index < size; index++)
        ((uint8_t *)out)[index] = memory->next[(address + index - BASE) % memory->left];
    return address >> 56 != 0xdd;
}

static bool find_table(void *context, uint64_t address, struct orc_table *out)
{
    const uint8_t *header = ((const struct cursor *)context)->next;
    uint64_t count = (uint64_t)header[0] << header[2] % 64;
    *out = (struct orc_table){BASE + HEADER_SIZE, BASE + HEADER_SIZE + count * sizeof(int32_t), count};
    return address >> 56 != 0xcc;
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
    static const unsigned signal_bits[] = {43, 0, 42, 1000};
    static const unsigned end_bits[] = {0, 42, 43, 1000};
    if (size < HEADER_SIZE)
        return 0;
    struct cursor memory = cursor_over(bytes, size);
    const struct orc_source source = {&memory, read_memory, find_table, signal_bits[bytes[1] % 4],
                                      end_bits[bytes[1] % 4]};
    struct kernel_frame first = {.is_interrupted = true};
    for (unsigned number = 0; number < DWARF_REGISTERS; number++)
        registers_set(&first.registers, number, BASE + bytes[3] + number);
    SCOPED(arena_free) struct arena arena = {0};
    struct kernel_stack stack = orc_unwind(&source, first, MOST_FRAMES, &arena);
    MUST_HOLD(stack.count >= 1 && stack.count <= MOST_FRAMES);
    VECTOR_EACH(frame, &stack) {
        MUST_HOLD(registers_have(&frame->registers, DWARF_PC) && registers_have(&frame->registers, DWARF_SP));
        MUST_HOLD(!frame->is_in_user_mode || (frame == &stack.items[stack.count - 1] && !stack.problem));
    }
    return 0;
}

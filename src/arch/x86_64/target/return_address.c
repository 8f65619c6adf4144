/* On x86-64 a call pushes its return address, and calls have several lengths. */
#include "target/unwind/return_address.h"

#include "machine/stack_frame.h"

enum { LONGEST_CALL = 8 };

bool return_address_find_call(struct snapshot *snapshot, uint64_t address, uint64_t *target)
{
    static const uint8_t lengths[] = {5, 2, 3, 6, 7, 4, LONGEST_CALL}; /* the likeliest first */
    uint8_t code[LONGEST_CALL];
    if (!snapshot_is_code(snapshot, address - 1) || !snapshot_read(snapshot, address - sizeof code, code, sizeof code))
        return false;
    for (size_t index = 0; index < COUNT_OF(lengths); index++) {
        size_t length = lengths[index];
        struct machine_instruction call;
        if (decoder_decode(code + sizeof code - length, length, address - length, &call) &&
            call.operation == MACHINE_CALL && call.length == length) {
            *target = call.target;
            if (!*target || snapshot_is_code(snapshot, *target))
                return true;
        }
    }
    return false;
}

bool return_address_undo_call(struct snapshot *snapshot, struct registers *registers)
{
    uint64_t sp = registers->values[DWARF_SP];
    uint64_t address = snapshot_integer(snapshot, sp, WORD_BYTES);
    if (!return_address_find_call(snapshot, address, &(uint64_t){0}))
        return false;
    registers_set(registers, DWARF_PC, address);
    registers_set(registers, DWARF_SP, sp + WORD_BYTES);
    return true;
}

struct registers return_address_caller_at(struct snapshot *snapshot, uint64_t slot)
{
    struct registers registers = {0};
    registers_set(&registers, DWARF_PC, snapshot_integer(snapshot, slot, WORD_BYTES));
    registers_set(&registers, DWARF_SP, slot + WORD_BYTES);
    /* A callee that keeps a frame pointer saves its caller's just below the return address. */
    registers_set(&registers, DWARF_FP, snapshot_integer(snapshot, slot - WORD_BYTES, WORD_BYTES));
    return registers;
}

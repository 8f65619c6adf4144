#include "image/unwind/unwind_step.h"

#include "arch/dwarf_registers.h"
#include "base/table.h"
#include "image/unwind/debug_frame.h"

#include <stdlib.h>

struct rules {
    struct table by_address;
    struct arena *arena;
};

static void *read_rules(__attribute__((unused)) struct elf_image *image, struct arena *arena)
{
    struct rules *rules = ARENA_NEW(arena, struct rules);
    rules->arena = arena;
    return rules;
}

static void release_rules(void *table)
{
    struct rules *rules = table;
    void *frame = NULL;
    for (size_t position = 0; table_next(&rules->by_address, &position, &frame);)
        free(frame);
}

static Dwarf_Frame *rules_at(struct elf_image *image, uint64_t address)
{
    static const struct elf_table kind = {read_rules, release_rules};
    struct rules *rules = elf_image_table(image, &kind);
    Dwarf_Frame *frame = table_find(&rules->by_address, &address, sizeof address);
    if (frame)
        return frame;
    if (dwarf_cfi_addrframe(unwind_rules_at(image, address), address, &frame) != 0)
        return NULL;
    *table_slot(&rules->by_address, rules->arena, &address, sizeof address) = frame;
    return frame;
}

/* False if there is no rule for the register. libdw's defaults are not used: they are wrong about which registers a
 * callee preserves. */
static bool restore(Dwarf_Frame *frame, const struct dwarf_machine *machine, int number, struct registers *caller)
{
    Dwarf_Op room[3];
    Dwarf_Op *operations = NULL;
    size_t count = 0;
    uint64_t value = 0;
    if (dwarf_frame_register(frame, number, room, &operations, &count) != 0 || count == 0) {
        if (dwarf_register_is_preserved(number) && registers_have(machine->registers, number))
            registers_set(caller, number, machine->registers->values[number]);
        return false;
    }
    if (location_read(machine, expression_run(machine, operations, count), sizeof value, &value))
        registers_set(caller, number, value);
    return true;
}

struct unwind_step unwind_step(struct elf_image *image, uint64_t address, const struct dwarf_machine *machine)
{
    struct unwind_step step = {UNWIND_NO_RULES};
    Dwarf_Frame *frame = rules_at(image, address);
    Dwarf_Op *operations = NULL;
    size_t count = 0;
    if (!frame || dwarf_frame_info(frame, NULL, NULL, &step.is_signal_frame) != DWARF_PC ||
        dwarf_frame_cfa(frame, &operations, &count) != 0)
        return step;
    struct dwarf_machine inner = *machine;
    step.frame_address = inner.frame_address = expression_run(machine, operations, count).value;
    if (!restore(frame, &inner, DWARF_PC, &step.caller)) {
        step.outcome = UNWIND_OUTERMOST;
        return step;
    }
    if (step.frame_address)
        registers_set(&step.caller, DWARF_SP, step.frame_address);
    for (int number = 0; number < DWARF_PC; number++)
        restore(frame, &inner, number, &step.caller);
    bool is_whole = registers_have(&step.caller, DWARF_PC) && registers_have(&step.caller, DWARF_SP);
    step.outcome = is_whole ? UNWIND_STEPPED : UNWIND_UNREADABLE;
    return step;
}

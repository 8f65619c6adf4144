#include "diagnose/preload/steps.h"

#include "base/cursor.h"

#include <dwarf.h>

enum { DWARF_RBP = 6, DWARF_RSP = 7, DWARF_RIP = 16, MOST_REMEMBERED = 4, OPERAND_BITS = 0x3f, MINUS_EIGHT = 0x78 };

struct table_bases {
    void *text, *data, *function;
};

/* libgcc's search, which takes no lock and little stack. */
const uint8_t *_Unwind_Find_FDE(void *address, struct table_bases *bases);

struct machine {
    struct cursor code;
    uint64_t distance; /* from the row in hand to the address in question */
    struct step row, remembered[MOST_REMEMBERED];
    uint8_t depth, address_size;
    bool is_signal, is_outermost;
};

static struct cursor entry_at(const uint8_t *start)
{
    uint32_t length = 0;
    memcpy(&length, start, sizeof length);
    return cursor_over(start + sizeof length, length);
}

static uint8_t size_of_encoding(uint64_t encoding)
{
    return (encoding & 7) == DW_EH_PE_udata4 ? 4 : (encoding & 7) == DW_EH_PE_udata2 ? 2 : 8;
}

/* Leaves the cursor at the common entry's instructions. */
static bool read_common_entry(struct machine *machine)
{
    struct cursor *code = &machine->code;
    cursor_take(code, 5); /* the id and the version */
    const char *augmentation = cursor_string(code);
    if (!augmentation || *augmentation != 'z' || cursor_leb128(code) != 1 || cursor_leb128(code) != MINUS_EIGHT)
        return false;
    cursor_leb128(code); /* the column of the return address */
    cursor_leb128(code); /* the length of what follows */
    while (*++augmentation) {
        uint64_t encoding = *augmentation == 'S' ? 0 : cursor_integer(code, 1);
        machine->is_signal |= *augmentation == 'S';
        if (*augmentation == 'R')
            machine->address_size = size_of_encoding(encoding);
        if (*augmentation == 'P')
            cursor_take(code, size_of_encoding(encoding));
    }
    return !code->failed;
}

static void set_rule(struct machine *machine, uint64_t column, uint64_t words_below)
{
    if (column == DWARF_RBP)
        machine->row.saved_bp = words_below;
}

static void set_base(struct machine *machine, uint64_t column)
{
    machine->row.kind = column == DWARF_RSP ? STEP_BY_SP : column == DWARF_RBP ? STEP_BY_BP : STEP_NONE;
}

static void set_expression(struct machine *machine)
{
    struct cursor *code = &machine->code;
    uint64_t length = cursor_leb128(code);
    const uint8_t *bytes = cursor_take(code, length);
    bool is_realigned = bytes && length == 3 && bytes[0] == DW_OP_breg6 && bytes[2] == DW_OP_deref;
    machine->row.kind = is_realigned ? STEP_REALIGNED : STEP_NONE;
    machine->row.offset = is_realigned ? (int8_t)(bytes[1] << 1) / 2 / 8 : 0;
}

/* False once the rows have passed the address. */
static bool advance(struct machine *machine, uint64_t bytes)
{
    return !__builtin_sub_overflow(machine->distance, bytes, &machine->distance);
}

static bool obey(struct machine *machine, unsigned operation)
{
    struct cursor *code = &machine->code;
    switch (operation & ~OPERAND_BITS ?: operation) {
    case DW_CFA_advance_loc:
        return advance(machine, operation & OPERAND_BITS);
    case DW_CFA_advance_loc1:
    case DW_CFA_advance_loc2:
    case DW_CFA_advance_loc4:
        return advance(machine, cursor_integer(code, 1 << (operation - DW_CFA_advance_loc1)));
    case DW_CFA_offset:
        set_rule(machine, operation & OPERAND_BITS, cursor_leb128(code));
        return true;
    case DW_CFA_restore:
        set_rule(machine, operation & OPERAND_BITS, 0);
        return true;
    case DW_CFA_def_cfa:
        set_base(machine, cursor_leb128(code));
        __attribute__((fallthrough));
    case DW_CFA_def_cfa_offset:
        machine->row.offset = (int)(cursor_leb128(code) / 8);
        return true;
    case DW_CFA_def_cfa_register:
        set_base(machine, cursor_leb128(code));
        return true;
    case DW_CFA_def_cfa_expression:
        set_expression(machine);
        return true;
    case DW_CFA_remember_state:
        machine->remembered[machine->depth++ % MOST_REMEMBERED] = machine->row;
        return true;
    case DW_CFA_restore_state:
        machine->row = machine->remembered[--machine->depth % MOST_REMEMBERED];
        return true;
    case DW_CFA_undefined:
        machine->is_outermost |= cursor_leb128(code) == DWARF_RIP;
        return true;
    case DW_CFA_expression:
        set_rule(machine, cursor_leb128(code), 0);
        cursor_take(code, cursor_leb128(code));
        return true;
    case DW_CFA_register:
        cursor_leb128(code);
        __attribute__((fallthrough));
    case DW_CFA_GNU_args_size:
    case DW_CFA_same_value:
        cursor_leb128(code);
        return true;
    default:
        machine->is_outermost |= operation != DW_CFA_nop;
        return true;
    }
}

static void run(struct machine *machine)
{
    while (machine->code.left && obey(machine, cursor_integer(&machine->code, 1)))
        ;
}

struct step step_find(uint64_t pc)
{
    struct table_bases bases;
    const uint8_t *entry = _Unwind_Find_FDE((void *)pc, &bases);
    if (!entry)
        return (struct step){STEP_NONE};
    struct cursor own = entry_at(entry);
    struct machine machine = {entry_at(entry + 4 - cursor_integer(&own, 4)), pc - (uint64_t)bases.function,
                              .address_size = 8};
    if (!read_common_entry(&machine) || machine.is_signal)
        return (struct step){machine.is_signal ? STEP_SIGNAL : STEP_NONE};
    run(&machine);
    cursor_take(&own, 2 * machine.address_size);
    cursor_take(&own, cursor_leb128(&own));
    machine.code = own;
    run(&machine);
    return machine.is_outermost || machine.code.failed ? (struct step){STEP_NONE} : machine.row;
}

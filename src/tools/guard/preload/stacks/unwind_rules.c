#include "tools/guard/preload/stacks/unwind_rules.h"

#include "base/cursor.h"
#include "base/memory.h"
#include "machine/registers.h"
#include "probe/quick_walk.h"

#include <dlfcn.h>
#include <dwarf.h>
#include <link.h>

enum { MOST_REMEMBERED = 4, OPERAND_BITS = 0x3f };

/* .eh_frame_hdr, in the one form that linkers write. Addresses are relative to its start. */
struct frame_index {
    uint8_t version, pointer_encoding, count_encoding, row_encoding;
    int32_t frames;
    uint32_t count;
    struct {
        int32_t function, entry;
    } rows[];
};

struct index_search {
    uint64_t pc;
    const struct frame_index *index;
};

/* Distances are in words. */
struct row {
    unsigned flag : 3;     /* of a step, or 0 if there is no rule that can be followed */
    unsigned saved_fp : 7; /* below the CFA */
    unsigned size : 22;
};

struct machine {
    struct cursor code;
    uint64_t distance; /* from the row in hand to the address in question */
    struct row row, remembered[MOST_REMEMBERED];
    uint8_t depth, address_size;
    bool is_signal, ends_walk;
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
    if (!augmentation || *augmentation != 'z' || cursor_leb128(code) != CIE_CODE_FACTOR ||
        cursor_leb128(code) != CIE_DATA_FACTOR)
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
    if (column == DWARF_FP)
        machine->row.saved_fp = smaller(words_below, STEP_SAVED_MASK + 1);
}

static void set_base(struct machine *machine, uint64_t column)
{
    machine->row.flag = column == DWARF_SP ? STEP_FROM_SP : column == DWARF_FP ? STEP_FROM_FP : 0;
}

static void set_expression(struct machine *machine)
{
    struct cursor *code = &machine->code;
    uint64_t length = cursor_leb128(code);
    const uint8_t *bytes = cursor_take(code, length);
    bool is_realigned = bytes && length == 3 && bytes[0] == DW_OP_breg0 + DWARF_FP && bytes[2] == DW_OP_deref;
    machine->row.flag = is_realigned ? STEP_REALIGNED : 0;
    machine->row.size = is_realigned ? -(int8_t)(bytes[1] << 1) / 2 / 8 : 0;
}

/* False once the rows have passed the address. */
static bool advance(struct machine *machine, uint64_t bytes)
{
    return !__builtin_sub_overflow(machine->distance, bytes * CIE_CODE_FACTOR, &machine->distance);
}

static bool execute(struct machine *machine, unsigned operation)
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
        machine->row.size = smaller(cursor_leb128(code), STEP_SIZE_MASK + 8) / 8;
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
        machine->ends_walk |= cursor_leb128(code) == DWARF_PC;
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
        machine->ends_walk |= operation != DW_CFA_nop;
        return true;
    }
}

static void run(struct machine *machine)
{
    while (machine->code.left && execute(machine, cursor_integer(&machine->code, 1)))
        ;
}

static int match_module(struct dl_phdr_info *module, size_t size, void *context)
{
    (void)size;
    struct index_search *search = context;
    uint64_t index = 0;
    bool holds = false;
    for (const Elf64_Phdr *segment = module->dlpi_phdr; segment < module->dlpi_phdr + module->dlpi_phnum; segment++) {
        uint64_t start = module->dlpi_addr + segment->p_vaddr;
        holds |= segment->p_type == PT_LOAD && search->pc - start < segment->p_memsz;
        index = segment->p_type == PT_GNU_EH_FRAME ? start : index;
    }
    search->index = holds ? (const struct frame_index *)index : NULL;
    return holds;
}

#ifdef DLFO_EH_SEGMENT_TYPE
#pragma weak _dl_find_object
#endif

/* glibc 2.35 and later can tell without a lock. */
__attribute__((noinline)) static const struct frame_index *find_index(uint64_t pc)
{
#ifdef DLFO_EH_SEGMENT_TYPE
    struct dl_find_object object;
    if (_dl_find_object)
        return _dl_find_object((void *)pc, &object) == 0 ? object.dlfo_eh_frame : NULL;
#endif
    struct index_search search = {pc};
    dl_iterate_phdr(match_module, &search);
    return search.index;
}

/* The entry of the last function that starts at or before the address, or NULL. */
static const uint8_t *find_entry(uint64_t pc, uint64_t *function)
{
    const struct frame_index *index = find_index(pc);
    if (!index || size_of_encoding(index->pointer_encoding) != 4 || index->count_encoding != DW_EH_PE_udata4 ||
        index->row_encoding != (DW_EH_PE_datarel | DW_EH_PE_sdata4))
        return NULL;
    uint32_t low = 0;
    for (uint32_t high = index->count; low < high;) {
        uint32_t middle = (low + high) / 2;
        if ((uint64_t)index + index->rows[middle].function <= pc)
            low = middle + 1;
        else
            high = middle;
    }
    if (!low)
        return NULL;
    *function = (uint64_t)index + index->rows[low - 1].function;
    return (const uint8_t *)index + index->rows[low - 1].entry;
}

uint64_t unwind_rules_find_step(uint64_t pc)
{
    uint64_t function = 0;
    const uint8_t *entry = find_entry(pc, &function);
    if (!entry)
        return STEP_UNKNOWN;
    struct cursor own = entry_at(entry);
    struct machine machine = {entry_at(entry + 4 - cursor_integer(&own, 4)), pc - function, .address_size = 8};
    bool is_understood = read_common_entry(&machine);
    cursor_take(&own, machine.address_size);
    if (!is_understood || machine.distance >= cursor_integer(&own, machine.address_size))
        return STEP_UNKNOWN;
    if (machine.is_signal)
        return STEP_SIGNAL;
    run(&machine);
    cursor_take(&own, cursor_leb128(&own));
    machine.code = own;
    run(&machine);
    return machine.ends_walk || machine.code.failed || !machine.row.flag
               ? STEP_UNKNOWN
               : step_pack(machine.row.flag, machine.row.size * sizeof pc, machine.row.saved_fp * sizeof pc);
}

#include "image/unwind/unwind_table.h"

#include "base/order.h"
#include "image/dwarf/expression.h"
#include "image/unwind/debug_frame.h"
#include "image/unwind/eh_frame.h"
#include "image/unwind/missing_rows.h"
#include "image/unwind/plt_frame.h"
#include "image/unwind/unwind_rows.h"
#include "machine/stack_frame.h"

#include <dwarf.h>

struct expression {
    Dwarf_Op *operations;
    size_t count;
};

/* Whether the operation is a general register plus a constant. */
static bool read_base(const Dwarf_Op *operation, uint8_t *base, int32_t *offset)
{
    bool is_long = operation->atom == DW_OP_bregx;
    uint64_t number = is_long ? operation->number : (uint64_t)operation->atom - DW_OP_breg0;
    int64_t constant = (int64_t)(is_long ? operation->number2 : operation->number);
    *base = number;
    *offset = (int32_t)constant;
    return number < DWARF_PC && *offset == constant;
}

static enum unwind_kind read_cfa(struct expression cfa, struct unwind_rule *rule)
{
    const Dwarf_Op *operations = cfa.operations;
    if (cfa.count < 1 || cfa.count > 3 || !read_base(operations, &rule->base, &rule->offset))
        return UNWIND_KIND_NONE;
    if (cfa.count == 1)
        return UNWIND_KIND_DIRECT;
    if (cfa.count == 3 && (operations[2].atom != DW_OP_plus_uconst || operations[2].number > INT16_MAX))
        return UNWIND_KIND_NONE;
    rule->addend = (int16_t)(cfa.count == 3 ? operations[2].number : 0);
    return operations[1].atom == DW_OP_deref ? UNWIND_KIND_INDIRECT : UNWIND_KIND_NONE;
}

/* libdw starts a saved register's expression with the CFA, whether or not the rest uses it. It calls a preserved
 * register undefined where the file says nothing, so that must count as unchanged. */
static enum saved_place read_saved(Dwarf_Frame *frame, int number, uint8_t cfa_base, int16_t *out)
{
    Dwarf_Op room[3];
    struct expression saved = {0};
    if (dwarf_frame_register(frame, number, room, &saved.operations, &saved.count) != 0)
        return SAVED_LOST;
    if (saved.count == 0)
        return SAVED_UNCHANGED;
    if (saved.count != 2 || saved.operations[0].atom != DW_OP_call_frame_cfa)
        return SAVED_LOST;
    const Dwarf_Op *last = &saved.operations[1];
    bool is_at_fp = last->atom == DW_OP_breg0 + DWARF_FP && cfa_base == DWARF_FP;
    if ((!is_at_fp && last->atom != DW_OP_plus_uconst) || (int16_t)last->number != (int64_t)last->number)
        return SAVED_LOST;
    *out = (int16_t)last->number;
    return is_at_fp ? SAVED_AT_FP : SAVED_AT_CFA;
}

static bool is_below_cfa(struct expression saved)
{
    return saved.count == 2 && saved.operations[0].atom == DW_OP_call_frame_cfa &&
           saved.operations[1].atom == DW_OP_plus_uconst &&
           (int64_t)saved.operations[1].number == -RETURN_ADDRESS_TO_CFA;
}

static struct unwind_rule read_rule(Dwarf_Frame *frame, struct expression cfa)
{
    Dwarf_Op room[3];
    struct expression returns = {0};
    if (dwarf_frame_register(frame, DWARF_PC, room, &returns.operations, &returns.count) != 0)
        return (struct unwind_rule){0};
    if (returns.count == 0)
        return (struct unwind_rule){.kind = UNWIND_KIND_OUTERMOST};

    struct unwind_rule rule = {.return_register = RETURN_ON_STACK};
    rule.kind = read_cfa(cfa, &rule);
    if (returns.count == 1 && returns.operations->atom == DW_OP_regx && returns.operations->number < DWARF_PC)
        rule.return_register = returns.operations->number;
    else if (!is_below_cfa(returns))
        return (struct unwind_rule){0};
    rule.saved_places[SAVED_FP] = read_saved(frame, DWARF_FP, rule.base, &rule.saved_offsets[SAVED_FP]);
    rule.saved_places[SAVED_SECOND_FP] =
        read_saved(frame, DWARF_SECOND_FP, rule.base, &rule.saved_offsets[SAVED_SECOND_FP]);
    int16_t offset = 0;
    if (read_saved(frame, DWARF_GOROUTINE, rule.base, &offset) == SAVED_AT_CFA && offset < 0 &&
        -offset / WORD_BYTES <= UINT8_MAX)
        rule.goroutine_depth = -offset / WORD_BYTES;
    return rule.kind ? rule : (struct unwind_rule){0};
}

/* Adds the row that starts at `address`, and gives its end. */
static uint64_t add_row_at(struct elf_image *image, uint64_t address, struct arena *arena, struct unwind_rows *rows)
{
    SCOPED(memory_release) Dwarf_Frame *frame = NULL;
    struct expression cfa = {0};
    Dwarf_Addr end = 0;
    if (dwarf_cfi_addrframe(unwind_rules_at(image, address), address, &frame) != 0 ||
        dwarf_frame_info(frame, NULL, &end, NULL) < 0 || end <= address ||
        dwarf_frame_cfa(frame, &cfa.operations, &cfa.count) != 0) {
        unwind_rows_add(rows, address, (struct unwind_rule){0}, arena);
        return UINT64_MAX;
    }
    struct plt_frame stub;
    if (!plt_frame_at(cfa.operations, cfa.count, address, &stub)) {
        unwind_rows_add(rows, address, read_rule(frame, cfa), arena);
        return end;
    }

    unwind_rows_add(rows, address, (struct unwind_rule){stub.offset, 0, UNWIND_KIND_DIRECT, DWARF_SP, RETURN_ON_STACK},
                    arena);
    return smaller(end, stub.end);
}

struct unwind_rows unwind_table_make(struct elf_image *image, struct code_range part, struct arena *arena)
{
    const struct frame_ranges *ranges = unwind_ranges_of(image);
    struct unwind_rows rows = {0};
    uint64_t reached = 0;
    size_t first = larger(COUNT_UP_TO(ranges->items, ranges->count, start, part.start), 1) - 1;
    for (size_t index = first; index < ranges->count && ranges->items[index].start < part.end; index++) {
        const struct frame_range *range = &ranges->items[index];
        const struct segment *segment = elf_image_segment_at(image, range->start);
        if (range->start < reached || range->end <= part.start || !segment ||
            range->end > segment->address + segment->file_size)
            continue;
        uint64_t address = larger(range->start, part.start);
        reached = smaller(range->end, part.end);
        if (range->is_signal_frame)
            unwind_rows_add(&rows, address, (struct unwind_rule){.kind = UNWIND_KIND_SIGNAL}, arena);
        while (address < reached && !range->is_signal_frame)
            address = add_row_at(image, address, arena, &rows);
        unwind_rows_add(&rows, reached, (struct unwind_rule){0}, arena);
    }
    return missing_rows_add(image, part, rows, arena);
}

struct unwind_rule unwind_rule_at(struct elf_image *image, uint64_t address, struct arena *arena)
{
    struct unwind_rows rows = unwind_table_make(image, (struct code_range){address, address + 1}, arena);
    size_t count = COUNT_UP_TO(rows.items, rows.count, address, address);
    return count ? rows.items[count - 1].rule : (struct unwind_rule){0};
}

bool unwind_table_exists(struct elf_image *image)
{
    return frame_rules_of(image) || debug_frame_digest(image) || missing_rows_exist(image);
}

#include "providers/process/values/location_steps.h"

#include "image/dwarf/die.h"
#include "image/dwarf/expression.h"
#include "providers/process/values/expression_steps.h"

#include <dwarf.h>
#include <string.h>

struct expression {
    Dwarf_Attribute attribute;
    Dwarf_Op *operations;
    size_t count;
};

static bool find_single(Dwarf_Die *variable, struct expression *out)
{
    return dwarf_getlocation(die_location(variable, DW_AT_location, &out->attribute), &out->operations, &out->count) ==
           0;
}

static struct expression find_location(Dwarf_Die *variable, uint64_t address, enum location_turn turn)
{
    struct expression found = {0};
    Dwarf_Addr base = 0;
    Dwarf_Addr start = 0;
    Dwarf_Addr end = 0;
    if (!die_location(variable, DW_AT_location, &found.attribute))
        return found;
    for (ptrdiff_t next = 0;
         (next = dwarf_getlocations(&found.attribute, next, &base, &start, &end, &found.operations, &found.count)) > 0;)
        if (address >= start && (address < end || (turn != TURN_LAST && address == start)))
            return turn == TURN_BETWEEN && start == end ? (struct expression){0} : found;
    return (struct expression){0};
}

bool location_is_fixed_in_frame(Dwarf_Die *variable)
{
    struct expression single;
    if (!find_single(variable, &single))
        return false;
    for (size_t index = 0; index < single.count; index++) {
        int atom = single.operations[index].atom;
        if (atom == DW_OP_fbreg || atom == DW_OP_breg0 + DWARF_SP || atom == DW_OP_breg0 + DWARF_FP ||
            (index == 0 && single.count == 1 && atom >= DW_OP_breg0 && atom <= DW_OP_breg31 &&
             single.operations->number))
            return true;
    }
    return false;
}

int location_register_at(Dwarf_Die *variable, uint64_t address)
{
    struct expression location = find_location(variable, address, TURN_FIRST);
    bool has_pieces = location.count > 1 && location.operations[1].atom == DW_OP_piece;
    return expression_register(location.operations, has_pieces ? 1 : location.count);
}

uint64_t location_in_file(Dwarf_Die *variable)
{
    struct expression single;
    Dwarf_Attribute inner;
    Dwarf_Addr address = 0;
    if (!find_single(variable, &single) || single.count != 1)
        return 0;
    if (single.operations->atom == DW_OP_addr)
        return single.operations->number;
    bool is_indexed = single.operations->atom == DW_OP_addrx || single.operations->atom == DW_OP_GNU_addr_index;
    return is_indexed && dwarf_getlocation_attr(&single.attribute, single.operations, &inner) == 0 &&
                   dwarf_formaddr(&inner, &address) == 0
               ? address
               : 0;
}

static void add_constant(struct step_builder *builder, Dwarf_Attribute *attribute)
{
    Dwarf_Block block;
    Dwarf_Sword number = 0;
    Dwarf_Word bits = 0;
    const char *text = dwarf_formstring(attribute);
    if (text)
        steps_add_bytes(builder, 0, text, strlen(text) + 1);
    else if (dwarf_formblock(attribute, &block) == 0)
        steps_add_bytes(builder, 0, block.data, block.length);
    else if ((attribute->form == DW_FORM_sdata || attribute->form == DW_FORM_implicit_const) &&
             dwarf_formsdata(attribute, &number) == 0)
        steps_add_bytes(builder, 0, (int64_t[]){number, number >> 63}, 2 * sizeof number);
    else if (dwarf_formudata(attribute, &bits) == 0)
        steps_add_bytes(builder, 0, (uint64_t[]){bits, 0}, 2 * sizeof bits);
}

static void add_piece(struct step_builder *builder, const struct frame_view *frame, struct expression piece,
                      uint64_t start, uint64_t size)
{
    Dwarf_Block block;
    uint64_t vector = (uint64_t)expression_register(piece.operations, piece.count) - DWARF_FIRST_VECTOR;
    if (piece.count == 1 && dwarf_getlocation_implicit_value(&piece.attribute, piece.operations, &block) == 0) {
        steps_add_bytes(builder, start, block.data, smaller(block.length, size));
    } else if (vector < VECTOR_REGISTERS) {
        for (uint64_t word = 0; word < 2 && word * sizeof word < size; word++) {
            steps_begin_piece(builder, start + word * sizeof word, smaller(size - word * sizeof word, sizeof word));
            steps_add(builder, RT_STEP_VECTOR, 2 * vector + word);
            steps_end_piece(builder, RT_STEP_IN_WORD);
        }
    } else if (piece.count) {
        steps_begin_piece(builder, start, size);
        steps_end_piece(builder, expression_add(builder, frame, &piece.attribute, piece.operations, piece.count));
    }
}

/* A piece that is not whole bytes is left out. */
static void add_pieces(struct step_builder *builder, const struct frame_view *frame, struct expression location)
{
    uint64_t bit = 0;
    size_t first = 0;
    for (size_t index = 0; index < location.count && bit / 8 < builder->size; index++) {
        const Dwarf_Op *operation = &location.operations[index];
        if (operation->atom != DW_OP_piece && operation->atom != DW_OP_bit_piece)
            continue;
        uint64_t bits = smaller(operation->number, UINT32_MAX) * (operation->atom == DW_OP_piece ? 8 : 1);
        if (bit % 8 == 0 && bits % 8 == 0 && (operation->atom == DW_OP_piece || !operation->number2))
            add_piece(builder, frame,
                      (struct expression){location.attribute, location.operations + first, index - first}, bit / 8,
                      bits / 8);
        bit += bits;
        first = index + 1;
    }
    if (!first)
        add_piece(builder, frame, location, 0, builder->size);
}

static void add_pointed_at(struct step_builder *builder, const struct frame_view *frame, struct expression pointer)
{
    steps_begin_piece(builder, 0, builder->size);
    if (expression_add(builder, frame, &pointer.attribute, pointer.operations, pointer.count) == RT_STEP_IN_MEMORY)
        steps_add(builder, RT_STEP_LOAD, sizeof(uint64_t));
    steps_end_piece(builder, RT_STEP_IN_MEMORY);
}

/* Only a list of locations says where they hold. A single one holds in all of the variable's block. */
struct steps location_steps(const struct site_state *site, const struct variable_entry *variable, struct arena *arena)
{
    struct step_builder builder = steps_begin(site, variable->type, arena);
    const struct frame_view frame = {site->function, site->function_address, site->address};
    Dwarf_Die entry = variable->entry;
    struct expression location = find_location(&entry, site->stands_for, site->turn);
    Dwarf_Attribute constant;
    if (!variable->is_in_scope && (!location.count || find_single(&entry, &(struct expression){0})))
        builder.steps.loss = "is not in scope at that place";
    else if (site->stage != FRAME_BUILT && location_is_fixed_in_frame(&entry))
        builder.steps.loss = "is in a frame that is not there at that place";
    else if (variable->is_indirect)
        add_pointed_at(&builder, &frame, location);
    else if (location.count)
        add_pieces(&builder, &frame, location);
    else if (dwarf_attr_integrate(&entry, DW_AT_const_value, &constant))
        add_constant(&builder, &constant);
    return steps_end(&builder);
}

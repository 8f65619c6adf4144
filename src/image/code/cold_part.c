/* With symbols, a cold part has .cold in its name. In a stripped file it is a nameless range in .eh_frame, as is a
 * static function. These facts tell them apart:
 *
 *   - No function is entered with a stack frame already built.
 *   - A cold part's FDE directly follows its function's, though GNU linkers put its code before all ordinary code.
 *   - No function jumps into the middle of its caller. */
#include "image/code/cold_part.h"

#include "image/code/file_instruction.h"
#include "image/elf/elf_symbols.h"
#include "image/unwind/eh_frame.h"

static bool jumps_into(struct elf_image *image, struct code_range from, struct code_range to)
{
    struct machine_instruction instruction;
    for (uint64_t address = from.start; address < from.end && file_instruction_decode(image, address, &instruction);
         address += instruction.length) {
        bool is_direct = instruction.flow == CONTROL_JUMPS || instruction.flow == CONTROL_BRANCHES;
        if (is_direct && code_range_holds(to, instruction.target))
            return true;
    }
    return false;
}

static bool jumps_back(struct elf_image *image, struct code_range part, struct code_range function)
{
    return jumps_into(image, part, (struct code_range){function.start + 1, function.end});
}

static uint64_t next_in_frames(struct elf_image *image, struct code_range function)
{
    const struct frame_range *own = frame_range_at(image, function.start);
    return own ? own->next_start : 0;
}

bool cold_part_at(struct elf_image *image, struct code_range function, uint64_t target, struct code_range *out)
{
    const struct elf_symbol *symbol = elf_symbol_surely_at(image, target);
    if (symbol) {
        *out = (struct code_range){symbol->address, symbol->address + symbol->size};
        return symbol->kind == ELF_SYMBOL_COLD_PART && code_range_holds(*out, target);
    }
    const struct frame_range *frame = frame_range_at(image, target);
    /* The PLT's FDE describes a frame that is part built, so it must be ruled out first. */
    if (!frame || file_instruction_stub_slot(image, target))
        return false;
    *out = (struct code_range){frame->start, frame->end};
    if (frame->start != next_in_frames(image, function))
        return frame_is_built(image, frame->start);
    return frame->start < function.start || frame_is_built(image, frame->start) || jumps_back(image, *out, function);
}

bool cold_part_of(struct elf_image *image, struct code_range function, struct code_range *out)
{
    uint64_t start = next_in_frames(image, function);
    const struct frame_range *frame = start ? frame_range_at(image, start) : NULL;
    if (!frame)
        return false;
    *out = (struct code_range){frame->start, frame->end};
    const struct elf_symbol *symbol = elf_symbol_surely_at(image, start);
    if (symbol)
        return symbol->kind == ELF_SYMBOL_COLD_PART;

    GElf_Shdr linkage;
    if (elf_image_named_section(image, ".plt", &linkage) && linkage.sh_addr == start)
        return false;
    return !frame->is_signal_frame &&
           (frame_is_built(image, start) || (start < function.start && jumps_back(image, *out, function)));
}

bool cold_part_follows(struct elf_image *image, struct code_range function, struct code_range next)
{
    return next.start < function.start && (jumps_back(image, next, function) || jumps_into(image, function, next));
}

#include "image/code/symbol_extent.h"

#include "image/code/file_instruction.h"

enum { LONGEST_FUNCTION = 16 << 10, LONGEST_INNER_JUMP = 1024 };

/* A function ends at the first return or jump that nothing before it branches over. */
static bool reaches(struct elf_image *image, uint64_t start, uint64_t address)
{
    uint64_t furthest = start;
    struct machine_instruction each;
    for (uint64_t next = start; next - start < LONGEST_FUNCTION && file_instruction_decode(image, next, &each);) {
        next += each.length;
        if (each.operation != MACHINE_CALL && each.target - next < LONGEST_INNER_JUMP)
            furthest = larger(furthest, each.target);
        if (next > address)
            return true;
        if (!decoder_falls_through(&each) && next > furthest)
            break;
    }
    return false;
}

const struct elf_symbol *symbol_reaching(struct elf_image *image, uint64_t address)
{
    const struct elf_symbol *symbol = elf_symbol_at(image, address);
    bool is_doubtful = symbol && symbol->size_is_guess && elf_symbols_of(image)->is_stripped;
    return is_doubtful && !reaches(image, symbol->address, address) ? NULL : symbol;
}

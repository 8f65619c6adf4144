#include "image/code/named_addresses.h"

#include "arch/decoder.h"
#include "image/unwind/eh_frame.h"

enum { LARGEST_RANGE = 16 << 20 };

static const struct segment *segment_holding(struct elf_image *image, uint64_t address)
{
    VECTOR_EACH(segment, elf_image_segments(image))
        if (address - segment->address < segment->memory_size)
            return segment;
    return NULL;
}

struct named_addresses named_addresses_in(struct elf_image *image, struct code_range range, struct arena *arena)
{
    struct named_addresses found = {0};
    uint64_t size = smaller(range.end - range.start, LARGEST_RANGE);
    SCOPED(memory_release) uint8_t *code = memory_allocate(size + 1, 1);
    size = elf_image_read(image, range.start, code, size);
    struct machine_instruction instruction;
    for (uint64_t at = 0; at < size && decoder_decode(code + at, size - at, range.start + at, &instruction);
         at += instruction.length) {
        uint64_t named[MOST_NAMED_ADDRESSES] = {instruction.target};
        bool is_target = instruction.target || instruction.operation == MACHINE_CALL;
        for (size_t count = instruction.target ? 1 : decoder_named_addresses(&instruction, named); count--;)
            if (segment_holding(image, named[count]))
                VECTOR_PUSH(arena, &found, (struct named_address){named[count], is_target});
    }
    return found;
}

bool address_is_variable(struct elf_image *image, uint64_t address)
{
    const struct segment *segment = segment_holding(image, address);
    GElf_Shdr data; /* what the loader alone writes comes before it */
    return segment && segment->writable && (!elf_image_named_section(image, ".data", &data) || address >= data.sh_addr);
}

uint64_t described_code_size(struct elf_image *image)
{
    uint64_t size = 0;
    VECTOR_EACH(range, frame_ranges_of(image))
        size += range->end - range->start;
    return size;
}

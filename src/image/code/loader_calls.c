#include "image/code/loader_calls.h"

#include "image/code/file_instruction.h"
#include "image/elf/elf_symbols.h"

enum { LARGEST_LOADER = 2 << 20 };

static void search_segment(struct elf_image *image, const struct segment *segment, uint64_t watched,
                           struct arena *arena, struct loader_calls *out)
{
    SCOPED(memory_release) uint8_t *code = memory_allocate(segment->file_size, 1);
    size_t size = elf_image_read(image, segment->address, code, segment->file_size);
    for (size_t offset = 0; offset < size;) {
        struct machine_instruction instruction;
        bool is_decoded = decoder_decode(code + offset, size - offset, segment->address + offset, &instruction);
        offset += is_decoded ? instruction.length : 1;
        if (is_decoded && instruction.target == watched &&
            (instruction.operation != MACHINE_CALL ||
             file_instruction_decode(image, segment->address + offset, &instruction)))
            VECTOR_PUSH(arena, out, instruction);
    }
}

struct loader_calls loader_calls_find(struct elf_image *image, struct arena *arena)
{
    struct loader_calls calls = {0};
    const struct elf_symbol *watched = elf_symbol_named(image, "_dl_debug_state");
    VECTOR_EACH(segment, elf_image_segments(image))
        if (watched && segment->executable && segment->file_size <= LARGEST_LOADER)
            search_segment(image, segment, watched->address, arena, &calls);
    return calls;
}

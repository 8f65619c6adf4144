/* Descriptors are sought in all the data, since their usual section may have been merged into another or stripped. */
#include "image/code/restartable.h"

#include "arch/code_patterns.h"
#include "image/code/file_instruction.h"
#include "image/elf/elf_symbols.h"
#include "image/unwind/eh_frame.h"
#include "machine/elf_abi.h"

#include <linux/rseq.h>
#include <string.h>

enum { LONGEST_SEQUENCE = 1 << 16, ALL_FLAGS = 7, STEPS_TO_RETRY = 8, CHUNK = 128 << 10 };

struct search {
    struct elf_image *image;
    struct arena *arena;
    struct code_ranges *ranges;
    GElf_Shdr section; /* that holds nothing but descriptors; or zeroes */
};

static bool is_code(const struct elf_image *image, uint64_t address)
{
    const struct segment *segment = elf_image_segment_at(image, address);
    return segment && segment->executable;
}

static bool follows_signature(const struct elf_image *image, uint64_t handler)
{
    uint8_t bytes[RSEQ_WRAPPER_REACH + RSEQ_SIGNATURE_SIZE];
    return elf_image_read(image, handler - sizeof bytes, bytes, sizeof bytes) == sizeof bytes &&
           (code_wraps_rseq_signature(bytes + RSEQ_WRAPPER_REACH, RSEQ_WRAPPER_REACH) ||
            !memcmp(bytes + RSEQ_WRAPPER_REACH, rseq_usual_signature, RSEQ_SIGNATURE_SIZE));
}

static void add_range(const struct search *search, uint64_t start, uint64_t end)
{
    VECTOR_PUSH(search->arena, search->ranges, (struct code_range){start, end});
}

static void consider(const struct search *search, uint64_t address, const struct rseq_cs *descriptor)
{
    if (descriptor->version || descriptor->flags > ALL_FLAGS ||
        descriptor->post_commit_offset - 1 >= LONGEST_SEQUENCE || !is_code(search->image, descriptor->start_ip) ||
        !is_code(search->image, descriptor->abort_ip))
        return;
    if (address - search->section.sh_addr >= search->section.sh_size &&
        !follows_signature(search->image, descriptor->abort_ip))
        return;
    add_range(search, descriptor->start_ip - 1, descriptor->start_ip + descriptor->post_commit_offset);
    add_range(search, descriptor->abort_ip - RSEQ_SIGNATURE_SIZE, descriptor->abort_ip);
}

/* Some linkers leave zeroes where the loader is to put an address. */
static void relocate(const struct elf_image *image, const struct segment *segment, uint8_t *bytes)
{
    GElf_Shdr header;
    for (Elf_Scn *section = NULL; (section = elf_image_next_section(image, section, SHT_RELA, &header));) {
        Elf_Data *data = header.sh_flags & SHF_ALLOC ? elf_section_data(section) : NULL;
        GElf_Rela each;
        for (int index = 0; data && gelf_getrela(data, index, &each); index++)
            if (GELF_R_TYPE(each.r_info) == ELF_RELOCATION_RELATIVE &&
                each.r_offset - segment->address < segment->file_size)
                memcpy(bytes + (each.r_offset - segment->address), &each.r_addend, sizeof each.r_addend);
    }
}

static void find_descriptors(const struct search *search, const struct segment *segment, uint8_t *bytes, size_t size)
{
    if (segment->writable)
        relocate(search->image, segment, bytes);
    struct rseq_cs descriptor;
    for (size_t offset = -segment->address % sizeof descriptor; offset + sizeof descriptor <= size;
         offset += sizeof descriptor) {
        memcpy(&descriptor, bytes + offset, sizeof descriptor);
        consider(search, segment->address + offset, &descriptor);
    }
}

static bool overlaps(const struct code_ranges *ranges, uint64_t address, uint64_t size)
{
    VECTOR_EACH(range, ranges)
        if (address < range->end && address + size > range->start)
            return true;
    return false;
}

static void add_function_at(const struct search *search, uint64_t address)
{
    const struct frame_range *frame = frame_range_at(search->image, address);
    const struct elf_symbol *symbol = frame ? NULL : elf_symbol_surely_at(search->image, address);
    if (frame)
        add_range(search, frame->start, frame->end);
    else if (symbol)
        add_range(search, symbol->address, symbol->address + symbol->size);
}

/* If no descriptor in the file names a handler, its descriptor is made at run time. Its sequence may then be anywhere
 * in the function that holds the handler, or in the function to which the handler jumps. */
static void add_undescribed(const struct search *search, uint64_t handler)
{
    add_range(search, handler - RSEQ_SIGNATURE_SIZE, handler);
    add_function_at(search, handler);
    struct machine_instruction instruction = {0};
    for (unsigned step = 0; step < STEPS_TO_RETRY && instruction.flow == CONTROL_GOES_ON &&
                            file_instruction_decode(search->image, handler, &instruction);
         step++)
        handler += instruction.length;
    if (instruction.flow == CONTROL_JUMPS)
        add_function_at(search, instruction.target);
}

static void find_handlers(const struct search *search, const struct segment *segment, uint8_t *bytes, size_t size)
{
    const uint8_t *end = bytes + size;
    for (const uint8_t *at = bytes; (at = memmem(at, end - at, rseq_usual_signature, RSEQ_SIGNATURE_SIZE)); at++) {
        uint64_t address = segment->address + (at - bytes);
        if (code_wraps_rseq_signature(at, at - bytes) && !overlaps(search->ranges, address, 1))
            add_undescribed(search, address + RSEQ_SIGNATURE_SIZE);
    }
}

/* A segment that has relocations is taken whole, and any other in parts that overlap. */
static void search_segments(const struct search *search, bool only_code,
                            void (*find)(const struct search *, const struct segment *, uint8_t *, size_t))
{
    enum { LARGEST_SEGMENT = 1 << 30, OVERLAP = sizeof(struct rseq_cs) - 1 };
    VECTOR_EACH(segment, elf_image_segments(search->image)) {
        if ((only_code && !segment->executable) || segment->file_size > LARGEST_SEGMENT)
            continue;
        uint64_t step = segment->writable ? segment->file_size : CHUNK;
        SCOPED(memory_release) uint8_t *bytes = memory_resize(NULL, step + OVERLAP + sizeof(uint64_t), 1);
        for (uint64_t done = 0; done < segment->file_size; done += step) {
            struct segment part = *segment;
            part.address += done;
            part.file_size = elf_image_read(search->image, part.address, bytes, step + OVERLAP);
            find(search, &part, bytes, part.file_size);
        }
    }
}

static void *read_ranges(struct elf_image *image, struct arena *arena)
{
    struct search search = {image, arena, ARENA_NEW(arena, struct code_ranges)};
    if (!elf_image_named_section(image, "__rseq_cs", &search.section))
        search.section = (GElf_Shdr){0};
    search_segments(&search, false, find_descriptors);
    search_segments(&search, true, find_handlers);
    return search.ranges;
}

const struct code_ranges *restartable_ranges_of(struct elf_image *image)
{
    static const struct elf_table kind = {read_ranges};
    return elf_image_table(image, &kind);
}

bool restartable_overlaps(struct elf_image *image, uint64_t address, uint64_t size)
{
    return overlaps(restartable_ranges_of(image), address, size);
}

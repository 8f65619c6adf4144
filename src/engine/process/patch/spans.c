#include "engine/process/patch/spans.h"

#include "arch/decoder.h"
#include "image/elf/elf_symbols.h"
#include "image/unwind/eh_frame.h"
#include "machine/patch.h"

#include <stdlib.h>

enum { CODE_LIMIT = 1 << 30, SMALL_CODE = 64 << 10 };
/* Of code whose functions have no known bounds: how much around an address is taken for its function. */
enum { GUESSED_REACH = 1024, FIRST_LEAD = 64 };

/* Decodes from each of the first few bytes, and gives the first offset that all those ways pass; or `size`. */
static size_t find_agreement(const uint8_t *bytes, size_t size)
{
    uint64_t ways = (UINT64_C(1) << LONGEST_INSTRUCTION) - 1; /* a bit for each that is so far past `offset` */
    size_t offset = 0;
    for (; ways != 1 && offset < size; offset++, ways >>= 1) {
        struct machine_instruction instruction;
        if (ways & 1)
            ways |= UINT64_C(1) << (decoder_decode(bytes + offset, LONGEST_INSTRUCTION, 0, &instruction)
                                        ? instruction.length
                                        : 1);
    }
    return offset;
}

/* An address shortly before that one, through which decoding from anywhere earlier passes; at the least, `start`. */
static uint64_t get_in_step(const struct elf_image *image, uint64_t start, uint64_t address)
{
    for (uint64_t lead = FIRST_LEAD; lead < address - start; lead *= 4) {
        SCOPED(memory_release) uint8_t *bytes = memory_allocate(lead + LONGEST_INSTRUCTION, 1);
        elf_image_read(image, address - lead, bytes, lead + LONGEST_INSTRUCTION);
        size_t offset = find_agreement(bytes, lead);
        if (offset < lead)
            return address - lead + offset;
    }
    return start;
}

/* The function that has the address. Where none is known to, about `reach` bytes on each side of it. */
static struct code_range stretch_at(struct elf_image *image, const struct code_map *map, uint64_t address,
                                    uint64_t reach)
{
    const struct frame_range *frame = frame_range_at(image, address);
    const struct elf_symbol *symbol = frame ? NULL : elf_symbol_surely_at(image, address);
    struct code_range stretch = {0, address + reach + 1};
    if (frame)
        stretch = (struct code_range){frame->start, frame->end};
    else if (symbol && symbol->kind != ELF_SYMBOL_VARIABLE)
        stretch = (struct code_range){symbol->address, symbol->address + symbol->size};
    else if (address - map->start > reach)
        stretch.start = get_in_step(image, map->start, address - reach);
    return (struct code_range){larger(stretch.start, map->start), smaller(stretch.end, map->end)};
}

uint64_t spans_start_before(struct elf_image *image, const struct code_map *map, uint64_t address)
{
    return stretch_at(image, map, address, 0).start;
}

static struct code_range widened(const struct code_map *map, struct code_range range)
{
    return (struct code_range){larger(range.start - smaller(range.start, SHORT_REACH), map->start),
                               smaller(range.end + SHORT_REACH, map->end)};
}

/* None of the ranges may lie wholly after the new one. */
static void add_range(struct code_ranges *ranges, struct code_range range, struct arena *arena)
{
    while (ranges->count && range.start <= ranges->items[ranges->count - 1].end) {
        struct code_range last = ranges->items[--ranges->count];
        range = (struct code_range){smaller(last.start, range.start), larger(last.end, range.end)};
    }
    VECTOR_PUSH(arena, ranges, range);
}

static int compare_addresses(const void *first, const void *second)
{
    return compare_numbers(*(const uint64_t *)first, *(const uint64_t *)second);
}

/* Returns how many bytes they have. */
static uint64_t add_spans(struct elf_image *image, const struct wanted_addresses *wanted, struct arena *arena,
                          struct code_map *map)
{
    uint64_t *sorted = arena_copy(arena, wanted->items, wanted->count * sizeof *sorted);
    qsort(sorted, wanted->count, sizeof *sorted, compare_addresses);
    for (const uint64_t *each = sorted; each < sorted + wanted->count; each++)
        if (*each >= map->start && *each < map->end)
            add_range(&map->usable, widened(map, stretch_at(image, map, *each, GUESSED_REACH)), arena);
    VECTOR_EACH(range, &map->usable) {
        struct code_range wide = widened(map, *range);
        add_range(&map->spans,
                  (struct code_range){stretch_at(image, map, wide.start, 0).start,
                                      stretch_at(image, map, wide.end - 1, 0).end},
                  arena);
    }
    uint64_t size = 0;
    VECTOR_EACH(span, &map->spans)
        size += span->end - span->start;
    return size;
}

static void read_pages(const struct elf_image *image, struct code_map *map, struct arena *arena)
{
    VECTOR_EACH(span, &map->spans)
        add_range(&map->pages,
                  (struct code_range){larger(span->start & -(uint64_t)PAGE_BYTES, map->start),
                                      smaller(align_up(span->end, PAGE_BYTES), map->end)},
                  arena);
    map->bytes = arena_allocate(arena, map->end - map->start, 1);
    map->marks = arena_allocate(arena, map->end - map->start, 1);
    map->has_page = ARENA_ARRAY(arena, bool, (map->end - map->start) / PAGE_BYTES + 2);
    VECTOR_EACH(range, &map->pages) {
        for (uint64_t page = range->start / PAGE_BYTES; page * PAGE_BYTES < range->end; page++)
            map->has_page[page - map->start / PAGE_BYTES] = true;
        VECTOR_EACH(segment, elf_image_segments(image)) {
            struct code_range part = code_in_segment(*range, segment);
            if (part.start < part.end)
                elf_image_read(image, part.start, map->bytes + (part.start - map->start), part.end - part.start);
        }
    }
}

struct error *spans_choose(struct elf_image *image, const struct wanted_addresses *wanted, struct arena *arena,
                           struct code_map *out)
{
    *out = (struct code_map){.start = UINT64_MAX};
    VECTOR_EACH(segment, elf_image_segments(image)) {
        if (segment->executable) {
            out->start = smaller(out->start, segment->address);
            out->end = larger(out->end, segment->address + segment->file_size);
        }
    }
    uint64_t size = out->end - out->start;
    if (out->end <= out->start || size > CODE_LIMIT)
        return error_new("it has no code, or over a gigabyte of it");
    if (!wanted || size <= SMALL_CODE || add_spans(image, wanted, arena, out) > size / 2) {
        out->usable.count = out->spans.count = 0;
        add_range(&out->usable, (struct code_range){out->start, out->end}, arena);
        add_range(&out->spans, (struct code_range){out->start, out->end}, arena);
    }
    read_pages(image, out, arena);
    return NULL;
}

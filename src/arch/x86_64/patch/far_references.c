#include "arch/x86_64/patch/far_references.h"

#include "arch/x86_64/patch/instructions.h"
#include "machine/patch.h"

#include <emmintrin.h>
#include <string.h>

enum {
    CHUNK = 128 << 10,
    LEAD = 16,
    TAIL = 32,
    LONGEST_STRETCH = 1 << 20,
    ENTRY_SIZE = sizeof(int32_t),
    OVERRUN = 128
};
enum reference { REFERENCE_CALL, REFERENCE_JUMP, REFERENCE_LABEL };

struct search {
    struct elf_image *image;
    struct code_map *map;
    struct arena *arena;
    uint8_t *chunk;
    uint64_t file_start, file_end;
    uint64_t *table_bits; /* for each four bytes of the file: whether code takes that address */
    struct far_references found;

    /* The function that was last decoded, and how far */
    uint8_t *stretch;
    uint64_t stretch_start, decoded_to;
};

/* Whether the four bytes at `field` are an operand that names `target`. Any doubt counts as yes. Fields come in order,
 * so decoding goes on from where it was. */
static bool is_operand(struct search *search, uint64_t field, uint64_t target)
{
    uint64_t start = spans_start_before(search->image, search->map, field);
    if (field - start > LONGEST_STRETCH)
        return true;
    if (start != search->stretch_start || search->decoded_to > field)
        search->decoded_to = search->stretch_start = start;
    start = search->decoded_to;
    size_t length = elf_image_read(search->image, start, search->stretch, field - start + X86_LONGEST);
    struct x86_instruction instruction;
    for (uint64_t address = start; address - start < length; address += instruction.decoded.length) {
        search->decoded_to = address;
        if (!x86_decode(search->stretch + (address - start), length - (address - start), address, &instruction))
            break;
        if (address + instruction.decoded.length <= field)
            continue;
        if (instruction_has_target(&instruction))
            return instruction.target == target;
        return (instruction_has_reference(&instruction) && instruction_reference(&instruction) == target) ||
               (instruction.decoded.raw.imm[0].size >= 32 && instruction.decoded.raw.imm[0].value.u == target);
    }
    return true;
}

static void consider(struct search *search, uint64_t field, uint64_t target, enum reference kind)
{
    struct code_map *map = search->map;
    if (!code_ranges_hold(&map->usable, target) || code_ranges_hold(&map->spans, field))
        return;
    unsigned marks = code_map_marks(map, target);
    bool is_entry = (marks & (CODE_PINNED | CODE_FALLS_HERE)) == CODE_PINNED;
    if (!is_entry && !is_operand(search, field, target))
        return;
    code_map_mark(map, target, CODE_PINNED | (kind == REFERENCE_JUMP ? CODE_BRANCHED_TO : 0));
    if (kind == REFERENCE_LABEL)
        VECTOR_PUSH(search->arena, &search->found.labels, target);
    if (kind == REFERENCE_JUMP && !(marks & CODE_PINNED))
        VECTOR_PUSH(search->arena, &search->found.jumps, (struct code_branch){target - map->start, field - map->start});
}

static __m128i bytes_are(const uint8_t *bytes, uint8_t mask, uint8_t wanted)
{
    return _mm_cmpeq_epi8(_mm_loadu_si128((const __m128i *)bytes) & _mm_set1_epi8((char)mask),
                          _mm_set1_epi8((char)wanted));
}

/* A bit for each of 16 places that may start a distance: those after call, jmp, a branch, xbegin, or lea from %rip. */
static unsigned find_distances(const uint8_t *bytes)
{
    return _mm_movemask_epi8(bytes_are(bytes - 1, 0xfe, 0xe8) |
                             (bytes_are(bytes - 2, 0xff, 0x0f) & bytes_are(bytes - 1, 0xf0, 0x80)) |
                             (bytes_are(bytes - 2, 0xff, 0xc7) & bytes_are(bytes - 1, 0xff, 0xf8)) |
                             (bytes_are(bytes - 2, 0xff, 0x8d) & bytes_are(bytes - 1, 0xc7, 0x05)));
}

static int32_t word_at(const uint8_t *bytes)
{
    int32_t word = 0;
    memcpy(&word, bytes, sizeof word);
    return word;
}

static void note_distance(struct search *search, const uint8_t *bytes, uint64_t field)
{
    uint64_t target = field + sizeof(int32_t) + word_at(bytes);
    bool is_lea = bytes[-1] < 0x80;
    uint64_t entry = (target - search->file_start) / ENTRY_SIZE;
    if (is_lea && (bytes[-3] & 0xfb) == 0x48 && target % ENTRY_SIZE == 0 &&
        target - search->file_start < search->file_end - search->file_start)
        search->table_bits[entry / 64] |= UINT64_C(1) << entry % 64;
    if (code_map_has(search->map, target))
        consider(search, field, target,
                 is_lea                                   ? REFERENCE_LABEL
                 : bytes[-1] == 0xe8 || bytes[-1] == 0xf8 ? REFERENCE_CALL
                                                          : REFERENCE_JUMP);
}

static void search_code(struct search *search, const struct segment *segment, bool is_fixed)
{
    uint8_t *bytes = search->chunk + LEAD;
    memset(search->chunk, 0, LEAD);
    for (uint64_t done = 0; done < segment->file_size; done += CHUNK) {
        uint64_t start = segment->address + done;
        size_t length = elf_image_read(search->image, start, bytes, CHUNK + TAIL);
        memset(bytes + length, 0, CHUNK + TAIL - length);
        length = smaller(length, CHUNK);
        for (size_t group = 0; group < length; group += sizeof(__m128i))
            for (unsigned places = find_distances(bytes + group); places; places &= places - 1)
                note_distance(search, bytes + group + __builtin_ctz(places), start + group + __builtin_ctz(places));
        for (size_t offset = 0; is_fixed && offset < length; offset++)
            if (code_map_has(search->map, (uint32_t)word_at(bytes + offset)))
                consider(search, start + offset, (uint32_t)word_at(bytes + offset), REFERENCE_LABEL);
        memcpy(search->chunk, bytes + CHUNK - LEAD, LEAD);
    }
}

/* Returns `table`, or 0 if it has ended: at an entry that leads out of the code. */
static uint64_t pin_entry(struct code_map *map, uint64_t table, int32_t entry)
{
    uint64_t target = table + entry;
    if (!table || !entry || target < map->start || target >= map->end)
        return 0;
    if (code_map_marks(map, target) & CODE_STARTS)
        code_map_mark(map, target, CODE_PINNED);
    return table;
}

/* A switch may lead into the cold part of its function. A table also ends where the next starts, but code may take an
 * address a little before an array, so it is followed for a few entries more. */
static void search_tables(const struct search *search, const struct segment *segment)
{
    uint64_t table = 0;
    uint64_t earlier = 0;
    for (uint64_t start = align_up(segment->address, ENTRY_SIZE); start < segment->address + segment->file_size;
         start += CHUNK) {
        uint64_t first = (start - search->file_start) / ENTRY_SIZE;
        size_t count = elf_image_read(search->image, start, search->chunk, CHUNK) / ENTRY_SIZE;
        for (uint64_t entry = first; entry < first + count; entry++) {
            uint64_t bits = search->table_bits[entry / 64] >> entry % 64;
            uint64_t address = search->file_start + entry * ENTRY_SIZE;
            if (!table && !earlier && !(bits & 1)) {
                entry += bits ? (unsigned)__builtin_ctzll(bits) - 1 : 63 - entry % 64;
                continue;
            }
            earlier = bits & 1 ? table : table && address - table < OVERRUN ? earlier : 0;
            table = bits & 1 ? address : table;
            int32_t word = word_at(search->chunk + (entry - first) * ENTRY_SIZE);
            earlier = pin_entry(search->map, earlier, word);
            table = pin_entry(search->map, table, word);
        }
    }
}

struct far_references far_references_find(struct elf_image *image, struct code_map *map, bool is_fixed,
                                          struct arena *arena)
{
    SCOPED(arena_free) struct arena temporary = {0};
    struct search search = {image, map, arena, arena_allocate(&temporary, LEAD + CHUNK + TAIL, 1), UINT64_MAX};
    search.stretch = arena_allocate(&temporary, LONGEST_STRETCH + X86_LONGEST, 1);
    /* A distance reaches no further than this from the code. */
    VECTOR_EACH(segment, elf_image_segments(image)) {
        if (segment->address + segment->file_size + JUMP_REACH < map->start ||
            segment->address > map->end + JUMP_REACH || segment->file_size > JUMP_REACH)
            continue;
        search.file_start = smaller(search.file_start, segment->address & -(uint64_t)PAGE_BYTES);
        search.file_end = larger(search.file_end, segment->address + segment->file_size);
    }
    search.table_bits = ARENA_ARRAY(&temporary, uint64_t, (search.file_end - search.file_start) / ENTRY_SIZE / 64 + 1);
    VECTOR_EACH(segment, elf_image_segments(image))
        if (segment->executable)
            search_code(&search, segment, is_fixed);
    VECTOR_EACH(segment, elf_image_segments(image))
        if (segment->address >= search.file_start && segment->address + segment->file_size <= search.file_end)
            search_tables(&search, segment);
    return search.found;
}

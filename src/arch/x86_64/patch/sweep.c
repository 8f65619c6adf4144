/* Finds where x86 instructions start, and where control can arrive. */
#include "engine/process/patch/sweep.h"

#include "arch/x86_64/patch/far_references.h"
#include "arch/x86_64/patch/instructions.h"
#include "base/order.h"
#include "base/table.h"
#include "image/code/restartable.h"
#include "image/elf/elf_symbols.h"
#include "image/unwind/eh_frame.h"

#include <stdlib.h>
#include <string.h>

enum { CHUNK = 64 << 10, TABLE_CHUNK = 256, LONGEST_CANCELLABLE = 64 };

struct sweep {
    struct elf_image *image;
    struct code_map *map;
    struct arena *arena;
    bool is_fixed; /* the file is not relocated, so a constant may be an address */

    struct wanted_addresses tables; /* what may be one: all that is referred to by a function that jumps indirectly */
    size_t certain_tables;          /* those of the functions before this one */
    struct wanted_addresses labels; /* in the code, whose address is taken */

    /* Of the function being swept */
    uint64_t function_start;
    bool jumps_indirectly, takes_own_address, has_landing_pads;
};

/* A switch in position-independent code adds the table's address to one of its 32-bit entries. The table has ended at
 * the first entry that leads to no instruction, or out of the code where that has not been decoded. */
static void pin_table(struct sweep *sweep, uint64_t table)
{
    int32_t entries[TABLE_CHUNK];
    for (uint64_t address = table;; address += sizeof entries) {
        size_t count = elf_image_read(sweep->image, address, entries, sizeof entries) / sizeof *entries;
        for (size_t index = 0; index < count; index++) {
            uint64_t target = table + entries[index];
            if (code_ranges_hold(&sweep->map->spans, target) ? !(code_map_marks(sweep->map, target) & CODE_STARTS)
                                                             : target < sweep->map->start || target >= sweep->map->end)
                return;
            code_map_mark(sweep->map, target, CODE_PINNED);
        }
        if (count < TABLE_CHUNK)
            return;
    }
}

/* A function that computes addresses from its own labels may go to any of its instructions. But not into the middle of
 * a prologue or an epilogue, where the stack has another depth. */
static void pin_all(struct sweep *sweep, uint64_t end)
{
    struct x86_instruction instruction;
    for (uint64_t address = sweep->function_start;
         address < end && code_map_decode(sweep->map, address, &instruction);) {
        const ZydisDecodedInstruction *decoded = &instruction.decoded;
        bool moves_stack = decoded->mnemonic == ZYDIS_MNEMONIC_PUSH || decoded->mnemonic == ZYDIS_MNEMONIC_POP ||
                           decoded->mnemonic == ZYDIS_MNEMONIC_LEAVE || address - sweep->function_start < 4;
        address += decoded->length;
        if (!moves_stack && !(code_map_marks(sweep->map, address) & CODE_IS_PADDING))
            code_map_mark(sweep->map, address, CODE_PINNED);
    }
}

static void end_function(struct sweep *sweep, uint64_t end)
{
    if (sweep->jumps_indirectly && sweep->takes_own_address)
        pin_all(sweep, end);
    if (sweep->jumps_indirectly)
        sweep->certain_tables = sweep->tables.count;
    sweep->tables.count = sweep->certain_tables;
    sweep->jumps_indirectly = sweep->takes_own_address = false;
    sweep->function_start = end;
}

static void note_reference(struct sweep *sweep, const struct x86_instruction *instruction, uint64_t function_end)
{
    uint64_t reference = instruction_reference(instruction);
    if (instruction->decoded.mnemonic == ZYDIS_MNEMONIC_LEA && instruction_has_reference(instruction)) {
        if (code_map_mark(sweep->map, reference, CODE_PINNED))
            VECTOR_PUSH(sweep->arena, &sweep->labels, reference);
        sweep->takes_own_address |= reference > sweep->function_start && reference < function_end;
        VECTOR_PUSH(sweep->arena, &sweep->tables, reference);
    } else if (sweep->is_fixed && instruction->decoded.raw.imm[0].size >= 32 && !instruction_has_target(instruction)) {
        if (code_map_mark(sweep->map, instruction->decoded.raw.imm[0].value.u, CODE_PINNED))
            VECTOR_PUSH(sweep->arena, &sweep->labels, instruction->decoded.raw.imm[0].value.u);
    }
}

/* An exception's landing pad is found through tables that we do not read. It starts in one of these two ways, or comes
 * after an instruction that does not fall through, where no window reaches. */
static bool may_be_landing_pad(const struct x86_instruction *instruction)
{
    const ZydisDecodedInstruction *decoded = &instruction->decoded;
    return decoded->mnemonic == ZYDIS_MNEMONIC_ENDBR64 ||
           (decoded->mnemonic == ZYDIS_MNEMONIC_MOV && decoded->opcode == 0x89 && decoded->raw.modrm.mod == 3 &&
            decoded->raw.modrm.reg == 0 && !decoded->raw.rex.R && decoded->raw.rex.W);
}

static void note_instruction(struct sweep *sweep, const struct x86_instruction *instruction, uint64_t function_end)
{
    struct code_map *map = sweep->map;
    ZydisMnemonic mnemonic = instruction->decoded.mnemonic;
    uint64_t next = instruction->address + instruction->decoded.length;
    uint64_t target = instruction->target;
    bool is_filler = mnemonic == ZYDIS_MNEMONIC_NOP || mnemonic == ZYDIS_MNEMONIC_INT3;
    bool is_padding = is_filler && !(code_map_marks(map, instruction->address) & CODE_FALLS_HERE);
    code_map_mark(map, instruction->address, CODE_STARTS | (is_padding ? CODE_IS_PADDING : 0));
    if (instruction_falls_through(instruction) && !is_padding)
        code_map_mark(map, next, CODE_FALLS_HERE);
    /* A thread that is in a system call restarts at the instruction itself. */
    if (mnemonic == ZYDIS_MNEMONIC_CALL || mnemonic == ZYDIS_MNEMONIC_SYSCALL)
        code_map_mark(map, next, CODE_PINNED);
    /* Go starts each goroutine with a made-up return address, just after the nop at the start of runtime.goexit. */
    if (map->is_go && mnemonic == ZYDIS_MNEMONIC_NOP && instruction->address == sweep->function_start)
        code_map_mark(map, next, CODE_PINNED);
    if (sweep->has_landing_pads && may_be_landing_pad(instruction))
        code_map_mark(map, instruction->address, CODE_PINNED);

    bool can_redirect = instruction->flow == X86_JUMPS || instruction->flow == X86_BRANCHES;
    if (instruction_has_target(instruction) &&
        code_map_mark(map, target, can_redirect ? CODE_BRANCHED_TO : CODE_PINNED) && can_redirect)
        VECTOR_PUSH(sweep->arena, &map->branches,
                    (struct code_branch){target - map->start, instruction->address - map->start});
    sweep->jumps_indirectly |= instruction->flow == X86_JUMPS_INDIRECTLY && !instruction_has_reference(instruction);
    note_reference(sweep, instruction, function_end);
}

static bool crosses_start(const struct code_map *map, const struct x86_instruction *instruction)
{
    for (unsigned offset = 1; offset < instruction->decoded.length; offset++)
        if (code_map_marks(map, instruction->address + offset) & CODE_STARTS)
            return true;
    return false;
}

/* Decoding goes straight through, and gets back in step at each function that the symbols or .eh_frame know of. */
static void sweep_code(struct sweep *sweep, struct code_range span)
{
    struct code_map *map = sweep->map;
    uint64_t function_end = 0;
    sweep->function_start = span.start;
    for (uint64_t address = span.start; address < span.end;) {
        if (address >= function_end) {
            const struct frame_range *frame = frame_range_at(sweep->image, address);
            const struct elf_symbol *symbol = frame ? NULL : elf_symbol_at(sweep->image, address);
            if (frame || (symbol && symbol->address == address)) {
                address = frame && frame->start >= larger(function_end, span.start) ? frame->start : address;
                end_function(sweep, address);
                code_map_mark(map, address, CODE_PINNED);
                function_end = frame ? frame->end : address + symbol->size;
                sweep->has_landing_pads = frame && frame->has_landing_pads;
            }
        }
        struct x86_instruction instruction;
        if (!code_map_decode(map, address, &instruction) || crosses_start(map, &instruction)) {
            code_map_mark(map, ++address, CODE_PINNED);
            continue;
        }
        note_instruction(sweep, &instruction, function_end);
        address += instruction.decoded.length;
    }
    end_function(sweep, span.end);
}

/* Tables of addresses, and the relocations that make them, are in the file's segments as aligned words. */
static void pin_pointers(struct sweep *sweep, const struct segment *segment)
{
    uint64_t *words = arena_allocate(sweep->arena, CHUNK, 1);
    for (uint64_t address = align_up(segment->address, 8); address < segment->address + segment->file_size;
         address += CHUNK) {
        size_t count = elf_image_read(sweep->image, address, words, CHUNK) / sizeof *words;
        for (size_t index = 0; index < count; index++)
            code_map_mark(sweep->map, words[index], CODE_PINNED);
    }
}

static bool is_led_to(const struct code_map *map, const struct x86_instruction *instruction)
{
    for (unsigned offset = 0; offset < instruction->decoded.length; offset++)
        if (code_map_marks(map, instruction->address + offset) & (CODE_PINNED | CODE_BRANCHED_TO | CODE_FALLS_HERE))
            return true;
    return false;
}

/* Filler that something leads to, or into, is code, and so is what it runs on to. Of the rest, every byte is padding.
 */
static void settle_padding(struct code_map *map, struct code_range span)
{
    struct x86_instruction instruction;
    for (uint64_t address = span.start; address < span.end; address++) {
        uint8_t *marks = &map->marks[address - map->start];
        if (!(*marks & CODE_IS_PADDING) || !code_map_decode(map, address, &instruction))
            continue;
        if (is_led_to(map, &instruction)) {
            *marks &= ~CODE_IS_PADDING;
            code_map_mark(map, address + instruction.decoded.length,
                          instruction_falls_through(&instruction) ? CODE_FALLS_HERE : 0);
            continue;
        }
        for (unsigned offset = 1; offset < instruction.decoded.length; offset++)
            code_map_mark(map, ++address, CODE_IS_PADDING);
    }
}

static void keep_in_place(struct code_map *map, uint64_t start, uint64_t end)
{
    for (uint64_t address = larger(start, map->start); address < smaller(end, map->end); address++)
        code_map_mark(map, address, CODE_STAYS);
}

/* musl, and glibc since 2.41, cancel a thread only if the signal finds it between two labels: one before the test for a
 * cancellation, and one just after the system call. */
static void keep_cancellable_calls(const struct sweep *sweep)
{
    struct code_map *map = sweep->map;
    VECTOR_EACH(end, &sweep->labels) {
        struct x86_instruction call;
        if (!(code_map_marks(map, *end - 2) & CODE_STARTS) || !code_map_decode(map, *end - 2, &call) ||
            call.decoded.mnemonic != ZYDIS_MNEMONIC_SYSCALL)
            continue;
        VECTOR_EACH(start, &sweep->labels)
            if (*start < call.address && *end - *start <= LONGEST_CANCELLABLE)
                keep_in_place(map, *start, *end);
    }
}

static bool is_function_start(const struct sweep *sweep, uint64_t address)
{
    const struct frame_range *range = frame_range_at(sweep->image, address);
    return range && range->start == address;
}

/* A signal handler may recover from a fault if it was at a known label, by going on at another just after it. HotSpot
 * reads doubtful addresses so. */
static void keep_recoverable_faults(const struct sweep *sweep)
{
    struct code_map *map = sweep->map;
    VECTOR_EACH(label, &sweep->labels) {
        if (!(code_map_marks(map, *label) & CODE_FALLS_HERE))
            continue;
        for (uint64_t address = *label - X86_LONGEST; address <= *label; address++) {
            struct x86_instruction instruction;
            if ((code_map_marks(map, address) & (CODE_STARTS | CODE_PINNED)) == (CODE_STARTS | CODE_PINNED) &&
                code_map_decode(map, address, &instruction) && instruction.decoded.mnemonic != ZYDIS_MNEMONIC_CALL &&
                (address == *label ? !is_function_start(sweep, address)
                                   : address + instruction.decoded.length == *label) &&
                instruction_may_fault(map, &instruction))
                keep_in_place(map, address, address + instruction.decoded.length);
        }
    }
}

/* Ada and gccgo throw from a signal handler, and unwind from the instruction that faulted. */
static bool throws_at_faults(struct elf_image *image)
{
    static const char *const personalities[] = {"__gnat_personality_v0", "__gccgo_personality_v0", NULL};
    return elf_symbols_import_any(image, personalities) || elf_symbol_named(image, personalities[0]) ||
           elf_symbol_named(image, personalities[1]);
}

static int compare_branches(const void *first, const void *second)
{
    return compare_numbers(((const struct code_branch *)first)->target, ((const struct code_branch *)second)->target);
}

static void mark_symbols(struct elf_image *image, struct code_map *map)
{
    VECTOR_EACH(symbol, elf_symbols_of(image)) {
        bool starts = symbol->kind == ELF_SYMBOL_FUNCTION && code_ranges_hold(&map->spans, symbol->address);
        code_map_mark(map, symbol->address, starts ? CODE_STARTS | CODE_PINNED : CODE_PINNED);
    }
}

/* Not all is known that leads into the margins of the spans. */
static void keep_margins(struct code_map *map)
{
    const struct code_range *usable = map->usable.items;
    VECTOR_EACH(span, &map->spans) {
        uint64_t from = span->start;
        for (; usable < map->usable.items + map->usable.count && usable->start < span->end; from = usable++->end)
            keep_in_place(map, from, usable->start);
        keep_in_place(map, from, span->end);
    }
}

static struct error *make_map(struct elf_image *image, const struct wanted_addresses *wanted, struct arena *arena,
                              struct code_map *out, struct far_references *far)
{
    TRY(spans_choose(image, wanted, arena, out));
    const struct segments *segments = elf_image_segments(image);
    struct sweep sweep = {.image = image, .map = out, .arena = arena, .is_fixed = segments->items[0].address != 0};
    out->is_go = elf_image_is_go(image);
    VECTOR_EACH(segment, segments)
        pin_pointers(&sweep, segment);
    mark_symbols(image, out);
    VECTOR_EACH(span, &out->spans)
        sweep_code(&sweep, *span);
    VECTOR_EACH(table, &sweep.tables)
        pin_table(&sweep, *table);
    *far = spans_are_all(out) ? (struct far_references){0} : far_references_find(image, out, sweep.is_fixed, arena);
    VECTOR_EACH(label, &far->labels)
        VECTOR_PUSH(arena, &sweep.labels, *label);
    VECTOR_EACH(span, &out->spans)
        settle_padding(out, *span);
    keep_cancellable_calls(&sweep);
    keep_recoverable_faults(&sweep);
    keep_margins(out);
    out->looks_faults_up = out->is_go || throws_at_faults(image);
    VECTOR_EACH(range, restartable_ranges_of(image))
        keep_in_place(out, range->start, range->end);
    if (out->branches.items)
        qsort(out->branches.items, out->branches.count, sizeof *out->branches.items, compare_branches);
    return NULL;
}

/* A jump from afar, such as one back from a cold part, can be captured only once its own function is in the map. So if
 * one lands beside a wanted place, the map is made again with that. */
struct error *code_map_create(struct elf_image *image, const struct wanted_addresses *wanted, struct arena *arena,
                              struct code_map *out)
{
    struct far_references far;
    TRY(make_map(image, wanted, arena, out, &far));
    if (!far.jumps.count)
        return NULL;
    struct wanted_addresses more = {0};
    SCOPED(arena_free) struct arena temporary = {0};
    struct table nearby = {0};
    VECTOR_EACH(address, wanted) {
        VECTOR_PUSH(&temporary, &more, *address);
        for (uint64_t part = *address / X86_LONGEST - 1; part <= *address / X86_LONGEST + 1; part++)
            *table_slot(&nearby, &temporary, &part, sizeof part) = image;
    }
    VECTOR_EACH(jump, &far.jumps)
        if (table_find(&nearby, &(uint64_t){(out->start + jump->target) / X86_LONGEST}, sizeof(uint64_t)))
            VECTOR_PUSH(&temporary, &more, out->start + jump->source);
    return more.count > wanted->count ? make_map(image, &more, arena, out, &far) : NULL;
}

bool code_map_is_return(const struct code_map *map, uint64_t address)
{
    struct x86_instruction instruction;
    return code_map_decode(map, address, &instruction) && instruction.flow == X86_RETURNS;
}

bool code_map_needs_stack(const struct code_map *map, uint64_t address)
{
    enum { MOST_STEPS = 12 };
    struct x86_instruction instruction;
    for (unsigned step = 0; step < MOST_STEPS && code_map_decode(map, address, &instruction); step++) {
        if (instruction.decoded.mnemonic == ZYDIS_MNEMONIC_SYSCALL || instruction.flow == X86_STOPS)
            return false;
        if (instruction.flow != X86_GOES_ON || instruction.decoded.mnemonic == ZYDIS_MNEMONIC_CALL)
            return true;
        address += instruction.decoded.length;
    }
    return true;
}

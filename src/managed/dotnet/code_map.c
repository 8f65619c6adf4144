#include "managed/dotnet/code_map.h"

#include "probe/dotnet_code.h"

enum { MOST_GLOBALS = 256, LEVEL_ENTRIES = 1 << DOTNET_MAP_BITS, MOST_ENTRIES = 1 << 18, MOST_FUNCTIONS = 1 << 22 };
enum { MOST_HANDLERS = 64 }; /* within each other */

const char dotnet_method_code[] = "managed code";
const char dotnet_stub_code[] = "[stub]";

struct snapshot_search {
    struct dotnet_search search;
    struct snapshot *snapshot;
};

static __attribute__((noinline)) uint64_t read_integer(struct snapshot_search *work, uint64_t address, uint64_t size)
{
    uint64_t value = 0;
    bool is_read = snapshot_read(work->snapshot, address, &value, size);
    work->search.has_failed |= !is_read;
    return is_read ? value : 0;
}

DOTNET_INLINE uint64_t dotnet_read(dotnet_search_t *search, uint64_t address, uint64_t size)
{
    return read_integer((struct snapshot_search *)search, address, size);
}

static uint64_t word_at(struct snapshot *snapshot, uint64_t address)
{
    return snapshot_integer(snapshot, address, WORD_BYTES);
}

/* The way to the lowest fragment spells an address, which that fragment and its section must have. */
static bool is_code_map(struct snapshot *snapshot, uint64_t table)
{
    uint64_t prefix = 0;
    for (unsigned level = 0; level < DOTNET_MAP_LEVELS; level++) {
        uint64_t entries[LEVEL_ENTRIES];
        if (!snapshot_read(snapshot, table, entries, sizeof entries) || (!level && (!entries[0] || entries[1])))
            return false;
        size_t index = 0;
        while (index < LEVEL_ENTRIES - 1 && !entries[index])
            index++;
        prefix = prefix << DOTNET_MAP_BITS | index;
        table = entries[index] & ~UINT64_C(1);
    }
    uint64_t start = word_at(snapshot, table + DOTNET_FRAGMENT_START);
    return start && start >> DOTNET_MAP_LOWEST_BIT == prefix &&
           start == word_at(snapshot, word_at(snapshot, table + DOTNET_FRAGMENT_SECTION));
}

uint64_t code_map_find(struct snapshot *snapshot, uint64_t globals)
{
    for (size_t index = 0; index < MOST_GLOBALS; index++) {
        uint64_t address = word_at(snapshot, globals + index * WORD_BYTES);
        if (is_code_map(snapshot, address))
            return address;
    }
    return 0;
}

struct dotnet_search code_map_search(struct snapshot *snapshot, uint64_t code_map, uint64_t site)
{
    struct snapshot_search work = {{site}, snapshot};
    dotnet_find_code(&work.search, code_map);
    dotnet_find_method(&work.search);
    dotnet_find_function(&work.search);
    if (work.search.has_failed)
        work.search.kind = DOTNET_NO_CODE;
    return work.search;
}

struct dotnet_search code_map_find_rule(struct snapshot *snapshot, uint64_t code_map, uint64_t site,
                                        bool is_interrupted)
{
    struct snapshot_search work = {code_map_search(snapshot, code_map, site), snapshot};
    if (work.search.kind >= DOTNET_JITTED)
        dotnet_find_rule(&work.search, is_interrupted);
    else if (is_interrupted && !work.search.has_failed)
        dotnet_find_rule_of_stub(&work.search);
    return work.search;
}

/* Of the registers that callees save, only the frame pointer is followed. */
static enum stack_end follow_rule(struct snapshot *snapshot, const struct dotnet_search *found, struct frame *frame,
                                  struct frame *caller)
{
    const struct dotnet_rule *rule = &found->rule;
    const struct registers *own = &frame->registers;
    unsigned number = rule->is_from_fp ? DWARF_FP : DWARF_SP;
    uint64_t cfa = own->values[number] + rule->cfa_offset;
    uint64_t pc = 0;
    uint64_t fp = own->values[DWARF_FP];
    if (found->has_failed || !registers_have(own, number) ||
        !snapshot_read(snapshot, cfa - RETURN_ADDRESS_TO_CFA, &pc, sizeof pc) ||
        (rule->fp_offset && !snapshot_read(snapshot, own->values[number] + rule->fp_offset - 1, &fp, sizeof fp)))
        return STACK_UNREADABLE;
    struct registers registers = {0};
    registers_set(&registers, DWARF_PC, pc);
    registers_set(&registers, DWARF_SP, cfa);
    if (rule->fp_offset || registers_have(own, DWARF_FP))
        registers_set(&registers, DWARF_FP, fp);
    frame->frame_address = cfa;
    *caller = frame_make(snapshot, &registers, false);
    return cfa > frame_sp(frame) && snapshot_is_code(snapshot, frame_site(caller)) ? STACK_COMPLETE : STACK_CORRUPT;
}

enum generated_step code_map_step(struct snapshot *snapshot, uint64_t code_map, struct frame *frame,
                                  struct frame *caller, enum stack_end *end)
{
    if (frame->module || !snapshot_is_code(snapshot, frame_site(frame)))
        return STEP_DECLINED;
    struct snapshot_search work = {code_map_find_rule(snapshot, code_map, frame_site(frame), frame->is_interrupted),
                                   snapshot};
    struct dotnet_search *search = &work.search;
    if (search->kind >= DOTNET_JITTED) {
        frame->generated = dotnet_method_code;
    } else if (!search->has_failed) {
        if (!frame->is_interrupted || !dotnet_stub_has_caller(search, frame_sp(frame)))
            return STEP_DECLINED;
        frame->generated = dotnet_stub_code;
    }
    enum stack_end outcome = follow_rule(snapshot, search, frame, caller);
    for (unsigned count = 0; count < MOST_HANDLERS && outcome == STACK_COMPLETE && search->is_handler; count++) {
        struct frame body = *caller;
        *search = code_map_find_rule(snapshot, code_map, frame_site(&body), false);
        if (search->kind != DOTNET_JITTED)
            break;
        outcome = follow_rule(snapshot, search, &body, caller);
    }
    if (outcome == STACK_COMPLETE)
        return STEP_TAKEN;
    *end = outcome;
    return STEP_ENDED;
}

static void add_images(struct snapshot *snapshot, uint64_t fragment, struct image_bases *out)
{
    for (unsigned step = 0; step < DOTNET_MOST_FRAGMENTS && fragment; step++) {
        uint64_t section = word_at(snapshot, fragment + DOTNET_FRAGMENT_SECTION);
        if (word_at(snapshot, section + DOTNET_SECTION_MODULE))
            VECTOR_PUSH(&snapshot->arena, out, word_at(snapshot, section));
        fragment = word_at(snapshot, fragment) & ~UINT64_C(1);
    }
}

/* The map is read a level at a time. */
struct image_bases code_map_images(struct snapshot *snapshot, uint64_t code_map)
{
    struct image_bases tables = {&code_map, 1};
    for (unsigned level = 0; level < DOTNET_MAP_LEVELS; level++) {
        struct image_bases below = {0};
        VECTOR_EACH(table, &tables) {
            uint64_t entries[LEVEL_ENTRIES];
            if (below.count < MOST_ENTRIES && snapshot_read(snapshot, *table, entries, sizeof entries))
                for (size_t index = 0; index < LEVEL_ENTRIES; index++)
                    if (entries[index])
                        VECTOR_PUSH(&snapshot->arena, &below, entries[index] & ~UINT64_C(1));
        }
        tables = below;
    }
    struct image_bases images = {0};
    VECTOR_EACH(fragment, &tables)
        add_images(snapshot, *fragment, &images);
    return images;
}

static bool read_directly(struct snapshot *snapshot, uint64_t address, void *bytes, size_t length)
{
    struct error *error = space_read(snapshot->space, address, bytes, length);
    bool is_read = !error;
    error_free(error);
    return is_read;
}

void code_map_touch_image(struct snapshot *snapshot, uint64_t base)
{
    struct snapshot_search work = {{.base = base}, snapshot};
    dotnet_open_image(&work.search);
    size_t size = smaller(work.search.count, MOST_FUNCTIONS) * DOTNET_FUNCTION_BYTES;
    SCOPED(memory_release) uint32_t *words = memory_allocate(size + 1, 1);
    SCOPED(memory_release) bool *is_touched = memory_allocate(UINT32_MAX / PAGE_BYTES + 1, sizeof *is_touched);
    if (!read_directly(snapshot, work.search.next, words, size))
        return;
    for (size_t offset = DOTNET_FUNCTION_UNWIND_INFO; offset < size; offset += DOTNET_FUNCTION_BYTES) {
        uint64_t page = words[offset / sizeof *words] / PAGE_BYTES;
        if (!is_touched[page] && !read_directly(snapshot, base + (page + 1) * PAGE_BYTES - 1, &(uint16_t){0}, 2))
            return;
        is_touched[page] = true;
    }
}

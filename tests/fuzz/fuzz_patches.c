/* An ELF file's code, through the search for sites, the code map and the planner, to trampolines and jumps. */
#include "fuzz.h"

#include "arch/x86_64/patch/instructions.h"
#include "engine/process/patch/sweep.h"
#include "engine/process/patch/trampolines.h"
#include "image/code/function_points.h"
#include "image/elf/elf_symbols.h"
#include "image/elf/usdt_markers.h"

#include <string.h>

/* The map covers the gaps between segments, so a small file can ask for the gigabyte that is allowed. */
static bool is_compact(const struct elf_image *image)
{
    const struct segments *segments = elf_image_segments(image);
    VECTOR_EACH(first, segments)
        VECTOR_EACH(second, segments)
            if (first->executable && second->executable && first->address > second->address + 4 * PAGE_BYTES)
                return false;
    return true;
}

/* As the pid and USDT providers would; and then every `stride`th address, which need not be an instruction's. */
static void add_sites(struct module_plan *plan, unsigned stride, struct arena *arena)
{
    enum { MOST_SYMBOLS = 24 };
    struct elf_image *image = plan->module->image;
    const struct elf_symbols *symbols = elf_symbols_of(image);
    for (size_t index = 0; index < smaller(symbols->count, MOST_SYMBOLS); index++) {
        struct function function = function_examine(image, symbols->items[index].address, arena);
        if (function.problem)
            continue;
        module_plan_add(plan, arena, (struct firing_site){function.entry.address, 1});
        VECTOR_EACH(exit, &function.exits)
            module_plan_add(plan, arena, (struct firing_site){exit->address, 2});
    }
    VECTOR_EACH(marker, markers_of(image)) {
        char *rest = arena_string(arena, marker->operands);
        for (const char *operand = NULL; (operand = strsep(&rest, " "));)
            marker_read_operand(image, marker->address, operand, &(struct machine_operand){0});
        module_plan_add(plan, arena, (struct firing_site){marker->address, 3});
    }
    for (uint64_t address = plan->map.start; stride && address < plan->map.end; address += stride)
        module_plan_add(plan, arena, (struct firing_site){address, 4});
}

enum fate { FATE_UNTOUCHED, FATE_ENTERED, FATE_COVERED, FATE_OVERWRITTEN };

static void claim(const struct code_map *map, uint8_t *fates, uint64_t start, uint64_t end, enum fate fate)
{
    for (uint64_t address = start; address < end; address++) {
        MUST_HOLD(address >= map->start && address < map->end && fates[address - map->start] == FATE_UNTOUCHED);
        MUST_HOLD(fate != FATE_OVERWRITTEN || code_map_marks(map, address) & CODE_IS_PADDING);
        fates[address - map->start] = fate;
    }
}

/* No two windows overlap, and control arrives at a covered or overwritten byte only from a copy. */
static void check_windows(const struct module_plan *plan, struct arena *arena)
{
    const struct code_map *map = &plan->map;
    uint8_t *fates = ARENA_ARRAY(arena, uint8_t, map->end - map->start);
    VECTOR_EACH(window, &plan->windows) {
        claim(map, fates, window->start, window->start + window->is_entered, FATE_ENTERED);
        claim(map, fates, window->start + window->is_entered, window->end, FATE_COVERED);
        claim(map, fates, window->end, window->reach, FATE_OVERWRITTEN);
        if (window->island)
            claim(map, fates, window->island, window->island + JUMP_SIZE, FATE_OVERWRITTEN);
    }
    VECTOR_EACH(branch, &map->branches)
        MUST_HOLD(fates[branch->target] < FATE_COVERED || fates[branch->source] != FATE_UNTOUCHED);
    for (uint64_t offset = 0; offset < map->end - map->start; offset++) {
        if (fates[offset] < FATE_COVERED || !(map->marks[offset] & CODE_STARTS))
            continue;
        MUST_HOLD(!(map->marks[offset] & CODE_PINNED));
        MUST_HOLD(!(map->marks[offset] & CODE_FALLS_HERE) || fates[offset - 1] != FATE_UNTOUCHED);
    }
}

static void check_trampolines(const struct module_plan *plan, struct arena *arena)
{
    SCOPED(text_free) struct text code = {0};
    struct counterparts counterparts = {0};
    struct trampolines trampolines = trampolines_emit(plan, 0, arena, &code, &counterparts);
    MUST_HOLD(code.length <= trampolines_size(plan));
    struct x86_instruction instruction;
    for (size_t offset = trampolines.code_start; offset < code.length; offset += instruction.decoded.length)
        MUST_HOLD(x86_decode(code.bytes + offset, code.length - offset, plan->area + offset, &instruction));
    VECTOR_EACH(patch, &trampolines.patches)
        MUST_HOLD(patch->address % PAGE_BYTES + patch->length <= PAGE_BYTES);
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
    struct module module = {.bias = UINT64_C(1) << 40, .image = input_image(bytes, size)};
    struct module_plan plan = {&module, .area = module.bias - (1 << 20)};
    SCOPED(arena_free) struct arena arena = {0};
    if (module.image && is_compact(module.image) &&
        !is_refused(code_map_create(module.image, NULL, &arena, &plan.map))) {
        /* The padding of the ELF header chooses the rest. */
        plan.map.is_go |= bytes[EI_PAD] & 1;
        add_sites(&plan, bytes[EI_PAD + 1], &arena);
        plan.uses_islands = true;
        add_sites(&plan, bytes[EI_PAD + 2], &arena);
        check_windows(&plan, &arena);
        check_trampolines(&plan, &arena);
    }
    elf_image_close(module.image);
    return 0;
}

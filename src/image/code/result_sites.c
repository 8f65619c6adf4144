#include "image/code/result_sites.h"

#include "base/text.h"
#include "image/code/file_instruction.h"
#include "image/elf/elf_symbols.h"
#include "image/elf/imports.h"
#include "image/elf/unnamed_functions.h"

struct addresses {
    VECTOR_OF(uint64_t);
};

/* calloc() and realloc() often end with a tail call to one of these, which are too busy to put probes in. */
static const char *const argument_returners[] = {"memset",       "memcpy",       "memmove",
                                                 "__memset_chk", "__memcpy_chk", "__memmove_chk"};

static bool leads_to(struct elf_image *image, const struct way_out *way, uint64_t slot, const char *name)
{
    if (way->name)
        return string_equals(way->name, name);
    const struct elf_symbol *symbol = elf_symbol_named(image, name);
    if (!symbol || symbol->kind != ELF_SYMBOL_INDIRECT)
        return symbol && symbol->address == way->target;
    return slot && slot == elf_image_resolver_slot(image, symbol->address);
}

static bool returns_argument(struct elf_image *image, const struct way_out *way, uint64_t slot)
{
    const struct elf_symbol *symbol = slot ? NULL : elf_symbol_surely_at(image, way->target);
    bool may_be_one =
        slot || (symbol && (string_starts_with(symbol->name, "mem") || string_starts_with(symbol->name, "__mem")));
    for (size_t index = 0; may_be_one && index < COUNT_OF(argument_returners); index++)
        if (leads_to(image, way, slot, argument_returners[index]))
            return true;
    return false;
}

/* Such code jumps through a register, unpredicted: it calls just ahead, replaces the return address, and returns. */
static bool is_retpoline(struct elf_image *image, uint64_t address)
{
    enum { LONGEST = 32 };
    struct machine_instruction next;
    return file_instruction_decode(image, address, &next) && next.operation == MACHINE_CALL &&
           next.target - address < LONGEST && file_instruction_decode(image, next.target, &next) &&
           file_instruction_decode(image, next.address + next.length, &next) && next.flow == CONTROL_RETURNS;
}

struct machine_operand operand_for_address(const struct function_point *point, uint64_t address)
{
    return (struct machine_operand){REGISTER_PC, REGISTER_ZERO, .size = sizeof(uint64_t),
                                    .displacement = (int64_t)(address - point->address)};
}

struct way_out way_out_at(struct elf_image *image, const struct function *function, const struct function_point *exit)
{
    const struct machine_operand unknown = {REGISTER_ZERO, REGISTER_ZERO, .size = sizeof(uint64_t)};
    struct way_out way = {WAY_JUMPS_BY_POINTER, .operand = unknown};
    struct machine_instruction last;
    if (!decoder_decode(exit->code, exit->code_length, exit->address, &last))
        return way;
    if (last.flow == CONTROL_RETURNS)
        return (struct way_out){WAY_RETURNS};
    if (last.target && is_retpoline(image, last.target))
        return way;

    if (last.flow != CONTROL_JUMPS_INDIRECTLY) {
        bool runs_off_end = last.flow == CONTROL_GOES_ON || last.target - function->address - 1 < function->size - 1;
        way.kind = WAY_JUMPS;
        way.target = runs_off_end ? function->address + function->size : last.target;
        way.operand = operand_for_address(exit, way.target);
    } else if (!decoder_jump_operand(&last, &way.operand)) {
        way.operand = unknown;
    }
    uint64_t slot = file_instruction_stub_slot(image, way.target ?: exit->address);
    way.name = slot ? import_at(image, slot) : NULL;
    if (way.name) {
        way.kind = WAY_JUMPS_TO_IMPORT;
        way.operand = operand_for_address(exit, slot);
        way.operand.in_memory = true;
    }
    if (returns_argument(image, &way, slot))
        way.kind = WAY_RETURNS_ARGUMENT;
    return way;
}

static bool is_private_and_new(struct elf_image *image, uint64_t target, const struct addresses *known)
{
    VECTOR_EACH(address, known)
        if (*address == target)
            return false;
    const struct elf_symbol *symbol = elf_symbol_surely_at(image, target);
    return !linkage_table_at(image, target) && (!symbol || symbol->binding >= ELF_BINDING_LOCAL || symbol->is_hidden);
}

struct result_points result_sites_find(struct elf_image *image, uint64_t address, struct arena *arena)
{
    struct result_points results = {0};
    struct addresses starts = {0};
    VECTOR_PUSH(arena, &starts, address);
    for (size_t index = 0; index < starts.count; index++) {
        struct function *function = ARENA_NEW(arena, struct function);
        *function = function_examine(image, starts.items[index], arena);
        results.problem = results.problem ?: function->problem;
        VECTOR_EACH(point, &function->exits) {
            struct way_out way = way_out_at(image, function, point);
            if (way.kind == WAY_RETURNS || way.kind == WAY_RETURNS_ARGUMENT)
                VECTOR_PUSH(arena, &results, (struct result_point){function, point, way.kind != WAY_RETURNS});
            else if (way.kind == WAY_JUMPS && is_private_and_new(image, way.target, &starts))
                VECTOR_PUSH(arena, &starts, way.target);
        }
    }
    return results;
}

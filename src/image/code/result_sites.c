#include "image/code/result_sites.h"

#include "image/code/file_instruction.h"
#include "image/elf/elf_symbols.h"
#include "image/elf/unnamed_functions.h"

struct addresses {
    VECTOR_OF(uint64_t);
};

/* glibc's calloc() ends with such a tail call. */
static bool leads_to_memset(struct elf_image *image, uint64_t target)
{
    const struct elf_symbol *symbol = elf_symbol_named(image, "memset");
    if (!symbol || symbol->kind != ELF_SYMBOL_INDIRECT)
        return symbol && symbol->address == target;
    uint64_t slot = file_instruction_stub_slot(image, target);
    return slot && slot == elf_image_resolver_slot(image, symbol->address);
}

static bool is_private_and_new(struct elf_image *image, uint64_t target, const struct addresses *known)
{
    VECTOR_EACH(address, known)
        if (*address == target)
            return false;
    const struct elf_symbol *symbol = elf_symbol_surely_at(image, target);
    return !linkage_table_at(image, target) && (!symbol || symbol->binding >= ELF_BINDING_LOCAL);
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
            struct machine_instruction last;
            if (!decoder_decode(point->code, point->code_length, point->address, &last))
                continue;
            bool jumps = last.flow == CONTROL_JUMPS || last.flow == CONTROL_BRANCHES;
            if (last.flow == CONTROL_RETURNS || (jumps && leads_to_memset(image, last.target)))
                VECTOR_PUSH(arena, &results, (struct result_point){function, point, jumps});
            else if (jumps && is_private_and_new(image, last.target, &starts))
                VECTOR_PUSH(arena, &starts, last.target);
        }
    }
    return results;
}

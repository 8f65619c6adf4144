#include "tools/kernel/debug/function_entry.h"

#include "arch/dwarf_registers.h"
#include "providers/kernel/argument_types.h"

#include <bpf/btf.h>
#include <string.h>

enum { LARGEST_FUNCTION = 1 << 20 };

/* BTF knows a function only by its name. */
static bool is_ambiguous(const struct kernel_view *view, const struct symbolic_address *place)
{
    size_t count = 0;
    struct kernel_symbol symbol;
    for (size_t index = 0; kallsyms_at(view->stopped->modules.symbols, index, &symbol); index++)
        count +=
            symbol.is_code && string_equals(symbol.name, place->symbol) && string_equals(symbol.module, place->module);
    return count > 1;
}

/* Of a function's several names, BTF has the one in its source. */
static const struct btf_type *find_prototype(const struct kernel_view *view, const struct kernel_module *module,
                                             uint64_t start)
{
    struct kernel_symbol symbol;
    for (size_t index = 0; kallsyms_at(view->stopped->modules.symbols, index, &symbol); index++) {
        for (uint32_t id = module->first_type; symbol.address == start && id < btf__type_cnt(module->btf); id++) {
            const struct btf_type *type = btf__type_by_id(module->btf, id);
            if (btf_is_func(type) && string_equals(btf__name_by_offset(module->btf, type->name_off), symbol.name))
                return btf__type_by_id(module->btf, type->type);
        }
    }
    return NULL;
}

static bool fits_register(const struct btf *btf, uint32_t type)
{
    return type && (uint64_t)btf__resolve_size(btf, type) - 1 < sizeof(uint64_t);
}

/* Arguments are typed up to the first that does not fit one register, which moves all that follow it. So does a result
 * that is returned through memory. */
struct signature function_signature(struct kernel_view *view, uint64_t address, struct arena *arena)
{
    struct signature signature = {0};
    struct symbolic_address place = kernel_image_symbolize(view->image, address);
    struct btf *btf = NULL;
    if (place.symbol && !is_ambiguous(view, &place))
        error_free(kernel_image_types(view->image, place.module, &btf));
    if (!btf)
        return signature;
    struct kernel_module module = kernel_module_of(arena, arena_string(arena, place.module), btf);
    const struct btf_type *prototype = find_prototype(view, &module, address - place.offset);
    if (!prototype || (prototype->type && btf__resolve_size(btf, prototype->type) > 2 * (int64_t)sizeof(uint64_t)))
        return signature;
    if (fits_register(btf, prototype->type))
        signature.result = kernel_argument_type(&module, prototype->type);
    for (const struct btf_param *each = btf_params(prototype);
         signature.count < smaller(btf_vlen(prototype), PROBE_ARGUMENT_LIMIT) && fits_register(btf, each->type); each++)
        signature.arguments[signature.count++] = kernel_argument_type(&module, each->type);
    return signature;
}

enum function_point function_point_at(struct kernel_view *view, uint64_t address)
{
    struct symbolic_address place = kernel_image_symbolize(view->image, address);
    if (!place.symbol || place.offset > LARGEST_FUNCTION)
        return POINT_OF_NO_INSTRUCTION;
    enum function_point point = strstr(place.symbol, ".cold") ? POINT_OF_BODY : POINT_OF_ENTRY;
    struct machine_instruction instruction;
    uint64_t next = address - place.offset;
    for (; next < address && kernel_view_decode(view, next, &instruction); next += instruction.length)
        if (instruction.operation != MACHINE_NOP && instruction.operation != MACHINE_BRANCH_TARGET_MARK)
            point = POINT_OF_BODY;
    return next == address ? point : POINT_OF_NO_INSTRUCTION;
}

/* A stack may end before as many arguments as a function could have. */
void function_read_arguments(struct kernel_view *view, const struct kernel_cpu *cpu, uint64_t out[PROBE_ARGUMENT_LIMIT])
{
    uint64_t stacked = cpu->registers.values[DWARF_SP] + STACK_ARGUMENTS_OFFSET;
    for (unsigned index = 0; index < PROBE_ARGUMENT_LIMIT; index++) {
        out[index] =
            index < ARGUMENT_REGISTERS ? cpu->registers.values[dwarf_register_of(register_of_argument(index))] : 0;
        if (index >= ARGUMENT_REGISTERS)
            error_free(
                kernel_view_read(view, stacked + (index - ARGUMENT_REGISTERS) * sizeof *out, &out[index], sizeof *out));
    }
}

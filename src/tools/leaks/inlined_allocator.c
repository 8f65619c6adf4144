/* A copy names the allocator's variables. So may the code that sets them up, which DWARF tells apart. Without DWARF,
 * a function counts as a copy if it names each variable as often as the allocator does. One mention
 * is too little, unless it makes the same calls too. */
#include "tools/leaks/inlined_allocator.h"

#include "base/text.h"
#include "image/code/allocator_functions.h"
#include "image/code/file_instruction.h"
#include "image/code/function_points.h"
#include "image/code/named_addresses.h"
#include "image/elf/imports.h"
#include "image/unwind/eh_frame.h"
#include "target/symbols/module_debug_info.h"

#include <string.h>

enum { LARGEST_INLINED = 2048, LARGEST_CODE = 16 << 20 };

struct original {
    const struct allocator_function *function;
    struct named_addresses variables, callees;
    const char *source_name; /* NULL without DWARF */
};

struct originals {
    VECTOR_OF(struct original);
};

/* These are compiled apart from the program, and much of their own code names their variables. */
static bool has_library_allocator(struct elf_image *image)
{
    static const char *const endings[] = {"mallocx", "__libc_malloc", "tc_malloc", "mi_malloc", "mi_malloc_aligned"};
    VECTOR_EACH(symbol, elf_symbols_of(image))
        for (size_t index = 0; index < COUNT_OF(endings); index++)
            if (string_ends_with(symbol->name, endings[index]))
                return true;
    return false;
}

static bool leads_to_allocator(struct elf_image *image, uint64_t address)
{
    const char *import = import_at(image, file_instruction_stub_slot(image, address) ?: address);
    return import ? allocator_function_is_named(import) : allocator_function_at(image, address) != NULL;
}

/* A mention of a part of a variable counts as one of the whole. */
static struct named_addresses names_in(struct elf_image *image, struct code_range range, struct arena *arena)
{
    struct named_addresses names = named_addresses_in(image, range, arena);
    VECTOR_EACH(name, &names) {
        const struct elf_symbol *symbol = elf_symbol_at(image, name->address);
        name->address = symbol && symbol->kind == ELF_SYMBOL_VARIABLE ? symbol->address : name->address;
    }
    return names;
}

/* It has no variables if it passes calls on to another allocator, where those of its copies are seen too. */
static struct original examine(const struct module *module, const struct allocator_function *function,
                               struct arena *arena)
{
    struct original original = {function};
    struct code_range range = {function->address,
                               function->address + function_examine(module->image, function->address, arena).size};
    if (range.end - range.start > LARGEST_INLINED)
        return original;
    struct named_addresses names = names_in(module->image, range, arena);
    VECTOR_EACH(name, &names) {
        if (name->address != range.start && leads_to_allocator(module->image, name->address))
            return (struct original){function};
        if (address_is_variable(module->image, name->address))
            VECTOR_PUSH(arena, &original.variables, *name);
        else if (name->is_target && !code_range_holds(range, name->address))
            VECTOR_PUSH(arena, &original.callees, *name);
    }
    const struct source_frames *sources = original.variables.count ? module_source(module, range.start, NULL) : NULL;
    if (sources && sources->items[sources->count - 1].has_scope)
        original.source_name = sources->items[sources->count - 1].function;
    return original;
}

static size_t count_mentions(const struct named_addresses *names, uint64_t address)
{
    size_t count = 0;
    VECTOR_EACH(name, names)
        count += name->address == address;
    return count;
}

static bool has_inlined(const struct module *module, uint64_t start, const char *source_name)
{
    SCOPED(arena_free) struct arena arena = {0};
    struct function_points points = function_instructions(module->image, start, &arena);
    VECTOR_EACH(point, &points)
        VECTOR_EACH(source, module_source(module, point->address, NULL))
            if (source->function && string_equals(source->function, source_name))
                return true;
    return false;
}

static bool names_all(const struct named_addresses *names, const struct named_addresses *wanted)
{
    VECTOR_EACH(each, wanted)
        if (count_mentions(names, each->address) < count_mentions(wanted, each->address))
            return false;
    return true;
}

static bool has_copy(const struct module *module, uint64_t start, const struct named_addresses *names,
                     const struct original *original)
{
    if (!original->source_name)
        return names_all(names, &original->variables) &&
               (original->variables.count > 1 || (original->callees.count && names_all(names, &original->callees)));
    VECTOR_EACH(variable, &original->variables)
        if (count_mentions(names, variable->address))
            return has_inlined(module, start, original->source_name);
    return false;
}

/* The parts that a compiler has split off a function serve that function. */
static bool is_allocators_own(struct elf_image *image, uint64_t address)
{
    const struct elf_symbol *symbol = elf_symbol_surely_at(image, address);
    return allocator_function_at(image, address) || (symbol && symbol->kind == ELF_SYMBOL_COLD_PART) ||
           (symbol && strstr(symbol->name, ".part."));
}

const char *inlined_allocator_in(const struct module *module)
{
    SCOPED(arena_free) struct arena arena = {0};
    struct elf_image *image = module->image;
    if (!allocator_functions_of(image)->allocates || has_library_allocator(image) ||
        described_code_size(image) > LARGEST_CODE)
        return NULL;
    struct originals originals = {0};
    VECTOR_EACH(function, allocator_functions_of(image)) {
        bool allocates = function->role < ALLOCATOR_FREE && !function->is_indirect;
        struct original original = allocates ? examine(module, function, &arena) : (struct original){0};
        if (original.variables.count)
            VECTOR_PUSH(&arena, &originals, original);
    }
    VECTOR_EACH(range, frame_ranges_of(image)) {
        if (!originals.count || is_allocators_own(image, range->start))
            continue;
        SCOPED(arena_free) struct arena temporary = {0};
        struct named_addresses names = names_in(image, (struct code_range){range->start, range->end}, &temporary);
        VECTOR_EACH(original, &originals)
            if (has_copy(module, range->start, &names, original))
                return elf_symbol_demangled(image, &(struct elf_symbol){original->function->name});
    }
    return NULL;
}

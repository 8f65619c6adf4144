/* A pointer gets its value from code that names the function, that names data which leads to it, or that gives its name
 * to dlsym(). The search takes the widest of these sets of code that yields few enough functions:
 *
 *   - all of the module, and of the program;
 *   - the functions that name a variable which the jumping ones name too;
 *   - the jumping ones. */
#include "providers/process/pointer_targets.h"

#include "base/table.h"
#include "image/code/allocator_functions.h"
#include "image/code/file_instruction.h"
#include "image/code/named_addresses.h"
#include "image/elf/imports.h"
#include "image/elf/unnamed_functions.h"
#include "image/unwind/eh_frame.h"
#include "machine/page.h"

#include <string.h>

enum {
    MOST_TARGETS = 200,
    MOST_READS = 20000,
    DEEPEST = 3,            /* pointers from the code to the function's address */
    USUAL_WORDS = 16,       /* of an object whose size is not known */
    MOST_WORDS = 128,       /* of any */
    SMALL_CODE = 512 << 10, /* more is sure to yield too many */
    LARGEST_CODE = 16 << 20,
    LONGEST_NAME = 64,
};

/* Addresses in the process that instructions name, other than as the target of a call or a direct jump. */
struct names {
    VECTOR_OF(uint64_t);
};

struct place {
    uint64_t address;
    unsigned depth;
};

struct guess {
    struct space *space;
    const struct module *module;
    bool looks_names_up;
    struct table seen;
    struct {
        VECTOR_OF(struct place);
    } places;
    struct pointer_targets targets;
    struct arena *arena;
};

static void add_names(const struct module *module, uint64_t start, uint64_t size, struct arena *arena,
                      struct names *out)
{
    SCOPED(arena_free) struct arena temporary = {0};
    if (linkage_table_at(module->image, start))
        return;
    struct named_addresses found =
        named_addresses_in(module->image, (struct code_range){start, start + size}, &temporary);
    VECTOR_EACH(name, &found)
        if (!name->is_target)
            VECTOR_PUSH(arena, out, name->address + module->bias);
}

static bool is_function_start(const struct module *module, uint64_t address)
{
    if (!module || !module->image || module->is_vdso)
        return false;
    address -= module->bias;
    const struct segment *segment = elf_image_segment_at(module->image, address);
    if (!segment || !segment->executable)
        return false;
    const struct elf_symbol *symbol = elf_symbol_at(module->image, address);
    if (symbol && symbol->address == address)
        return symbol->kind == ELF_SYMBOL_FUNCTION;
    const struct frame_range *frame = frame_range_at(module->image, address);
    return frame && frame->start == address && !frame_is_built(module->image, address) &&
           !file_instruction_stub_slot(module->image, address);
}

static void reach(struct guess *guess, uint64_t address, unsigned depth)
{
    void **seen = address >= PAGE_BYTES ? table_slot(&guess->seen, guess->arena, &address, sizeof address) : NULL;
    if (!seen || *seen)
        return;
    *seen = guess;
    const struct module *module = space_module_at(guess->space, address);
    if (is_function_start(module, address))
        VECTOR_PUSH(guess->arena, &guess->targets, address);
    else if (depth < DEEPEST && (!module || module == guess->module || module->is_program || depth <= 1))
        VECTOR_PUSH(guess->arena, &guess->places, (struct place){address, depth});
}

static void look_name_up(struct guess *guess, uint64_t address)
{
    char name[LONGEST_NAME + 1] = "";
    elf_image_read(guess->module->image, address - guess->module->bias, name, LONGEST_NAME);
    if (!*name || name[strspn(name, "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_")] ||
        allocator_function_is_named(name))
        return;
    VECTOR_EACH(module, space_modules(guess->space)) {
        const struct elf_symbol *symbol = (*module)->image ? elf_symbol_named((*module)->image, name) : NULL;
        if (symbol && symbol->kind == ELF_SYMBOL_FUNCTION && symbol->binding < ELF_BINDING_LOCAL)
            reach(guess, (*module)->bias + symbol->address, DEEPEST);
    }
}

static size_t words_at(const struct module *module, uint64_t address)
{
    if (!module || !module->image)
        return USUAL_WORDS;
    address -= module->bias;
    const struct elf_symbol *symbol = elf_symbol_at(module->image, address);
    if (import_at(module->image, address))
        return 1;
    return symbol ? smaller((symbol->address + symbol->size - address) / sizeof(uint64_t), MOST_WORDS) : USUAL_WORDS;
}

static void read_object(struct guess *guess, struct place place)
{
    const struct module *module = space_module_at(guess->space, place.address);
    if (module == guess->module && !place.depth && guess->looks_names_up)
        look_name_up(guess, place.address);
    uint64_t words[MOST_WORDS];
    size_t count = place.address % sizeof *words ? 0 : words_at(module, place.address);
    for (; count; count /= 2) {
        struct error *error = space_read(guess->space, place.address, words, count * sizeof *words);
        error_free(error);
        if (!error)
            break;
    }
    for (size_t index = 0; index < count; index++)
        reach(guess, words[index], place.depth + 1);
}

/* False if there are too many. */
static bool guess_from(struct guess guess, const struct names *names, struct pointer_targets *out)
{
    VECTOR_EACH(address, names)
        reach(&guess, *address, 0);
    for (size_t index = 0; index < smaller(guess.places.count, MOST_READS); index++)
        read_object(&guess, guess.places.items[index]);
    if (guess.targets.count <= MOST_TARGETS)
        *out = guess.targets;
    return guess.targets.count <= MOST_TARGETS;
}

static struct names all_names(const struct guess *guess)
{
    struct names names = {0};
    VECTOR_EACH(each, space_modules(guess->space)) {
        const struct module *module = *each;
        if ((module == guess->module || module->is_program) && module->image &&
            described_code_size(module->image) <= SMALL_CODE)
            VECTOR_EACH(range, frame_ranges_of(module->image))
                add_names(module, range->start, range->end - range->start, guess->arena, &names);
    }
    return names;
}

static struct names sharers_names(const struct guess *guess, const struct names *own)
{
    const struct module *module = guess->module;
    struct table variables = {0};
    struct names names = {0};
    VECTOR_EACH(address, own) {
        VECTOR_PUSH(guess->arena, &names, *address);
        if (address_is_variable(module->image, *address - module->bias))
            *table_slot(&variables, guess->arena, address, sizeof *address) = address;
    }
    if (!variables.count || described_code_size(module->image) > LARGEST_CODE)
        return names;
    VECTOR_EACH(range, frame_ranges_of(module->image)) {
        size_t first = names.count;
        bool shares = false;
        add_names(module, range->start, range->end - range->start, guess->arena, &names);
        for (size_t index = first; index < names.count; index++)
            shares |= table_find(&variables, &names.items[index], sizeof(uint64_t)) != NULL;
        names.count = shares ? names.count : first;
    }
    return names;
}

/* The widest search puts probes on a program's callbacks, so it is kept for a pointer whose source is not in sight. */
static bool has_source_in_sight(const struct guess *guess, const struct pointer_jumps *jumps, const struct names *own)
{
    VECTOR_EACH(address, own)
        if (!jumps->reads_memory && is_function_start(guess->module, *address))
            return true;
    return guess->looks_names_up && !guess->module->is_program;
}

struct pointer_targets pointer_targets_guess(struct space *space, const struct pointer_jumps *jumps,
                                             struct arena *arena)
{
    struct guess guess = {space, jumps->module, .arena = arena};
    guess.looks_names_up = elf_symbols_import_any(jumps->module->image, (const char *[]){"dlsym", "dlvsym", NULL});
    struct pointer_targets targets = {0};
    struct names own = {0};
    VECTOR_EACH(function, &jumps->functions)
        add_names(jumps->module, (*function)->address, (*function)->size, arena, &own);
    if (!has_source_in_sight(&guess, jumps, &own) && described_code_size(jumps->module->image) <= SMALL_CODE) {
        struct names all = all_names(&guess);
        VECTOR_EACH(address, &own)
            VECTOR_PUSH(arena, &all, *address);
        if (guess_from(guess, &all, &targets))
            return targets;
    }
    struct names shared = sharers_names(&guess, &own);
    if (!guess_from(guess, &shared, &targets))
        guess_from(guess, &own, &targets);
    return targets;
}

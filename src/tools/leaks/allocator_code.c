/* An allocator's code is what its functions reach by direct calls within their file. A linker may have put it among the
 * program's own, and stripping may have taken its names, so nothing else marks it. */
#include "tools/leaks/allocator_code.h"

#include "base/table.h"
#include "image/code/allocator_functions.h"
#include "image/code/file_instruction.h"
#include "image/code/result_sites.h"
#include "image/elf/imports.h"
#include "target/space.h"

/* A helper that maps memory may serve the program too, so the frame of its caller counts as well. */
enum { FRAMES_THAT_TELL = 2, MOST_FUNCTIONS = 5000 };

struct walk {
    struct elf_image *image;
    bool follows_calls; /* otherwise only tail calls */
    struct table started;
    struct {
        VECTOR_OF(uint64_t);
    } starts;
    struct arena arena;
};

static void add_start(struct walk *walk, uint64_t address)
{
    uint64_t slot = file_instruction_stub_slot(walk->image, address);
    const char *import = slot ? import_at(walk->image, slot) : NULL;
    const struct elf_symbol *symbol = import ? elf_symbol_named(walk->image, import) : NULL;
    if (slot && !symbol)
        return;
    address = symbol ? symbol->address : address;
    void **started = table_slot(&walk->started, &walk->arena, &address, sizeof address);
    if (!*started && walk->starts.count < MOST_FUNCTIONS)
        VECTOR_PUSH(&walk->arena, &walk->starts, address);
    *started = walk;
}

static void add_returns(struct walk *walk, uint64_t start, struct arena *arena, struct table *out)
{
    SCOPED(arena_free) struct arena temporary = {0};
    struct function_points points = function_instructions(walk->image, start, &temporary);
    VECTOR_EACH(point, &points) {
        struct machine_instruction instruction;
        if (!decoder_decode(point->code, point->code_length, point->address, &instruction))
            continue;
        uint64_t next = point->address + point->code_length;
        bool is_call = instruction.operation == MACHINE_CALL;
        bool leaves = instruction.target < start || instruction.target > points.items[points.count - 1].address;
        if (is_call)
            *table_slot(out, arena, &next, sizeof next) = out;
        if (instruction.target && (is_call ? walk->follows_calls : leaves))
            add_start(walk, instruction.target);
    }
}

/* The return addresses in the allocator's code. A thread's stack is not the allocator's, though it may start threads.
 */
static struct table *find_returns(struct elf_image *image, bool follows_calls, struct arena *arena)
{
    struct table *returns = ARENA_NEW(arena, struct table);
    struct walk walk = {image, follows_calls};
    const struct elf_symbol *starter = elf_symbol_named(image, "pthread_create");
    if (starter)
        *table_slot(&walk.started, &walk.arena, &starter->address, sizeof starter->address) = &walk;
    VECTOR_EACH(function, allocator_functions_of(image))
        if (function->role != ALLOCATOR_UNWIND && !function->is_indirect)
            add_start(&walk, function->address);
    for (size_t index = 0; index < walk.starts.count; index++)
        add_returns(&walk, walk.starts.items[index], arena, returns);
    arena_free(&walk.arena);
    return returns;
}

static void *read_entry_code(struct elf_image *image, struct arena *arena)
{
    return find_returns(image, false, arena);
}

static void *read_all_code(struct elf_image *image, struct arena *arena)
{
    return find_returns(image, true, arena);
}

static bool is_in(const struct elf_table *code, struct return_address place)
{
    const struct module *module = place.module;
    if (!module || !module->image || !allocator_functions_of(module->image)->allocates)
        return false;
    return table_find(elf_image_table(module->image, code), &place.address, sizeof place.address);
}

/* A library that replaces malloc() is all allocator, unless it is the C library or passes the program's mmap() on. */
static bool is_allocator_library(const struct module *module)
{
    if (!module || !module->image || module->is_program || !allocator_functions_of(module->image)->allocates)
        return false;
    const struct elf_symbol *symbol = elf_symbol_named(module->image, "malloc");
    return symbol && symbol->binding < ELF_BINDING_LOCAL && !elf_symbol_named(module->image, "mmap");
}

bool allocator_code_is_at_work(const struct return_address *returns, size_t count)
{
    static const struct elf_table entry_code = {read_entry_code};
    static const struct elf_table all_code = {read_all_code};
    if (count && is_allocator_library(returns[0].module))
        return true;
    for (size_t index = 0; index < count; index++)
        if (is_in(&entry_code, returns[index]))
            return true;
    for (size_t index = 0; index < smaller(count, FRAMES_THAT_TELL); index++)
        if (!is_in(&all_code, returns[index]))
            return false;
    return count;
}

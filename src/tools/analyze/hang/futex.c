#include "tools/analyze/hang/futex.h"

#include "image/elf/demangle.h"
#include "machine/stack_frame.h"
#include "target/symbols/module_debug_info.h"

#include <inttypes.h>
#include <string.h>

enum { LIBRARY_FRAMES = 6, LIBRARY_STACK = 512 }; /* that a C library takes in a wait, at most */

uint32_t futex_word(const struct futex *futex, int offset)
{
    return snapshot_integer(futex->snapshot, futex->address + offset, sizeof(uint32_t));
}

static const char *name_object(struct snapshot *snapshot, const char *kind, uint64_t address)
{
    struct arena *arena = &snapshot->arena;
    const struct module *module = space_module_at(snapshot->space, address);
    if (!module)
        return arena_format(arena, "%s 0x%" PRIx64, kind, address);
    uint64_t place = address - module->bias;
    const struct elf_symbol *symbol = module->image ? module_symbol_at(module, place, NULL) : NULL;
    if (!symbol)
        return arena_format(arena, "%s %s+0x%" PRIx64, kind, module->name, place);
    const char *name = demangle_name(arena, symbol->name);
    if (place == symbol->address)
        return arena_format(arena, "%s %s", kind, name);
    return arena_format(arena, "%s %s+%" PRIu64, kind, name, place - symbol->address);
}

struct wait futex_object(const struct futex *futex, enum wait_kind kind, const char *words, uint64_t address)
{
    return (struct wait){kind, name_object(futex->snapshot, words, address), address};
}

bool futex_is_within(const struct futex *futex, const char *part)
{
    for (size_t index = 0; index < smaller(futex->stack->count, LIBRARY_FRAMES); index++)
        if (!futex->stack->items[index].is_guess && strstr(frame_symbol(&futex->stack->items[index]), part))
            return true;
    return false;
}

bool futex_is_on_stack(const struct futex *futex)
{
    return futex->address - frame_sp(futex->stack->items) < 2 * LIBRARY_STACK;
}

uint64_t futex_find_pointer(const struct futex *futex, bool (*test)(const struct futex *futex, uint64_t pointer))
{
    const struct frame *frame = futex->stack->items;
    for (unsigned number = 0; number < DWARF_PC; number++)
        if (registers_have(&frame->registers, number) && test(futex, frame->registers.values[number]))
            return frame->registers.values[number];
    for (uint64_t offset = 0; offset < LIBRARY_STACK; offset += WORD_BYTES) {
        uint64_t word = snapshot_integer(futex->snapshot, frame_sp(frame) + offset, WORD_BYTES);
        if (test(futex, word))
            return word;
    }
    return 0;
}

bool futex_find_join(const struct futex *futex, uint64_t reach, struct wait *out)
{
    pid_t joined = 0;
    VECTOR_EACH(thread, &futex->snapshot->threads)
        if (futex->address - thread_pointer(&thread->registers) <= reach)
            joined = thread->inner_id;
    /* A thread that has not been stopped shows no thread pointer. */
    for (uint64_t back = futex->address % WORD_BYTES; joined <= 0 && back <= reach; back += WORD_BYTES)
        joined = c_library_thread_id(futex->snapshot, futex->library, futex->address - back);
    *out = (struct wait){WAIT_JOIN, "the end of a thread", futex->address, .owner = joined};
    return joined > 0;
}

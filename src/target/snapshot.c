#include "target/snapshot.h"

#include "arch/dwarf_registers.h"
#include "machine/page.h"
#include "target/pages.h"
#include "target/process/thread_access.h"
#include "target/ptrace/freeze.h"
#include "target/symbols/module_debug_info.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>

void snapshot_destroy(struct snapshot *snapshot)
{
    if (!snapshot)
        return;
    if (!snapshot->process)
        space_destroy(snapshot->space);
    arena_free(&snapshot->arena);
    free(snapshot);
}

void snapshot_release(struct snapshot **snapshot)
{
    snapshot_destroy(*snapshot);
    *snapshot = NULL;
}

/* /proc would read a device's registers, which can have effects. process_vm_readv() refuses them. */
static bool read_page(struct snapshot *snapshot, const struct region *region, uint64_t address, uint8_t *bytes)
{
    if (snapshot->process && (region->is_shared || string_starts_with(region->path, "/dev/")))
        return snapshot->threads.count && thread_read(snapshot->threads.items->id, address, bytes, PAGE_BYTES);
    struct error *error = space_read(snapshot->space, address, bytes, PAGE_BYTES);
    bool is_read = !error;
    error_free(error);
    return is_read;
}

static const uint8_t *page_at(void *context, uint64_t address)
{
    struct snapshot *snapshot = context;
    const uint8_t *known = table_find(&snapshot->pages, &address, sizeof address);
    const struct region *region = known ? NULL : snapshot_region_at(snapshot, address);
    if (!region)
        return known;
    uint8_t bytes[PAGE_BYTES];
    if (!read_page(snapshot, region, address, bytes))
        return NULL;
    void *page = arena_copy(&snapshot->arena, bytes, sizeof bytes);
    *table_slot(&snapshot->pages, &snapshot->arena, &address, sizeof address) = page;
    return page;
}

bool snapshot_read(struct snapshot *snapshot, uint64_t address, void *bytes, size_t length)
{
    return pages_read(page_at, snapshot, address, bytes, length);
}

uint64_t snapshot_integer(struct snapshot *snapshot, uint64_t address, size_t size)
{
    uint64_t value = 0;
    return snapshot_read(snapshot, address, &value, size) ? value : 0;
}

const char *snapshot_string(struct snapshot *snapshot, uint64_t address, size_t limit)
{
    char *string = arena_allocate(&snapshot->arena, limit + 1, 1);
    size_t length = 0;
    while (length < limit && snapshot_read(snapshot, address + length, &string[length], 1) && string[length])
        length++;
    return length ? string : NULL;
}

static bool read_for_expression(void *context, uint64_t address, void *bytes, size_t length)
{
    return snapshot_read(context, address, bytes, length);
}

struct memory_reader snapshot_reader(struct snapshot *snapshot)
{
    return (struct memory_reader){read_for_expression, snapshot};
}

bool snapshot_decode(struct snapshot *snapshot, uint64_t address, struct machine_instruction *out)
{
    uint8_t code[LONGEST_INSTRUCTION];
    size_t length = 0;
    while (length < sizeof code && snapshot_read(snapshot, address + length, &code[length], 1))
        length++;
    return decoder_decode(code, length, address, out);
}

static int compare_with_region(const void *key, const void *item)
{
    uint64_t address = *(const uint64_t *)key;
    const struct region *region = item;
    return (address >= region->end) - (address < region->start);
}

const struct region *snapshot_region_at(const struct snapshot *snapshot, uint64_t address)
{
    const struct regions *regions = &snapshot->regions;
    return regions->count
               ? bsearch(&address, regions->items, regions->count, sizeof *regions->items, compare_with_region)
               : NULL;
}

bool snapshot_is_code(const struct snapshot *snapshot, uint64_t address)
{
    const struct region *region = snapshot_region_at(snapshot, address);
    return region && region->executable;
}

uint64_t snapshot_find_symbol(const struct snapshot *snapshot, const char *name)
{
    VECTOR_EACH(module, space_modules(snapshot->space)) {
        const struct elf_symbol *symbol = (*module)->image ? elf_symbol_named(module_bare_image(*module), name) : NULL;
        if (symbol)
            return symbol->address + (*module)->bias;
    }
    return 0;
}

void snapshot_put_first(struct snapshot *snapshot, const struct thread *thread)
{
    struct thread *threads = snapshot->threads.items;
    struct thread chosen = *thread;
    threads[thread - threads] = threads[0];
    threads[0] = chosen;
}

struct registers thread_dwarf_registers(const struct thread *thread)
{
    static const uint32_t known[] = {
        [REGISTERS_OF_CALL] = 1 << DWARF_PC | 1 << DWARF_SP, [REGISTERS_ALL] = (1 << DWARF_REGISTERS) - 1};
    struct user_regs_struct all = thread->registers;
    struct registers registers = {.known = known[thread->extent]};
    for (enum machine_register which = 0; which <= REGISTER_PC; which++)
        registers.values[dwarf_register_of(which)] = *thread_register(&all, which);
    return registers;
}

long thread_unfinished_call(const struct thread *thread)
{
    /* The result is ENOSYS until the call has one. A stop or a fatal signal leaves EINTR, or a request to restart. */
    int64_t result = thread_result(&thread->registers);
    bool is_unfinished = result == -ENOSYS || result == -EINTR || thread_will_restart(&thread->registers);
    long number = thread_system_call(&thread->registers);
    /* A write that was waiting for room has been cut short by the stop. */
    is_unfinished |=
        number == SYS_write && result > 0 && (uint64_t)result < thread_system_call_argument(&thread->registers, 2);
    return thread->extent != REGISTERS_NONE && is_unfinished && number >= 0 ? number : -1;
}

void thread_call_arguments(const struct thread *thread, uint64_t out[ARGUMENT_REGISTERS])
{
    for (unsigned index = 0; index < ARGUMENT_REGISTERS; index++)
        out[index] = thread_system_call_argument(&thread->registers, index);
}

#include "target/snapshot.h"

#include "target/process/thread_access.h"
#include "target/ptrace/freeze.h"
#include "target/symbols/module_names.h"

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
        return snapshot->threads.count && thread_read(snapshot->threads.items->id, address, bytes, PAGE_SIZE);
    struct error *error = space_read(snapshot->space, address, bytes, PAGE_SIZE);
    bool is_read = !error;
    error_free(error);
    return is_read;
}

static const uint8_t *page_at(struct snapshot *snapshot, uint64_t address)
{
    const uint8_t *known = table_find(&snapshot->pages, &address, sizeof address);
    const struct region *region = known ? NULL : snapshot_region_at(snapshot, address);
    if (!region)
        return known;
    uint8_t bytes[PAGE_SIZE];
    if (!read_page(snapshot, region, address, bytes))
        return NULL;
    void *page = arena_copy(&snapshot->arena, bytes, sizeof bytes);
    *table_slot(&snapshot->pages, &snapshot->arena, &address, sizeof address) = page;
    return page;
}

bool snapshot_read(struct snapshot *snapshot, uint64_t address, void *bytes, size_t length)
{
    for (size_t done = 0; done < length;) {
        size_t offset = (address + done) % PAGE_SIZE;
        size_t part = smaller(length - done, PAGE_SIZE - offset);
        const uint8_t *page = page_at(snapshot, address + done - offset);
        if (!page)
            return false;
        memcpy((uint8_t *)bytes + done, page + offset, part);
        done += part;
    }
    return true;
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

pid_t snapshot_pthread_id(struct snapshot *snapshot, uint64_t pthread)
{
    /* glibc's record points at itself from its first word and from its third. */
    if (snapshot_integer(snapshot, pthread, 8) != pthread || snapshot_integer(snapshot, pthread + 16, 8) != pthread)
        return 0;
    return (pid_t)snapshot_integer(snapshot, pthread + PTHREAD_ID_OFFSET, sizeof(pid_t));
}

struct registers thread_registers(const struct thread *thread)
{
    static const uint32_t known[] = {
        [REGISTERS_OF_CALL] = 1 << DWARF_PC | 1 << DWARF_SP, [REGISTERS_ALL] = (1 << DWARF_REGISTERS) - 1};
    const struct user_regs_struct *all = &thread->registers;
    return (struct registers){{all->rax, all->rdx, all->rcx, all->rbx, all->rsi, all->rdi, all->rbp, all->rsp, all->r8,
                               all->r9, all->r10, all->r11, all->r12, all->r13, all->r14, all->r15, all->rip},
                              known[thread->extent]};
}

long thread_unfinished_call(const struct thread *thread)
{
    /* rax holds ENOSYS until a call has a result. A stop or a fatal signal leaves EINTR or a wish to restart. */
    int64_t result = (int64_t)thread->registers.rax;
    bool is_unfinished = result == -ENOSYS || result == -EINTR || freeze_will_restart(&thread->registers);
    long number = (long)thread->registers.orig_rax;
    /* A write that was waiting for room has been cut short by the stop. */
    is_unfinished |= number == SYS_write && result > 0 && (uint64_t)result < thread->registers.rdx;
    return thread->extent != REGISTERS_NONE && is_unfinished && number >= 0 ? number : -1;
}

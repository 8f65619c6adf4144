#include "engine/kernel/uprobes/moved_code.h"

#include "engine/refusals.h"
#include "machine/patch.h"
#include "target/ptrace/inject.h"
#include "target/space.h"

#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

static int compare_with_region(const void *key, const void *item)
{
    const struct region *region = item;
    return (*(const uint64_t *)key >= region->end) - (*(const uint64_t *)key < region->start);
}

static const struct region *region_of(const struct regions *regions, uint64_t address)
{
    return regions->count
               ? bsearch(&address, regions->items, regions->count, sizeof *regions->items, compare_with_region)
               : NULL;
}

bool moved_code_includes(const struct regions *regions, const struct module *module,
                         const struct instruction_site *site)
{
    const struct region *region = region_of(regions, module->bias + site->address);
    return region && region->inode != module->inode;
}

const char *moved_code_obstacle(const struct regions *regions, const struct module *module,
                                const struct instruction_site *site)
{
    const struct region *region = region_of(regions, module->bias + site->address);
    if (moved_code_includes(regions, module, site))
        return REFUSAL_OF_MAPPING "the process has moved to other memory, such as huge pages";
    if (region && region->is_shared)
        return REFUSAL_OF_MAPPING "is mapped shared";
    return region && region->writable ? REFUSAL_OF_MAPPING "is mapped writable" : NULL;
}

static bool has_stray_breakpoint(int memory, uint64_t bias, const struct instruction_site *site)
{
    uint8_t now[sizeof site->code];
    return site->code_length && site->code[0] != BREAKPOINT_BYTE &&
           pread(memory, now, site->code_length, (off_t)(bias + site->address)) == site->code_length &&
           now[0] == BREAKPOINT_BYTE && memcmp(now + 1, site->code + 1, site->code_length - 1) == 0;
}

struct repair {
    struct process *process;
    uint64_t bias;
    struct probed_instructions stubborn;
    struct arena arena;
};

/* Shared memory and huge pages can be written from outside only while the process itself may write them. */
static struct error *repair_by_force(struct injector *injector, void *context)
{
    struct repair *repair = context;
    struct regions regions = {0};
    TRY(regions_read(process_directory(repair->process), false, &repair->arena, &regions));
    VECTOR_EACH(region, &regions) {
        uint64_t size = region->end - region->start;
        int protection = (region->readable ? PROT_READ : 0) | (region->writable ? PROT_WRITE : 0) |
                         (region->executable ? PROT_EXEC : 0);
        bool is_open = false;
        VECTOR_EACH(instruction, &repair->stubborn) {
            if (repair->bias + instruction->site->address - region->start >= size)
                continue;
            if (!is_open)
                TRY(INJECT(injector, mprotect, NULL, region->start, size, protection | PROT_WRITE));
            is_open = true;
            injector_write(injector, repair->bias + instruction->site->address, instruction->site->code, 1);
        }
        if (is_open)
            TRY(INJECT(injector, mprotect, NULL, region->start, size, protection));
    }
    return NULL;
}

struct error *moved_code_repair(struct process *process, const struct module *module,
                                const struct probed_instructions *instructions)
{
    SCOPED(descriptor_close) int memory = -1;
    TRY(process_open_memory(process, &memory));
    struct repair repair = {process, module->bias};
    VECTOR_EACH(instruction, instructions)
        if (has_stray_breakpoint(memory, module->bias, instruction->site) &&
            pwrite(memory, instruction->site->code, 1, (off_t)(module->bias + instruction->site->address)) != 1)
            VECTOR_PUSH(&repair.arena, &repair.stubborn, *instruction);
    struct error *error = repair.stubborn.count ? injector_run(process, repair_by_force, &repair) : NULL;
    arena_free(&repair.arena);
    return error;
}

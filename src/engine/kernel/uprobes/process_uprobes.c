#include "engine/kernel/uprobes/process_uprobes.h"

#include "base/file.h"
#include "engine/kernel/uprobes/moved_code.h"
#include "engine/kernel/uprobes/uprobe_links.h"
#include "image/elf/elf_image.h"

#include <errno.h>
#include <inttypes.h>
#include <string.h>
#include <unistd.h>

struct placing {
    struct probed_process *probed;
    const struct probed_file *file;
    const struct module *module;
    struct uprobe_spots plain;
    struct {
        VECTOR_OF(struct uprobe_spots);
    } on_hooks;
    struct table areas; /* the index in that, plus one */
    struct arena arena;
};

/* A jump can also lie over padding, which is moved nowhere. */
bool site_is_covered(struct process *process, const struct module *module, const struct hooks *hooks,
                     const struct instruction_site *site)
{
    const struct hook *hook = hooks_at(hooks, site->address);
    uint8_t now[sizeof site->code];
    if (hook || !hooks->count)
        return hook && hook->length;
    memcpy(now, site->code, sizeof now);
    error_free(space_read(process_space(process), module->bias + site->address, now, site->code_length));
    return now[0] != BREAKPOINT_BYTE && memcmp(now, site->code, site->code_length) != 0;
}

static struct error *find_spots_of_area(struct placing *placing, const struct region *area, size_t *index)
{
    struct probed_process *probed = placing->probed;
    void **slot = table_slot(&placing->areas, &placing->arena, &area->start, sizeof area->start);
    if (!*slot) {
        SCOPED(procfs_release_living) struct living living = procfs_find_living(process_directory(probed->process));
        int file = file_open_regular(
            living.directory, arena_format(&placing->arena, "map_files/%" PRIx64 "-%" PRIx64, area->start, area->end),
            0);
        if (file < 0)
            return error_system(errno, "cannot open the code that another fathom has in process %d",
                                process_id(probed->process));
        VECTOR_PUSH(&probed->arena, &probed->links, file);
        VECTOR_PUSH(&placing->arena, &placing->on_hooks,
                    (struct uprobe_spots){arena_format(&probed->arena, "/proc/self/fd/%d", file), placing->plain.name});
        *slot = (void *)placing->on_hooks.count;
    }
    *index = (size_t)*slot - 1;
    return NULL;
}

/* The kernel keeps a marker's semaphore only for a uprobe in the same file. */
static void raise_semaphore(const struct placing *placing, uint64_t offset)
{
    struct probed_process *probed = placing->probed;
    SCOPED(descriptor_close) int memory = -1;
    error_free(process_open_memory(probed->process, &memory));
    VECTOR_EACH(segment, elf_image_segments(placing->module->image)) {
        uint64_t address = placing->module->bias + segment->address + (offset - segment->offset);
        uint16_t count = 0;
        if (segment->writable && offset - segment->offset < segment->file_size &&
            pread(memory, &count, sizeof count, (off_t)address) == sizeof count &&
            pwrite(memory, &(uint16_t){count + 1}, sizeof count, (off_t)address) == sizeof count)
            VECTOR_PUSH(&probed->arena, &probed->semaphores, address);
    }
}

static struct error *place_on_hook(struct placing *placing, const struct probed_instruction *instruction,
                                   const struct hook *hook)
{
    size_t index = 0;
    TRY(find_spots_of_area(placing, hook->area, &index));
    struct uprobe_spots *spots = &placing->on_hooks.items[index];
    uint64_t shift = placing->module->bias + hook->address - hook->place;
    VECTOR_PUSH(&placing->probed->arena, spots,
                (struct uprobe_spot){hook->area->offset + (hook->place - hook->area->start), 0,
                                     shift << 32 | instruction->first, hook->place, instruction});
    if (instruction->site->semaphore_offset)
        raise_semaphore(placing, instruction->site->semaphore_offset);
    return NULL;
}

static struct error *place_all(struct placing *placing, const struct probed_instructions *instructions,
                               const struct patched_process *patched, struct refusals *refusals)
{
    struct process *process = placing->probed->process;
    const struct module *module = placing->module;
    struct regions regions = {0};
    TRY(error_prefix(regions_read(process_directory(process), false, &placing->arena, &regions),
                     "cannot inspect process %d", process_id(process)));
    struct hooks hooks =
        patched ? journal_find_hooks(process, &patched->parts, module, &placing->arena) : (struct hooks){0};
    VECTOR_EACH(instruction, instructions) {
        const struct instruction_site *site = instruction->site;
        const struct hook *hook = hooks_at(&hooks, site->address);
        const char *obstacle = moved_code_obstacle(&regions, module, site);
        if (hook && hook->length)
            TRY(place_on_hook(placing, instruction, hook));
        else if (obstacle || site_is_covered(process, module, &hooks, site))
            refusals_add_instruction(refusals, instruction, obstacle ?: "another fathom has a jump there");
        else
            VECTOR_PUSH(&placing->probed->arena, &placing->plain,
                        (struct uprobe_spot){site->file_offset, site->semaphore_offset, instruction->first,
                                             module->bias + site->address, instruction});
    }
    return NULL;
}

struct error *process_uprobes_attach(struct kernel_engine *engine, struct probed_process *probed,
                                     const struct probed_file *file, const struct probed_instructions *instructions,
                                     const struct patched_process *patched, struct refusals *refusals)
{
    struct placing placing = {
        probed, file, module_of_file(probed->process, file), {file->site_file.path, file->site_file.name}};
    struct error *error = placing.module ? place_all(&placing, instructions, patched, refusals) : NULL;
    if (!error)
        error = uprobe_links_attach_in(engine, &placing.plain, probed, refusals);
    VECTOR_EACH(spots, &placing.on_hooks)
        error = error ?: uprobe_links_attach_in(engine, spots, probed, refusals);
    engine->engine.rests_on_patches |= placing.on_hooks.count > 0;
    arena_free(&placing.arena);
    return error;
}

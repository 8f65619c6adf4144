#include "engine/process/draft.h"

#include "engine/process/support.h"

#include <stdlib.h>

void draft_clear(struct draft *draft)
{
    arena_free(&draft->arena);
    *draft = (struct draft){draft->process, draft->atlas};
}

/* A debugger's breakpoint or a uprobe may be in the code. Nothing near one is moved. */
static struct error *exclude_changes(struct process *process, struct module_plan *plan)
{
    struct code_map *map = &plan->map;
    VECTOR_EACH(segment, elf_image_segments(plan->module->image)) {
        if (!segment->executable)
            continue;
        SCOPED(memory_release) uint8_t *live = memory_resize(NULL, segment->file_size, 1);
        TRY(space_read(process_space(process), plan->module->bias + segment->address, live, segment->file_size));
        for (uint64_t offset = 0, start = segment->address - map->start; offset < segment->file_size; offset++)
            if (live[offset] != map->bytes[start + offset])
                map->marks[start + offset] |= CODE_TAKEN | CODE_PENDING;
    }
    return NULL;
}

struct error *draft_plan_for(struct draft *draft, const struct module *module, struct module_plan **out)
{
    *out = NULL;
    VECTOR_EACH(plan, &draft->modules)
        if ((*plan)->module == module)
            *out = *plan;
    if (*out)
        return NULL;
    *out = ARENA_NEW(&draft->arena, struct module_plan);
    (*out)->module = module;
    TRY(error_prefix(atlas_find(draft->atlas, module->image, &draft->arena, &(*out)->map), "cannot patch %s",
                     module->name));
    VECTOR_PUSH(&draft->arena, &draft->modules, *out);
    draft->is_go |= (*out)->map.is_go;
    return exclude_changes(draft->process, *out);
}

/* A cold part of a function can look like a function, but a branch leads to it. */
static bool is_frameless(const struct module_plan *plan, const struct instruction_site *site)
{
    return site->role == INSTRUCTION_ENTRY && site->function_offset == 0 &&
           !(code_map_marks(&plan->map, site->address) & (CODE_FALLS_HERE | CODE_BRANCHED_TO));
}

/* Leaves in `instructions` those that it could not place. */
static struct error *place_sites(struct draft *draft, struct probed_instructions *instructions, bool uses_islands)
{
    struct probed_instructions left = {0};
    VECTOR_EACH(instruction, instructions) {
        const struct instruction_site *site = instruction->site;
        struct module_plan *plan = NULL;
        TRY(draft_plan_for(draft, site->file->module, &plan));
        plan->uses_islands = uses_islands;
        const struct firing_site firing = {
            site->address, instruction->first | (instruction->is_conditional ? SITE_READS_REGISTERS : 0),
            is_frameless(plan, site)};
        if (!module_plan_add(plan, &draft->arena, firing))
            VECTOR_PUSH(&draft->arena, &left, *instruction);
        else if (site->semaphore_offset)
            VECTOR_PUSH(&draft->arena, &plan->semaphores, site->semaphore_offset);
    }
    *instructions = left;
    return NULL;
}

void draft_expect(struct draft *draft, const struct probed_instructions *instructions)
{
    VECTOR_EACH(instruction, instructions)
        if (instruction->site->file->process == process_id(draft->process))
            atlas_expect(draft->atlas, instruction->site->file->module->image);
}

struct error *draft_add_probes(struct draft *draft, const struct probed_instructions *instructions)
{
    struct probed_instructions left = {0};
    draft->refusals.arena = &draft->arena;
    VECTOR_EACH(instruction, instructions) {
        if (instruction->site->file->process != process_id(draft->process))
            continue;
        if (site_is_restartable(instruction->site))
            refusals_add_instruction(&draft->refusals, instruction, REFUSAL_RESTARTABLE);
        else
            VECTOR_PUSH(&draft->arena, &left, *instruction);
    }
    TRY(place_sites(draft, &left, false));
    TRY(place_sites(draft, &left, true));
    VECTOR_EACH(instruction, &left)
        refusals_add_instruction(&draft->refusals, instruction, "no jump can safely be put there");
    return NULL;
}

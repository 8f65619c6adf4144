#include "engine/process/patch/patch_plan.h"

#include "image/code/control_graph.h"
#include "image/go/go_table.h"
#include "machine/support.h"
#include "target/process/region.h"

#include <stdlib.h>
#include <string.h>

void patch_plan_clear(struct patch_plan *patch_plan)
{
    arena_free(&patch_plan->arena);
    *patch_plan = (struct patch_plan){patch_plan->process, patch_plan->code_map_cache};
}

/* A debugger's breakpoint or a uprobe may be in the code. Nothing near one is moved. */
static struct error *exclude_changes_in(struct process *process, struct module_plan *plan, struct code_range range)
{
    struct code_map *map = &plan->map;
    uint64_t size = range.end - range.start;
    uint64_t start = range.start - map->start;
    SCOPED(memory_release) uint8_t *live = memory_resize(NULL, size, 1);
    TRY(space_read(process_space(process), plan->module->bias + range.start, live, size));
    for (uint64_t offset = memcmp(live, map->bytes + start, size) ? 0 : size; offset < size; offset++)
        if (live[offset] != map->bytes[start + offset])
            map->marks[start + offset] |= CODE_TAKEN | CODE_PENDING;
    return NULL;
}

static struct error *exclude_changes(struct process *process, struct module_plan *plan)
{
    VECTOR_EACH(range, &plan->map.pages) {
        VECTOR_EACH(segment, elf_image_segments(plan->module->image)) {
            struct code_range part = code_in_segment(*range, segment);
            if (part.start < part.end)
                TRY(exclude_changes_in(process, plan, part));
        }
    }
    return NULL;
}

/* A jump in shared memory would be seen by other processes, and might be written to the file. */
static void exclude_shared(const struct regions *regions, struct module_plan *plan)
{
    uint64_t start = plan->module->bias + plan->map.start;
    uint64_t end = plan->module->bias + plan->map.end;
    VECTOR_EACH(region, regions)
        for (uint64_t at = larger(region->start, start); region->is_shared && at < smaller(region->end, end); at++)
            code_map_mark(&plan->map, at - plan->module->bias, CODE_TAKEN | CODE_PENDING);
}

static void find_hooks(struct patch_plan *patch_plan, struct module_plan *plan)
{
    plan->map.hooks = journal_find_hooks(patch_plan->process, &patch_plan->parts, plan->module, &patch_plan->arena);
    VECTOR_EACH(hook, &plan->map.hooks)
        for (uint64_t offset = 0; offset < larger((*hook)->length, 1); offset++)
            code_map_mark(&plan->map, (*hook)->address + offset, CODE_TAKEN | CODE_PENDING);
}

static struct error *look_at_process(struct patch_plan *patch_plan)
{
    TRY(regions_read(process_directory(patch_plan->process), false, &patch_plan->arena, &patch_plan->regions));
    return journal_read_parts(patch_plan->process, &patch_plan->regions, &patch_plan->arena, &patch_plan->parts);
}

struct error *patch_plan_module(struct patch_plan *patch_plan, const struct module *module, struct module_plan **out)
{
    *out = NULL;
    VECTOR_EACH(plan, &patch_plan->modules)
        if ((*plan)->module == module)
            *out = *plan;
    if (*out)
        return NULL;
    if (!patch_plan->regions.count)
        TRY(look_at_process(patch_plan));
    *out = ARENA_NEW(&patch_plan->arena, struct module_plan);
    (*out)->module = module;
    TRY(error_prefix(code_map_cache_find(patch_plan->code_map_cache, module->image, &patch_plan->arena, &(*out)->map),
                     "cannot patch %s", module->name));
    VECTOR_PUSH(&patch_plan->arena, &patch_plan->modules, *out);
    patch_plan->is_go |= (*out)->map.is_go;
    exclude_shared(&patch_plan->regions, *out);
    find_hooks(patch_plan, *out);
    return exclude_changes(patch_plan->process, *out);
}

/* A cold part of a function can look like a function, but a branch leads to it. */
static bool is_frameless(const struct module_plan *plan, const struct instruction_site *site)
{
    return site->role == INSTRUCTION_ENTRY && site->function_offset == 0 &&
           !(code_map_marks(&plan->map, site->address) & (CODE_FALLS_HERE | CODE_BRANCHED_TO));
}

/* Leaves in `instructions` those that it could not place. */
static struct error *place_sites(struct patch_plan *patch_plan, const struct module *module,
                                 struct probed_instructions *instructions, bool uses_islands)
{
    struct probed_instructions left = {0};
    VECTOR_EACH(instruction, instructions) {
        const struct instruction_site *site = instruction->site;
        struct module_plan *plan = NULL;
        TRY(patch_plan_module(patch_plan, module, &plan));
        plan->uses_islands = uses_islands;
        const struct firing_site firing = {site->address,
                                           instruction->first |
                                               (instruction->needs_registers ? SITE_READS_REGISTERS : 0),
                                           is_frameless(plan, site),
                                           instruction->counter,
                                           instruction->probes.count == 1 ? site->filter : FILTER_NONE,
                                           site->awaited_register};
        if (!module_plan_add(plan, &patch_plan->arena, firing))
            VECTOR_PUSH(&patch_plan->arena, &left, *instruction);
        else if (site->semaphore_offset)
            VECTOR_PUSH(&patch_plan->arena, &plan->semaphores, site->semaphore_offset);
    }
    *instructions = left;
    return NULL;
}

void patch_plan_expect(struct patch_plan *patch_plan, const struct module *module,
                       const struct probed_instructions *instructions)
{
    VECTOR_EACH(instruction, instructions)
        code_map_cache_expect(patch_plan->code_map_cache, module->image, instruction->site->address);
}

static bool has_breakpoint(const struct patch_plan *patch_plan, const struct module *module,
                           const struct instruction_site *site)
{
    uint8_t now = 0;
    error_free(space_read(process_space(patch_plan->process), module->bias + site->address, &now, sizeof now));
    return now == BREAKPOINT_BYTE && site->code[0] != BREAKPOINT_BYTE;
}

/* Of the last function that was asked about. */
struct loop_check {
    struct control_graph graph;
    struct arena arena;
};

/* Go preempts a loop that makes no call by a signal, which it ignores outside its own code. A loop that had moved into
 * a trampoline would hold up the garbage collector, and so the whole program. */
static bool is_in_tight_go_loop(struct loop_check *check, const struct module *module,
                                const struct instruction_site *site)
{
    uint64_t function = site->address - site->function_offset;
    if ((site->role != INSTRUCTION_PLAIN && !site->scope) || !go_function_at(module->image, site->address))
        return false;
    if (check->graph.function.address != function) {
        arena_free(&check->arena);
        check->graph = control_graph_make(module->image, function, &check->arena);
    }
    uint32_t node = graph_node_at(&check->graph, site->address);
    return node != NO_NODE && graph_spins_through(&check->graph, node);
}

struct error *patch_plan_add_probes(struct patch_plan *patch_plan, const struct module *module,
                                    const struct probed_instructions *instructions)
{
    struct probed_instructions left = {0};
    struct loop_check check = {0};
    patch_plan->refusals.arena = &patch_plan->arena;
    VECTOR_EACH(instruction, instructions) {
        if (site_is_restartable(instruction->site))
            refusals_add_instruction(&patch_plan->refusals, instruction, REFUSAL_RESTARTABLE);
        else if (is_in_tight_go_loop(&check, module, instruction->site))
            refusals_add_instruction(&patch_plan->refusals, instruction,
                                     "Go could not preempt a loop that the process engine had patched");
        else
            VECTOR_PUSH(&patch_plan->arena, &left, *instruction);
    }
    arena_free(&check.arena);
    TRY(place_sites(patch_plan, module, &left, false));
    TRY(place_sites(patch_plan, module, &left, true));
    VECTOR_EACH(instruction, &left)
        refusals_add_instruction(&patch_plan->refusals, instruction,
                                 has_breakpoint(patch_plan, module, instruction->site)
                                     ? "another tracer has a breakpoint there, which only the kernel engine can share"
                                     : "no jump can safely be put there");
    return NULL;
}

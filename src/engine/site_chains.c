#include "engine/site_chains.h"

#include "base/order.h"
#include "engine/goroutine_owners.h"
#include "engine/site_rows.h"
#include "image/source/copy_points.h"

#include <stdlib.h>

struct probed_site {
    const struct instruction_site *site;
    struct enabled_probe *enabled;
};

static int compare_places(const struct instruction_site *first, const struct instruction_site *second)
{
    int order = compare_numbers((uintptr_t)first->file, (uintptr_t)second->file);
    return order ? order : compare_numbers(first->file_offset, second->file_offset);
}

/* Where one instruction is both, a function is entered before it returns. */
static int64_t order_of(const struct instruction_site *site)
{
    static const int64_t orders[] = {[INSTRUCTION_ENTRY] = 0,
                                     [INSTRUCTION_PLAIN] = ORDER_OF_LINE,
                                     [INSTRUCTION_MARKER] = ORDER_OF_LINE,
                                     [INSTRUCTION_RETURN] = ORDER_OF_RETURN,
                                     [INSTRUCTION_GOROUTINE_END] = ORDER_OF_RETURN + 1};
    return site->scope ? site->order : orders[site->role];
}

/* A wait ends before the lock is acquired, whichever the script names first. */
static int lock_event_of(const struct instruction_site *site)
{
    return site->condition == SITE_IF_LOCK_EVENT ? site->condition_code : 0;
}

static int compare_sites(const void *first_pointer, const void *second_pointer)
{
    const struct probed_site *first = first_pointer;
    const struct probed_site *second = second_pointer;
    int order = compare_places(first->site, second->site);
    if (!order)
        order = (order_of(first->site) > order_of(second->site)) - (order_of(first->site) < order_of(second->site));
    if (!order)
        order = lock_event_of(first->site) - lock_event_of(second->site);
    return order ? order : compare_numbers(first->enabled->offset, second->enabled->offset);
}

struct probed_sites {
    VECTOR_OF(struct probed_site);
};

/* The end of goroutines goes under the name of some probe in the same file. */
static struct probed_sites sort_sites(const struct plan *plan, const struct enabled_probes *probes, struct arena *arena,
                                      struct arena *temporary)
{
    struct probed_sites sites = {0};
    struct table files = {0};
    VECTOR_EACH(enabled, probes) {
        VECTOR_EACH(site, &(*enabled)->probe->sites)
            if (site->kind == SITE_INSTRUCTION && !(*enabled)->is_hidden)
                VECTOR_PUSH(temporary, &sites, (struct probed_site){&site->instruction, *enabled});
        if (!plan->goroutine_owners || enabled_kind(*enabled) != SITE_INSTRUCTION)
            continue;
        const struct site_file *file = (*enabled)->probe->sites.items->instruction.file;
        void **seen = table_slot(&files, temporary, &file, sizeof(void *));
        struct instruction_site end;
        if (!*seen && goroutine_owners_end_site(plan, file, &end))
            VECTOR_PUSH(temporary, &sites, (struct probed_site){arena_copy(arena, &end, sizeof end), *enabled});
        *seen = *enabled;
    }
    if (sites.items)
        qsort(sites.items, sites.count, sizeof *sites.items, compare_sites);
    return sites;
}

static bool needs_registers(const struct plan *plan, const struct probed_site *probed)
{
    const struct instruction_site *site = probed->site;
    bool records = false;
    VECTOR_EACH(clause, &probed->enabled->clauses) {
        records |= plan->compilation->clauses[*clause].record_size;
        if (plan->compilation->program->clauses.items[*clause]->source_values.count)
            return true;
    }
    return site->condition != SITE_ALWAYS || goroutine_owners_layout(plan, site->file->module) ||
           (site_is_of_copy(site) && records) ||
           (site->convention != RT_CONVENTION_C && probed->enabled->arguments_used);
}

struct error *site_chains_add(const struct plan *plan, const struct enabled_probes *probes, struct arena *arena,
                              struct probed_instructions *out)
{
    SCOPED(arena_free) struct arena temporary = {0};
    struct probed_sites sites = sort_sites(plan, probes, arena, &temporary);
    for (size_t first = 0, end = 0; first < sites.count; first = end) {
        struct probed_instruction instruction = {sites.items[first].site};
        while (end < sites.count && compare_places(sites.items[end].site, instruction.site) == 0)
            end++;
        if (end - first > plan_longest_chain(plan))
            return error_new("more than the limit of %d probes are at one instruction of %s",
                             (int)plan_longest_chain(plan), sites.items[first].enabled->probe->name.function);
        instruction.probes =
            (struct enabled_probes){ARENA_ARRAY(arena, struct enabled_probe *, end - first), end - first, end - first};
        for (size_t index = end; index-- > first;) {
            instruction.probes.items[index - first] = sites.items[index].enabled;
            instruction.first =
                site_row_add(plan, sites.items[index].site, sites.items[index].enabled, instruction.first);
            instruction.needs_registers |= needs_registers(plan, &sites.items[index]);
            if (sites.items[index].site->semaphore_offset)
                instruction.site = sites.items[index].site;
        }
        VECTOR_PUSH(arena, out, instruction);
    }
    return NULL;
}

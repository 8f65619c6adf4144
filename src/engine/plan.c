#include "engine/plan.h"

#include "runtime/abi.h"
#include "target/space.h"

#include <stdlib.h>
#include <string.h>

enum site_kind enabled_kind(const struct enabled_probe *enabled)
{
    return enabled->probe->sites.items[0].kind;
}

static void collect(struct plan *plan, struct arena *scratch)
{
    struct arena *arena = plan->compilation->arena;
    struct table known = {0};
    VECTOR_EACH(clause, &plan->compilation->program->clauses) {
        VECTOR_EACH(probe, &(*clause)->probes) {
            if ((*probe)->sites.count == 0)
                continue;
            struct enabled_probe **enabled =
                (struct enabled_probe **)table_slot(&known, scratch, probe, sizeof(void *));
            if (!*enabled) {
                *enabled = ARENA_NEW(arena, struct enabled_probe);
                (*enabled)->probe = *probe;
                VECTOR_PUSH(arena, &plan->probes, *enabled);
            }
            VECTOR_PUSH(arena, &(*enabled)->clauses, (*clause)->index);
            (*enabled)->arguments_used |= (*clause)->arguments_used;
        }
    }
}

static uint32_t add_row(struct compilation *compilation, const struct enabled_probe *enabled, uint32_t index,
                        uint8_t *flags)
{
    const struct probe *probe = enabled->probe;
    const char *names[] = {probe->name.provider, probe->name.module, probe->name.function, probe->name.name};
    size_t clause_count = compilation->program->clauses.count;
    struct rt_probe row = {.index = index, .id = probe->id};
    for (size_t field = 0; field < COUNT_OF(names); field++)
        row.names[field] = storage_string(&compilation->storage, compilation->arena, names[field],
                                          compilation->program->options->strsize);
    row.instruction =
        storage_string(&compilation->storage, compilation->arena, probe->instruction ? probe->instruction : "",
                       compilation->program->options->strsize);
    memset(flags, 0, clause_count);
    VECTOR_EACH(clause, &enabled->clauses)
        flags[*clause] = true;
    row.clauses = storage_share(&compilation->storage, compilation->arena, flags, clause_count);
    return storage_add(&compilation->storage, &row, sizeof row);
}

void plan_create(struct compilation *compilation, struct plan *out)
{
    SCOPED(arena_free) struct arena scratch = {0};
    *out = (struct plan){.compilation = compilation};
    collect(out, &scratch);
    uint8_t *flags = ARENA_ARRAY(&scratch, uint8_t, compilation->program->clauses.count);
    VECTOR_EACH(each, &out->probes) {
        struct enabled_probe *enabled = *each;
        enabled->offset = add_row(compilation, enabled, each - out->probes.items, flags);
        if (enabled_kind(enabled) == SITE_BEGIN)
            out->begin = enabled;
        else if (enabled_kind(enabled) == SITE_END)
            out->end = enabled;
        else if (enabled_kind(enabled) == SITE_ERROR)
            out->error = enabled;
    }
}

struct service plan_service(const struct plan *plan, const struct enabled_probes *probes, struct arena *arena)
{
    const struct compilation *compilation = plan->compilation;
    struct service service = {0};
    size_t *users = ARENA_ARRAY(arena, size_t, compilation->program->clauses.count);
    uint32_t arguments = 0;
    VECTOR_EACH(enabled, probes) {
        arguments |= (*enabled)->arguments_used;
        VECTOR_EACH(clause, &(*enabled)->clauses)
            users[*clause]++;
    }
    service.argument_count = arguments ? 32 - __builtin_clz(arguments) : 0;
    for (uint32_t index = 0; index < compilation->program->clauses.count; index++) {
        if (users[index]) {
            VECTOR_PUSH(arena, &service.driver.clauses, (struct clause_use){index, users[index] < probes->count});
            service.needs |= compilation->clauses[index].needs;
        }
    }
    if (plan->error) {
        VECTOR_EACH(clause, &plan->error->clauses) {
            VECTOR_PUSH(arena, &service.driver.error_clauses, (struct clause_use){*clause, false});
            service.needs |= compilation->clauses[*clause].needs;
        }
    }
    return service;
}

struct probed_site {
    const struct instruction_site *site;
    const struct enabled_probe *enabled;
};

static int compare_numbers(uint64_t first, uint64_t second)
{
    return (first > second) - (first < second);
}

static int compare_places(const struct instruction_site *first, const struct instruction_site *second)
{
    int order = compare_numbers((uintptr_t)first->file, (uintptr_t)second->file);
    return order ? order : compare_numbers(first->file_offset, second->file_offset);
}

/* Where one instruction is both, a function is entered before it returns. */
static int compare_sites(const void *first_pointer, const void *second_pointer)
{
    static const int ranks[] = {
        [INSTRUCTION_ENTRY] = 0, [INSTRUCTION_PLAIN] = 1, [INSTRUCTION_MARKER] = 1, [INSTRUCTION_RETURN] = 2};
    const struct probed_site *first = first_pointer;
    const struct probed_site *second = second_pointer;
    int order = compare_places(first->site, second->site);
    if (!order)
        order = ranks[first->site->role] - ranks[second->site->role];
    return order ? order : compare_numbers(first->enabled->offset, second->enabled->offset);
}

static uint32_t add_site(struct storage *storage, const struct probed_site *probed, uint32_t next)
{
    static const uint8_t roles[] = {[INSTRUCTION_ENTRY] = RT_ROLE_ENTRY,
                                    [INSTRUCTION_RETURN] = RT_ROLE_RETURN,
                                    [INSTRUCTION_PLAIN] = RT_ROLE_PLAIN,
                                    [INSTRUCTION_MARKER] = RT_ROLE_MARKER};
    static const uint8_t conditions[] = {
        [SITE_ALWAYS] = RT_ALWAYS, [SITE_IF_FLAGS] = RT_IF_FLAGS, [SITE_IF_LEAVES] = RT_IF_LEAVES};
    const struct instruction_site *site = probed->site;
    const struct site_operand *operands = site->condition == SITE_IF_LEAVES ? &site->jump_target : site->operands;
    struct rt_site row = {
        .probe = probed->enabled->offset,
        .next = next,
        .role = roles[site->role],
        .condition = conditions[site->condition],
        .condition_code = site->condition_code,
        .operand_count = site->condition == SITE_IF_LEAVES ? 1 : smaller(site->operand_count, RT_ARGUMENTS),
        .function_size = site->function_size,
        .function_offset = site->function_offset,
        .address = site->file->module->bias + site->address,
    };
    uint32_t offset = storage_add(storage, &row, sizeof row);
    for (const struct site_operand *each = operands; each && each < operands + row.operand_count; each++) {
        struct rt_operand operand = {each->base, each->index,     each->scale,     each->shift,
                                     each->size, each->is_signed, each->in_memory, .displacement = each->displacement};
        storage_add(storage, &operand, sizeof operand);
    }
    return offset;
}

struct error *plan_instructions(const struct plan *plan, const struct enabled_probes *probes,
                                struct probed_instructions *out)
{
    SCOPED(arena_free) struct arena scratch = {0};
    struct {
        VECTOR_OF(struct probed_site);
    } sites = {0};
    VECTOR_EACH(enabled, probes)
        VECTOR_EACH(site, &(*enabled)->probe->sites)
            if (site->kind == SITE_INSTRUCTION)
                VECTOR_PUSH(&scratch, &sites, (struct probed_site){&site->instruction, *enabled});
    if (sites.items)
        qsort(sites.items, sites.count, sizeof *sites.items, compare_sites);

    for (size_t first = 0, end = 0; first < sites.count; first = end) {
        struct probed_instruction instruction = {sites.items[first].site, sites.items[first].enabled->probe};
        while (end < sites.count && compare_places(sites.items[end].site, instruction.site) == 0)
            end++;
        if (end - first > RT_SITE_CHAIN)
            return error_new("more than the limit of %d probes are at one instruction of %s", RT_SITE_CHAIN,
                             instruction.probe->name.function);
        for (size_t index = end; index-- > first;) {
            instruction.first = add_site(&plan->compilation->storage, &sites.items[index], instruction.first);
            if (sites.items[index].site->semaphore_offset)
                instruction.site = sites.items[index].site;
        }
        VECTOR_PUSH(plan->compilation->arena, out, instruction);
    }
    return NULL;
}

#include "engine/plan.h"

#include "base/order.h"
#include "probe/abi.h"
#include "providers/scope.h"

#include <stdlib.h>
#include <string.h>

enum site_kind enabled_kind(const struct enabled_probe *enabled)
{
    return enabled->probe->sites.items[0].kind;
}

struct enabled_probes enabled_probes_of_kind(const struct enabled_probes *probes, enum site_kind kind,
                                             struct arena *arena)
{
    struct enabled_probes found = {0};
    VECTOR_EACH(enabled, probes)
        if (enabled_kind(*enabled) == kind)
            VECTOR_PUSH(arena, &found, *enabled);
    return found;
}

bool enabled_is_in_process(const struct enabled_probe *enabled)
{
    return enabled_kind(enabled) == SITE_INSTRUCTION || enabled_kind(enabled) == SITE_AWAITED;
}

struct process_set_list plan_sets(const struct plan *plan, struct arena *arena)
{
    struct process_set_list sets = {0};
    VECTOR_EACH(enabled, &plan->probes) {
        const struct site *site = (*enabled)->probe->sites.items;
        const struct process_set *set = !site                            ? NULL
                                        : site->kind == SITE_INSTRUCTION ? site->instruction.file->set
                                        : site->kind == SITE_AWAITED     ? site->awaited_in
                                                                         : NULL;
        VECTOR_EACH(known, &sets)
            set = *known == set ? NULL : set;
        if (set)
            VECTOR_PUSH(arena, &sets, (struct process_set *)set);
    }
    return sets;
}

bool plan_awaits(const struct plan *plan, const struct process_set *set)
{
    VECTOR_EACH(enabled, &plan->probes) {
        const struct site *site = (*enabled)->probe->sites.items;
        if (site && site->kind == SITE_AWAITED && site->awaited_in == set)
            return true;
    }
    return false;
}

uint32_t plan_filter(const struct process_set *set)
{
    return !set->root             ? RT_FILTER_SELECTED
           : set->has_descendants ? set->number
                                  : RT_FILTER_PROCESS + (uint32_t)set->root;
}

/* The other probes in the kernel can fire in one process on behalf of another. One that takes another thread for
 * the current one is tested in its prologue. */
static bool is_of_its_process(const struct probe *probe)
{
    const struct probe_name *name = &probe->name;
    if (string_equals(name->provider, "sched"))
        return !probe->sites.items->tracepoint.thread && !string_equals(name->name, "wakeup") &&
               !string_equals(name->name, "change-pri") && !string_ends_with(name->name, "queue");
    return string_equals(name->provider, "syscall") || string_equals(name->provider, "proc") ||
           string_equals(name->provider, "sysinfo") || string_equals(name->provider, "vminfo") ||
           string_equals(name->provider, "fsinfo") ||
           (string_equals(name->provider, "io") && string_equals(name->name, "wait-start")) ||
           (probe->sites.count && probe->sites.items->kind == SITE_SAMPLE && probe->sites.items->sample.every_cpu);
}

static void collect(struct plan *plan, struct arena *temporary)
{
    struct arena *arena = plan->compilation->arena;
    struct table known = {0};
    VECTOR_EACH(clause, &plan->compilation->program->clauses) {
        VECTOR_EACH(probe, &(*clause)->probes) {
            if ((*probe)->sites.count == 0)
                continue;
            struct enabled_probe **enabled =
                (struct enabled_probe **)table_slot(&known, temporary, probe, sizeof(void *));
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
    struct rt_probe row = {.index = index, .id = probe->id, .is_for_targets = is_of_its_process(probe)};
    for (size_t field = 0; field < COUNT_OF(names); field++)
        row.names[field] = storage_string(&compilation->storage, compilation->arena, names[field],
                                          compilation->program->options->strsize);
    row.instruction =
        storage_string(&compilation->storage, compilation->arena, probe->instruction ? probe->instruction : "",
                       compilation->program->options->strsize);
    memset(flags, 0, clause_count);
    row.clauses.first = UINT16_MAX;
    VECTOR_EACH(clause, &enabled->clauses) {
        flags[*clause] = true;
        row.clauses.first = smaller(row.clauses.first, *clause);
        row.clauses.last = larger(row.clauses.last, smaller(*clause, UINT16_MAX));
    }
    row.clauses.flags = storage_share(&compilation->storage, compilation->arena, flags, clause_count);
    return storage_add(&compilation->storage, &row, sizeof row);
}

/* It goes by the descriptions, since the probes themselves may come later. */
static void add_lock_calls(struct compilation *compilation, struct arena *temporary)
{
    VECTOR_EACH(request, &compilation->program->requests)
        if (!compilation->storage.lock_calls && string_starts_with(request->query.fields[0], PLOCKSTAT_PROVIDER))
            compilation->storage.lock_calls =
                storage_add(&compilation->storage, ARENA_ARRAY(temporary, struct rt_lock_call, RT_LOCK_CALLS),
                            RT_LOCK_CALLS * sizeof(struct rt_lock_call));
}

void plan_create(struct compilation *compilation, struct plan *out)
{
    SCOPED(arena_free) struct arena temporary = {0};
    *out = (struct plan){.compilation = compilation};
    collect(out, &temporary);
    add_lock_calls(compilation, &temporary);
    uint8_t *flags = ARENA_ARRAY(&temporary, uint8_t, compilation->program->clauses.count);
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

struct enabled_probe *plan_enable(struct plan *plan, const struct probe *probe, const uint32_t *clauses, size_t count)
{
    struct compilation *compilation = plan->compilation;
    SCOPED(memory_release) uint8_t *flags = memory_allocate(compilation->program->clauses.count, 1);
    struct enabled_probe *enabled = ARENA_NEW(compilation->arena, struct enabled_probe);
    enabled->probe = probe;
    for (size_t index = 0; index < count; index++) {
        VECTOR_PUSH(compilation->arena, &enabled->clauses, clauses[index]);
        enabled->arguments_used |= compilation->program->clauses.items[clauses[index]]->arguments_used;
    }
    enabled->offset = add_row(compilation, enabled, plan->probes.count, flags);
    VECTOR_PUSH(compilation->arena, &plan->probes, enabled);
    return enabled;
}

void plan_await(struct plan *plan, struct probe_name description, const struct process_set *set,
                const struct clause *clause)
{
    struct arena *arena = plan->compilation->arena;
    struct probe *probe = ARENA_NEW(arena, struct probe);
    probe->name = description;
    VECTOR_PUSH(arena, &probe->sites, (struct site){SITE_AWAITED, .awaited_in = set});
    plan_enable(plan, probe, clause ? &clause->index : NULL, clause != NULL);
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
    struct enabled_probe *enabled;
};

static int compare_places(const struct instruction_site *first, const struct instruction_site *second)
{
    int order = compare_numbers((uintptr_t)first->file, (uintptr_t)second->file);
    return order ? order : compare_numbers(first->file_offset, second->file_offset);
}

/* Where one instruction is both, a function is entered before it returns. */
/* A wait ends before the lock is acquired, whichever the script names first. */
static int lock_event_of(const struct instruction_site *site)
{
    return site->condition == SITE_IF_LOCK_EVENT ? site->condition_code : 0;
}

static int compare_sites(const void *first_pointer, const void *second_pointer)
{
    static const int ranks[] = {
        [INSTRUCTION_ENTRY] = 0, [INSTRUCTION_PLAIN] = 1, [INSTRUCTION_MARKER] = 1, [INSTRUCTION_RETURN] = 2};
    const struct probed_site *first = first_pointer;
    const struct probed_site *second = second_pointer;
    int order = compare_places(first->site, second->site);
    if (!order)
        order = ranks[first->site->role] - ranks[second->site->role];
    if (!order)
        order = lock_event_of(first->site) - lock_event_of(second->site);
    return order ? order : compare_numbers(first->enabled->offset, second->enabled->offset);
}

/* A row says nothing of where its module is loaded, so all who load that share it. */
static uint32_t add_site(struct compilation *compilation, const struct probed_site *probed, uint32_t next)
{
    static const uint8_t roles[] = {[INSTRUCTION_ENTRY] = RT_ROLE_ENTRY,
                                    [INSTRUCTION_RETURN] = RT_ROLE_RETURN,
                                    [INSTRUCTION_PLAIN] = RT_ROLE_PLAIN,
                                    [INSTRUCTION_MARKER] = RT_ROLE_MARKER};
    static const uint8_t conditions[] = {[SITE_ALWAYS] = RT_ALWAYS,
                                         [SITE_IF_FLAGS] = RT_IF_FLAGS,
                                         [SITE_IF_LEAVES] = RT_IF_LEAVES,
                                         [SITE_IF_LOCK_EVENT] = RT_IF_LOCK_EVENT};
    const struct instruction_site *site = probed->site;
    const struct machine_operand *operands = site->condition == SITE_IF_LEAVES ? &site->jump_target : site->operands;
    struct rt_site row = {
        .probe = probed->enabled->offset,
        .next = next,
        .role = roles[site->role],
        .condition = conditions[site->condition],
        .condition_code = site->condition_code,
        .operand_count = site->condition == SITE_IF_LEAVES ? 1 : smaller(site->operand_count, RT_ARGUMENTS),
        .function_size = site->condition == SITE_IF_LOCK_EVENT ? site->lock_traits : site->function_size,
        .function_offset = (int32_t)site->function_offset,
        .filter = plan_filter(site->file->set),
    };
    SCOPED(text_free) struct text bytes = {0};
    text_append(&bytes, &row, sizeof row);
    for (const struct machine_operand *each = operands; each && each < operands + row.operand_count; each++) {
        struct rt_operand operand = {each->base, each->index,     each->scale ?: 1, each->shift,
                                     each->size, each->is_signed, each->in_memory,  .displacement = each->displacement};
        if (each->is_lost) /* it is 0, so reading memory there is a fault */
            operand.in_memory = probed->enabled->arguments_used >> (each - operands) & 1;
        text_append(&bytes, &operand, sizeof operand);
    }
    return storage_share(&compilation->storage, compilation->arena, bytes.bytes, bytes.length);
}

struct error *plan_instructions(const struct plan *plan, const struct enabled_probes *probes, struct arena *arena,
                                struct probed_instructions *out)
{
    SCOPED(arena_free) struct arena temporary = {0};
    struct {
        VECTOR_OF(struct probed_site);
    } sites = {0};
    VECTOR_EACH(enabled, probes)
        VECTOR_EACH(site, &(*enabled)->probe->sites)
            if (site->kind == SITE_INSTRUCTION)
                VECTOR_PUSH(&temporary, &sites, (struct probed_site){&site->instruction, *enabled});
    if (sites.items)
        qsort(sites.items, sites.count, sizeof *sites.items, compare_sites);

    for (size_t first = 0, end = 0; first < sites.count; first = end) {
        struct probed_instruction instruction = {sites.items[first].site};
        while (end < sites.count && compare_places(sites.items[end].site, instruction.site) == 0)
            end++;
        if (end - first > RT_SITE_CHAIN)
            return error_new("more than the limit of %d probes are at one instruction of %s", RT_SITE_CHAIN,
                             sites.items[first].enabled->probe->name.function);
        instruction.probes =
            (struct enabled_probes){ARENA_ARRAY(arena, struct enabled_probe *, end - first), end - first, end - first};
        for (size_t index = end; index-- > first;) {
            instruction.probes.items[index - first] = sites.items[index].enabled;
            instruction.first = add_site(plan->compilation, &sites.items[index], instruction.first);
            instruction.is_conditional |= sites.items[index].site->condition != SITE_ALWAYS;
            if (sites.items[index].site->semaphore_offset)
                instruction.site = sites.items[index].site;
        }
        VECTOR_PUSH(arena, out, instruction);
    }
    return NULL;
}

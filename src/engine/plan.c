#include "engine/plan.h"

#include "engine/unpaired_copies.h"
#include "probe/abi.h"
#include "providers/scope.h"

#include <stdlib.h>
#include <string.h>

/* The verifier goes through each link of the longest chain. */
enum { USUAL_CHAIN = 16, CHAIN_WITH_COPIES = 192 };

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

void plan_create(struct compilation *compilation, const struct warner *warner, struct plan *out)
{
    SCOPED(arena_free) struct arena temporary = {0};
    *out = (struct plan){.compilation = compilation};
    collect(out, &temporary);
    unpaired_copies_drop(&out->probes, compilation->program, warner);
    add_lock_calls(compilation, &temporary);
    uint8_t *flags = ARENA_ARRAY(&temporary, uint8_t, compilation->program->clauses.count);
    VECTOR_EACH(each, &out->probes) {
        struct enabled_probe *enabled = *each;
        enabled->offset = add_row(compilation, enabled, each - out->probes.items, flags);
        const struct site *site = enabled->probe->sites.items;
        out->has_copies |= site->kind == SITE_INSTRUCTION && site->instruction.scope;
        out->has_conventions |= site->kind == SITE_INSTRUCTION && site->instruction.convention != RT_CONVENTION_C;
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
    plan->awaits = true;
    VECTOR_PUSH(arena, &probe->sites, (struct site){SITE_AWAITED, .awaited_in = set});
    plan_enable(plan, probe, clause ? &clause->index : NULL, clause != NULL);
}

uint64_t plan_longest_chain(const struct plan *plan)
{
    return plan->has_copies ? CHAIN_WITH_COPIES : USUAL_CHAIN;
}

bool plan_constant(const struct plan *plan, const char *name, uint64_t *value)
{
    const struct {
        const char *name;
        uint64_t value;
    } constants[] = {
        {"goroutine_owners", plan->goroutine_owners},
        {"has_source_sites", plan->goroutine_owners || plan->compilation->program->source_values.count},
        {"has_conventions", plan->has_conventions || plan->awaits},
        {"places_copies", plan->has_copies || plan->awaits},
        {"longest_chain", plan_longest_chain(plan)},
    };
    for (size_t index = 0; index < COUNT_OF(constants); index++) {
        if (string_equals(constants[index].name, name)) {
            *value = constants[index].value;
            return true;
        }
    }
    return false;
}

const char *plan_source_layer(const struct plan *plan)
{
    bool has_arguments = false;
    VECTOR_EACH(clause, &plan->compilation->program->clauses)
        has_arguments |= (*clause)->arguments_used;
    return plan->compilation->program->source_values.count || (has_arguments && (plan->has_conventions || plan->awaits))
               ? "source"
               : "";
}

const char *plan_goroutine_layer(const struct plan *plan)
{
    return plan->goroutine_owners ? "goroutines" : "";
}

struct service plan_service(const struct plan *plan, const struct enabled_probes *probes, struct arena *arena)
{
    const struct compilation *compilation = plan->compilation;
    struct service service = {.driver.goroutine_variables = plan->goroutine_variables};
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

#include "engine/site_rows.h"

#include "engine/goroutine_owners.h"
#include "image/dwarf/die.h"
#include "probe/abi.h"
#include "providers/process/values/site_value.h"

static uint32_t share(const struct plan *plan, const void *bytes, size_t size)
{
    return size ? storage_share(&plan->compilation->storage, plan->compilation->arena, bytes, size) : 0;
}

static uint32_t add_steps(const struct plan *plan, struct steps steps)
{
    return share(plan, steps.items, steps.count * sizeof *steps.items);
}

/* A file that is met later may have another value under the same name. */
static struct steps steps_for(const struct instruction_site *site, const struct source_value *wanted,
                              struct arena *arena)
{
    struct site_value value = site_value_find(site, wanted->label, NULL, arena);
    uint64_t size = value.debug ? die_type_size(&value.type) : 0;
    return !size || !type_size(wanted->type) || size == type_size(wanted->type) ? value.steps : (struct steps){0};
}

static uint32_t add_values(const struct plan *plan, const struct instruction_site *site,
                           const struct enabled_probe *enabled)
{
    const struct program *program = plan->compilation->program;
    SCOPED(arena_free) struct arena arena = {0};
    uint32_t *table = NULL;
    size_t count = 0;
    VECTOR_EACH(clause, &enabled->clauses) {
        VECTOR_EACH(index, &program->clauses.items[*clause]->source_values) {
            table = table ?: ARENA_ARRAY(&arena, uint32_t, program->source_values.count);
            table[*index] = add_steps(plan, steps_for(site, &program->source_values.items[*index], &arena));
            count = larger(count, *index + 1);
        }
    }
    return share(plan, table, count * sizeof *table);
}

static uint32_t add_arguments(const struct plan *plan, const struct instruction_site *site, uint32_t used)
{
    SCOPED(arena_free) struct arena arena = {0};
    struct rt_located_argument table[RT_FUNCTION_ARGUMENTS] = {0};
    for (unsigned index = 0; index < RT_FUNCTION_ARGUMENTS; index++) {
        struct located_argument found =
            used >> index & 1 ? site_value_argument(site, index, &arena) : (struct located_argument){0};
        table[index] =
            (struct rt_located_argument){add_steps(plan, found.steps), found.start, found.size, found.is_signed};
    }
    return share(plan, table, sizeof table);
}

uint32_t site_row_add(const struct plan *plan, const struct instruction_site *site, const struct enabled_probe *enabled,
                      uint32_t next)
{
    static const uint8_t roles[] = {[INSTRUCTION_ENTRY] = RT_ROLE_ENTRY,
                                    [INSTRUCTION_RETURN] = RT_ROLE_RETURN,
                                    [INSTRUCTION_PLAIN] = RT_ROLE_PLAIN,
                                    [INSTRUCTION_MARKER] = RT_ROLE_MARKER,
                                    [INSTRUCTION_GOROUTINE_END] = RT_ROLE_GOROUTINE_END};
    static const uint8_t conditions[] = {[SITE_ALWAYS] = RT_ALWAYS,
                                         [SITE_IF_FLAGS] = RT_IF_FLAGS,
                                         [SITE_IF_LEAVES] = RT_IF_LEAVES,
                                         [SITE_IF_LOCK_EVENT] = RT_IF_LOCK_EVENT,
                                         [SITE_NEVER] = RT_NEVER};
    const struct machine_operand *operands = site->condition == SITE_IF_LEAVES ? &site->jump_target : site->operands;
    struct rt_site row = {
        .probe = enabled->offset,
        .next = next,
        .role = roles[site->role],
        .condition = conditions[site->condition],
        .condition_code = site->condition_code,
        .operand_count = site->condition == SITE_IF_LEAVES ? 1 : smaller(site->operand_count, RT_ARGUMENTS),
        .function_size = site->condition == SITE_IF_LOCK_EVENT ? site->lock_traits : site->function_size,
        .function_offset = (int32_t)site->function_offset,
        .filter = plan_filter(site->file->set),
        .values = site->role == INSTRUCTION_GOROUTINE_END ? 0 : add_values(plan, site, enabled),
        .arguments = site->convention == RT_CONVENTION_LOCATED ? add_arguments(plan, site, enabled->arguments_used) : 0,
        .go_layout = goroutine_owners_layout(plan, site->file->module),
        .position_offset = site->position_offset,
        .position_register = site_is_of_copy(site) ? site->position_register : REGISTER_ZERO,
        .convention = site->convention,
    };
    SCOPED(text_free) struct text bytes = {0};
    text_append(&bytes, &row, sizeof row);
    for (const struct machine_operand *each = operands; each && each < operands + row.operand_count; each++) {
        struct rt_operand operand = {each->base, each->index,     each->scale ?: 1, each->shift,
                                     each->size, each->is_signed, each->in_memory,  .displacement = each->displacement};
        if (each->is_lost) /* it is 0, so reading memory there is a fault */
            operand.in_memory = enabled->arguments_used >> (each - operands) & 1;
        text_append(&bytes, &operand, sizeof operand);
    }
    return share(plan, bytes.bytes, bytes.length);
}

static const char *find_vector(const struct program *program, const struct clause *clause, const struct probe *probe,
                               bool is_whole)
{
    VECTOR_EACH(index, &clause->source_values) {
        const struct source_value *value = &program->source_values.items[*index];
        VECTOR_EACH(site, &probe->sites) {
            SCOPED(arena_free) struct arena arena = {0};
            if (site->kind == SITE_INSTRUCTION && (!is_whole || !type_is_record(value->type)) &&
                steps_for(&site->instruction, value, &arena).needs_vectors)
                return value->label;
        }
    }
    return NULL;
}

const char *site_rows_find_vector(const struct plan *plan, const struct enabled_probes *probes, bool is_whole)
{
    const struct program *program = plan->compilation->program;
    const char *label = NULL;
    VECTOR_EACH(enabled, probes)
        VECTOR_EACH(clause, &(*enabled)->clauses)
            label = label ?: find_vector(program, program->clauses.items[*clause], (*enabled)->probe, is_whole);
    return label;
}

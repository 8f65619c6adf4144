#include "engine/site_counters.h"

#include "lang/builtin.h"

#include <string.h>

enum { MOST_BYTES = 32 << 20, CACHE_LINE = 64 };

/* The text of a key that is a string constant or a part of the probe's name; or NULL. */
static const char *fixed_text(const struct node *key, const struct probe_name *name)
{
    const char *const variables[][2] = {{"probeprov", name->provider},
                                        {"probemod", name->module},
                                        {"probefunc", name->function},
                                        {"probename", name->name}};
    for (size_t index = 0; key->kind == NODE_CALL && index < COUNT_OF(variables); index++)
        if (string_equals(key->subroutine->name, variables[index][0]))
            return variables[index][1];
    return key->kind == NODE_STRING ? key->text : NULL;
}

static bool only_counts(const struct node *statement)
{
    bool is_count = statement->kind == NODE_AGGREGATE && statement->aggregation->function == AGGREGATE_COUNT;
    if (!is_count && statement->kind != NODE_SEQUENCE)
        return false;
    VECTOR_EACH(part, &statement->list) {
        bool is_fixed = ((*part)->kind == NODE_INTEGER && node_field(*part).kind == FIELD_INTEGER) ||
                        fixed_text(*part, &(struct probe_name){"", "", "", ""});
        if (is_count ? !is_fixed : !only_counts(*part))
            return false;
    }
    return true;
}

static bool needs_only_counter(const struct probed_instruction *instruction, const bool *clause_only_counts)
{
    VECTOR_EACH(enabled, &instruction->probes)
        VECTOR_EACH(clause, &(*enabled)->clauses)
            if (!clause_only_counts[*clause])
                return false;
    return !instruction->needs_registers;
}

void site_counters_assign(struct site_counters *counters, const struct plan *plan, uint64_t cpus,
                          struct probed_instructions *instructions, struct arena *arena)
{
    const struct program *program = plan->compilation->program;
    bool *clause_only_counts = ARENA_ARRAY(arena, bool, program->clauses.count);
    VECTOR_EACH(clause, &program->clauses)
        clause_only_counts[(*clause)->index] =
            !(*clause)->predicate && !(*clause)->records_always && only_counts((*clause)->body);
    VECTOR_EACH(instruction, instructions) {
        if (counters->count == MOST_BYTES / sizeof(uint64_t) / cpus ||
            !needs_only_counter(instruction, clause_only_counts))
            continue;
        VECTOR_PUSH(arena, counters, (struct site_counter){instruction->probes});
        instruction->counter = counters->count;
    }
    counters->row_count = cpus;
    counters->stride = align_up(counters->count * sizeof(uint64_t), CACHE_LINE);
}

struct taking {
    const struct program *program;
    counted_function *take;
    void *context;
    struct text key;
};

static void take_statement(struct taking *taking, const struct node *statement, const struct probe *probe,
                           uint64_t count)
{
    struct text *key = &taking->key;
    text_truncate(key, 0);
    VECTOR_EACH(part, &statement->list) {
        const char *text = fixed_text(*part, &probe->name);
        if (statement->kind == NODE_SEQUENCE) {
            take_statement(taking, *part, probe, count);
        } else if (text) {
            size_t length = strnlen(text, smaller((*part)->string_size - 1, taking->program->options->strsize));
            text_append(key, text, length);
            text_repeat(key, 0, align_up(length + 1, sizeof(uint64_t)) - length);
        } else {
            text_append(key, &(*part)->value, sizeof(uint64_t));
        }
    }
    if (statement->kind == NODE_AGGREGATE)
        taking->take(taking->context, statement->aggregation, key, count);
}

void site_counters_take(struct site_counters *counters, const struct plan *plan, counted_function *take, void *context)
{
    struct taking taking = {plan->compilation->program, take, context};
    for (size_t index = 0; index < counters->count; index++) {
        struct site_counter *counter = &counters->items[index];
        uint64_t sum = 0;
        for (uint64_t row = 0; row < counters->row_count; row++)
            sum +=
                __atomic_load_n((const uint64_t *)(counters->rows + row * counters->stride) + index, __ATOMIC_RELAXED);
        if (sum <= counter->taken)
            continue;
        VECTOR_EACH(enabled, &counter->probes)
            VECTOR_EACH(clause, &(*enabled)->clauses)
                take_statement(&taking, taking.program->clauses.items[*clause]->body, (*enabled)->probe,
                               sum - counter->taken);
        counter->taken = sum;
    }
    text_free(&taking.key);
}

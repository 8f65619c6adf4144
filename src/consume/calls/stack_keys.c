#include "consume/calls/stack_keys.h"

#include <inttypes.h>

bool aggregation_has_stack(const struct aggregation *aggregation)
{
    VECTOR_EACH(key, &aggregation->keys)
        if (field_is_stack(key))
            return true;
    return false;
}

static const struct routine *label_of(struct profile *profile, const struct namer *namer, const struct value *value)
{
    SCOPED(text_free) struct text label = {0};
    if (field_is_symbol(value->field))
        name_value(namer, value, &label);
    else if (value->field->kind == FIELD_INTEGER)
        text_format(&label, type_is_signed(value->field->type) ? "%" PRId64 : "%" PRIu64, value->integer);
    else
        text_append(&label, value->bytes, value->length);
    return routines_intern(&profile->routines, ROUTINE_LABEL, "", text_string(&label));
}

static struct path *walk_stack(struct profile *profile, struct path *path, const struct namer *namer,
                               const struct value *stack)
{
    enum routine_kind kind = stack->field->kind == FIELD_STACK ? ROUTINE_KERNEL : ROUTINE_USER;
    SCOPED(memory_release) const struct routine **routines = memory_allocate(stack->length, sizeof(void *));
    size_t count = 0;
    struct stack_reader reader = stack_reader_over(namer, stack);
    for (struct symbolic_address found; stack_reader_next(&reader, &found);)
        routines[count++] = routines_intern(&profile->routines, kind, found.module ?: "", found.symbol ?: "[unknown]");
    while (count)
        path = profile_step(profile, path, routines[--count]);
    return path;
}

static struct path *walk_stacks(struct profile *profile, struct path *path, const struct namer *namer,
                                const struct value *values, size_t count, enum field_kind kind)
{
    for (const struct value *value = values; value < values + count; value++)
        if (value->field->kind == kind)
            path = walk_stack(profile, path, namer, value);
    return path;
}

struct path *stack_keys_walk(struct profile *profile, struct path *from, const struct namer *namer,
                             const struct value *values, size_t count)
{
    struct path *path = from;
    for (const struct value *value = values; value < values + count; value++)
        if (!field_is_stack(value->field))
            path = profile_step(profile, path, label_of(profile, namer, value));
    path = walk_stacks(profile, path, namer, values, count, FIELD_USER_STACK);
    path = walk_stacks(profile, path, namer, values, count, FIELD_STACK);
    if (path == &profile->root)
        return profile_step(profile, path, routines_intern(&profile->routines, ROUTINE_LABEL, "", "[no stack]"));
    return path;
}

static int64_t weight_of(const struct aggregate_column *column, const struct tally *tally)
{
    if (!aggregation_is_histogram(column->aggregation))
        return tally_result(tally, column->aggregation->function) / column->divisor;
    __int128 sum = 0;
    for (uint32_t index = 0; index < tally->bucket_count; index++)
        sum += tally->buckets[index].count;
    return (int64_t)(sum / column->divisor);
}

size_t stack_keys_add(struct profile *profile, struct path *from, const struct namer *namer,
                      const struct aggregate_table *table)
{
    size_t negative = 0;
    for (size_t index = 0; index < table->row_count; index++) {
        const struct aggregate_row *row = &table->rows[index];
        int64_t weight = weight_of(&table->columns[0], row->cells[0].tally);
        negative += weight < 0;
        if (weight > 0)
            stack_keys_walk(profile, from, namer, row->keys, table->key_count)->self += weight;
    }
    return negative;
}

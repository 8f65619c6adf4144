#include "consume/calls/stack_keys.h"

#include <inttypes.h>

#define UNKNOWN "[unknown]"

/* A word of a user stack, and what it was named. */
struct named_frame {
    uint64_t word;
    const struct routine *routine;
};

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

static void remember_frame(struct profile *profile, struct named_frame frame)
{
    void **slot = table_slot(&profile->frames, &profile->arena, &frame, sizeof frame);
    *slot = *slot ?: arena_copy(&profile->arena, &frame, sizeof frame);
}

/* In a long run, a word that has fallen out of use is given to other code. So its name is checked, here and below. */
static void find_places(struct profile *profile, const struct namer *namer, const struct named_frame *frame)
{
    struct code_site site = {0};
    struct symbolic_address found = namer->examine(namer->context, frame->word, &site);
    if (!string_equals(found.symbol ?: UNKNOWN, frame->routine->name))
        return;
    routines_set_site(&profile->routines, frame->routine, site);
    routines_set_places(&profile->routines, frame->routine, found.places, found.place_count);
}

void stack_keys_find_sources(struct profile *profile, const struct namer *namer)
{
    void *each = NULL;
    for (size_t position = 0; table_next(&profile->frames, &position, &each);) {
        const struct named_frame *frame = each;
        if (profile->wants_addresses)
            find_places(profile, namer, frame);
        struct source_place place = namer->define(namer->context, frame->word);
        if (place.function && string_equals(place.function, frame->routine->name))
            routines_add_source(&profile->routines, frame->routine, place.file, place.line);
    }
}

static struct path *walk_stack(struct profile *profile, struct path *path, const struct namer *namer,
                               const struct value *stack)
{
    enum routine_kind kind = stack->field->kind == FIELD_STACK ? ROUTINE_KERNEL : ROUTINE_USER;
    SCOPED(memory_release) const struct routine **routines = memory_allocate(stack->length, sizeof(void *));
    size_t count = 0;
    struct stack_reader reader = stack_reader_over(namer, stack);
    for (struct symbolic_address found; stack_reader_next(&reader, &found); count++) {
        routines[count] = routines_intern_at(&profile->routines, kind, found.module ?: "", found.symbol ?: UNKNOWN,
                                             profile->wants_addresses && kind == ROUTINE_USER ? reader.address : 0);
        if (found.is_in_script)
            routines_mark_script(routines[count]);
        if ((profile->wants_sources || profile->wants_addresses) && kind == ROUTINE_USER)
            remember_frame(profile, (struct named_frame){reader.address, routines[count]});
    }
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
            stack_keys_walk(profile, from, namer, row->keys, row == table->overflow ? 1 : table->key_count)->self +=
                weight;
    }
    return negative;
}

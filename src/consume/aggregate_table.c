#include "consume/aggregate_table.h"

#include <stdlib.h>

#define COMPARE(first, second) (((first) > (second)) - ((first) < (second)))

static const struct type overflow_type = {.kind = TYPE_STRING, .name = "string", .size = sizeof OVERFLOW_LABEL};
static const struct field overflow_field = {FIELD_STRING, &overflow_type, sizeof OVERFLOW_LABEL};
const struct value overflow_key = {&overflow_field, .bytes = (const uint8_t *)OVERFLOW_LABEL,
                                   .length = sizeof OVERFLOW_LABEL - 1};

struct ordering {
    const struct aggregate_table *table;
    size_t first_key, first_column;
    bool by_key, reversed;
};

struct aggregate_cell aggregate_cell_of(const struct aggregation *aggregation, const struct tally *tally)
{
    struct aggregate_cell cell = {.tally = tally};
    if (!aggregation_is_histogram(aggregation)) {
        cell.rank = tally_result(tally, aggregation->function);
        return cell;
    }
    for (uint32_t index = 0; index < tally->bucket_count; index++) {
        const struct tally_bucket *bucket = &tally->buckets[index];
        __int128 value = histogram_bucket_value(aggregation, bucket->index);
        cell.rank += (long double)value * bucket->count;
        if (value == 0)
            cell.zeroes = bucket->count;
    }
    return cell;
}

static int compare_bytes(const struct value *first, const struct value *second)
{
    int order = memcmp(first->bytes, second->bytes, smaller(first->length, second->length));
    return order ? COMPARE(order, 0) : COMPARE(first->length, second->length);
}

static int compare_stacks(const struct value *first, const struct value *second)
{
    if (first->process != second->process)
        return COMPARE(first->process, second->process);
    struct cursor firsts = cursor_over(first->bytes, first->length * sizeof(uint64_t));
    struct cursor seconds = cursor_over(second->bytes, second->length * sizeof(uint64_t));
    while (firsts.left && seconds.left) {
        uint64_t one = cursor_integer(&firsts, sizeof one);
        uint64_t other = cursor_integer(&seconds, sizeof other);
        if (one != other)
            return COMPARE(one, other);
    }
    return COMPARE(first->length, second->length);
}

/* As in DTrace, integer keys sort by their bits, which puts the negative ones last. */
static int compare_key(const struct value *first, const struct value *second)
{
    enum field_kind kind = first->field->kind;
    if (field_is_stack(first->field))
        return compare_stacks(first, second);
    return kind == FIELD_INTEGER ? COMPARE(first->integer, second->integer) : compare_bytes(first, second);
}

static int compare_keys(const struct ordering *ordering, const struct value *first, const struct value *second)
{
    size_t count = ordering->table->key_count;
    int order = 0;
    for (size_t step = 0; step < count && !order; step++) {
        size_t index = (ordering->first_key + step) % count;
        order = compare_key(&first[index], &second[index]);
    }
    return order;
}

static int compare_cells(const struct ordering *ordering, const struct aggregate_cell *first,
                         const struct aggregate_cell *second)
{
    size_t count = ordering->table->column_count;
    for (size_t step = 0; step < count; step++) {
        size_t index = (ordering->first_column + step) % count;
        if (first[index].rank != second[index].rank)
            return COMPARE(first[index].rank, second[index].rank);
        if (first[index].zeroes != second[index].zeroes)
            return COMPARE(first[index].zeroes, second[index].zeroes);
    }
    return 0;
}

static int compare_rows(const void *first_row, const void *second_row, void *context)
{
    const struct ordering *ordering = context;
    const struct aggregate_row *first = first_row;
    const struct aggregate_row *second = second_row;
    int order = ordering->by_key ? 0 : compare_cells(ordering, first->cells, second->cells);
    if (!order)
        order = compare_keys(ordering, first->keys, second->keys);
    return ordering->reversed ? -order : order;
}

void aggregate_table_sort(struct aggregate_table *table, const struct options *options)
{
    struct ordering ordering = {
        .table = table,
        .first_key = options->aggsortkeypos < table->key_count ? options->aggsortkeypos : 0,
        .first_column = options->aggsortpos < table->column_count ? options->aggsortpos : 0,
        .by_key = options->aggsortkey,
        .reversed = options->aggsortrev,
    };
    qsort_r(table->rows, table->row_count, sizeof *table->rows, compare_rows, &ordering);
}

#include "consume/aggregates.h"

#include "base/table.h"
#include "probe/buckets.h"

#include <stdlib.h>

/* Entries are on the heap and not in an arena, since trunc() must give their memory back. */
struct entry {
    struct tally tally; /* first, so that a cell leads back to its entry */
    size_t key_size;
    uint8_t key[];
};

struct aggregate {
    const struct aggregation *aggregation;
    struct field *keys; /* as they are stored: symbols have become strings */
    uint32_t bucket_count;
    int64_t divisor;
    struct table entries; /* each holds its own key */
    uint64_t room_used;
    struct tally overflow;
    uint64_t untold_overflow;
};

struct aggregates {
    struct arena arena;
    struct namer namer;
    struct text key; /* room in which to build one */
    struct aggregate *items;
    size_t count;
    uint64_t most_keys;
};

/* Each entry in turn, and then NULL. Start with `*position` at 0. */
static struct entry *next_entry(const struct aggregate *aggregate, size_t *position)
{
    void *entry = NULL;
    return table_next(&aggregate->entries, position, &entry) ? entry : NULL;
}

static void insert_entry(struct aggregate *aggregate, struct entry *entry)
{
    table_insert(&aggregate->entries, entry->key, entry->key_size, entry);
    aggregate->room_used += room_of_key(entry->key_size);
}

/* NULL if there is no room. */
static struct entry *find_or_add_entry(struct aggregate *aggregate, const void *key, size_t size, uint64_t most_keys)
{
    struct entry *entry = table_find(&aggregate->entries, key, size);
    if (entry || aggregate->room_used >= most_keys)
        return entry;
    entry = memory_allocate(1, sizeof *entry + size);
    entry->key_size = size;
    memcpy(entry->key, key, size);
    insert_entry(aggregate, entry);
    return entry;
}

static void free_entry(struct entry *entry)
{
    tally_free(&entry->tally);
    free(entry);
}

static void free_entries(struct aggregate *aggregate)
{
    size_t position = 0;
    for (struct entry *entry; (entry = next_entry(aggregate, &position));)
        free_entry(entry);
    table_free(&aggregate->entries);
    tally_free(&aggregate->overflow);
    aggregate->room_used = 0;
}

static void start_aggregate(struct aggregate *aggregate, const struct aggregation *aggregation, struct arena *arena)
{
    *aggregate = (struct aggregate){
        .aggregation = aggregation,
        .keys = ARENA_ARRAY(arena, struct field, aggregation->keys.count),
        .bucket_count = aggregation_is_histogram(aggregation) ? histogram_bucket_count(aggregation) : 0,
        .divisor = 1,
    };
    for (size_t index = 0; index < aggregation->keys.count; index++) {
        const struct field *key = &aggregation->keys.items[index];
        aggregate->keys[index] = field_is_symbol(key) ? (struct field){FIELD_STRING, key->type, UINT32_MAX} : *key;
    }
}

struct aggregates *aggregates_create(const struct aggregations *aggregations, struct namer namer)
{
    struct aggregates *store = memory_allocate(1, sizeof *store);
    store->namer = namer;
    store->most_keys = DEFAULT_KEYS;
    store->count = aggregations->count;
    store->items = ARENA_ARRAY(&store->arena, struct aggregate, store->count);
    VECTOR_EACH(aggregation, aggregations)
        start_aggregate(&store->items[(*aggregation)->index], *aggregation, &store->arena);
    return store;
}

void aggregates_destroy(struct aggregates *store)
{
    if (!store)
        return;
    for (size_t index = 0; index < store->count; index++)
        free_entries(&store->items[index]);
    text_free(&store->key);
    arena_free(&store->arena);
    free(store);
}

void aggregates_limit(struct aggregates *store, uint64_t most_keys)
{
    store->most_keys = most_keys;
}

uint64_t aggregates_take_overflow(struct aggregates *store, const struct aggregation *aggregation)
{
    uint64_t count = store->items[aggregation->index].untold_overflow;
    store->items[aggregation->index].untold_overflow = 0;
    return count;
}

/* Leaves the key in `store->key`, as it is stored. */
static bool build_key(struct aggregates *store, const struct aggregate_delta *delta)
{
    struct text *key = &store->key;
    struct cursor cursor = cursor_over(delta->key, delta->key_size);
    text_truncate(key, 0);
    VECTOR_EACH(field, &delta->aggregation->keys) {
        const uint8_t *start = cursor.next;
        struct value value = value_read(field, &cursor);
        if (cursor.failed)
            return false;
        if (field_is_symbol(field))
            name_value(&store->namer, &value, key);
        else
            text_append(key, start, field->kind == FIELD_STRING ? value.length : (size_t)(cursor.next - start));
        if (field_is_symbol(field) || field->kind == FIELD_STRING)
            text_repeat(key, '\0', sizeof(uint64_t) - key->length % sizeof(uint64_t));
    }
    return true;
}

bool aggregates_merge(struct aggregates *store, const struct aggregate_delta *delta)
{
    struct aggregate *aggregate = &store->items[delta->aggregation->index];
    if (delta->words[0] == 0)
        return true;
    if ((aggregate->bucket_count && delta->bucket >= aggregate->bucket_count) || !build_key(store, delta))
        return false;
    struct entry *entry = find_or_add_entry(aggregate, text_string(&store->key), store->key.length, store->most_keys);
    tally_add(entry ? &entry->tally : &aggregate->overflow, delta);
    aggregate->untold_overflow += entry ? 0 : delta->words[0];
    return true;
}

void aggregates_visit_user_stacks(const struct aggregates *store,
                                  void (*visit)(void *context, const struct value *stack), void *context)
{
    for (const struct aggregate *aggregate = store->items; aggregate < store->items + store->count; aggregate++) {
        size_t position = 0;
        for (const struct entry *entry; (entry = next_entry(aggregate, &position));) {
            struct cursor cursor = cursor_over(entry->key, entry->key_size);
            for (size_t index = 0; index < aggregate->aggregation->keys.count; index++) {
                struct value value = value_read(&aggregate->keys[index], &cursor);
                if (value.field->kind == FIELD_USER_STACK)
                    visit(context, &value);
            }
        }
    }
}

void aggregates_clear(struct aggregates *store, const struct aggregation *aggregation)
{
    size_t position = 0;
    for (struct entry *entry; (entry = next_entry(&store->items[aggregation->index], &position));)
        tally_free(&entry->tally);
    tally_free(&store->items[aggregation->index].overflow);
}

void aggregates_truncate(struct aggregates *store, const struct aggregation *aggregation, int64_t keep)
{
    struct aggregate *aggregate = &store->items[aggregation->index];
    uint64_t kept = bucket_magnitude(keep);
    if (kept == 0)
        free_entries(aggregate);
    if (kept >= aggregate->entries.count)
        return;
    SCOPED(arena_free) struct arena arena = {0};
    struct aggregations alone = {.items = (struct aggregation **)&aggregation, .count = 1};
    struct aggregate_table table = aggregates_join(store, &alone, &(struct options){.aggsortrev = keep > 0}, &arena);
    table_free(&aggregate->entries);
    aggregate->room_used = 0;
    for (size_t row = 0; row < table.row_count - (table.overflow != NULL); row++) {
        struct entry *entry = (struct entry *)table.rows[row].cells[0].tally;
        if (row < kept)
            insert_entry(aggregate, entry);
        else
            free_entry(entry);
    }
}

void aggregates_normalize(struct aggregates *store, const struct aggregation *aggregation, int64_t divisor)
{
    store->items[aggregation->index].divisor = divisor;
}

static const struct entry *find_in_column(const struct aggregates *store, const struct aggregate_column *column,
                                          const struct entry *like)
{
    return table_find(&store->items[column->aggregation->index].entries, like->key, like->key_size);
}

/* Adds the row of an entry of `source`, unless an earlier column has the same key and so has added it already. */
static void add_row(const struct aggregates *store, struct aggregate_table *table, size_t source,
                    const struct entry *entry, struct arena *arena)
{
    static const struct tally empty;
    for (size_t column = 0; column < source; column++)
        if (find_in_column(store, &table->columns[column], entry))
            return;
    struct aggregate_row *row = &table->rows[table->row_count++];
    row->cells = ARENA_ARRAY(arena, struct aggregate_cell, table->column_count);
    for (size_t column = 0; column < table->column_count; column++) {
        const struct entry *found = column == source ? entry : find_in_column(store, &table->columns[column], entry);
        row->cells[column] = aggregate_cell_of(table->columns[column].aggregation, found ? &found->tally : &empty);
    }
    const struct field *fields = store->items[table->columns[source].aggregation->index].keys;
    struct cursor cursor = cursor_over(entry->key, entry->key_size);
    row->keys = ARENA_ARRAY(arena, struct value, table->key_count);
    for (size_t key = 0; key < table->key_count; key++)
        row->keys[key] = value_read(&fields[key], &cursor);
}

static void add_overflow_row(const struct aggregates *store, struct aggregate_table *table, struct arena *arena)
{
    struct aggregate_row row = {ARENA_ARRAY(arena, struct value, table->key_count),
                                ARENA_ARRAY(arena, struct aggregate_cell, table->column_count)};
    for (size_t key = 0; key < table->key_count; key++)
        row.keys[key] = overflow_key;
    for (size_t column = 0; column < table->column_count; column++) {
        const struct aggregate *aggregate = &store->items[table->columns[column].aggregation->index];
        row.cells[column] = aggregate_cell_of(aggregate->aggregation, &aggregate->overflow);
        if (aggregate->overflow.count)
            table->overflow = &table->rows[table->row_count];
    }
    if (table->overflow)
        table->rows[table->row_count++] = row;
}

struct aggregate_table aggregates_join(const struct aggregates *store, const struct aggregations *joined,
                                       const struct options *options, struct arena *arena)
{
    struct aggregate_table table = {
        .columns = ARENA_ARRAY(arena, struct aggregate_column, joined->count),
        .column_count = joined->count,
        .key_count = joined->items[0]->keys.count,
    };
    size_t most_rows = 1;
    for (size_t column = 0; column < joined->count; column++) {
        const struct aggregate *aggregate = &store->items[joined->items[column]->index];
        table.columns[column] = (struct aggregate_column){aggregate->aggregation, aggregate->divisor};
        most_rows += aggregate->entries.count;
    }
    table.rows = ARENA_ARRAY(arena, struct aggregate_row, most_rows);
    for (size_t column = 0; column < joined->count; column++) {
        size_t position = 0;
        for (struct entry *entry; (entry = next_entry(&store->items[joined->items[column]->index], &position));)
            add_row(store, &table, column, entry, arena);
    }
    aggregate_table_sort(&table, options);
    add_overflow_row(store, &table, arena);
    return table;
}

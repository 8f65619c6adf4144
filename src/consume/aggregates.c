#include "consume/aggregates.h"

#include "base/table.h"
#include "probe/buckets.h"

#include <stdlib.h>

/* Entries are on the heap and not in an arena, since trunc() must give their memory back. */
struct entry {
    struct tally tally; /* first, so that a cell leads back to its entry */
    struct entry *next;
    uint64_t hash;
    size_t key_size;
    uint8_t key[];
};

struct aggregate {
    const struct aggregation *aggregation;
    struct field *keys; /* as they are stored: symbols have become strings */
    uint32_t bucket_count;
    int64_t divisor;
    struct entry **chains;
    size_t chain_count; /* a power of two */
    size_t entry_count;
};

struct aggregates {
    struct arena arena;
    struct namer namer;
    struct text key; /* room in which to build one */
    struct aggregate *items;
    size_t count;
};

#define EACH_ENTRY(entry, aggregate)                                                                                   \
    for (size_t chain_ = 0; chain_ < (aggregate)->chain_count; chain_++)                                               \
        for (struct entry *entry = (aggregate)->chains[chain_]; entry; entry = entry->next)

static void link_entry(struct aggregate *aggregate, struct entry *entry)
{
    struct entry **chain = &aggregate->chains[entry->hash & (aggregate->chain_count - 1)];
    entry->next = *chain;
    *chain = entry;
    aggregate->entry_count++;
}

/* Starts over with no entries, and room for `capacity`. The old chains are the caller's. */
static void make_chains(struct aggregate *aggregate, size_t capacity)
{
    for (aggregate->chain_count = 1; aggregate->chain_count < capacity;)
        aggregate->chain_count *= 2;
    aggregate->chains = memory_allocate(aggregate->chain_count, sizeof *aggregate->chains);
    aggregate->entry_count = 0;
}

/* Takes every entry off the chains in turn, then gives NULL. Start with `*chain` at 0. */
static struct entry *take_entry(struct aggregate *aggregate, size_t *chain)
{
    for (; *chain < aggregate->chain_count; ++*chain) {
        struct entry *entry = aggregate->chains[*chain];
        if (entry) {
            aggregate->chains[*chain] = entry->next;
            return entry;
        }
    }
    return NULL;
}

static void grow(struct aggregate *aggregate)
{
    struct aggregate old = *aggregate;
    make_chains(aggregate, 2 * old.chain_count);
    size_t chain = 0;
    for (struct entry *entry = take_entry(&old, &chain); entry; entry = take_entry(&old, &chain))
        link_entry(aggregate, entry);
    free(old.chains);
}

static struct entry *find_entry(const struct aggregate *aggregate, const void *key, size_t size, uint64_t hash)
{
    struct entry *entry = aggregate->chains[hash & (aggregate->chain_count - 1)];
    while (entry && (entry->hash != hash || entry->key_size != size || memcmp(entry->key, key, size) != 0))
        entry = entry->next;
    return entry;
}

static struct entry *find_or_add_entry(struct aggregate *aggregate, const void *key, size_t size)
{
    uint64_t hash = hash_bytes(key, size);
    struct entry *entry = find_entry(aggregate, key, size, hash);
    if (entry)
        return entry;
    if (aggregate->entry_count == aggregate->chain_count)
        grow(aggregate);
    entry = memory_allocate(1, sizeof *entry + size);
    entry->hash = hash;
    entry->key_size = size;
    memcpy(entry->key, key, size);
    link_entry(aggregate, entry);
    return entry;
}

static void free_entry(struct entry *entry)
{
    tally_free(&entry->tally);
    free(entry);
}

static void free_entries(struct aggregate *aggregate)
{
    size_t chain = 0;
    for (struct entry *entry = take_entry(aggregate, &chain); entry; entry = take_entry(aggregate, &chain))
        free_entry(entry);
    free(aggregate->chains);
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
    make_chains(aggregate, 0);
}

struct aggregates *aggregates_create(const struct aggregations *aggregations, struct namer namer)
{
    struct aggregates *store = memory_allocate(1, sizeof *store);
    store->namer = namer;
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
    tally_add(&find_or_add_entry(aggregate, text_string(&store->key), store->key.length)->tally, delta);
    return true;
}

void aggregates_clear(struct aggregates *store, const struct aggregation *aggregation)
{
    EACH_ENTRY(entry, &store->items[aggregation->index])
    tally_free(&entry->tally);
}

void aggregates_truncate(struct aggregates *store, const struct aggregation *aggregation, int64_t keep)
{
    struct aggregate *aggregate = &store->items[aggregation->index];
    uint64_t kept = bucket_magnitude(keep);
    if (kept >= aggregate->entry_count)
        return;
    if (kept == 0) {
        free_entries(aggregate);
        make_chains(aggregate, 0);
        return;
    }
    SCOPED(arena_free) struct arena arena = {0};
    struct aggregations alone = {.items = (struct aggregation **)&aggregation, .count = 1};
    struct aggregate_table table = aggregates_join(store, &alone, &(struct options){.aggsortrev = keep > 0}, &arena);
    free(aggregate->chains);
    make_chains(aggregate, kept);
    for (size_t row = 0; row < table.row_count; row++) {
        struct entry *entry = (struct entry *)table.rows[row].cells[0].tally;
        if (row < kept)
            link_entry(aggregate, entry);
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
    return find_entry(&store->items[column->aggregation->index], like->key, like->key_size, like->hash);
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

struct aggregate_table aggregates_join(const struct aggregates *store, const struct aggregations *joined,
                                       const struct options *options, struct arena *arena)
{
    struct aggregate_table table = {
        .columns = ARENA_ARRAY(arena, struct aggregate_column, joined->count),
        .column_count = joined->count,
        .key_count = joined->items[0]->keys.count,
    };
    size_t most_rows = 0;
    for (size_t column = 0; column < joined->count; column++) {
        const struct aggregate *aggregate = &store->items[joined->items[column]->index];
        table.columns[column] = (struct aggregate_column){aggregate->aggregation, aggregate->divisor};
        most_rows += aggregate->entry_count;
    }
    table.rows = ARENA_ARRAY(arena, struct aggregate_row, most_rows);
    for (size_t column = 0; column < joined->count; column++) {
        EACH_ENTRY(entry, &store->items[joined->items[column]->index])
        add_row(store, &table, column, entry, arena);
    }
    aggregate_table_sort(&table, options);
    return table;
}

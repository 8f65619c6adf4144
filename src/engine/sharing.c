#include "engine/sharing.h"

#include "engine/layout.h"

enum { CACHE_LINE = 64, LARGE_TABLE = 1 << 16, SMALLEST_TO_KEEP_SLOTS = 1 << 14 };

static struct error *plan_table(const struct compilation *compilation, const struct variable_table *table,
                                struct slot_table *slots, uint64_t *end)
{
    uint64_t count = 0;
    bool has_keys = table->key_size > sizeof(struct rt_variable_key);
    slots->key_size = table->key_size;
    slots->value_size = table->holds_objects ? sizeof(struct rt_shared_word) : table->value_size;
    slots->shares_words = has_keys && slots->value_size == sizeof(struct rt_shared_word);
    slots->slot_size = sizeof(struct rt_slot) + table->key_size + slots->value_size;
    slots->cell_size = table->holds_objects ? sizeof(uint64_t) + table->value_size : 0;
    TRY(layout_table_capacity(compilation, table, slots->slot_size + slots->cell_size, &count));
    slots->start = *end + CACHE_LINE;
    slots->count = count;
    slots->window = smaller(count, RT_SLOT_WINDOW);
    slots->keeps_slots = !has_keys && table->value_size == sizeof(uint64_t) && count >= SMALLEST_TO_KEEP_SLOTS;
    slots->near_mask = has_keys && count >= LARGE_TABLE ? RT_SLOT_NEIGHBOURS - 1 : 0;
    slots->homes = count - larger(slots->window, slots->near_mask ? RT_SLOT_NEIGHBOURS + 1 : 0) + 1;
    slots->cells = slots->start + (count + RT_SLOT_WINDOW) * slots->slot_size;
    /* Each writer holds a second cell for a moment, and the search for a free one should be short. */
    slots->cell_count = table->holds_objects ? count + count / 4 + RT_LEVELS : 0;
    *end = align_up(slots->cells + (slots->cell_count + 2) * slots->cell_size, PAGE_BYTES);
    return NULL;
}

struct error *slot_area_plan(const struct compilation *compilation, const struct sharing *sharing, struct arena *arena,
                             struct slot_area *out)
{
    const struct storage *storage = &compilation->storage;
    const struct options *options = compilation->program->options;
    *out = (struct slot_area){ARENA_ARRAY(arena, struct slot_table, storage->tables.count)};
    if (sharing->has_speculations)
        out->size = align_up(options->nspec * (sizeof(struct rt_speculation) + options->specsize), PAGE_BYTES);
    for (size_t index = 0; index < storage->tables.count; index++)
        if (sharing->tables >> index & 1)
            TRY(plan_table(compilation, &storage->tables.items[index], &out->tables[index], &out->size));
    out->shared_size = out->size;
    for (size_t index = 0; index < storage->tables.count; index++)
        if (!(sharing->tables >> index & 1))
            TRY(plan_table(compilation, &storage->tables.items[index], &out->tables[index], &out->size));
    return NULL;
}

bool slot_table_constant(const struct slot_table *table, const char *name, uint64_t *value)
{
    const struct {
        const char *name;
        uint64_t value;
    } constants[] = {
        {"table_start", table->start},
        {"table_slot_size", table->slot_size},
        {"table_slot_count", table->count},
        {"table_homes", table->homes},
        {"table_window", table->window},
        {"table_near_mask", table->near_mask},
        {"table_key_size", table->key_size},
        {"table_slot_value_size", table->value_size},
        {"table_shares_words", table->shares_words},
        {"table_keeps_slots", table->keeps_slots},
        {"table_cells", table->cells},
        {"table_cell_count", table->cell_count},
        {"table_cell_size", table->cell_size},
    };
    for (size_t index = 0; index < COUNT_OF(constants); index++) {
        if (string_equals(constants[index].name, name)) {
            *value = constants[index].value;
            return true;
        }
    }
    return false;
}

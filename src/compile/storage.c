#include "compile/storage.h"

#include "probe/abi.h"
#include "probe/buckets.h"

#include <string.h>

enum {
    TABLE_LIMIT = 32, /* a program may use 64 maps and 256 functions */
    GLOBALS_LIMIT = 64 << 20,
    LOCALS_LIMIT = 4 << 20,
    DYNAMIC_LIMIT = 1 << 20,
    DENSE_BUCKETS = 256,
    SLOTS_LIMIT = 32 << 10,
};

/* Rounds up by at most a quarter, so that few tables serve many shapes. */
static uint32_t size_class(uint64_t size)
{
    uint64_t step = sizeof(uint64_t);
    while (8 * step < size)
        step *= 2;
    return align_up(larger(size, 1), step);
}

static uint32_t table_for(struct storage *storage, struct arena *arena, struct variable_table wanted)
{
    VECTOR_EACH(table, &storage->tables) {
        if (table->key_size == wanted.key_size && table->value_size == wanted.value_size &&
            table->holds_objects == wanted.holds_objects) {
            table->declared_size = smaller(table->declared_size, wanted.declared_size);
            table->has_thread_arrays |= wanted.has_thread_arrays;
            return table - storage->tables.items;
        }
    }
    VECTOR_PUSH(arena, &storage->tables, wanted);
    return storage->tables.count - 1;
}

static struct error *place_dynamic(struct storage *storage, struct arena *arena, const struct variable *variable)
{
    struct variable_storage *place = &storage->variables[variable->index];
    uint64_t keys = 0;
    VECTOR_EACH(key, &variable->keys)
        keys += align_up(key->size, sizeof(uint64_t));
    if (keys + place->size > DYNAMIC_LIMIT)
        return error_new("one value of %s and its keys take more than the limit of %d bytes", variable->name,
                         DYNAMIC_LIMIT);
    bool is_shared_word =
        variable->scope == SCOPE_GLOBAL && type_is_scalar(variable->type) && !variable_saves_copy(variable);
    place->table = table_for(storage, arena,
                             (struct variable_table){
                                 .key_size = size_class(sizeof(struct rt_variable_key) + keys),
                                 .value_size = is_shared_word ? sizeof(struct rt_shared_word) : size_class(place->size),
                                 .declared_size = larger(place->size + (keys ? keys + sizeof(uint64_t) : 0), 1),
                                 .has_thread_arrays = variable->scope == SCOPE_THREAD && keys,
                                 .holds_objects = variable->scope == SCOPE_GLOBAL && !is_shared_word,
                             });
    if (storage->tables.count > TABLE_LIMIT)
        return error_new("self-> variables and associative arrays come in more than the limit of %d sizes",
                         TABLE_LIMIT);
    return NULL;
}

static void plan_hidden_variables(struct storage *storage, const struct program *program, struct arena *arena)
{
    bool needed = program->needs & NEED_VIRTUAL_TIME;
    storage->has_thread_variables = needed;
    VECTOR_EACH(variable, &program->variables) {
        storage->has_thread_variables |= (*variable)->scope == SCOPE_THREAD;
        needed |= (*variable)->scope == SCOPE_THREAD && (*variable)->keys.count;
    }
    storage->has_arrays_variable = program->variables.count;
    storage->virtual_time_variable = program->variables.count + 1;
    if (needed)
        table_for(storage, arena,
                  (struct variable_table){sizeof(struct rt_variable_key), sizeof(uint64_t), sizeof(uint64_t)});
}

static struct error *plan_variables(struct storage *storage, const struct program *program, struct arena *arena)
{
    uint64_t globals = RT_CONTROL + sizeof(struct rt_control);
    uint64_t locals = sizeof(struct rt_scratch);
    storage->variables = ARENA_ARRAY(arena, struct variable_storage, program->variables.count);
    plan_hidden_variables(storage, program, arena);
    VECTOR_EACH(each, &program->variables) {
        const struct variable *variable = *each;
        struct variable_storage *place = &storage->variables[variable->index];
        place->size = type_size(variable->type) + (type_kind(variable->type) == TYPE_STRING);
        if (variable_saves_copy(variable))
            place->size = sizeof(struct rt_saved_pointer) + type_size(program->string_type);
        if (variable_is_dynamic(variable)) {
            TRY(place_dynamic(storage, arena, variable));
            continue;
        }
        uint64_t *end = variable->scope == SCOPE_GLOBAL ? &globals : &locals;
        place->offset = *end;
        *end += align_up(place->size, sizeof(uint64_t));
        if (globals > GLOBALS_LIMIT || locals > LOCALS_LIMIT)
            return error_new("with %s, variables are over the limit: %d bytes of globals, and %d of this-> variables",
                             variable->name, GLOBALS_LIMIT, LOCALS_LIMIT);
    }
    storage->locals_end = locals;
    storage->globals_end = globals;
    /* The globals have pages of their own, which two engines can share. */
    text_repeat(&storage->data, 0, align_up(globals, PAGE_BYTES));
    return NULL;
}

uint32_t histogram_bucket_count(const struct aggregation *aggregation)
{
    const int64_t *parameters = aggregation->parameters;
    switch (aggregation->function) {
    case AGGREGATE_QUANTIZE:
        return QUANTIZE_BUCKETS;
    case AGGREGATE_LQUANTIZE:
        return lquantize_bucket_count(parameters[0], parameters[1], parameters[2]);
    case AGGREGATE_LLQUANTIZE:
        return llquantize_bucket_count(parameters[0], parameters[1], parameters[2], parameters[3]);
    default:
        return 1;
    }
}

struct error *storage_plan(struct storage *storage, const struct program *program, struct arena *arena)
{
    if (program->aggregations.count > UINT16_MAX)
        return error_new("the script has more than the limit of %d aggregations", UINT16_MAX);
    storage->slots = ARENA_ARRAY(arena, struct slot_range, program->aggregations.count);
    VECTOR_EACH(aggregation, &program->aggregations) {
        uint32_t count = histogram_bucket_count(*aggregation);
        if ((*aggregation)->keys.count || count > DENSE_BUCKETS ||
            storage->slots_size + count * SLOT_SIZE > SLOTS_LIMIT)
            continue;
        storage->slots[(*aggregation)->index] = (struct slot_range){storage->slots_size, count};
        storage->slots_size += count * SLOT_SIZE;
    }
    return plan_variables(storage, program, arena);
}

void storage_free(struct storage *storage)
{
    text_free(&storage->data);
}

uint32_t storage_add(struct storage *storage, const void *bytes, size_t size)
{
    uint32_t offset = storage->data.length;
    text_append(&storage->data, bytes, size);
    text_repeat(&storage->data, 0, align_up(size, sizeof(uint64_t)) - size);
    return offset;
}

uint32_t storage_share(struct storage *storage, struct arena *arena, const void *bytes, size_t size)
{
    uint32_t **offset = (uint32_t **)table_slot(&storage->shared, arena, bytes, size);
    if (!*offset) {
        *offset = ARENA_NEW(arena, uint32_t);
        **offset = storage_add(storage, bytes, size);
    }
    return **offset;
}

uint32_t storage_string(struct storage *storage, struct arena *arena, const char *string, size_t longest)
{
    size_t length = strnlen(string, longest);
    return storage_share(storage, arena, string[length] ? arena_copy(arena, string, length) : string, length + 1);
}

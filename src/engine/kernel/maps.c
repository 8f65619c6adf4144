/* The engine's memory: three arrays that the tracer maps, and a hash map for each table of dynamic variables.
 * The kernel charges them to the tracer's cgroup, not to its limit on locked memory. */
#include "engine/kernel/state.h"

#include "lang/builtin.h"
#include "probe/notices.h"

#include <bpf/bpf.h>
#include <bpf/btf.h>
#include <errno.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

enum {
    ENTRY_OVERHEAD = 64, /* what the kernel keeps for each element of a hash map */
    SMALLEST_RESIZE = 64 << 10,
};

int maps_create_array(const char *name, uint64_t size, uint64_t count, int *map, uint8_t **mapping)
{
    LIBBPF_OPTS(bpf_map_create_opts, options, .map_flags = BPF_F_MMAPABLE);
    *map = bpf_map_create(BPF_MAP_TYPE_ARRAY, name, sizeof(uint32_t), size, count, &options);
    if (*map < 0)
        return errno;
    void *address = mmap(NULL, size * count, PROT_READ | PROT_WRITE, MAP_SHARED, *map, 0);
    if (address == MAP_FAILED) {
        descriptor_close(map);
        return errno;
    }
    *mapping = address;
    return 0;
}

struct resizable {
    const char *name, *option;
    uint64_t count;
    const uint64_t *size, *stride;
    void (*set_size)(struct layout *layout, uint64_t size);
};

/* Under bufresize=auto, halves the size until the kernel has the memory. */
static struct error *create_resizable(struct kernel_engine *engine, const struct resizable *array, int *map,
                                      uint8_t **mapping)
{
    uint64_t wanted = *array->size;
    int failure = 0;
    while ((failure = maps_create_array(array->name, *array->stride, array->count, map, mapping))) {
        bool lacks_memory = failure == ENOMEM || failure == E2BIG;
        if (!lacks_memory)
            return kernel_refusal(failure, "cannot create a buffer in the kernel");
        if (!engine->options->bufresize || *array->size <= SMALLEST_RESIZE)
            return error_advise(error_system(failure, "cannot allocate %s=%llu for each CPU", array->option,
                                             (unsigned long long)*array->size),
                                "lower it");
        array->set_size(&engine->engine.layout, *array->size / 2);
    }
    if (*array->size != wanted)
        warn_user(&engine->setup.warner, "%s lowered to %llu, for lack of memory", array->option,
                  (unsigned long long)*array->size);
    return NULL;
}

static struct error *create_variable_maps(struct kernel_engine *engine)
{
    const struct compilation *compilation = engine->setup.plan->compilation;
    VECTOR_EACH(table, &compilation->storage.tables) {
        uint64_t count = 0;
        TRY(layout_table_capacity(compilation, table, table->key_size + layout_entry_size(table) + ENTRY_OVERHEAD,
                                  &count));
        int map =
            bpf_map_create(BPF_MAP_TYPE_HASH, "fathom_values", table->key_size, layout_entry_size(table), count, NULL);
        if (map < 0)
            return error_advise(error_system(errno, "cannot allocate memory for dynamic variables"),
                                "lower dynvarsize");
        VECTOR_PUSH(&engine->arena, &engine->variable_maps, map);
    }
    return NULL;
}

static struct error *create_notices(struct kernel_engine *engine)
{
    if (!(engine->setup.plan->compilation->program->needs & NEED_USER_MAPPINGS))
        return NULL;
    uint8_t *mapping = NULL;
    int failure = maps_create_array("fathom_notices", sizeof(struct rt_notices), 1, &engine->notices_map, &mapping);
    if (failure)
        return kernel_refusal(failure, "cannot create a BPF map");
    engine->engine.notices = (struct rt_notices *)mapping;
    engine->engine.wakeups = bpf_map_create(BPF_MAP_TYPE_RINGBUF, "fathom_wakeups", 0, 0, PAGE_BYTES, NULL);
    return engine->engine.wakeups < 0 ? kernel_refusal(errno, "cannot create a BPF ring buffer") : NULL;
}

struct error *maps_create(struct kernel_engine *engine)
{
    struct engine *base = &engine->engine;
    struct layout *layout = &base->layout;
    int failure = maps_create_array("fathom_memory", layout->memory_size, 1, &engine->memory_map, &base->memory);
    if (failure)
        return kernel_refusal(failure, "cannot create a BPF map");
    base->control = (struct rt_control *)(base->memory + RT_CONTROL);
    layout_initialize(layout, engine->setup.plan, base->memory);

    const struct resizable buffers = {"fathom_buffers",       "bufsize",
                                      layout->lane_count,     &layout->buffer_size,
                                      &layout->buffer_stride, layout_set_buffers};
    const struct resizable tables = {"fathom_tables",        "aggsize",
                                     2 * layout->lane_count, &layout->table_size,
                                     &layout->table_stride,  layout_set_tables};
    TRY(create_resizable(engine, &buffers, &engine->buffers_map, &base->buffers));
    TRY(create_resizable(engine, &tables, &engine->tables_map, &base->tables));
    TRY(create_notices(engine));
    return create_variable_maps(engine);
}

/* The kernel frees a thread's value with the thread. It wants BTF for such a map. */
struct error *maps_create_call_states(struct kernel_engine *engine)
{
    struct btf *types = btf__new_empty();
    if (!types)
        memory_exhausted();
    int key = btf__add_int(types, "int", sizeof(int), BTF_INT_SIGNED);
    int value = btf__add_int(types, "long", sizeof(long), BTF_INT_SIGNED);
    int map = btf__load_into_kernel(types);
    if (map == 0) {
        LIBBPF_OPTS(bpf_map_create_opts, options, .btf_fd = btf__fd(types), .btf_key_type_id = key,
                    .btf_value_type_id = value, .map_flags = BPF_F_NO_PREALLOC);
        map = bpf_map_create(BPF_MAP_TYPE_TASK_STORAGE, "fathom_calls", sizeof(int), sizeof(long), 0, &options);
    }
    btf__free(types);
    if (map < 0)
        return kernel_refusal(-map, "cannot create a BPF map");
    engine->call_states_map = map;
    return NULL;
}

void maps_destroy(struct kernel_engine *engine)
{
    const struct engine *base = &engine->engine;
    if (base->memory)
        munmap(base->memory, base->layout.memory_size);
    if (base->buffers)
        munmap(base->buffers, base->layout.buffer_stride * base->layout.lane_count);
    if (base->tables)
        munmap(base->tables, base->layout.table_stride * 2 * base->layout.lane_count);
    if (base->notices)
        munmap(base->notices, sizeof *base->notices);
    descriptor_close(&engine->notices_map);
    descriptor_close(&engine->engine.wakeups);
    descriptor_close(&engine->memory_map);
    descriptor_close(&engine->shared.map);
    descriptor_close(&engine->buffers_map);
    descriptor_close(&engine->tables_map);
    descriptor_close(&engine->call_states_map);
    VECTOR_EACH(map, &engine->variable_maps)
        close(*map);
}

/* A walk starts over when its key is deleted under it, so it is cut off after one table's worth of steps. */
void maps_count_values(const struct kernel_engine *engine, uint64_t *counts)
{
    const struct storage *storage = &engine->setup.plan->compilation->storage;
    for (size_t index = 0; index < engine->variable_maps.count; index++) {
        int map = engine->variable_maps.items[index];
        struct bpf_map_info info = {0};
        if (bpf_obj_get_info_by_fd(map, &info, &(uint32_t){sizeof info}) != 0)
            continue;
        SCOPED(memory_release) struct rt_variable_key *key = memory_allocate(1, info.key_size);
        for (uint32_t step = 0; step < info.max_entries && bpf_map_get_next_key(map, step ? key : NULL, key) == 0;
             step++)
            if (key->variable <= storage->virtual_time_variable)
                counts[key->variable]++;
    }
}

/* Returns whether the table has more. */
static bool free_some_ended(struct kernel_engine *engine)
{
    enum { KEYS_AT_ONCE = 1024 };
    struct ended_search *search = &engine->ended_search;
    const struct variable_table *table = &engine->setup.plan->compilation->storage.tables.items[search->table];
    int map = engine->variable_maps.items[search->table];
    SCOPED(memory_release) uint8_t *keys = memory_allocate(KEYS_AT_ONCE, table->key_size);
    SCOPED(memory_release) uint8_t *values = memory_allocate(KEYS_AT_ONCE, layout_entry_size(table));
    uint32_t count = KEYS_AT_ONCE;
    uint64_t next = 0;
    int failure =
        bpf_map_lookup_batch(map, search->position ? &search->position : NULL, &next, keys, values, &count, NULL);
    search->position = next;
    for (size_t index = 0; (!failure || failure == -ENOENT) && index < count; index++)
        if (ended_search_finds(search, &engine->setup, (void *)(keys + index * table->key_size)))
            bpf_map_delete_elem(map, keys + index * table->key_size);
    return !failure;
}

void maps_free_ended(struct kernel_engine *engine)
{
    struct ended_search *search = &engine->ended_search;
    for (bool has_more = ended_search_resume(search, &engine->setup); has_more && ended_search_has_time(search);)
        has_more = free_some_ended(engine) || ended_search_next_table(search, &engine->setup);
}

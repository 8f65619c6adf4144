#include "trace/stacks/unwind_tables.h"

#include "base/clock.h"
#include "consume/quiescence.h"
#include "image/unwind/debug_frame.h"
#include "image/unwind/eh_frame.h"
#include "image/unwind/unwind_table.h"
#include "managed/runtimes.h"
#include "probe/stacks.h"
#include "target/symbols/module_debug_info.h"

#include <stdlib.h>

enum { MOST_AT_START = 96 << 20, CHUNK_SIZE = 1 << RT_CHUNK_BITS, FILES = RT_FILE_SETS * RT_FILE_WAYS };

/* Room that is used up sooner than this is too small for the code that is running. */
#define SHORTEST_USE (5 * SECOND)
#define PATIENCE (100 * MILLISECOND)

_Static_assert((int)UNWIND_KIND_GO_SUSPENDED == RT_UNWIND_GO_SUSPENDED && (int)SAVED_LOST == RT_SAVED_LOST &&
                   (int)RETURN_ON_STACK == RT_RETURN_ON_STACK &&
                   sizeof(struct unwind_rule) == sizeof(struct rt_unwind_rule),
               "the runtime mirrors the image's rules");

/* The tracer's copy of an rt_unwind_table. */
struct known_table {
    uint32_t offset;
    struct rt_unwind_table *table;
};

struct unwind_tables {
    const struct shared_tables *shared;
    struct managed_codes *managed; /* or NULL */
    struct warner warner;
    struct room room;
    bool is_full, has_told;
    uint64_t emptied;
    struct table by_digest, rules; /* where each has been put */
    struct arena arena;
    struct rt_file files[FILES];
    unsigned evictions;
};

struct unwind_tables *unwind_tables_create(const struct shared_tables *shared, struct managed_codes *managed,
                                           struct warner warner)
{
    struct unwind_tables *tables = memory_allocate(1, sizeof *tables);
    tables->shared = shared;
    tables->managed = managed;
    tables->warner = warner;
    tables->room.start = shared->storage->data.length;
    return tables;
}

void unwind_tables_reserve(struct unwind_tables *tables, size_t size)
{
    struct room room = shared_tables_reserve(tables->shared, size);
    tables->room = (struct room){tables->room.start, room.next, room.end};
    tables->is_full = false;
}

void unwind_tables_destroy(struct unwind_tables *tables)
{
    arena_free(&tables->arena);
    free(tables);
}

/* Gives 0 when there is no room. */
static uint32_t put(struct unwind_tables *tables, const void *bytes, size_t size)
{
    struct storage *storage = tables->shared->storage;
    uint32_t offset = 0;
    if (tables->room.end)
        offset = shared_tables_put(tables->shared, &tables->room, bytes, size);
    else if (storage->data.length + size <= MOST_AT_START)
        offset = storage_add(storage, bytes, size);
    tables->is_full |= !offset;
    return offset;
}

static uint32_t place_rule(struct unwind_tables *tables, const struct unwind_rule *rule)
{
    if (rule->kind == UNWIND_KIND_NONE)
        return RT_NO_RULE;
    uint32_t **offset = (uint32_t **)table_slot(&tables->rules, &tables->arena, rule, sizeof *rule);
    if (!*offset)
        *offset = ARENA_NEW(&tables->arena, uint32_t);
    return **offset = **offset ?: put(tables, rule, sizeof *rule);
}

/* Appends the rows for what a segment has of a chunk. Offsets are the file's own. */
static void add_rows(struct unwind_tables *tables, const struct code_file *file, const struct segment *segment,
                     uint64_t start, struct text *chunk)
{
    uint64_t end = smaller(start + CHUNK_SIZE, segment->offset + segment->file_size);
    start = larger(start, segment->offset);
    if (!segment->executable || start >= end)
        return;
    SCOPED(arena_free) struct arena arena = {0};
    uint64_t shift = segment->address - segment->offset;
    struct unwind_rows rows =
        unwind_table_make(file->module.image, (struct code_range){start + shift, end + shift}, &arena);
    VECTOR_EACH(row, &rows) {
        struct rt_unwind_row packed = {row->address - shift - file->base, place_rule(tables, &row->rule)};
        text_append(chunk, &packed, sizeof packed);
    }
}

/* Returns whether it made one. */
static bool make_chunk(struct unwind_tables *tables, const struct code_file *file, struct known_table *known,
                       uint64_t index)
{
    if (index >= known->table->count || known->table->chunks[index] || tables->is_full)
        return false;
    SCOPED(text_free) struct text bytes = {0};
    text_repeat(&bytes, 0, sizeof(struct rt_unwind_chunk));
    text_append(&bytes, &(struct rt_unwind_row){index * CHUNK_SIZE, RT_NO_RULE}, sizeof(struct rt_unwind_row));
    VECTOR_EACH(segment, elf_image_segments(file->module.image))
        add_rows(tables, file, segment, file->base + index * CHUNK_SIZE, &bytes);
    struct rt_unwind_chunk *chunk = (struct rt_unwind_chunk *)bytes.bytes;
    chunk->count = (bytes.length - sizeof *chunk) / sizeof *chunk->rows;
    uint32_t offset = known->table->chunks[index] = tables->is_full ? 0 : put(tables, chunk, bytes.length);
    shared_tables_write(tables->shared, known->offset + sizeof *known->table + index * sizeof offset, &offset,
                        sizeof offset);
    return offset;
}

/* A process that waits for its table must not wait for debuginfod. */
static bool has_rules(struct unwind_tables *tables, struct code_file *file)
{
    struct elf_image *image = code_file_read(file);
    if (image) {
        bool may_fetch = !shared_tables_reach_processes(tables->shared) && eh_frame_is_scant(image);
        module_find_debug_frame(&file->module, may_fetch, &tables->warner);
    }
    return image && unwind_table_exists(image);
}

/* Files that unwind alike share a table. The digest does not cover Go's rules. */
static struct known_table *table_of(struct unwind_tables *tables, struct code_file *file)
{
    struct elf_image *image = file->module.image;
    uint64_t key[] = {frames_digest(image), file->base,
                      elf_image_is_go(image) ? file->identity : debug_frame_digest(image),
                      managed_codes_add_file(tables->managed, &file->module)};
    uint64_t end = file->base;
    VECTOR_EACH(segment, elf_image_segments(file->module.image)) {
        end = segment->executable ? larger(end, segment->offset + segment->file_size) : end;
        key[2] = rt_stack_hash(key[2], segment->executable ? segment->address - segment->offset : 0);
    }
    struct known_table *known = table_find(&tables->by_digest, key, sizeof key);
    file->is_runtime = key[3] || (known ? known->table->has_jit : managed_jit_in(&file->module) != NULL);
    const struct managed_runtime *runtime = file->is_runtime && !key[3] ? managed_jit_in(&file->module) : NULL;
    file->has_steps = runtime && runtime->jit->find_step;
    file->generates_all = runtime && runtime->jit->generates_all;
    if (known || tables->is_full)
        return known;
    uint32_t count = (smaller(end - file->base, UINT32_MAX) + CHUNK_SIZE - 1) / CHUNK_SIZE;
    size_t size = align_up(sizeof(struct rt_unwind_table) + count * sizeof(uint32_t), sizeof(uint64_t));
    struct known_table made = {.table = arena_allocate(&tables->arena, 1, size)};
    made.table->count = count;
    made.table->interpreter = key[3];
    made.table->has_jit = file->is_runtime && !key[3];
    made.offset = put(tables, made.table, size);
    if (!made.offset)
        return NULL;
    return *table_slot(&tables->by_digest, &tables->arena, key, sizeof key) =
               arena_copy(&tables->arena, &made, sizeof made);
}

static void tell_full(struct unwind_tables *tables)
{
    if (!tables->has_told)
        warn_user(&tables->warner, "no room for more unwind tables, so stacks may be cut short; raise unwindsize");
    tables->has_told = true;
}

uint32_t unwind_tables_make_whole(struct unwind_tables *tables, struct code_file *file)
{
    if (!has_rules(tables, file))
        return RT_NO_TABLE;
    struct known_table *known = table_of(tables, file);
    bool is_whole = known != NULL;
    for (uint32_t index = 0; is_whole && index < known->table->count; index++)
        is_whole = known->table->chunks[index] || make_chunk(tables, file, known, index);
    if (!is_whole && shared_tables_reach_processes(tables->shared))
        tell_full(tables);
    return is_whole ? known->offset : RT_NO_TABLE;
}

static void set_entry(struct unwind_tables *tables, struct rt_file *entry, struct rt_file value)
{
    size_t offset = offsetof(struct rt_stacks, files) + sizeof *entry * (entry - tables->files);
    if (entry->key != value.key)
        shared_tables_set(tables->shared, offset + offsetof(struct rt_file, key), 0, true);
    shared_tables_set(tables->shared, offset + offsetof(struct rt_file, table), value.table, true);
    shared_tables_set(tables->shared, offset + offsetof(struct rt_file, key), value.key, true);
    *entry = value;
}

static struct rt_file *find_entry(struct unwind_tables *tables, uint64_t key, uint64_t wanted)
{
    struct rt_file *set = &tables->files[key % RT_FILE_SETS * RT_FILE_WAYS];
    for (struct rt_file *entry = set; entry < set + RT_FILE_WAYS; entry++)
        if (entry->key == wanted)
            return entry;
    return NULL;
}

/* Most files that a process maps are in no stack, so one is not read for this. */
static uint64_t table_to_offer(struct unwind_tables *tables, struct code_file *file)
{
    if (file->is_not_elf)
        return RT_NO_MAPPING;
    if (file->module.image && !file->is_read)
        return RT_NOT_YET;
    if (!has_rules(tables, file))
        return RT_NO_TABLE;
    const struct known_table *known = table_of(tables, file);
    return known ? known->offset : RT_NOT_YET;
}

void unwind_tables_offer(struct unwind_tables *tables, struct code_file *file)
{
    if (file->is_withdrawn)
        return;
    uint64_t key = file->key;
    struct rt_file *entry = find_entry(tables, key, key) ?: find_entry(tables, key, 0);
    if (!entry)
        entry = &tables->files[key % RT_FILE_SETS * RT_FILE_WAYS + tables->evictions++ % RT_FILE_WAYS];
    set_entry(tables, entry, (struct rt_file){key, table_to_offer(tables, file)});
}

void unwind_tables_withdraw(struct unwind_tables *tables, const struct code_file *file)
{
    struct rt_file *entry = find_entry(tables, file->key, file->key);
    if (entry)
        set_entry(tables, entry, (struct rt_file){0});
}

bool unwind_tables_make_part(struct unwind_tables *tables, struct code_file *file, uint64_t offset)
{
    struct known_table *known = has_rules(tables, file) ? table_of(tables, file) : NULL;
    bool is_new = known && make_chunk(tables, file, known, offset / CHUNK_SIZE);
    unwind_tables_offer(tables, file);
    return is_new;
}

bool unwind_tables_make_more(struct unwind_tables *tables, struct code_file *file, uint64_t deadline)
{
    struct known_table *known = has_rules(tables, file) ? table_of(tables, file) : NULL;
    for (uint32_t index = 0; known && index < known->table->count; index++)
        if (make_chunk(tables, file, known, index) && clock_now() > deadline)
            return true;
    return false;
}

bool unwind_tables_are_full(const struct unwind_tables *tables)
{
    return tables->is_full;
}

void unwind_tables_review(struct unwind_tables *tables)
{
    if (!tables->is_full)
        return;
    if (shared_tables_reach_processes(tables->shared) ||
        (tables->emptied && clock_now() - tables->emptied < SHORTEST_USE)) {
        tell_full(tables);
        return;
    }
    for (struct rt_file *entry = tables->files; entry < tables->files + FILES; entry++)
        if (entry->table > RT_NO_RULE)
            set_entry(tables, entry, (struct rt_file){entry->key, RT_NOT_YET});
    SCOPED(firing_wait_free) struct firing_wait wait = {0};
    if (!await_firings(&wait, tables->shared->engines, PATIENCE))
        return;
    tables->by_digest = tables->rules = (struct table){0};
    arena_free(&tables->arena);
    tables->room.next = tables->room.start;
    tables->is_full = false;
    tables->emptied = clock_now();
}

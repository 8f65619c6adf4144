/* Making the maps is the largest part of an attach, so two threads share it. Each takes whole files, and touches
 * nothing but a file's own image and entry. */
#include "engine/process/patch/code_map_cache.h"

#include "arch/decoder.h"
#include "base/thread.h"
#include "engine/patched/locks.h"
#include "engine/process/patch/sweep.h"

#include <string.h>

struct code_map_cache_entry {
    struct elf_image *image;
    struct arena arena;
    struct wanted_addresses wanted;
    struct code_map map;
    struct error *error;
    bool is_taken;
};

void code_map_cache_end_turns(struct code_map_cache *code_map_cache)
{
    VECTOR_EACH(image, &code_map_cache->turns)
        end_file_turn(*image, TURN_OF_PATCHES);
    code_map_cache->turns.count = 0;
}

void code_map_cache_free(struct code_map_cache *code_map_cache)
{
    code_map_cache_end_turns(code_map_cache);
    void *each = NULL;
    for (size_t position = 0; table_next(&code_map_cache->maps, &position, &each);) {
        struct code_map_cache_entry *entry = each;
        elf_image_close(entry->image);
        arena_free(&entry->arena);
        error_free(entry->error);
    }
    arena_free(&code_map_cache->arena);
}

static struct code_map_cache_entry *entry_for(struct code_map_cache *code_map_cache, struct elf_image *image)
{
    void **slot = table_slot(&code_map_cache->maps, &code_map_cache->arena, &image, sizeof(void *));
    if (!*slot) {
        *slot = arena_copy(&code_map_cache->arena, &(struct code_map_cache_entry){elf_image_share(image)},
                           sizeof(struct code_map_cache_entry));
        code_map_cache->unmade++;
    }
    return *slot;
}

void code_map_cache_expect(struct code_map_cache *code_map_cache, struct elf_image *image, uint64_t address)
{
    struct code_map_cache_entry *entry = entry_for(code_map_cache, image);
    if (entry->error || code_ranges_hold(&entry->map.usable, address))
        return;
    VECTOR_PUSH(&entry->arena, &entry->wanted, address);
    code_map_cache->unmade += entry->is_taken;
    entry->is_taken = false;
}

static void make_maps(void *context)
{
    const struct code_map_cache *code_map_cache = context;
    void *each = NULL;
    for (size_t position = 0; table_next(&code_map_cache->maps, &position, &each);) {
        struct code_map_cache_entry *entry = each;
        if (!__atomic_exchange_n(&entry->is_taken, true, __ATOMIC_RELAXED))
            entry->error = code_map_create(entry->image, &entry->wanted, &entry->arena, &entry->map);
    }
}

static void *help(void *code_map_cache)
{
    decoder_work_apart(make_maps, code_map_cache);
    return NULL;
}

struct error *code_map_cache_find(struct code_map_cache *code_map_cache, struct elf_image *image, struct arena *arena,
                                  struct code_map *out)
{
    const struct code_map_cache_entry *entry = entry_for(code_map_cache, image);
    pthread_t helper;
    bool has_helper = code_map_cache->unmade > 1 && thread_start(&helper, 0, help, code_map_cache) == 0;
    make_maps(code_map_cache);
    if (has_helper)
        pthread_join(helper, NULL);
    code_map_cache->unmade = 0;
    if (entry->error)
        return error_new("%s", entry->error->message);
    take_file_turn(image, TURN_OF_PATCHES);
    VECTOR_PUSH(&code_map_cache->arena, &code_map_cache->turns, image);
    *out = entry->map;
    out->marks = arena_allocate(arena, out->end - out->start, 1);
    VECTOR_EACH(range, &out->pages)
        memcpy(out->marks + (range->start - out->start), entry->map.marks + (range->start - out->start),
               range->end - range->start);
    return NULL;
}

/* Making the maps is the largest part of an attach, so two threads share it. Each takes whole files, and touches
 * nothing but a file's own image and entry. */
#include "engine/process/atlas.h"

#include "base/thread.h"

struct atlas_entry {
    struct elf_image *image;
    struct arena arena;
    struct code_map map;
    struct error *error;
    bool is_taken;
};

void atlas_free(struct atlas *atlas)
{
    void *each = NULL;
    for (size_t position = 0; table_next(&atlas->maps, &position, &each);) {
        struct atlas_entry *entry = each;
        elf_image_close(entry->image);
        arena_free(&entry->arena);
        error_free(entry->error);
    }
    arena_free(&atlas->arena);
}

static struct atlas_entry *entry_for(struct atlas *atlas, struct elf_image *image)
{
    void **slot = table_slot(&atlas->maps, &atlas->arena, &image, sizeof(void *));
    if (!*slot) {
        *slot = arena_copy(&atlas->arena, &(struct atlas_entry){elf_image_share(image)}, sizeof(struct atlas_entry));
        atlas->unmade++;
    }
    return *slot;
}

void atlas_expect(struct atlas *atlas, struct elf_image *image)
{
    entry_for(atlas, image);
}

static void make_maps(void *context)
{
    const struct atlas *atlas = context;
    void *each = NULL;
    for (size_t position = 0; table_next(&atlas->maps, &position, &each);) {
        struct atlas_entry *entry = each;
        if (!__atomic_exchange_n(&entry->is_taken, true, __ATOMIC_RELAXED))
            entry->error = code_map_create(entry->image, &entry->arena, &entry->map);
    }
}

static void *help(void *atlas)
{
    x86_work_apart(make_maps, atlas);
    return NULL;
}

struct error *atlas_find(struct atlas *atlas, struct elf_image *image, struct arena *arena, struct code_map *out)
{
    const struct atlas_entry *entry = entry_for(atlas, image);
    pthread_t helper;
    bool has_helper = atlas->unmade > 1 && thread_start(&helper, 0, help, atlas) == 0;
    make_maps(atlas);
    if (has_helper)
        pthread_join(helper, NULL);
    atlas->unmade = 0;
    if (entry->error)
        return error_new("%s", entry->error->message);
    *out = entry->map;
    out->marks = arena_copy(arena, out->marks, out->end - out->start);
    return NULL;
}

#include "engine/probed_files.h"

#include "image/elf/elf_image.h"
#include "target/process/region.h"

#include <stdlib.h>
#include <sys/stat.h>

enum { MANY_DELETED = 32 };

struct probed_file *probed_files_add(struct probed_files *files, const struct late_matcher *matcher,
                                     struct set_file file)
{
    struct probed_file *added = memory_allocate(1, sizeof *added);
    struct arena *arena = &added->arena;
    added->module = *file.module;
    added->module.image = elf_image_share(file.module->image);
    added->module.path = arena_string(arena, file.module->path);
    added->module.name = arena_string(arena, file.module->name);
    added->module.target_fs = NULL;
    const char *path = arena_format(arena, "/proc/self/fd/%d", elf_image_descriptor(added->module.image));
    added->site_file = (struct site_file){file.set, &added->module, path, added->module.name};
    VECTOR_PUSH(&files->arena, files, added);
    if (matcher)
        matcher->match(matcher->context, file, &added->site_file, arena, &added->instructions);
    return added;
}

struct probed_file *probed_files_find(const struct probed_files *files, const struct process_set *set,
                                      const struct elf_image *image)
{
    VECTOR_EACH(file, files)
        if ((*file)->module.image == image && (*file)->site_file.set == set)
            return *file;
    return NULL;
}

void probed_files_start(struct probed_files *files, const struct process_set_list *sets,
                        const struct probed_instructions *instructions)
{
    VECTOR_EACH(set, sets)
        VECTOR_EACH(file, &(*set)->files)
            if (file->module->image)
                probed_files_add(files, NULL, *file);
    for (size_t first = 0, end = 0; first < instructions->count; first = end) {
        const struct site_file *file = instructions->items[first].site->file;
        while (end < instructions->count && instructions->items[end].site->file == file)
            end++;
        probed_files_find(files, file->set, file->module->image)->instructions =
            (struct probed_instructions){instructions->items + first, end - first, end - first};
    }
}

void probed_files_remove(struct probed_files *files, struct probed_file *file)
{
    size_t index = files->count - 1;
    while (files->items[index] != file)
        index--;
    files->items[index] = files->items[--files->count];
    elf_image_close(file->module.image);
    arena_free(&file->arena);
    free(file);
}

void probed_files_free(struct probed_files *files)
{
    while (files->count)
        probed_files_remove(files, files->items[files->count - 1]);
    arena_free(&files->arena);
}

static void add_mapped_inodes(const struct process_set *set, struct arena *arena, struct table *inodes)
{
    struct ids members = process_set_members(set, arena);
    VECTOR_EACH(id, &members) {
        SCOPED(arena_free) struct arena temporary = {0};
        SCOPED(descriptor_close) int directory = procfs_open_thread(*id);
        struct regions regions = {0};
        error_free(regions_read(directory, false, &temporary, &regions));
        VECTOR_EACH(region, &regions)
            *table_slot(inodes, arena, &region->inode, sizeof region->inode) = inodes;
    }
}

struct probed_files probed_files_find_dead(const struct probed_files *files, struct arena *arena)
{
    struct probed_files deleted = {0};
    VECTOR_EACH(file, files) {
        struct stat status;
        if (fstat(elf_image_descriptor((*file)->module.image), &status) == 0 && !status.st_nlink)
            VECTOR_PUSH(arena, &deleted, *file);
    }
    struct probed_files dead = {0};
    struct table searched = {0};
    struct table inodes = {0};
    for (size_t index = 0; deleted.count >= MANY_DELETED && index < deleted.count; index++) {
        struct probed_file *file = deleted.items[index];
        void **slot = table_slot(&searched, arena, &file->site_file.set, sizeof(void *));
        if (!*slot) {
            *slot = file;
            add_mapped_inodes(file->site_file.set, arena, &inodes);
        }
        if (!table_find(&inodes, &file->module.inode, sizeof file->module.inode))
            VECTOR_PUSH(arena, &dead, file);
    }
    return dead;
}

#include "target/sets/process_sets.h"

#include "base/clock.h"
#include "base/file.h"
#include "image/elf/elf_image.h"
#include "target/process/region.h"
#include "target/space.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

enum { MOST_SEEN = 1 << 16 };

void process_sets_free(struct process_sets *sets)
{
    VECTOR_EACH(file, &sets->named)
        elf_image_close(file->module->image);
    target_fs_close(&sets->own_fs);
    arena_free(&sets->seen_arena);
    arena_free(&sets->arena);
}

/* A file that is written over keeps its inode, and a new one can get that of one that has been deleted. */
#define SEEN_KEY(set, file)                                                                                            \
    {                                                                                                                  \
        (uintptr_t)(set), (file)->st_ino, (file)->st_dev, (file)->st_size, nanoseconds_of((file)->st_ctim)             \
    }

void process_sets_note_file(struct process_sets *sets, const struct process_set *set, const struct stat *file)
{
    const uint64_t key[] = SEEN_KEY(set, file);
    if (sets->seen.count > MOST_SEEN) {
        arena_free(&sets->seen_arena);
        sets->seen = (struct table){0};
    }
    *table_slot(&sets->seen, &sets->seen_arena, key, sizeof key) = sets;
    *table_slot(&sets->seen, &sets->seen_arena, key, 2 * sizeof *key) = sets;
}

bool process_sets_have_seen(const struct process_sets *sets, const struct process_set *set, const struct stat *file)
{
    const uint64_t key[] = SEEN_KEY(set, file);
    return table_find(&sets->seen, key, sizeof key);
}

bool process_sets_have_seen_inode(const struct process_sets *sets, const struct process_set *set, uint64_t inode)
{
    const uint64_t key[] = {(uintptr_t)set, inode};
    return table_find(&sets->seen, key, sizeof key);
}

/* Only root can use map_files. A file that cannot be found otherwise is known by its inode alone. */
bool process_sets_have_new_files(const struct process_sets *sets, const struct process_set *set, int directory)
{
    SCOPED(arena_free) struct arena arena = {0};
    SCOPED(procfs_release_living) struct living living = procfs_find_living(directory);
    struct regions regions = {0};
    error_free(regions_read(directory, false, &arena, &regions));
    VECTOR_EACH(region, &regions) {
        struct stat file;
        if (!region_is_code_of_file(region))
            continue;
        const char *link = arena_format(&arena, "map_files/%" PRIx64 "-%" PRIx64, region->start, region->end);
        bool is_found = fstatat(living.directory, link, &file, 0) == 0 ||
                        (stat(region->path, &file) == 0 && file.st_ino == region->inode);
        if (is_found ? !process_sets_have_seen(sets, set, &file)
                     : !process_sets_have_seen_inode(sets, set, region->inode))
            return true;
    }
    return false;
}

static void note_module(struct process_sets *sets, const struct process_set *set, const struct module *module)
{
    struct stat status = {.st_ino = module->inode};
    if (module->image)
        fstat(elf_image_descriptor(module->image), &status);
    process_sets_note_file(sets, set, &status);
}

void process_sets_note_files(struct process_sets *sets, const struct process_set *set, struct process *process)
{
    VECTOR_EACH(module, space_modules(process_space(process)))
        note_module(sets, set, *module);
}

/* A file that could not be opened is known by its inode. */
static void add_file(struct process_sets *sets, struct process_set *set, struct table *known, struct arena *temporary,
                     struct set_file file)
{
    const struct module *module = file.module;
    const uint64_t key[] = {(uintptr_t)module->image, module->image ? 0 : module->inode};
    void **slot = table_slot(known, temporary, key, sizeof key);
    file.set = set;
    if (!*slot && !module->is_vdso) {
        VECTOR_PUSH(&sets->arena, &set->files, file);
        note_module(sets, set, module);
    }
    *slot = set;
}

void process_sets_pass_over(struct process_sets *sets, pid_t id, struct error *error)
{
    if (error && (error->number == EACCES || error->number == EPERM))
        *table_slot(&sets->barred, &sets->arena, &id, sizeof id) = sets;
    error_free(error);
}

/* Opening a process costs far more than reading its list of mappings, and most have nothing new. */
static struct error *open_if_new(struct process_sets *sets, pid_t id, struct table *mapped, struct arena *temporary,
                                 struct process **out)
{
    SCOPED(arena_free) struct arena arena = {0};
    SCOPED(descriptor_close) int directory = procfs_open_thread(id);
    struct regions regions = {0};
    TRY(regions_read(directory, false, &arena, &regions));
    bool is_new = false;
    VECTOR_EACH(region, &regions) {
        const uint64_t key[] = {region->device, region->inode};
        is_new |= region_is_code_of_file(region) && !table_find(mapped, key, sizeof key);
    }
    if (!is_new)
        return NULL;
    TRY(processes_open(sets->processes, id, out));
    VECTOR_EACH(region, &regions) {
        const uint64_t key[] = {region->device, region->inode};
        if (region_is_code_of_file(region))
            *table_slot(mapped, temporary, key, sizeof key) = sets;
    }
    return NULL;
}

static void find_files(struct process_sets *sets, struct process_set *set)
{
    SCOPED(arena_free) struct arena temporary = {0};
    struct table mapped = {0};
    struct table known = {0};
    struct ids members = process_set_members(set, &temporary);
    set->first_count = members.count;
    VECTOR_EACH(id, &members) {
        struct process *process = *id == set->root ? processes_find(sets->processes, *id) : NULL;
        if (!process)
            process_sets_pass_over(sets, *id, open_if_new(sets, *id, &mapped, &temporary, &process));
        if (process)
            VECTOR_EACH(module, space_modules(process_space(process)))
                add_file(sets, set, &known, &temporary, (struct set_file){set, process, *module});
    }
    if (!set->root)
        VECTOR_EACH(file, &sets->named)
            add_file(sets, set, &known, &temporary, *file);
}

static struct process_set *set_for(struct process_sets *sets, pid_t root, bool has_descendants)
{
    VECTOR_EACH(set, &sets->all)
        if ((*set)->root == root && (*set)->has_descendants == has_descendants)
            return *set;
    struct process_set *set = ARENA_NEW(&sets->arena, struct process_set);
    if (root && has_descendants)
        VECTOR_PUSH(&sets->arena, &sets->roots, root);
    *set = (struct process_set){root, has_descendants, &sets->selector, &sets->roots, sets->roots.count};
    VECTOR_PUSH(&sets->arena, &sets->all, set);
    find_files(sets, set);
    return set;
}

struct error *process_sets_rooted(struct process_sets *sets, pid_t root, bool has_descendants, struct process_set **out)
{
    TRY(processes_open(sets->processes, root, &(struct process *){NULL}));
    *out = set_for(sets, root, has_descendants);
    return NULL;
}

struct error *process_sets_selected(struct process_sets *sets, struct process_set **out)
{
    TRY(error_prefix(procfs_check_ids(), "cannot look for processes"));
    *out = set_for(sets, 0, *sets->follows && selector_is_narrow(&sets->selector));
    return NULL;
}

const struct module *process_sets_open_file(struct process_sets *sets, const char *path, struct arena *arena)
{
    SCOPED(memory_release) char *whole_path = realpath(path, NULL);
    struct module module = {.target_fs = &sets->own_fs};
    struct stat status = {0};
    int file = file_open_regular(AT_FDCWD, path, 0);
    error_free(file < 0 ? NULL : elf_image_open(processes_pool(sets->processes), file, path, &module.image));
    if (!module.image)
        return NULL;
    SCOPED(descriptor_close) int directory = open("/proc/self", O_PATH | O_DIRECTORY | O_CLOEXEC);
    procfs_follow_target_fs(directory, &sets->own_fs);
    fstat(elf_image_descriptor(module.image), &status);
    module.inode = status.st_ino;
    module.path = arena_string(arena, whole_path ?: path);
    module.name = basename(module.path);
    module.is_program = elf_image_is_program(module.image);
    return arena_copy(arena, &module, sizeof module);
}

void process_sets_name_file(struct process_sets *sets, const char *path)
{
    const struct module *module = process_sets_open_file(sets, path, &sets->arena);
    if (module)
        VECTOR_PUSH(&sets->arena, &sets->named, (struct set_file){.module = module});
}

static bool is_in_other_set(const struct process_sets *sets, const struct process_set *all, struct process *process)
{
    VECTOR_EACH(set, &sets->all)
        VECTOR_EACH(file, &(*set)->files)
            if (*set != all && file->process == process)
                return true;
    return false;
}

static void trim(struct process_sets *sets, struct process_set *set,
                 bool (*is_used)(void *context, const struct set_file *file), void *context)
{
    size_t kept = 0;
    for (size_t first = 0, end = 0; first < set->files.count; first = end) {
        struct process *process = set->files.items[first].process;
        bool stays = !process || is_in_other_set(sets, set, process);
        for (; end < set->files.count && set->files.items[end].process == process; end++)
            stays |= is_used(context, &set->files.items[end]);
        if (stays)
            memmove(set->files.items + kept, set->files.items + first, (end - first) * sizeof(struct set_file));
        else
            processes_close(sets->processes, process);
        kept += stays ? end - first : 0;
    }
    set->files.count = kept;
}

void process_sets_trim(struct process_sets *sets, bool (*is_used)(void *context, const struct set_file *file),
                       void *context)
{
    VECTOR_EACH(set, &sets->all)
        if (process_set_is_all(*set))
            trim(sets, *set, is_used, context);
}

struct process_set_list process_sets_with(const struct process_set_list *sets, pid_t root, struct arena *arena)
{
    struct process_set_list found = {0};
    VECTOR_EACH(set, sets) {
        SCOPED(arena_free) struct arena temporary = {0};
        struct ids members = (*set)->root == root ? (struct ids){&root, 1} : process_set_members(*set, &temporary);
        VECTOR_EACH(id, &members)
            if (*id == root)
                VECTOR_PUSH(arena, &found, *set);
    }
    return found;
}

bool process_sets_are_many(const struct process_sets *sets)
{
    VECTOR_EACH(set, &sets->all)
        if (!process_set_is_single(*set))
            return true;
    return selector_is_given(&sets->selector);
}

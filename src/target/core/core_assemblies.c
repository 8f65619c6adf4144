#include "target/core/core_assemblies.h"

#include "base/clock.h"
#include "base/order.h"
#include "base/target_fs.h"
#include "base/text.h"

#include <errno.h>
#include <sys/stat.h>
#include <unistd.h>

bool region_is_of_assembly(const struct region *region)
{
    return string_ends_with(region->path, ".dll") || string_ends_with(region->path, ".dll (deleted)");
}

/* The first page has the time or the hash of the build. Fathom's cores have that page, and the kernel's do not. */
static const char *find_difference(const struct core_assemblies *assemblies, const struct region *mapping, int file,
                                   bool is_vouched_for)
{
    struct snapshot *snapshot = assemblies->snapshot;
    VECTOR_EACH(first, &assemblies->mappings) {
        uint8_t saved[PAGE_BYTES];
        uint8_t own[PAGE_BYTES] = {0};
        if (first->offset || !string_equals(first->path, mapping->path) ||
            !assemblies->is_saved(snapshot->space, first->start) ||
            !snapshot_read(snapshot, first->start, saved, sizeof saved))
            continue;
        bool is_same = pread(file, own, sizeof own, 0) > 0 && memcmp(saved, own, sizeof own) == 0;
        return is_same ? NULL : "it is not the file that the process had loaded";
    }
    struct stat status;
    bool is_older = !region_is_deleted(mapping) && fstat(file, &status) == 0 &&
                    nanoseconds_of(status.st_ctim) <= nanoseconds_of(assemblies->written);
    return is_older || is_vouched_for ? NULL : "it may have changed since the process loaded it";
}

static int open_assembly(struct core_assemblies *assemblies, const struct region *mapping)
{
    struct snapshot *snapshot = assemblies->snapshot;
    const struct target_fs *target_fs = space_target_fs(snapshot->space);
    const char *path = region_plain_path(mapping, &snapshot->arena);
    int file = target_fs_open(target_fs, SIDE_TARGET, path, 0);
    if (file < 0 && target_fs->root_kind == ROOT_SYSROOT)
        file = target_fs_open(target_fs, SIDE_TARGET, basename(path), 0);
    bool is_vouched_for = file >= 0 && target_fs->root_kind == ROOT_SYSROOT;
    if (file < 0 && target_fs->root_kind == ROOT_SYSROOT)
        file = target_fs_open(target_fs, SIDE_MACHINE, path, 0);
    const char *problem = file < 0 ? strerror(errno) : find_difference(assemblies, mapping, file, is_vouched_for);
    if (problem) {
        descriptor_close(&file);
        VECTOR_PUSH(&snapshot->arena, &snapshot->problems,
                    arena_format(&snapshot->arena, "no names or code for %s: %s; give a copy of it with --sysroot",
                                 path, problem));
    }
    return file;
}

size_t core_assemblies_read(struct core_assemblies *assemblies, uint64_t address, void *bytes, size_t length)
{
    size_t count = COUNT_UP_TO(assemblies->mappings.items, assemblies->mappings.count, start, address);
    const struct region *mapping = count ? &assemblies->mappings.items[count - 1] : NULL;
    if (!mapping || address >= mapping->end || !(region_is_of_assembly(mapping) || region_is_class_archive(mapping)))
        return 0;
    const struct region *region = snapshot_region_at(assemblies->snapshot, address);
    if (region && region->writable)
        return 0;
    struct arena *arena = &assemblies->snapshot->arena;
    int *file = table_get(&assemblies->files, mapping->path);
    if (!file) {
        file = arena_copy(arena, &(int){-1}, sizeof *file);
        table_put(&assemblies->files, arena, mapping->path, file);
        *file = open_assembly(assemblies, mapping);
    }
    length = smaller(length, mapping->end - address);
    memset(bytes, 0, length);
    return pread(*file, bytes, length, (off_t)(mapping->offset + (address - mapping->start))) > 0 ? length : 0;
}

void core_assemblies_close(struct core_assemblies *assemblies)
{
    void *file = NULL;
    for (size_t position = 0; table_next(&assemblies->files, &position, &file);)
        descriptor_close(file);
}

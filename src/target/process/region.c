#include "target/process/region.h"

#include "base/file.h"
#include "base/order.h"
#include "base/text.h"
#include "target/process/procfs.h"

#include <ctype.h>
#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

static const char deleted_mark[] = " (deleted)";

static struct region parse_region(struct arena *arena, char *line)
{
    struct region region = {.start = strtoull(line, &line, 16), .path = ""};
    region.end = strtoull(line + (*line == '-'), &line, 16);
    if (strnlen(line, 6) < 6)
        return region;
    region.readable = line[1] == 'r';
    region.writable = line[2] == 'w';
    region.executable = line[3] == 'x';
    region.is_shared = line[4] == 's';
    region.offset = strtoull(line + 6, &line, 16);
    region.device = strtoull(line, &line, 16) << 32;
    region.device |= strtoull(line + (*line == ':'), &line, 16);
    region.inode = strtoull(line, &line, 10);
    region.path = arena_string(arena, line + strspn(line, " "));
    region.is_file = region.path[0] && region.path[0] != '[';
    return region;
}

static void note_detail(struct region *region, const char *line)
{
    static const char *const counts[] = {"Anonymous:", "Swap:", "Private_Hugetlb:"};
    for (size_t index = 0; index < COUNT_OF(counts); index++)
        if (string_starts_with(line, counts[index]) && strtoull(line + strlen(counts[index]), NULL, 10))
            region->has_own_pages = true;
    if (string_starts_with(line, "VmFlags:")) {
        region->is_withheld = strstr(line, " dd") || strstr(line, " io") || strstr(line, " pf");
        region->is_huge = strstr(line, " ht") != NULL;
    }
}

struct error *regions_read(int directory, bool in_detail, struct arena *arena, struct regions *out)
{
    SCOPED(text_free) struct text maps = {0};
    TRY(procfs_read_living(directory, in_detail ? "smaps" : "maps", &maps));
    char *rest = maps.bytes;
    for (char *line = NULL; (line = strsep(&rest, "\n")) && *line;) {
        if (!isupper((unsigned char)*line))
            VECTOR_PUSH(arena, out, parse_region(arena, line));
        else if (out->count)
            note_detail(&out->items[out->count - 1], line);
    }
    return NULL;
}

/* map_files leads to the very file wherever it is, but only for root. A path may be from the root of the process's
 * mount namespace, or from ours if it is merely in a chroot. */
struct error *region_open(const struct region *region, int directory, const struct target_fs *target_fs, int *out)
{
    SCOPED(arena_free) struct arena arena = {0};
    *out = file_open_regular(directory,
                             arena_format(&arena, "map_files/%" PRIx64 "-%" PRIx64, region->start, region->end), 0);
    if (*out < 0 && errno == ENOEXEC)
        return error_system(errno, "%s is not a file", region->path);
    if (*out < 0)
        *out = file_open_regular(directory, "exe", region->inode);
    for (enum target_fs_side side = SIDE_TARGET; *out < 0 && side <= SIDE_MACHINE; side++)
        *out = target_fs_open(target_fs, side, region->path, region->inode);
    if (*out >= 0)
        return NULL;
    if (errno == ENOENT || errno == ESTALE)
        return error_new("%s was deleted or replaced after it was loaded; only root can still read it", region->path);
    return error_system(errno, "cannot open %s", region->path);
}

bool region_is_code_of_file(const struct region *region)
{
    return region->executable && region->inode && !string_starts_with(region->path, "/memfd:");
}

static int compare_regions(const void *first, const void *second)
{
    return compare_numbers(((const struct region *)first)->start, ((const struct region *)second)->start);
}

void regions_sort(struct regions *regions)
{
    if (regions->count)
        qsort(regions->items, regions->count, sizeof *regions->items, compare_regions);
}

bool region_is_class_archive(const struct region *region)
{
    return string_ends_with(region->path, ".jsa") || string_ends_with(region->path, ".aot") ||
           string_ends_with(region->path, ".jsa (deleted)");
}

bool region_is_deleted(const struct region *region)
{
    return string_ends_with(region->path, deleted_mark);
}

const char *region_plain_path(const struct region *region, struct arena *arena)
{
    return arena_copy(arena, region->path,
                      strlen(region->path) - (region_is_deleted(region) ? strlen(deleted_mark) : 0));
}

static bool is_of_same_file(const struct region *first, const struct region *second)
{
    return first->inode == second->inode && string_equals(first->path, second->path);
}

static bool is_joined(const struct region *lower, const struct region *upper)
{
    return lower->end == upper->start && is_of_same_file(lower, upper);
}

bool region_is_view(const struct regions *regions, const struct region *region)
{
    if (!region->offset || (region > regions->items && is_joined(region - 1, region)) ||
        (region + 1 < regions->items + regions->count && is_joined(region, region + 1)))
        return false;
    VECTOR_EACH(other, regions)
        if (other->offset <= region->offset && other->end - other->start > region->end - region->start &&
            region->offset - other->offset < other->end - other->start && other->executable == region->executable &&
            is_of_same_file(other, region))
            return true;
    return false;
}

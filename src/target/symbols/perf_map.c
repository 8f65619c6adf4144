#include "target/symbols/perf_map.h"

#include "base/clock.h"
#include "base/file.h"
#include "base/order.h"
#include "target/process/procfs.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

enum {
    LARGEST = 128 << 20,
    OVERLAPS_SEARCHED = 32, /* how many entries back one that encloses others is looked for */
};

/* How long a name is trusted before the file is looked at again: code is freed, and its place reused. */
#define FRESH_FOR (200 * MILLISECOND)

struct entry {
    uint64_t start;
    uint32_t size;
    uint32_t name; /* in the text, so later lines have higher ones */
};

struct perf_map {
    int file;
    pid_t inner_id;
    bool is_refused;
    uint64_t looked;
    struct text text;
    size_t parsed;
    struct {
        VECTOR_OF(struct entry);
    } entries; /* by start */
    struct arena arena;
};

struct perf_map *perf_map_create(int directory)
{
    SCOPED(text_free) struct text status = {0};
    error_free(procfs_read(directory, "status", &status));
    if (!status.length)
        return NULL;
    struct perf_map *map = memory_allocate(1, sizeof *map);
    *map = (struct perf_map){.file = -1, .inner_id = procfs_inner_id(&status)};
    return map;
}

void perf_map_destroy(struct perf_map *map)
{
    if (!map)
        return;
    descriptor_close(&map->file);
    text_free(&map->text);
    arena_free(&map->arena);
    free(map);
}

/* `file` is -1 with errno set if it could not be opened. */
static const char *reason_to_refuse(const struct target_fs *target_fs, int file)
{
    struct stat status;
    if (file < 0 && errno == EACCES)
        return "may not be read by the process's user";
    if (file < 0 || fstat(file, &status) < 0 || status.st_nlink != 1)
        return "is a link, or no plain file";
    if (status.st_uid != target_fs->user && status.st_uid != 0)
        return "belongs to another user than the process";
    return status.st_size > LARGEST ? "is larger than 128 MB" : NULL;
}

static void open_file(struct perf_map *map, const struct target_fs *target_fs, const struct warner *warner)
{
    char path[64];
    (void)snprintf(path, sizeof path, "/tmp/perf-%d.map", map->inner_id);
    map->file = target_fs_open_directly(target_fs, path);
    if (map->file < 0 && errno != EACCES && errno != ENOEXEC)
        return;
    const char *refusal = reason_to_refuse(target_fs, map->file);
    map->is_refused = refusal != NULL;
    if (refusal) {
        warn_user(warner, "%s %s, and is not used", path, refusal);
        descriptor_close(&map->file);
    }
}

static void parse_line(struct perf_map *map, char *line)
{
    char *after_start = NULL;
    char *after_size = NULL;
    uint64_t start = strtoull(line, &after_start, 16);
    uint64_t size = strtoull(after_start, &after_size, 16);
    if (*after_start == ' ' && *after_size == ' ' && after_size[1] && size && size <= UINT32_MAX)
        VECTOR_PUSH(&map->arena, &map->entries, (struct entry){start, size, after_size + 1 - map->text.bytes});
}

static int compare_entries(const void *left, const void *right)
{
    const struct entry *first = left;
    const struct entry *second = right;
    if (first->start != second->start)
        return first->start < second->start ? -1 : 1;
    return (first->name > second->name) - (first->name < second->name);
}

/* The file only grows. Its last line may be half written. */
static void read_new_lines(struct perf_map *map, const struct target_fs *target_fs, const struct warner *warner)
{
    map->looked = clock_now();
    if (map->file < 0 && !map->is_refused && target_fs)
        open_file(map, target_fs, warner);
    if (map->file < 0)
        return;
    struct error *error =
        file_read_descriptor(map->file, "a perf map", LARGEST - smaller(map->text.length, LARGEST), &map->text);
    if (error) {
        warn_user(warner, "%s, so later code of process %d has no names", error->message, map->inner_id);
        map->is_refused = true;
        descriptor_close(&map->file);
    }
    error_free(error);
    size_t known = map->entries.count;
    for (char *end = NULL; map->parsed < map->text.length &&
                           (end = memchr(map->text.bytes + map->parsed, '\n', map->text.length - map->parsed));) {
        *end = '\0';
        parse_line(map, map->text.bytes + map->parsed);
        map->parsed = end + 1 - map->text.bytes;
    }
    if (map->entries.count > known)
        qsort(map->entries.items, map->entries.count, sizeof *map->entries.items, compare_entries);
}

/* Of those that cover the address, the one that was written last. */
static const struct entry *entry_at(const struct perf_map *map, uint64_t address)
{
    size_t low = COUNT_UP_TO(map->entries.items, map->entries.count, start, address);
    const struct entry *best = NULL;
    for (size_t back = 1; back <= smaller(low, OVERLAPS_SEARCHED); back++) {
        const struct entry *entry = &map->entries.items[low - back];
        if (address - entry->start < entry->size && (!best || entry->name > best->name))
            best = entry;
    }
    return best;
}

void perf_map_find(struct perf_map *map, const struct target_fs *target_fs, uint64_t address,
                   const struct warner *warner, struct symbolic_address *out)
{
    if (!map)
        return;
    if (!entry_at(map, address) || clock_now() - map->looked > FRESH_FOR)
        read_new_lines(map, target_fs, warner);
    const struct entry *entry = entry_at(map, address);
    if (entry)
        *out = (struct symbolic_address){"[jit]", map->text.bytes + entry->name, address - entry->start};
}

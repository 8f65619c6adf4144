#include "target/symbols/perf_map.h"

#include "base/clock.h"
#include "base/file.h"
#include "base/table.h"
#include "base/target_fs.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
    LARGEST = 128 << 20,
    MOST_OLD_VERSIONS = 256,
    MOST_OLD_BYTES = 32 << 20,
    COMPARED = 16 << 10, /* at each end of what has been read, to tell a file that has grown from a new one */
    /* A line is listed under the one or two blocks that it touches, of the smallest size that could hold it. */
    SMALLEST_BLOCK_BITS = 10,
    BLOCK_BITS_STEP = 4,
};

/* Files get their times from a clock that may lag by this much. */
#define FILE_CLOCK_LAG (10 * MILLISECOND)

struct line {
    uint64_t start, size, time;
    uint64_t position; /* in the file */
    const char *name;
    const struct line *earlier; /* in the same block */
};

/* What the file held from one rewriting to the next. */
struct version {
    uint64_t since;
    uint64_t length; /* of the whole lines that have been read */
    struct table blocks;
    unsigned most_bits;
    struct arena arena;
    struct version *older, *newer;
};

struct perf_map {
    pid_t inner_id;
    uint64_t started;
    bool is_refused;
    struct stat status;
    uint64_t looked;
    struct text head, tail; /* of the newest version */
    struct version *newest;
};

static void free_versions(struct version *version)
{
    while (version) {
        struct version *older = version->older;
        arena_free(&version->arena);
        free(version);
        version = older;
    }
}

static void add_version(struct perf_map *map, uint64_t since)
{
    struct version *version = memory_allocate(1, sizeof *version);
    *version = (struct version){since, .older = map->newest};
    if (map->newest)
        map->newest->newer = version;
    map->newest = version;
    text_truncate(&map->head, 0);
    text_truncate(&map->tail, 0);
    for (uint64_t count = 0, bytes = 0; version->older && count < MOST_OLD_VERSIONS && bytes < MOST_OLD_BYTES;
         count++) {
        version = version->older;
        bytes += version->length;
    }
    free_versions(version->older);
    version->older = NULL;
}

struct perf_map *perf_map_create(pid_t inner_id, uint64_t started)
{
    struct perf_map *map = memory_allocate(1, sizeof *map);
    *map = (struct perf_map){inner_id, started};
    add_version(map, 0);
    return map;
}

void perf_map_destroy(struct perf_map *map)
{
    free_versions(map->newest);
    text_free(&map->head);
    text_free(&map->tail);
    free(map);
}

/* `file` is -1 with errno set if it could not be opened. */
static const char *reason_to_refuse(const struct target_fs *target_fs, int file)
{
    struct stat status;
    if (file < 0 && errno == EACCES)
        return "may not be read by the process's user";
    if (file < 0 || fstat(file, &status) < 0 || status.st_nlink > 1)
        return "is a link, or no plain file";
    if (status.st_uid != target_fs->user && status.st_uid != 0)
        return "belongs to another user than the process";
    return status.st_size > LARGEST ? "is larger than 128 MB" : NULL;
}

/* A file that is refused may have been read before, and what was read is then out of date. */
static int open_file(struct perf_map *map, const struct target_fs *target_fs, const struct warner *warner)
{
    char path[64];
    (void)snprintf(path, sizeof path, "/tmp/perf-%d.map", map->inner_id);
    int file = target_fs_open_directly(target_fs, path);
    if (file < 0 && errno != EACCES && errno != ENOEXEC)
        return -1;
    const char *refusal = reason_to_refuse(target_fs, file);
    if (refusal) {
        warn_user(warner, "%s %s, and is not used", path, refusal);
        map->is_refused = true;
        add_version(map, map->looked);
        descriptor_close(&file);
    }
    return file;
}

static uint64_t block_key(uint64_t address, unsigned bits)
{
    return address >> bits << SMALLEST_BLOCK_BITS | bits;
}

static void list_line(struct version *version, struct line line, uint64_t key)
{
    void **latest = table_slot(&version->blocks, &version->arena, &key, sizeof key);
    line.earlier = *latest;
    *latest = arena_copy(&version->arena, &line, sizeof line);
}

static void parse_line(struct version *version, const char *text, uint64_t time)
{
    char *after_start = NULL;
    char *after_size = NULL;
    uint64_t start = strtoull(text, &after_start, 16);
    uint64_t size = strtoull(after_start, &after_size, 16);
    if (*after_start != ' ' || *after_size != ' ' || !after_size[1] || !size || size > UINT32_MAX)
        return;
    struct line line = {start, size, time, version->length, arena_string(&version->arena, after_size + 1)};
    unsigned bits = SMALLEST_BLOCK_BITS;
    while (size > UINT64_C(1) << bits)
        bits += BLOCK_BITS_STEP;
    version->most_bits = larger(version->most_bits, bits);
    list_line(version, line, block_key(start, bits));
    if (block_key(start + size - 1, bits) != block_key(start, bits))
        list_line(version, line, block_key(start + size - 1, bits));
}

static void keep_ends(struct perf_map *map, const char *bytes, size_t length)
{
    text_append(&map->head, bytes, smaller(length, COMPARED - map->head.length));
    text_append(&map->tail, bytes + length - smaller(length, COMPARED), smaller(length, COMPARED));
    size_t kept = smaller(map->tail.length, COMPARED);
    memmove(map->tail.bytes, map->tail.bytes + map->tail.length - kept, kept);
    text_truncate(&map->tail, kept);
}

/* The last line may be half written. */
static void read_new_lines(struct perf_map *map, int file, uint64_t size, uint64_t time)
{
    struct version *version = map->newest;
    size_t room = size - smaller(size, version->length);
    SCOPED(memory_release) char *bytes = memory_allocate(room + 1, 1);
    ssize_t length = pread(file, bytes, room, (off_t)version->length);
    const char *last = length > 0 ? memrchr(bytes, '\n', length) : NULL;
    if (!last)
        return;
    keep_ends(map, bytes, last + 1 - bytes);
    for (char *line = bytes, *end = NULL; line <= last; line = end + 1) {
        end = rawmemchr(line, '\n');
        *end = '\0';
        parse_line(version, line, time);
        version->length += end + 1 - line;
    }
}

static bool still_holds(int file, const struct text *known, uint64_t offset)
{
    char now[COMPARED];
    return pread(file, now, known->length, (off_t)offset) == (ssize_t)known->length &&
           memcmp(now, text_string(known), known->length) == 0;
}

static uint64_t time_of(const struct stat *status)
{
    return status->st_ctim.tv_sec * SECOND + status->st_ctim.tv_nsec;
}

/* A file that has changed and has not grown may have changed anywhere. */
static bool is_rewritten(const struct perf_map *map, int file, const struct stat *status)
{
    return map->newest->length &&
           (status->st_ino != map->status.st_ino ||
            (status->st_size <= map->status.st_size && time_of(status) != time_of(&map->status)) ||
            !still_holds(file, &map->head, 0) ||
            !still_holds(file, &map->tail, map->newest->length - map->tail.length));
}

bool perf_map_update(struct perf_map *map, const struct target_fs *target_fs, const struct warner *warner)
{
    uint64_t now = clock_now();
    SCOPED(descriptor_close) int file = map->is_refused ? -1 : open_file(map, target_fs, warner);
    uint64_t looked = map->looked;
    map->looked = now;
    struct stat status;
    if (file < 0 || fstat(file, &status) < 0 || status.st_size > LARGEST ||
        time_of(&status) + FILE_CLOCK_LAG < map->started)
        return false;
    uint64_t written = time_of(&status) - (clock_read(CLOCK_REALTIME) - clock_now());
    if (time_of(&status) == time_of(&map->status) && status.st_size == map->status.st_size &&
        (int64_t)(looked - written) > (int64_t)FILE_CLOCK_LAG)
        return true;
    written = (int64_t)written < (int64_t)looked ? looked : smaller(written, clock_now());
    if (is_rewritten(map, file, &status))
        add_version(map, written);
    map->status = status;
    read_new_lines(map, file, status.st_size, written);
    return true;
}

static bool is_better(const struct line *line, const struct line *best, uint64_t time)
{
    if (!best)
        return true;
    bool is_late = line->time > time;
    if (is_late != (best->time > time))
        return !is_late;
    return is_late && line->time != best->time ? line->time < best->time : line->position > best->position;
}

static const struct line *find_in_version(const struct version *version, uint64_t address, uint64_t time)
{
    const struct line *best = NULL;
    for (unsigned bits = SMALLEST_BLOCK_BITS; bits <= version->most_bits; bits += BLOCK_BITS_STEP) {
        uint64_t key = block_key(address, bits);
        for (const struct line *line = table_find(&version->blocks, &key, sizeof key); line; line = line->earlier) {
            if (address - line->start >= line->size)
                continue;
            if (is_better(line, best, time))
                best = line;
            if (line->time <= time)
                break;
        }
    }
    return best;
}

bool perf_map_find(const struct perf_map *map, uint64_t address, uint64_t time, uint64_t until,
                   struct symbolic_address *out)
{
    const struct version *version = map->newest;
    while (version && version->since > time)
        version = version->older;
    const struct line *line = NULL;
    for (; version && !line; version = version->newer)
        line = find_in_version(version, address, time);
    if (!line || line->time > until)
        return false;
    *out = (struct symbolic_address){"[jit]", line->name, address - line->start};
    return true;
}

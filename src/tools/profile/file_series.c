#include "tools/profile/file_series.h"

#include "base/arena.h"
#include "base/clock.h"
#include "base/file.h"
#include "base/pending_file.h"

#include <ctype.h>
#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

/* Each 0 is any digit. */
static const char stamp_form[] = "-00000000T000000.000Z";

static const char *extension_of(const char *path)
{
    const char *name = basename(path);
    if (string_ends_with(name, ".pb.gz"))
        return name + strlen(name) - strlen(".pb.gz");
    return strrchr(name, '.') ?: name + strlen(name);
}

static const char *path_at(const char *pattern, uint64_t start, struct arena *arena)
{
    struct tm parts;
    char stamp[sizeof stamp_form];
    strftime(stamp, sizeof stamp, "-%Y%m%dT%H%M%S", gmtime_r(&(time_t){(time_t)(start / SECOND)}, &parts));
    const char *extension = extension_of(pattern);
    return arena_format(arena, "%.*s%s.%03uZ%s", (int)(extension - pattern), pattern, stamp,
                        (unsigned)(start % SECOND / MILLISECOND), extension);
}

static bool is_in_series(const char *pattern, const char *name)
{
    const char *extension = extension_of(pattern);
    size_t stem = extension - basename(pattern);
    if (strncmp(name, basename(pattern), stem) != 0)
        return false;
    name += stem;
    for (const char *form = stamp_form; *form; form++, name++)
        if (*form == '0' ? !isdigit((unsigned char)*name) : *name != *form)
            return false;
    return string_equals(name, extension);
}

static int compare_names(const void *first, const void *second)
{
    return strcmp(*(const char *const *)first, *(const char *const *)second);
}

/* The newest stays whatever its name, since the clock may have been set back. */
static struct error *remove_oldest(const char *pattern, const struct pending_file *newest, size_t most,
                                   struct arena *arena)
{
    int descriptor = openat(newest->folder, ".", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    DIR *folder = descriptor < 0 ? NULL : fdopendir(descriptor);
    if (!folder) {
        descriptor_close(&descriptor);
        return error_system(errno, "cannot list the folder of %s", pattern);
    }
    struct strings others = {0};
    for (const struct dirent *entry; (entry = readdir(folder));) {
        struct stat status;
        if (is_in_series(pattern, entry->d_name) && !string_equals(entry->d_name, basename(newest->path)) &&
            fstatat(descriptor, entry->d_name, &status, AT_SYMLINK_NOFOLLOW) == 0 && S_ISREG(status.st_mode) &&
            status.st_uid == geteuid())
            VECTOR_PUSH(arena, &others, arena_string(arena, entry->d_name));
    }
    closedir(folder);
    if (others.items)
        qsort(others.items, others.count, sizeof *others.items, compare_names);
    for (size_t index = 0; others.items && index + most <= others.count; index++)
        if (unlinkat(newest->folder, others.items[index], 0) < 0 && errno != ENOENT)
            return error_system(errno, "cannot remove %s", others.items[index]);
    return NULL;
}

struct error *file_series_check(const char *pattern)
{
    SCOPED(arena_free) struct arena arena = {0};
    SCOPED(pending_file_close) struct pending_file file = {0};
    return pending_file_open(path_at(pattern, clock_read(CLOCK_REALTIME), &arena), 0666, &file);
}

struct error *file_series_add(const char *pattern, uint64_t start, const struct text *contents, size_t most)
{
    SCOPED(arena_free) struct arena arena = {0};
    SCOPED(pending_file_close) struct pending_file file = {0};
    TRY(pending_file_open(path_at(pattern, start, &arena), 0666, &file));
    TRY(file_write(file.descriptor, file.path, contents->bytes, contents->length));
    TRY(pending_file_publish(&file));
    return remove_oldest(pattern, &file, most, &arena);
}

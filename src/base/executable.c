#include "base/executable.h"

#include "base/file.h"

#include <fcntl.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

static bool is_runnable(const char *path)
{
    struct stat status;
    return stat(path, &status) == 0 && S_ISREG(status.st_mode) && access(path, X_OK) == 0;
}

const char *executable_find(const char *name, struct arena *arena)
{
    if (strchr(name, '/'))
        return is_runnable(name) ? name : NULL;
    for (char *folders = arena_string(arena, getenv("PATH") ?: "/bin:/usr/bin"); folders;) {
        const char *folder = strsep(&folders, ":");
        const char *path = arena_format(arena, "%s/%s", *folder ? folder : ".", name);
        if (is_runnable(path))
            return path;
    }
    return NULL;
}

bool executable_is_script(const char *name)
{
    SCOPED(arena_free) struct arena arena = {0};
    const char *path = executable_find(name, &arena);
    SCOPED(descriptor_close) int file = path ? file_open_regular(AT_FDCWD, path, 0) : -1;
    char start[2];
    return file >= 0 && read(file, start, sizeof start) == sizeof start && !memcmp(start, "#!", sizeof start);
}

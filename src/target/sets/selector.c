#include "target/sets/selector.h"

#include "target/process/procfs.h"

#include <errno.h>
#include <linux/magic.h>
#include <mntent.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/vfs.h>

/* What is left of `path` below `folder`; or NULL. */
static const char *path_below(const char *path, const char *folder)
{
    size_t length = strlen(folder) - string_ends_with(folder, "/");
    return strncmp(path, folder, length) == 0 && (path[length] == '/' || !path[length]) ? path + length : NULL;
}

/* With a slash before each part, and none after the last. */
static const char *tidy_path(const char *path, struct arena *arena)
{
    SCOPED(text_free) struct text tidy = {0};
    char *rest = arena_string(arena, path);
    for (const char *part = NULL; (part = strtok_r(NULL, "/", &rest));)
        if (!string_equals(part, "."))
            text_format(&tidy, "/%s", part);
    return arena_string(arena, tidy.length ? tidy.bytes : "/");
}

/* The mount that has the path, or else the first. */
static const char *find_cgroup_mount(const char *path, struct arena *arena)
{
    const char *found = NULL;
    FILE *mounts = setmntent("/proc/self/mounts", "re");
    for (const struct mntent *mount = NULL; mounts && (mount = getmntent(mounts));)
        if (string_equals(mount->mnt_type, "cgroup2") && (!found || path_below(path, mount->mnt_dir)))
            found = arena_string(arena, mount->mnt_dir);
    if (mounts)
        endmntent(mounts);
    return found;
}

static struct error *resolve_cgroup(struct selector *selector, struct arena *arena)
{
    const char *path = tidy_path(selector->cgroup + (string_starts_with(selector->cgroup, "0::") ? 3 : 0), arena);
    struct statfs system;
    selector->cgroup_mount = find_cgroup_mount(path, arena);
    if (!selector->cgroup_mount)
        return error_new("--cgroup needs version 2 of cgroups, which is not mounted");
    const char *inner = path_below(path, selector->cgroup_mount);
    if (!inner && statfs(path, &system) == 0 && system.f_type == CGROUP_SUPER_MAGIC)
        return error_new("%s is a cgroup of version 1; give the path that follows 0:: in /proc/PID/cgroup", path);
    selector->cgroup = !inner ? path : *inner ? inner : "/";
    if (strstr(selector->cgroup, "/../") || string_ends_with(selector->cgroup, "/.."))
        return error_new("the path of a cgroup cannot have .. in it");
    if (strlen(selector->cgroup) > LONGEST_CGROUP_PATH)
        return error_new("the path of the cgroup is longer than the limit of %d bytes", LONGEST_CGROUP_PATH);
    struct stat status;
    if (stat(arena_format(arena, "%s%s", selector->cgroup_mount, selector->cgroup), &status) == 0 &&
        !S_ISDIR(status.st_mode))
        return error_new("%s is a file of a cgroup; give its folder", path);
    return NULL;
}

struct error *selector_resolve(struct selector *selector, struct arena *arena)
{
    if (selector->is_all && selector_is_narrow(selector))
        return error_new("--all cannot be given with --name or --cgroup");
    if (selector->name && (!*selector->name || selector->name[0] == '/' || string_starts_with(selector->name, "./")))
        return error_new("--name takes a name as ps -e shows it, not \"%s\"", selector->name);
    if (selector->cgroup && !*selector->cgroup)
        return error_new("--cgroup needs a path");
    return selector->cgroup && !selector->cgroup_mount ? resolve_cgroup(selector, arena) : NULL;
}

static bool has_name(const char *name, int directory)
{
    SCOPED(text_free) struct text command = {0};
    error_free(procfs_read(directory, "comm", &command));
    size_t length = strnlen(name, COMMAND_NAME_SIZE - 1);
    return command.length == length + 1 && memcmp(command.bytes, name, length) == 0;
}

static bool is_in_cgroup(const char *path, int directory)
{
    SCOPED(text_free) struct text groups = {0};
    error_free(procfs_read_living(directory, "cgroup", &groups));
    char *rest = groups.bytes;
    for (const char *line = NULL; (line = strsep(&rest, "\n"));)
        if (string_starts_with(line, "0::"))
            return path_below(line + strlen("0::"), path);
    return false;
}

bool selector_chooses(const struct selector *selector, int directory)
{
    return (!selector->name || has_name(selector->name, directory)) &&
           (!selector->cgroup || is_in_cgroup(selector->cgroup, directory));
}

uint64_t selector_cgroup_id(const struct selector *selector)
{
    SCOPED(text_free) struct text path = {0};
    struct stat status;
    text_format(&path, "%s%s", selector->cgroup_mount, selector->cgroup);
    return stat(path.bytes, &status) == 0 ? status.st_ino : 0;
}

uint64_t selector_cgroup_root(void)
{
    SCOPED(arena_free) struct arena arena = {0};
    const char *mount = find_cgroup_mount("", &arena);
    return mount ? selector_cgroup_id(&(struct selector){.cgroup = "/", .cgroup_mount = mount}) : 0;
}

const char *selector_describe(const struct selector *selector, struct arena *arena)
{
    return arena_format(arena, "%s%s%s%s", selector->name ? " named " : "", selector->name ?: "",
                        selector->cgroup ? " in the cgroup " : "", selector->cgroup ?: "");
}

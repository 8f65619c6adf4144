#include "base/path.h"

#include "base/file.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <linux/magic.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <sys/vfs.h>
#include <unistd.h>

enum { MOST_LINKS = 40 }; /* as in the kernel */

/* Where a walk has got to: a name in a folder. */
struct walk {
    char *rest; /* of the path, or NULL at its end */
    int folder;
    const char *name;
    struct stat folder_status, status; /* the second is zero if nothing has the name */
    bool is_magic;                     /* a link in /proc, which only the kernel can follow; `status` is its target's */
    bool is_exposed;                   /* a stranger could change where the path leads */
    uid_t guide;                       /* the stranger whose link was followed, or 0 */
    unsigned links;
    struct arena arena;
};

static void walk_free(struct walk *walk)
{
    descriptor_close(&walk->folder);
    arena_free(&walk->arena);
}

/* In a user namespace the real root has another uid, but still owns "/". */
static bool is_stranger(uid_t user)
{
    const char *caller = getenv("SUDO_UID");
    struct stat top;
    return user != 0 && geteuid() == 0 && !(caller && strtoul(caller, NULL, 10) == user) &&
           !(stat("/", &top) == 0 && top.st_uid == user);
}

static bool is_writable_by_strangers(const struct stat *status)
{
    return is_stranger(status->st_uid) || status->st_mode & S_IWOTH || (status->st_mode & S_IWGRP && status->st_gid);
}

/* Takes over `folder`. */
static struct error *enter(struct walk *walk, int folder)
{
    descriptor_close(&walk->folder);
    walk->folder = folder;
    if (folder < 0 || fstat(folder, &walk->folder_status) < 0)
        return error_bare(errno);
    const struct stat *status = &walk->folder_status;
    walk->is_exposed |= status->st_mode & S_ISVTX ? is_stranger(status->st_uid) : is_writable_by_strangers(status);
    return S_ISDIR(status->st_mode) ? NULL : error_bare(ENOTDIR);
}

static struct error *misled(const struct walk *walk)
{
    return error_new("a link of user %u leads to what is not theirs; if you mean that, give the path without the link",
                     walk->guide);
}

/* Puts the link's text before the rest of the path. For one in /proc, `*entry` becomes what it leads to instead. */
static struct error *follow_link(struct walk *walk, int *entry)
{
    if (++walk->links > MOST_LINKS)
        return error_bare(ELOOP);
    if (is_stranger(walk->status.st_uid)) {
        if (walk->guide && walk->guide != walk->status.st_uid)
            return misled(walk);
        walk->guide = walk->status.st_uid;
        walk->is_exposed = true;
    }
    struct statfs system;
    walk->is_magic = fstatfs(walk->folder, &system) == 0 && system.f_type == PROC_SUPER_MAGIC;
    if (walk->is_magic) {
        descriptor_close(entry);
        *entry = openat(walk->folder, walk->name, O_PATH | O_CLOEXEC);
        return *entry < 0 || fstat(*entry, &walk->status) < 0 ? error_bare(errno) : NULL;
    }
    char text[PATH_MAX] = "";
    if (readlinkat(*entry, "", text, sizeof text - 1) < 0)
        return error_bare(errno);
    descriptor_close(entry);
    walk->rest = arena_format(&walk->arena, "%s%s%s", text, walk->rest ? "/" : "", walk->rest ?: "");
    return *text == '/' ? enter(walk, open("/", O_PATH | O_CLOEXEC)) : NULL;
}

static struct error *step(struct walk *walk)
{
    const char *name = strsep(&walk->rest, "/");
    walk->name = *name ? name : ".";
    walk->status = (struct stat){0};
    walk->is_magic = false;
    SCOPED(descriptor_close) int entry = openat(walk->folder, walk->name, O_PATH | O_NOFOLLOW | O_CLOEXEC);
    if (entry < 0 || fstat(entry, &walk->status) < 0)
        return errno == ENOENT && !walk->rest ? NULL : error_bare(errno);
    if (S_ISLNK(walk->status.st_mode))
        TRY(follow_link(walk, &entry));
    if (entry < 0 || !walk->rest)
        return NULL;
    int folder = entry;
    entry = -1;
    return enter(walk, folder);
}

/* The last part need not exist. `walk` is to be freed even after a failure. */
static struct error *walk_to(const char *path, struct walk *walk)
{
    *walk = (struct walk){.folder = -1, .name = "."};
    if (!*path)
        return error_bare(ENOENT);
    walk->rest = arena_string(&walk->arena, path);
    TRY(enter(walk, open(*path == '/' ? "/" : ".", O_PATH | O_CLOEXEC)));
    while (walk->rest)
        TRY(step(walk));
    bool is_in_their_folder = !walk->is_magic && walk->folder_status.st_uid == walk->guide;
    return walk->guide && walk->status.st_uid != walk->guide && !is_in_their_folder ? misled(walk) : NULL;
}

static struct error *judge(const struct walk *walk, enum path_trust trust, int flags)
{
    const struct stat *file = &walk->status;
    const struct stat *folder = &walk->folder_status;
    bool is_regular = S_ISREG(file->st_mode);
    if (!file->st_mode || geteuid() != 0)
        return NULL;
    if ((flags & O_ACCMODE) != O_RDONLY && is_regular && file->st_nlink > 1 && is_writable_by_strangers(folder))
        return error_new("it has another name too, and another user may have made that link; remove it first");
    if (trust == PATH_OURS && (!is_regular || file->st_mode & S_IWOTH))
        return error_new("%s", is_regular ? "anyone may write to it; change its mode" : "it is not a regular file");
    if (!is_stranger(file->st_uid))
        return NULL;
    if (trust == PATH_OURS)
        return error_new("it belongs to user %u; if you trust it, make it root's", file->st_uid);
    if (trust == PATH_ANYONES && !is_regular && !walk->is_magic)
        return error_new("it belongs to user %u, and is not a regular file", file->st_uid);
    if (trust == PATH_UNPLANTED && folder->st_mode & S_IWOTH && folder->st_uid != file->st_uid)
        return error_new("user %u has put it in a folder that is open to all; use another name", file->st_uid);
    return NULL;
}

/* Truncate only once the open file is known to be the one that was checked. */
static struct error *open_judged(const char *path, enum path_trust trust, int flags, int *out)
{
    SCOPED(walk_free) struct walk walk;
    TRY(walk_to(path, &walk));
    TRY(judge(&walk, trust, flags));
    bool is_new = !walk.status.st_mode;
    if (is_new && !(flags & O_CREAT))
        return error_bare(ENOENT);
    int how = is_new ? flags | O_EXCL : (flags & ~(O_CREAT | O_TRUNC)) | (walk.is_magic ? 0 : O_NOFOLLOW);
    SCOPED(descriptor_close) int file = openat(walk.folder, walk.name, how | O_CLOEXEC | O_NOCTTY, 0666);
    if (file < 0 && is_new && errno == EEXIST)
        return open_judged(path, trust, flags & ~O_CREAT, out); /* as when two runs start on one log */
    struct stat status;
    if (file < 0 || fstat(file, &status) < 0)
        return error_bare(errno);
    if (!is_new && (status.st_dev != walk.status.st_dev || status.st_ino != walk.status.st_ino ||
                    status.st_uid != walk.status.st_uid))
        return error_new("it was replaced while it was being opened");
    if (flags & O_TRUNC && S_ISREG(status.st_mode) && ftruncate(file, 0) < 0)
        return error_bare(errno);
    *out = file;
    file = -1;
    return NULL;
}

struct error *path_open(const char *path, enum path_trust trust, int flags, int *out)
{
    return error_prefix(open_judged(path, trust, flags, out), "cannot open %s", path);
}

struct error *path_read(const char *path, enum path_trust trust, size_t limit, struct text *out)
{
    SCOPED(descriptor_close) int file = -1;
    TRY(path_open(path, trust, O_RDONLY, &file));
    return file_read_descriptor(file, path, limit, out);
}

struct error *path_open_output(const char *path, int flags, int *out)
{
    return error_prefix(open_judged(path, PATH_UNPLANTED, O_WRONLY | O_CREAT | flags, out), "cannot open %s for output",
                        path);
}

struct error *path_write(const char *path, const void *bytes, size_t length)
{
    SCOPED(descriptor_close) int file = -1;
    TRY(path_open_output(path, O_TRUNC, &file));
    return file_write(file, path, bytes, length);
}

static struct error *check_output(const char *path)
{
    SCOPED(walk_free) struct walk walk;
    TRY(walk_to(path, &walk));
    TRY(judge(&walk, PATH_UNPLANTED, O_WRONLY));
    if (S_ISDIR(walk.status.st_mode))
        return error_bare(EISDIR);
    return faccessat(walk.folder, walk.status.st_mode ? walk.name : ".", W_OK, AT_EACCESS) < 0 ? error_bare(errno)
                                                                                               : NULL;
}

struct error *path_check_output(const char *path)
{
    return error_prefix(check_output(path), "cannot write to %s", path);
}

struct error *path_open_folder(const char *path, int *out)
{
    SCOPED(text_free) struct text folder = {0};
    text_format(&folder, "%.*s.", (int)(basename(path) - path), path);
    SCOPED(walk_free) struct walk walk;
    TRY(error_prefix(walk_to(folder.bytes, &walk), "cannot create %s", path));
    *out = walk.folder;
    walk.folder = -1;
    return NULL;
}

static bool is_in_helper_process(const char *folder)
{
    SCOPED(text_free) struct text inside = {0};
    text_format(&inside, "%s/.", folder);
    SCOPED(walk_free) struct walk walk;
    struct error *error = walk_to(inside.bytes, &walk);
    bool is_safe = !error && (!walk.is_exposed || geteuid() != 0);
    error_free(error);
    return is_safe;
}

struct error *path_make_temporary_folder(const char *stem, struct arena *arena, const char **out)
{
    const char *const places[] = {getenv("TMPDIR"), "/tmp", "/var/tmp", "/dev/shm"};
    for (size_t index = 0; index < COUNT_OF(places); index++) {
        const char *place = places[index];
        struct statvfs system;
        if (index == 0 && place && *place && statvfs(place, &system) < 0)
            return error_advise(error_system(errno, "cannot make a folder in %s", place), "set TMPDIR to another");
        /* The loader splits its list at spaces and colons. */
        if (!place || *place != '/' || strpbrk(place, " :$") || statvfs(place, &system) < 0 ||
            system.f_flag & ST_NOEXEC || !is_in_helper_process(place))
            continue;
        *out = mkdtemp(arena_format(arena, "%s/%s-XXXXXX", place, stem));
        if (*out)
            return NULL;
    }
    return error_new(
        "there is nowhere to put temporary files; set TMPDIR to a folder of your own that is not mounted noexec");
}

bool path_is_same_file(const char *first_path, const char *second_path)
{
    struct stat first;
    struct stat second;
    return stat(first_path, &first) == 0 && stat(second_path, &second) == 0 && S_ISREG(first.st_mode) &&
           first.st_dev == second.st_dev && first.st_ino == second.st_ino;
}

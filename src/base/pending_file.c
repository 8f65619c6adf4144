#include "base/pending_file.h"

#include "base/clock.h"
#include "base/path.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

static void choose_temporary(struct pending_file *file)
{
    text_format(&file->temporary, ".fathom-%d-%" PRIx64, getpid(), clock_now());
}

static struct error *fail_to_create(struct pending_file *file)
{
    text_truncate(&file->temporary, 0);
    return error_system(errno, "cannot create %s", file->path);
}

struct error *pending_file_open(const char *path, mode_t mode, struct pending_file *out)
{
    *out = (struct pending_file){path, .folder = -1, .descriptor = -1};
    TRY(path_open_folder(path, &out->folder));
    struct stat status;
    if (fstatat(out->folder, basename(path), &status, AT_SYMLINK_NOFOLLOW | AT_EMPTY_PATH) == 0 &&
        !S_ISREG(status.st_mode))
        return error_new("cannot write %s: it exists, and is not a regular file", path);
    /* A nameless file gets its name through /proc, which the chroot of a build may lack. */
    bool can_name = access("/proc/self/fd", F_OK) == 0;
    if (can_name)
        out->descriptor = openat(out->folder, ".", O_TMPFILE | O_WRONLY | O_CLOEXEC, mode);
    if (out->descriptor < 0 && (!can_name || errno == EOPNOTSUPP)) {
        choose_temporary(out);
        out->descriptor = openat(out->folder, out->temporary.bytes, O_CREAT | O_EXCL | O_WRONLY | O_CLOEXEC, mode);
    }
    return out->descriptor < 0 ? fail_to_create(out) : NULL;
}

struct error *pending_file_publish(struct pending_file *file)
{
    /* Some file systems report a full disk only at this point. */
    if (fdatasync(file->descriptor) < 0)
        return error_system(errno, "cannot write %s", file->path);
    if (!file->temporary.length) {
        SCOPED(text_free) struct text link = {0};
        text_format(&link, "/proc/self/fd/%d", file->descriptor);
        choose_temporary(file);
        if (linkat(AT_FDCWD, link.bytes, file->folder, file->temporary.bytes, AT_SYMLINK_FOLLOW) < 0)
            return fail_to_create(file);
    }
    if (renameat(file->folder, file->temporary.bytes, file->folder, basename(file->path)) < 0)
        return error_system(errno, "cannot create %s", file->path);
    text_truncate(&file->temporary, 0);
    return NULL;
}

void pending_file_close(struct pending_file *file)
{
    if (!file->path)
        return;
    if (file->temporary.length)
        unlinkat(file->folder, file->temporary.bytes, 0);
    text_free(&file->temporary);
    descriptor_close(&file->descriptor);
    descriptor_close(&file->folder);
}

#include "base/draft.h"

#include "base/clock.h"
#include "base/path.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

static void choose_temporary(struct draft *draft)
{
    text_format(&draft->temporary, ".fathom-%d-%" PRIx64, getpid(), clock_now());
}

static struct error *fail_to_create(struct draft *draft)
{
    text_truncate(&draft->temporary, 0);
    return error_system(errno, "cannot create %s", draft->path);
}

struct error *draft_open(const char *path, mode_t mode, struct draft *out)
{
    *out = (struct draft){path, .folder = -1, .descriptor = -1};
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

struct error *draft_publish(struct draft *draft)
{
    /* Some file systems tell of a full disk only now. */
    if (fdatasync(draft->descriptor) < 0)
        return error_system(errno, "cannot write %s", draft->path);
    if (!draft->temporary.length) {
        SCOPED(text_free) struct text link = {0};
        text_format(&link, "/proc/self/fd/%d", draft->descriptor);
        choose_temporary(draft);
        if (linkat(AT_FDCWD, link.bytes, draft->folder, draft->temporary.bytes, AT_SYMLINK_FOLLOW) < 0)
            return fail_to_create(draft);
    }
    if (renameat(draft->folder, draft->temporary.bytes, draft->folder, basename(draft->path)) < 0)
        return error_system(errno, "cannot create %s", draft->path);
    text_truncate(&draft->temporary, 0);
    return NULL;
}

void draft_close(struct draft *draft)
{
    if (!draft->path)
        return;
    if (draft->temporary.length)
        unlinkat(draft->folder, draft->temporary.bytes, 0);
    text_free(&draft->temporary);
    descriptor_close(&draft->descriptor);
    descriptor_close(&draft->folder);
}

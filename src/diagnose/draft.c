#include "diagnose/draft.h"

#include "base/clock.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

enum { PRIVATE = 0600 };

static void choose_temporary(struct draft *draft)
{
    int directory_length = (int)(basename(draft->path) - draft->path);
    text_format(&draft->temporary, "%.*s.fathom-%d-%" PRIx64, directory_length, draft->path, getpid(), clock_now());
}

struct error *draft_open(const char *path, struct draft *out)
{
    struct stat status;
    if (lstat(path, &status) == 0 && !S_ISREG(status.st_mode))
        return error_new("cannot write %s: it exists, and is not a regular file", path);
    SCOPED(text_free) struct text directory = {0};
    text_format(&directory, "%.*s.", (int)(basename(path) - path), path);
    *out = (struct draft){path, open(directory.bytes, O_TMPFILE | O_WRONLY | O_CLOEXEC, PRIVATE)};
    if (out->descriptor < 0 && errno == EOPNOTSUPP) {
        choose_temporary(out);
        out->descriptor = open(out->temporary.bytes, O_CREAT | O_EXCL | O_WRONLY | O_CLOEXEC, PRIVATE);
    }
    if (out->descriptor >= 0)
        return NULL;
    struct error *error = error_system(errno, "cannot create %s", path);
    text_free(&out->temporary);
    return error;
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
        if (linkat(AT_FDCWD, link.bytes, AT_FDCWD, draft->temporary.bytes, AT_SYMLINK_FOLLOW) < 0) {
            text_truncate(&draft->temporary, 0);
            return error_system(errno, "cannot create %s", draft->path);
        }
    }
    if (rename(draft->temporary.bytes, draft->path) < 0)
        return error_system(errno, "cannot create %s", draft->path);
    text_truncate(&draft->temporary, 0);
    return NULL;
}

void draft_close(struct draft *draft)
{
    if (!draft->path)
        return;
    if (draft->temporary.length)
        unlink(draft->temporary.bytes);
    text_free(&draft->temporary);
    descriptor_close(&draft->descriptor);
}

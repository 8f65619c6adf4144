#include "base/file.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <sys/stat.h>
#include <unistd.h>

struct error *file_read_descriptor(int descriptor, const char *name, size_t limit, struct text *out)
{
    char chunk[16 * 1024];
    for (size_t total = 0; total <= limit;) {
        ssize_t length = read(descriptor, chunk, sizeof chunk);
        if (length == 0)
            return NULL;
        if (length < 0 && errno == EINTR)
            continue;
        if (length < 0)
            return error_system(errno, "cannot read %s", name);
        text_append(out, chunk, length);
        total += length;
    }
    return error_system(EFBIG, "%s is over the limit of %zu bytes", name, limit);
}

struct error *file_read(const char *path, size_t limit, struct text *out)
{
    SCOPED(descriptor_close) int descriptor = open(path, O_RDONLY | O_CLOEXEC | O_NOCTTY);
    if (descriptor < 0)
        return error_system(errno, "cannot open %s", path);
    return file_read_descriptor(descriptor, path, limit, out);
}

struct error *file_write(int descriptor, const char *name, const void *bytes, size_t length)
{
    for (size_t done = 0; done < length;) {
        ssize_t written = write(descriptor, (const char *)bytes + done, length - done);
        if (written >= 0)
            done += written;
        else if (errno == EAGAIN)
            poll(&(struct pollfd){.fd = descriptor, .events = POLLOUT}, 1, -1);
        else if (errno != EINTR)
            return error_system(errno, "cannot write to %s", name);
    }
    return NULL;
}

int file_open_regular(int directory, const char *path, uint64_t inode)
{
    SCOPED(descriptor_close) int place = openat(directory, path, O_PATH | O_CLOEXEC);
    return place < 0 ? -1 : file_reopen_regular(place, inode);
}

int file_reopen_regular(int place, uint64_t inode)
{
    struct stat status;
    if (fstat(place, &status) < 0)
        return -1;
    if (!S_ISREG(status.st_mode) || (inode && status.st_ino != inode)) {
        errno = inode ? ESTALE : ENOEXEC;
        return -1;
    }
    SCOPED(text_free) struct text link = {0};
    text_format(&link, "/proc/self/fd/%d", place);
    return open(text_string(&link), O_RDONLY | O_CLOEXEC | O_NONBLOCK);
}

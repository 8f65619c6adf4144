#include "base/file.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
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

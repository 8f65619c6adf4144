#include "target/process/thread_access.h"

#include "base/file.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ptrace.h>
#include <sys/uio.h>

enum { LARGEST_FILE = 1 << 20 };

bool thread_read(pid_t thread, uint64_t address, void *bytes, size_t length)
{
    struct iovec remote = {(void *)address, length}; /* NOLINT(performance-no-int-to-ptr) */
    return process_vm_readv(thread, &(struct iovec){bytes, length}, 1, &remote, 1, 0) == (ssize_t)length;
}

bool thread_write(pid_t thread, uint64_t address, const void *bytes, size_t length)
{
    struct iovec remote = {(void *)address, length}; /* NOLINT(performance-no-int-to-ptr) */
    return process_vm_writev(thread, &(struct iovec){(void *)bytes, length}, 1, &remote, 1, 0) == (ssize_t)length;
}

bool thread_patch(pid_t thread, uint64_t address, const void *bytes, size_t length)
{
    for (size_t done = 0; done < length;) {
        size_t offset = (address + done) % sizeof(long);
        size_t part = smaller(length - done, sizeof(long) - offset);
        errno = 0;
        long word = ptrace(PTRACE_PEEKTEXT, thread, address + done - offset, NULL);
        memcpy((uint8_t *)&word + offset, (const uint8_t *)bytes + done, part);
        if (errno || ptrace(PTRACE_POKETEXT, thread, address + done - offset, word) < 0)
            return false;
        done += part;
    }
    return true;
}

void thread_read_file(pid_t thread, const char *name, struct text *out)
{
    char path[80];
    (void)snprintf(path, sizeof path, "/proc/%d/task/%d/%s", thread, thread, name);
    error_free(file_read(path, LARGEST_FILE, out));
}

uint64_t thread_signal_set(const struct text *status, const char *label)
{
    const char *line = strstr(text_string(status), label);
    return line ? strtoull(line + strlen(label), NULL, 16) : 0;
}

bool thread_handles_signal(pid_t thread, int signal)
{
    SCOPED(text_free) struct text status = {0};
    thread_read_file(thread, "status", &status);
    return thread_signal_set(&status, "\nSigCgt:") & SIGNAL_BIT(signal);
}

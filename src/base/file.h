/* Reading and writing whole files, and opening only regular ones. */
#pragma once

#include "base/error.h"
#include "base/text.h"

/* Appends all that can be read from `descriptor`. Fails with EFBIG beyond `limit` bytes. `name` is for messages. */
MUST_CHECK struct error *file_read_descriptor(int descriptor, const char *name, size_t limit, struct text *out);
/* Only for the system's own files, as in /proc. Any other goes through base/path.h or base/target_fs.h. */
MUST_CHECK struct error *file_read(const char *path, size_t limit, struct text *out);

/* Writes all of the bytes, and waits where `descriptor` would block. */
MUST_CHECK struct error *file_write(int descriptor, const char *name, const void *bytes, size_t length);

/* As openat() for reading, but only a regular file, and with this inode number unless that is 0. Where someone else
 * chooses what a path leads to, merely opening a device or a pipe has effects. Anything else gives ENOEXEC, or ESTALE
 * if an inode was asked for. */
int file_open_regular(int directory, const char *path, uint64_t inode);
/* The same, for what has been opened with O_PATH. */
int file_reopen_regular(int place, uint64_t inode);

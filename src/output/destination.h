/* Where output goes: standard output or the file of -o, until freopen() says otherwise. */
#pragma once

#include "base/error.h"
#include "base/text.h"

struct sink {
    int descriptor;
    char *name;
    bool reaches_terminal;
};

struct destination {
    struct sink first;
    struct sink current; /* a copy of `first`, unless it was reopened */
};

/* Appends to `path`, or with NULL writes to standard output. */
MUST_CHECK struct error *destination_open(const char *path, struct destination *out);
/* A zeroed one may be closed too. */
void destination_close(struct destination *destination);

/* Writes the text and empties it, even when it fails. */
MUST_CHECK struct error *destination_write(struct destination *destination, struct text *text);
/* "" goes back to the first. After a failure, nothing has changed. */
MUST_CHECK struct error *destination_reopen(struct destination *destination, const char *path);
/* Empties a regular file, and does nothing to anything else. */
MUST_CHECK struct error *destination_truncate(struct destination *destination);

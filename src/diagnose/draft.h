/* A private file that gets its name only once it is whole. If the program dies first, nothing is left. */
#pragma once

#include "base/error.h"
#include "base/text.h"

struct draft {
    const char *path;
    int descriptor;
    struct text temporary; /* its name meanwhile, on a file system that has no nameless files */
};

/* `path` must outlive the draft. Fails if it names anything but a regular file, a link included. */
MUST_CHECK struct error *draft_open(const char *path, struct draft *out);
/* Replaces whatever has the name. */
MUST_CHECK struct error *draft_publish(struct draft *draft);
/* A zeroed one may be closed too. */
void draft_close(struct draft *draft);

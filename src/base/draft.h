/* A file that gets its name only once it is whole. If the program dies first, nothing is left. */
#pragma once

#include "base/error.h"
#include "base/text.h"

#include <sys/types.h>

struct draft {
    const char *path;
    int folder, descriptor;
    struct text temporary; /* its name in the folder meanwhile, where a file cannot be nameless */
};

/* `path` must outlive the draft. Fails if it names anything but a regular file, a link included. */
MUST_CHECK struct error *draft_open(const char *path, mode_t mode, struct draft *out);
/* Replaces whatever has the name. */
MUST_CHECK struct error *draft_publish(struct draft *draft);
/* Also after a failure to open. A zeroed one may be closed too. */
void draft_close(struct draft *draft);

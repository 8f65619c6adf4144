/* Reads lines at a terminal, with history and completion. libedit is loaded only here, since it and the libraries that
 * it needs would add 0.6 ms to every start. */
#pragma once

#include "base/arena.h"
#include "base/error.h"

struct line_editor;

struct line_source {
    const char *prompt;
    void *context;
    /* EOF abandons the line. */
    int (*read_byte)(void *context);
    /* Gives what to add to `line`, which ends at the cursor; or NULL if it has written to the terminal instead. */
    const char *(*complete)(void *context, const char *line, struct arena *arena);
};

MUST_CHECK struct error *line_editor_open(struct line_source source, struct line_editor **out);
void line_editor_close(struct line_editor *editor);
/* Without its newline, and valid until the next call. NULL after EOF, or Ctrl-D. */
const char *line_editor_read(struct line_editor *editor);

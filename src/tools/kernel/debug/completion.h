/* What a line at the prompt may go on with: commands, symbols, and the members of a struct. */
#pragma once

#include "tools/kernel/debug/session.h"

struct completions {
    struct strings names; /* sorted, each once */
    size_t typed;         /* how many characters of each the line has already */
};

struct completions completions_of(struct debug_session *session, const char *line, struct arena *arena);

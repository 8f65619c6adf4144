/* The processes that a subcommand watches. */
#pragma once

#include "target/process/procfs.h"
#include "target/sets/selector.h"

/* At most one of the first three is given. */
struct targets {
    char *const *command; /* NULL-terminated words; or NULL */
    struct ids ids;       /* each once */
    struct selector selector;
    bool follows; /* their descendants too, present and future */
};

static inline bool targets_are_given(const struct targets *targets)
{
    return targets->command || targets->ids.count || selector_is_given(&targets->selector);
}

/* Whether there can be more than one. Output then names the process, even if only one turns up. */
static inline bool targets_are_many(const struct targets *targets)
{
    return targets->ids.count > 1 || targets->follows || selector_is_given(&targets->selector);
}

/* A script, such as the python3 of pyenv, only starts the runtime that is meant. */
void targets_follow_script(struct targets *targets);

/* Makes a D program about $target cover them all. */
const char *targets_adapt_script(const struct targets *targets, const char *script, struct arena *arena);

/* What ps calls the process; `otherwise` if it has gone. */
const char *targets_name_of(pid_t id, const char *otherwise, struct arena *arena);

/* What fathom flow and fathom profile have in common: running the D program, and writing the picture of its results. */
#pragma once

#include "cli/subcommand_flags.h"
#include "output/pictures/picture.h"
#include "tools/flow/calls.h"
#include "tools/profile/stacks.h"
#include "tools/script_run.h"

struct picture_job {
    const char *command; /* its name */
    const struct invocation *invocation;
    bool shows_script;
    const struct call_run *calls; /* one of these two */
    struct stack_run *stacks;
    const char *heading;    /* the title, before the target's name */
    struct picture picture; /* with its choices for text */
};

/* Returns the status to exit with. */
int picture_job_run(const struct picture_job *job);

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
    const char *heading;     /* the title, before the target's name */
    struct picture picture;  /* with its choices for text */
    bool weighs_allocations; /* in the place of calls and stacks */
    bool by_lines;
    size_t most_files; /* of a series, if the stacks are delivered as the run goes on */
};

/* Returns the status to exit with. */
int picture_job_run(const struct picture_job *job);
/* Compares two saved profiles, and runs nothing. Returns the same. */
int picture_job_compare(const struct picture_job *job, const char *before_path, const char *after_path);

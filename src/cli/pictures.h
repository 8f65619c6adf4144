/* What fathom flow and fathom profile have in common: running a survey, and writing its picture. */
#pragma once

#include "cli/subcommand.h"
#include "render/picture.h"
#include "trace/survey.h"

struct picture_job {
    const char *command; /* its name */
    const struct invocation *invocation;
    bool shows_script;
    const struct call_survey *calls; /* one of these two */
    const struct stack_survey *stacks;
    const char *heading;    /* the title, before the target's name */
    struct picture picture; /* with its choices for text */
};

/* Returns the status to exit with. */
int picture_job_run(const struct picture_job *job);

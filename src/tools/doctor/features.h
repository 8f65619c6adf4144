/* The features that Fathom needs of a machine, and how each is tried. */
#pragma once

#include "base/error.h"

#include <stdbool.h>

/* A trial's D program prints this to show that its probe has fired. */
#define FEATURE_PROOF "it fired"
/* Words of a command that stand for the workload's id, and for a file to write. */
#define FEATURE_WORKLOAD "PID"
#define FEATURE_FILE "FILE"
/* And for a program that has a loader, and ends at once when it is given -V. */
#define FEATURE_DYNAMIC_PROGRAM "PROGRAM"

enum { FEATURE_WORDS = 8 };

struct feature {
    const char *name;
    const char *gives, *needs; /* in words */
    const char *builds_on;     /* an earlier feature without which a trial would say nothing new; or NULL */
    /* The trial is one of these two, or both. The function is for a feature whose absence a command would hide,
     * because Fathom falls back on another. */
    struct error *(*ask)(void);
    const char *command[FEATURE_WORDS]; /* Fathom's own arguments, and then NULL */
    const char *input;                  /* for the command; or NULL */
    const char *side_effect;            /* of the trial, which is then run only with -w; or NULL */
};

/* Ends with a zeroed one. */
extern const struct feature features[];

MUST_CHECK struct error *feature_find(const char *name, const struct feature **out);

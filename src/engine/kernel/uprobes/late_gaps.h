/* Tells of files that were mapped before they had their probes. Nothing has been missed if the process was only slow to
 * get from the mapping to its loader's hold, so such a one is given some time. */
#pragma once

#include "base/arena.h"
#include "base/error.h"

#include <stdint.h>
#include <sys/types.h>

struct late_gap;

/* The caller sets the warner, and zeroes the rest. */
struct late_gaps {
    const struct warner *warner;
    VECTOR_OF(struct late_gap);
    uint64_t last_skip; /* when a loader was last found to have gone on unanswered */
    struct arena arena;
};

void late_gaps_note(struct late_gaps *gaps, const char *file, pid_t id, bool may_be_held);
void late_gaps_note_skip(struct late_gaps *gaps);
/* Whether a process that is held now has run nothing that it mapped since its last hold. */
bool late_gaps_trust_holds(const struct late_gaps *gaps);
void late_gaps_note_hold(struct late_gaps *gaps, pid_t id);
/* Tells of those whose time is up; or of all. */
void late_gaps_tell(struct late_gaps *gaps, bool is_ending);

/* What is to become of each run's layer in a process, when those of dead runs are cleared away. */
#pragma once

#include "engine/patched/journal.h"

enum layer_fate {
    LAYER_GOES,
    LAYER_STAYS_INERT, /* its run is over, but another rests on it */
    LAYER_LIVES,
};

struct layer_survey {
    struct layer_parts parts;
    enum layer_fate *fates; /* by part */
    /* If the process is itself a tracer, the inodes of its runs' shared memory. It marks each by a mapping that allows
     * no access. */
    struct {
        VECTOR_OF(uint64_t);
    } own_files;
    bool has_dead_data;
};

/* `ending` is the start of a runtime mapping that counts as dead whatever it shows; or 0. */
MUST_CHECK struct error *layers_survey(struct process *process, uint64_t ending, struct arena *arena,
                                       struct layer_survey *out);

/* Whether a mapping is the shared memory of a run that lives. */
bool layers_use_data(const struct layer_survey *survey, uint64_t address, uint64_t inode);

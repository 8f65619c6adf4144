/* The runtime's own library in a process, and the files that go with it. */
#pragma once

#include "managed/dotnet/confinement.h"
#include "target/snapshot.h"

struct coreclr {
    const struct module *module;
    const char *build; /* as the library has it: 8.0.1525.16413 @Commit: ... */
    unsigned major;
    uint64_t globals; /* the address of its table of the addresses of its variables */
};

/* Fails for a version that is not known. `out->build` lives as long as the space. */
MUST_CHECK struct error *coreclr_find(struct space *space, struct coreclr *out);

/* Opens the data access library of the same build, as the process's user would. `*out` has the descriptor. */
MUST_CHECK struct error *coreclr_open_dac(const struct coreclr *coreclr, int *out);
/* Adds the loader and the libraries that the process has loaded, which are all that the other needs. */
MUST_CHECK struct error *coreclr_plan_helper(const struct space *space, struct arena *arena,
                                             struct confinement_plan *plan);

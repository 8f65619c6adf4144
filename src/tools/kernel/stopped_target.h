/* A stopped kernel as the user names it: by --remote or by --vmcore. */
#pragma once

#include "target/kernel/stopped/qemu_stub.h"
#include "target/kernel/stopped/stopped_kernel.h"

#include <signal.h>

/* A zeroed one is closed. While it is open, the signals that would end the program only make `endings` readable, and
 * then whatever asks the stub fails with EINTR. So the guest is always let go. */
struct stopped_target {
    struct stopped_kernel *kernel;
    struct qemu_stub *stub;       /* or NULL */
    struct stopped_machine *dump; /* or NULL */
    bool holds_signals;
    int endings;
    sigset_t blocked_before;
};

/* Each leaves `out` closed if it fails. A dump does not hold the signals until that is asked for. */
MUST_CHECK struct error *stopped_target_attach(const char *address, const struct warner *warner,
                                               struct stopped_target *out);
MUST_CHECK struct error *stopped_target_open_dump(const char *path, const struct warner *warner,
                                                  struct stopped_target *out);
MUST_CHECK struct error *stopped_target_close(struct stopped_target *target);

/* From now on SIGINT ends nothing, and makes a descriptor of its own readable. The caller closes that. */
MUST_CHECK struct error *stopped_target_separate_interrupts(struct stopped_target *target, int *out);
/* Whether such a descriptor had a signal. It has none afterwards. */
bool signals_take(int descriptor);

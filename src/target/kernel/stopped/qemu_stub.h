/* A guest behind QEMU's gdb stub. Connecting stops it, and it stays stopped, even if we die, until it is told to go on.
 */
#pragma once

#include "base/text.h"
#include "target/kernel/stopped/stopped_machine.h"

struct qemu_stub;

/* Takes over the socket. `name` must outlive the result. Once `cancel` is readable, all but detaching fails with EINTR.
 * After a failure here, the guest has been let go. */
MUST_CHECK struct error *qemu_stub_attach(int socket, const char *name, int cancel, struct qemu_stub **out);
/* Removes all breakpoints and watchpoints, lets the guest run, and frees the stub. A guest that has ended is no error.
 */
MUST_CHECK struct error *qemu_stub_detach(struct qemu_stub *stub);

struct stopped_machine *qemu_stub_machine(struct qemu_stub *stub);
/* Whether nothing more can be done but to detach. */
bool qemu_stub_is_lost(const struct qemu_stub *stub);

/* While the guest is stopped, this becomes readable only if QEMU goes away or something else runs the guest. */
int qemu_stub_descriptor(const struct qemu_stub *stub);
/* Makes sure that the stub is there and the guest is stopped, and forgets what was read from it. */
MUST_CHECK struct error *qemu_stub_synchronize(struct qemu_stub *stub);

/* A breakpoint, or with a size a watchpoint on writes. */
struct guest_trap {
    uint64_t address, size;
};

MUST_CHECK struct error *qemu_stub_set_trap(struct qemu_stub *stub, struct guest_trap trap, bool is_wanted);

struct guest_stop {
    enum {
        STOP_TRAP, /* a breakpoint, or the end of a step */
        STOP_WATCH,
        STOP_PAUSE, /* on our request, or by QEMU's own choice */
        STOP_END,
    } kind;
    size_t cpu;
    uint64_t watched;
};

/* These wait until the guest stops, and stop it if `interrupt` becomes readable. A step is one instruction of one CPU,
 * which takes no interrupt meanwhile. */
MUST_CHECK struct error *qemu_stub_continue(struct qemu_stub *stub, int interrupt, struct guest_stop *out);
MUST_CHECK struct error *qemu_stub_step(struct qemu_stub *stub, size_t cpu, int interrupt, struct guest_stop *out);
/* Whether the CPU waits for an interrupt, so that a step would not end. */
MUST_CHECK struct error *qemu_stub_is_halted(struct qemu_stub *stub, size_t cpu, bool *out);

/* Runs a command of QEMU's monitor. What that prints is not trusted. */
MUST_CHECK struct error *qemu_stub_monitor(struct qemu_stub *stub, const char *command, struct text *out);

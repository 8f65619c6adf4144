#include "tools/kernel/stopped_target.h"

#include "target/kernel/stopped/gdb_remote.h"
#include "target/kernel/stopped/kernel_dump.h"

#include <errno.h>
#include <sys/signalfd.h>
#include <unistd.h>

static sigset_t ending_signals(void)
{
    sigset_t set;
    sigemptyset(&set);
    sigaddset(&set, SIGINT);
    sigaddset(&set, SIGTERM);
    sigaddset(&set, SIGHUP);
    sigaddset(&set, SIGQUIT);
    return set;
}

static struct error *watch_signals(const sigset_t *set, int *descriptor)
{
    *descriptor = signalfd(*descriptor, set, SFD_CLOEXEC | SFD_NONBLOCK);
    return *descriptor < 0 ? error_system(errno, "cannot watch for signals") : NULL;
}

static struct error *hold_signals(struct stopped_target *target)
{
    sigset_t set = ending_signals();
    sigprocmask(SIG_BLOCK, &set, &target->blocked_before);
    target->holds_signals = true;
    target->endings = -1;
    return watch_signals(&set, &target->endings);
}

static struct error *attach(const char *address, const struct warner *warner, struct stopped_target *target)
{
    int socket = -1;
    TRY(hold_signals(target));
    TRY(error_advise(error_prefix(gdb_remote_connect(address, &socket), "cannot connect to a gdb stub at %s", address),
                     "is QEMU running, with -gdb at that address?"));
    TRY(qemu_stub_attach(socket, address, target->endings, &target->stub));
    return stopped_kernel_open(qemu_stub_machine(target->stub), warner, &target->kernel);
}

struct error *stopped_target_attach(const char *address, const struct warner *warner, struct stopped_target *out)
{
    struct error *error = attach(address, warner, out);
    return error ? error_first(error, stopped_target_close(out)) : NULL;
}

struct error *stopped_target_open_dump(const char *path, const struct warner *warner, struct stopped_target *out)
{
    TRY(kernel_dump_open(path, &out->dump));
    struct error *error = stopped_kernel_open(out->dump, warner, &out->kernel);
    return error ? error_first(error, stopped_target_close(out)) : NULL;
}

struct error *stopped_target_close(struct stopped_target *target)
{
    stopped_kernel_close(target->kernel);
    struct error *error = target->stub ? qemu_stub_detach(target->stub) : NULL;
    if (target->dump)
        kernel_dump_close(target->dump);
    if (target->holds_signals) {
        sigset_t set = ending_signals();
        while (sigtimedwait(&set, NULL, &(struct timespec){0}) > 0)
            continue;
        descriptor_close(&target->endings);
        sigprocmask(SIG_SETMASK, &target->blocked_before, NULL);
    }
    *target = (struct stopped_target){0};
    return error;
}

struct error *stopped_target_separate_interrupts(struct stopped_target *target, int *out)
{
    if (!target->holds_signals)
        TRY(hold_signals(target));
    sigset_t set = ending_signals();
    sigdelset(&set, SIGINT);
    TRY(watch_signals(&set, &target->endings));
    sigemptyset(&set);
    sigaddset(&set, SIGINT);
    *out = -1;
    return watch_signals(&set, out);
}

bool signals_take(int descriptor)
{
    struct signalfd_siginfo signal;
    return read(descriptor, &signal, sizeof signal) > 0;
}

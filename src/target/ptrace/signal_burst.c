#include "target/ptrace/signal_burst.h"

#include "base/clock.h"
#include "target/process/procfs.h"
#include "target/process/thread_access.h"

#include <signal.h>
#include <sys/ptrace.h>

#define AFTERMATH (50 * MILLISECOND)

/* Only the thread that it is meant for can take any other. */
static bool is_for_any_thread(pid_t thread, int signal)
{
    siginfo_t details;
    return signal && signal != SIGPIPE && signal != SIGXFSZ && ptrace(PTRACE_GETSIGINFO, thread, NULL, &details) == 0 &&
           details.si_code != SI_TKILL;
}

pid_t signal_burst_begins(pid_t thread, const struct interruption *interruption, int signal)
{
    const uint64_t by_default = SIGNAL_BIT(SIGCHLD) | SIGNAL_BIT(SIGURG) | SIGNAL_BIT(SIGWINCH) | SIGNAL_BIT(SIGCONT);
    if (interruption->burst_end > clock_now() + AFTERMATH / 2 || !is_for_any_thread(thread, signal))
        return 0;
    SCOPED(text_free) struct text status = {0};
    thread_read_file(thread, "status", &status);
    uint64_t ignored =
        (by_default & ~thread_signal_set(&status, "\nSigCgt:")) | thread_signal_set(&status, "\nSigIgn:");
    bool begins = ignored & SIGNAL_BIT(signal) && procfs_number(&status, "\nThreads:") > 1;
    return begins ? (pid_t)procfs_number(&status, "\nTgid:") : 0;
}

void signal_burst_join(pid_t thread, struct interruption *interruption, bool is_stopped)
{
    if (!is_stopped && !interruption->burst_end)
        ptrace(PTRACE_INTERRUPT, thread, NULL, NULL);
    interruption->burst_end = clock_now() + AFTERMATH;
}

bool signal_burst_wants_calls(struct interruption *interruption)
{
    if (interruption->burst_end && clock_now() > interruption->burst_end)
        interruption->burst_end = 0;
    return interruption->burst_end != 0;
}

/* Hides a ptrace stop from the system call that it interrupts. Left to the kernel, a stop has three effects:
 *
 * - Some calls give EINTR. A plain restart would start their timeouts afresh.
 * - A transfer that has moved some of its bytes returns that count.
 * - A sleep goes on through restart_syscall(), for which a seccomp filter may kill the process.
 *
 * While the thread is stopped, its registers are the program's own, and whoever stopped it may change its PC. Only as
 * it is let go is it given the rest of its call to make, through target/ptrace/continuation.h, and the next stop undoes
 * that. If a signal handler runs first, the call ends as it would have for that signal. */
#pragma once

#include "base/arena.h"
#include "target/ptrace/sleep_start.h"

struct space;

/* What is known of one thread's call. It starts zeroed. */
struct interruption {
    struct sleep_sample sample;
    unsigned call_stops; /* at system calls, since the sample */
    bool is_taken;       /* and not yet resumed */
    bool is_cut;         /* the stop may have cut the call short */
    int64_t number, result;
    uint64_t began; /* by clock_now() */
    uint64_t stub;
    uint64_t burst_end; /* see target/ptrace/signal_burst.h; 0 unless the thread stops at its calls for one */
};

/* Call this shortly before the thread may stop, so that its timeout can be counted from when its call began. */
void interruption_sample(pid_t thread, struct interruption *interruption);
/* At the stop. From here on a tracer that dies leaves the thread with neither EINTR nor a forbidden call. */
void interruption_take(pid_t thread, struct interruption *interruption);
/* For a stop at a system call. If the call has been interrupted, this brings about a stop for interruption_take(). */
void interruption_take_call_stop(pid_t thread, struct interruption *interruption);
/* For a stop by job control, which interrupts an untraced program too. This only undoes a continuation. */
void interruption_take_job_stop(pid_t thread, struct interruption *interruption);
/* Just before the thread is let go with `signal`, which may be 0. */
void interruption_resume(pid_t thread, struct interruption *interruption, int signal);
/* The same, for a thread that will no longer be under ptrace. Where the code in `space` shows that it can do without a
 * continuation, nothing is left in the process. */
void interruption_release(pid_t thread, struct interruption *interruption, int signal, const struct space *space);
/* interruption_take() and interruption_resume() in one, for a thread of which no record has been kept. */
void interruption_hide(pid_t thread);

/* A thread that runs under ptrace stops without notice, even for a signal that it ignores, so it must be sampled over
 * and over. Gives the time for the next round, such that the rounds take a small share of a processor. */
uint64_t interruption_next_round(uint64_t round_began);

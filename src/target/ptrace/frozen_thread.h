/* One thread that target/ptrace/freeze.h has under ptrace, and what has stopped it. */
#pragma once

#include "base/arena.h"
#include "target/process/process.h"
#include "target/ptrace/interruption.h"

#include <signal.h>

struct frozen_thread {
    pid_t id;
    bool is_stopped;     /* false for one that was still in an uninterruptible sleep when patience ran out */
    bool is_job_stopped; /* by SIGSTOP or its kin */
    bool is_crashing; /* `signal` is one that dumps core, and the program does not handle it; or its exit is a crash */
    bool is_at_exec;  /* of a watched process */
    bool is_at_exit;  /* of a process whose exits are checked */
    bool is_at_probe; /* it counts as crashing, but will go on: see struct exit_check */
    siginfo_t signal; /* that it was about to take, and takes when it is let go; si_signo is 0 for none */
    struct interruption interruption;
};

struct frozen_threads {
    VECTOR_OF(struct frozen_thread);
};

/* Whether the signal's default action is to dump core. */
bool signal_is_crash(int number);

/* Notes whether the thread has stopped, and why. Never waits. False if it has ended. A stop at a system call is only
 * passed through; if `should_stop`, the thread is then asked again to stop. */
bool frozen_thread_poll(struct frozen_thread *thread, const struct process *process, bool should_stop);

/* NULL if none has that id. */
struct frozen_thread *frozen_threads_find(const struct frozen_threads *threads, pid_t id);
/* Calls interruption_sample() for those that are not stopped. */
void frozen_threads_sample(struct frozen_threads *threads);

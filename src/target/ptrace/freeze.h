/* Stops every thread of a process with ptrace, and lets them go again so that the process cannot tell.
 *
 * - A system call that the stop interrupts goes on, and ends when and as it would have: see
 *   target/ptrace/interruption.h.
 * - No signal is lost, and a process that job control had stopped stays stopped.
 * - If the tracer dies meanwhile, the kernel lets the threads go, but only a thaw continues their calls: so freeze from
 *   a helper process (target/ptrace/helper_process.h). Ctrl-Z takes effect once the freeze is destroyed.
 *
 * All calls for one freeze must come from one thread, which for a launched process is the one that launched it. */
#pragma once

#include "machine/ptrace.h"
#include "target/ptrace/frozen_thread.h"

struct freeze;

/* Returns once no thread can run another instruction, or after `patience` nanoseconds. Threads that start or end
 * meanwhile are dealt with. A launched process that is still held may be frozen, and stays held afterwards.
 * The error's number is ESRCH if the process has ended, EBUSY if it is under a debugger, EPERM if it is not allowed. */
MUST_CHECK struct error *freeze_process(struct process *process, uint64_t patience, struct freeze **out);

/* Ctrl-Z must not suspend the tracer while it holds a process: `change` is 1 as a hold begins, and -1 as it ends. A
 * freeze does this itself. A launched process shares the terminal, and stops too. */
void freeze_defer_suspension(const struct process *process, int change);

/* The main thread comes first, unless it has ended. */
const struct frozen_threads *freeze_threads(const struct freeze *freeze);
/* Fails, naming the thread, if one has not stopped. Such a thread runs none of its own code, but its registers are
 * out of reach. */
MUST_CHECK struct error *freeze_check_complete(const struct freeze *freeze);

/* Fails if the process has been killed since it was stopped, so that what was read of it may be incomplete. */
MUST_CHECK struct error *freeze_check_alive(const struct freeze *freeze);

MUST_CHECK struct error *freeze_get_registers(pid_t thread, struct user_regs_struct *out);
MUST_CHECK struct error *freeze_set_registers(pid_t thread, const struct user_regs_struct *registers);

/* Warns of any bytes that have been left in the process, by this run or an earlier one, to finish system calls. */
void freeze_tell_remains(const struct process *process, const struct warner *warner);

/* Undoes a SIGSTOP of our own making: when thawed the process runs, and no system call gives EINTR for it. */
void freeze_end_job_stop(const struct freeze *freeze);

/* The first thread that is crashing, or NULL. */
const struct frozen_thread *freeze_crashed_thread(const struct freeze *freeze);

/* Lets the threads of a complete freeze run, but keeps them and those that they start under ptrace, so as to see a
 * crash before it ends the process. A held process is thereby released. The caller must have no other child. */
void freeze_watch(struct freeze *freeze);
/* `must_leave` is asked about each program that a watched process executes, before any of it has run. If it says so,
 * the process is let go, and the freeze has no threads left. */
void freeze_leave_at_exec(struct freeze *freeze, bool (*must_leave)(void *context, pid_t process), void *context);
/* Some runtimes end a crash with a plain exit. Where `applies` says so of a watched process's program, each thread
 * stops as it ends, while the memory is still there, and counts as crashing if `is_crash` says so of the process's wait
 * status.
 */
struct exit_check {
    bool (*applies)(struct process *process);
    bool (*is_crash)(struct process *process, int status);
    /* Optional. It is asked at each signal, which it may take from the thread. */
    bool (*is_at_probe)(void *context, struct process *process, struct frozen_thread *thread);
    void *context;
};

/* Call it before the watch begins. */
void freeze_check_exits(struct freeze *freeze, const struct exit_check *check);
/* A watched thread stops at each signal, and we get SIGCHLD: call this then. It never waits. True once a thread is
 * crashing, which stays stopped. */
bool freeze_serve(struct freeze *freeze);
/* When freeze_serve() should be called again even without SIGCHLD, by clock_now(). */
uint64_t freeze_next_service(const struct freeze *freeze);
/* Stops all watched threads, as freeze_process() would. */
MUST_CHECK struct error *freeze_again(struct freeze *freeze, uint64_t patience);

/* Lets the threads go. False if some have yet to stop: those will stop when they wake and stay so until this is called
 * again or the calling thread ends. */
bool freeze_thaw(struct freeze *freeze);
/* Thaws first. Threads that have yet to stop are left with the process, as its stragglers. NULL is allowed. */
void freeze_destroy(struct freeze *freeze);
/* Lets go those that have stopped since, and says whether that was all. A caller that lives on must call it often. */
bool freeze_release_stragglers(struct process *process);
/* Frees the record of them, and does not let them go. */
void freeze_forget_stragglers(struct process *process);

/* For a caller that resumes one of the threads itself. The first waits for it to stop again, and is false if it has
 * ended instead. The second keeps the signal that it has stopped for, to be delivered at the thaw. */
bool freeze_await_stop(struct freeze *freeze, pid_t thread, siginfo_t *event);
void freeze_note_signal(struct freeze *freeze, pid_t id);

/* Keeps many processes under ptrace at once, and with them their children from birth, so as to see a crash in any.
 *
 * Each has a freeze, which is as freeze_watch() leaves one: freeze_again() stops it, and freeze_destroy() lets it go.
 * freeze_serve() is for one process alone. Here the caller asks which thread has news, and finds its freeze. */
#pragma once

#include "target/ptrace/freeze.h"

/* Lets the threads of a complete freeze run on. */
void family_watch_begin(struct freeze *freeze, bool takes_children);
/* For a process that is under our ptrace because its parent is. */
struct freeze *family_watch_adopt(struct process *process);

/* Whether any thread is under our ptrace, or is our child. */
bool family_watch_has_any(void);
/* A thread that has stopped or ended, or 0. It is given again until one of the next two has dealt with it. */
pid_t family_watch_next(void);
/* Lets the thread go on, unless it is crashing or has just executed a program: it is then returned. */
struct frozen_thread *family_watch_serve(struct freeze *freeze, pid_t id);
/* For a thread of a process that is not wanted. */
void family_watch_dismiss(pid_t id);

/* For a thread that family_watch_serve() has returned. */
void family_watch_resume(struct freeze *freeze, struct frozen_thread *thread);
/* Lets go a process that is stopped at an exec, and leaves its freeze with no threads. */
void family_watch_leave_at_exec(struct freeze *freeze);

/* See interruption_next_round(). */
void family_watch_sample(struct freeze *freeze);

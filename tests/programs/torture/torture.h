/* A program whose output depends only on its seed, however it is scheduled or slowed.
 *
 * It runs in stages. In each, a few activities run side by side, a thread each. An activity has a few rounds, and goes
 * through them again and again until the stage's time is up. The results of the first pass are printed, and each later
 * pass must give the same. So the clock decides how often work is repeated, and never what is printed.
 *
 * Every signal is sent to one thread, so only the activity that asked for it is interrupted.
 */
#pragma once

#include <signal.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <time.h>

#define COUNT(array) (sizeof(array) / sizeof *(array))
#define NOINLINE __attribute__((noinline))
#define REQUIRE(condition) ((condition) ? (void)0 : fail(__FILE_NAME__, __LINE__, #condition))

enum { PAGE = 4096, MILLISECOND = 1000 }; /* times are in microseconds */

/* main.c */
extern char *program_path;
extern char *library_path;
/* A time up to `most` from now, and no later than the end of the stage. */
int64_t draw_deadline(uint64_t *random, int64_t most);

/* support.c */
uint64_t draw(uint64_t *random);
uint64_t draw_between(uint64_t *random, uint64_t least, uint64_t most);
__attribute__((format(printf, 1, 2))) void say(const char *format, ...);
_Noreturn void fail(const char *file, int line, const char *condition);
int64_t now(void);
void nap(int64_t time);
pthread_t start_thread(void *(*function)(void *), void *argument);
uint64_t join_thread(pthread_t thread);
int wait_for_child(pid_t child);
/* The page below the memory is a guard. `near` is a hint, and may be NULL. */
char *map_guarded(char *near, size_t size);
void unmap_guarded(char *memory, size_t size);
void block_signal(int how, int number);

/* work.c: the functions that are there to be probed. They pass `text` on, and never touch it. */
uint64_t mix(const char *text, uint64_t value);
/* Calls no library, and needs at most COMPUTE_STACK bytes. */
uint64_t compute(const char *text, uint64_t value);
/* Calls libc too. Safe in a signal handler. */
uint64_t work(const char *text, uint64_t value);
/* Repeats work(), with naps, at least once. */
uint64_t work_until(int64_t deadline, uint64_t value);
enum { COMPUTE_STACK = 96 };

/* signals.c: a timer that interrupts the thread that made it, once each time it is set. It is set by the code that it
 * interrupts, which therefore makes progress however slow the handler is. */
struct alarm {
    void (*action)(struct alarm *alarm); /* runs in the handler */
    void *argument;
    timer_t timer;
    volatile sig_atomic_t is_set;
};
#define ALARM_SIGNAL SIGRTMIN
void install_handlers(void);
void alarm_create(struct alarm *alarm);
void alarm_set(struct alarm *alarm, int64_t delay);
void alarm_delete(struct alarm *alarm);

/* coroutines.c: a stopped context is its stack pointer. */
void *new_context(char *top, void (*function)(void));
void switch_context(void **save, void *resume);

/* One round of an activity. Its result depends only on `random`. */
typedef uint64_t activity(uint64_t random);
activity churn_threads, detach_threads, count_per_cpu;                     /* threads.c */
activity take_timer_signals, take_queued_signals, jump_from_handler;       /* signals.c */
activity fork_in_handler, unmap_in_handler, nest_alternate_stacks;         /* signals.c */
activity run_coroutines;                                                   /* coroutines.c */
activity preempt_by_siglongjmp, preempt_by_swapcontext;                    /* green_threads.c */
activity fork_child, vfork_child, spawn_child;                             /* children.c */
activity load_library, take_memory_away;                                   /* mappings.c */
activity filter_one_thread, filter_all_threads, forbid_time_stamp_counter; /* sandbox.c */
activity write_and_block, wait_for_timeout;                                /* waits.c */

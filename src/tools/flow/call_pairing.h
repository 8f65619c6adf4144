/* Pairs the entries and returns of a run into calls with durations, thread by thread. */
#pragma once

#include "consume/event.h"
#include "tools/flow/call_timing.h"

struct call_pairing_setup {
    struct profile *profile;
    struct call_log *log; /* or NULL */
    struct call_filter filter;
    bool has_spans; /* a thread's system calls count only between call_pairing_begin() and call_pairing_end() */
};

struct call_pairing;

struct call_pairing *call_pairing_create(const struct call_pairing_setup *setup);
void call_pairing_destroy(struct call_pairing *pairing);

/* In a flow of many processes, each thread must be placed before its first firing. `root` is the path of its process's
 * label. If the thread was in another, its calls there end. */
void call_pairing_place(struct call_pairing *pairing, pid_t thread, struct path *root, uint64_t timestamp);
/* The path that the thread was placed at, or NULL. */
struct path *call_pairing_place_of(struct call_pairing *pairing, pid_t thread);
/* The thread's process has exited, or has run another program. The calls of all its threads end. */
void call_pairing_end_process(struct call_pairing *pairing, pid_t thread, uint64_t timestamp);

/* These take functions and system calls alike. Without a routine the call is left out, but not what it leads to. */
void call_pairing_enter(struct call_pairing *pairing, const struct firing *firing, const struct routine *routine);
void call_pairing_leave(struct call_pairing *pairing, const struct firing *firing, int64_t result);
/* The firing is the entry of longjmp(), whether or not that is followed as a call. It will land in the frame that made
 * a call at `position`, or with 0 where the next firing shows. */
void call_pairing_jump(struct call_pairing *pairing, const struct firing *firing, uint64_t position);
/* The open calls of the threads that may have lost records end, and a mark takes the place of what they did. */
void call_pairing_lose(struct call_pairing *pairing, const struct record_gap *gap);

void call_pairing_begin(struct call_pairing *pairing, pid_t thread);
/* The calls that are still open end, unfinished. */
void call_pairing_end(struct call_pairing *pairing, pid_t thread, uint64_t timestamp);
/* The same for all threads. */
void call_pairing_finish(struct call_pairing *pairing, uint64_t timestamp);
/* For a run that may not see why: finds out which threads have ended. Call it often while the process lives. */
void call_pairing_check_threads(struct call_pairing *pairing);

const struct call_timing *call_pairing_accounts(const struct call_pairing *pairing);

/* Pairs the entries and returns of a run into calls with durations. */
#pragma once

#include "consume/call_log.h"
#include "consume/event.h"
#include "consume/profile.h"
#include "output/text/flowindent.h"

struct call_pairing_setup {
    struct profile *profile; /* gets the calls and self time of each path */
    struct call_log *log;    /* gets each call; or NULL */
    bool has_spans;          /* a thread is followed only between call_pairing_begin() and call_pairing_end() */
    unsigned depth;          /* calls nested in this many others are left out; at most CALL_PAIRING_DEEPEST */
    uint64_t shortest;       /* calls that take less are left out */
};

enum { CALL_PAIRING_DEEPEST = FLOW_OUTERMOST };

struct call_pairing;

struct call_pairing *call_pairing_create(const struct call_pairing_setup *setup);
void call_pairing_destroy(struct call_pairing *pairing);

/* These take functions and system calls alike. Without a routine the call is left out, but not what it leads to. */
void call_pairing_enter(struct call_pairing *pairing, const struct firing *firing, const struct routine *routine);
void call_pairing_leave(struct call_pairing *pairing, const struct firing *firing, int64_t result);

void call_pairing_begin(struct call_pairing *pairing, pid_t thread);
/* The calls that are still open end, unfinished. */
void call_pairing_end(struct call_pairing *pairing, pid_t thread, uint64_t timestamp);
/* The same for all threads. */
void call_pairing_finish(struct call_pairing *pairing, uint64_t timestamp);

/* How many calls are kept so far, and how many were left out for their depth. */
uint64_t call_pairing_calls(const struct call_pairing *pairing);
uint64_t call_pairing_too_deep(const struct call_pairing *pairing);

/* Pairs the records of entries and returns into calls, and hands those to the log. */
#pragma once

#include "consume/event.h"
#include "tools/truss/log.h"

struct pairing;

/* `launched` is a command that was held inside its exec, which is not its own call; or 0. */
struct pairing *pairing_create(struct truss_log *log, bool only_failures, pid_t launched);
void pairing_destroy(struct pairing *pairing);

void pairing_take(struct pairing *pairing, const struct firing *firing);
void pairing_take_gap(struct pairing *pairing, const struct record_gap *gap);
/* A thread was found in a call. That holds only if it has made no record before `moment.time`. `memory` is its file
 * `mem` in /proc, or -1. */
void pairing_take_sleeper(struct pairing *pairing, struct moment moment, unsigned number, const uint64_t *arguments,
                          int memory);

/* Ends the calls from before `time` for which `has_left` is true, and forgets the threads that are in no call. */
void pairing_sweep(struct pairing *pairing, uint64_t time,
                   bool (*has_left)(const void *context, const struct call *call), const void *context);
/* Shows, once, each call that has been under way since before `time`. */
void pairing_show_waiting(struct pairing *pairing, uint64_t time);
/* Shows those that never returned. */
void pairing_finish(struct pairing *pairing);
uint64_t pairing_count_calls(const struct pairing *pairing);

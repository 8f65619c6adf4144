/* Words that every form of the report shares. They live as long as the analysis. */
#pragma once

#include "tools/analyze/analysis.h"

/* The whole verdict, in a sentence. */
const char *wording_verdict(const struct analysis *analysis);

/* Such as "thread 12 (worker)", or "thread 30 of process 29 (sleep)" for another process's. */
const char *wording_thread(const struct analysis *analysis, const struct waiter *waiter);
/* Who can end the wait, as in "held by thread 12"; or "" for a wait with no object. */
const char *wording_owner(const struct analysis *analysis, const struct waiter *waiter);
/* As in "waits for mutex queue" or "is running". */
const char *wording_activity(const struct analysis *analysis, const struct waiter *waiter);
/* Such as "matches" and "missing". They are keys in JSON too. */
const char *wording_file_state(const struct module_identity *identity);
const char *wording_debug_state(const struct module_identity *identity);

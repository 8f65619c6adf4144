/* Words about goroutines that every form of the report shares. They live as long as the analysis. */
#pragma once

#include "tools/analyze/analysis.h"

/* The verdict's sentence after its title, where the goroutines have decided it. */
void go_wording_verdict(const struct analysis *analysis, struct text *out);
/* The places at which they wait, after the runtime has itself reported a deadlock. */
void go_wording_sleepers(const struct analysis *analysis, struct text *out);

/* The innermost call that is not in Go's own library. */
const char *go_wording_place(const struct analysis *analysis, const struct backtrace *backtrace);
/* The go statement that started the group; false for the main goroutine. */
bool go_wording_creator(const struct analysis *analysis, const struct task_group *group, struct call *out);
/* Such as "mutex main.ledger", or "chan int at 0xc000012000". */
const char *go_wording_object(const struct analysis *analysis, const struct managed_task *goroutine, size_t index);
/* As in "waits for mutex main.ledger" or "is running". */
const char *go_wording_activity(const struct analysis *analysis, const struct managed_task *goroutine);
/* Such as "2.5 s". It rounds down. */
const char *go_wording_time(const struct analysis *analysis, uint64_t nanoseconds);

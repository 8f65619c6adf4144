/* Chooses the blocks that are checked. Each thread counts down to its next one. */
#pragma once

#include "tools/guard/preload/library.h"

extern HIDDEN THREAD_LOCAL int64_t sampling_countdown;

/* For each block. It is all that most of them cost. */
static inline bool sampling_skips(void)
{
    return __builtin_expect(--sampling_countdown > 0, true);
}

/* For a block that was not skipped: whether to check it. `is_loader` says that the thread is still loading code. */
bool sampling_takes(bool is_loader);

/* While the calling thread loads code, no block is skipped, so that the loader's work is seen. No more are
 * checked than otherwise. */
void sampling_expect_loader(void);
bool sampling_is_loading(void);

/* The functions that switch stacks or jump out of calls. They are probed even if --only leaves them out, though not
 * shown, since they tell when a thread left a call and where it went. */
#pragma once

#include "consume/event.h"
#include "tools/flow/call_pairing.h"

enum { JUMP_BUFFERS = 4096 };

/* Where the latest calls of setjmp() were made, by their buffers. A zeroed one knows of none. */
struct jumps {
    struct {
        const struct path *process;
        uint64_t buffer, position;
    } saved[JUMP_BUFFERS];
};

/* Whether flow-jumps.d may have enabled the probe. */
bool jumps_may_need(const struct probe *probe);
bool jumps_is_longjmp(const struct probe *probe);
/* Whether the firing is that script's record of setjmp() or longjmp(). */
bool jumps_have_recorded(const struct firing *firing);
void jumps_follow(struct jumps *jumps, struct call_pairing *pairing, const struct firing *firing);

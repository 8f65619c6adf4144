/* Which words of a Go function's frame hold pointers that it will still use, as the compiler tells the collector. */
#pragma once

#include "image/go/go_function.h"

/* In bytes from the frame's CFA. Those that are not negative are of arguments. */
struct go_slots {
    VECTOR_OF(int64_t);
    size_t live_count; /* how many of them are from the maps; those of a frame come first */
};

/* Appends the slots for a frame of `frame_size` bytes that waits in the call at `site`. All words of a variable whose
 * address is taken are counted. False if the function has no maps, as those in assembly may not. */
bool go_pointer_slots(const struct go_function *function, uint64_t site, uint64_t frame_size, struct arena *arena,
                      struct go_slots *out);

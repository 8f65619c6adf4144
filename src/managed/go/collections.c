/* runtime.memstats has no type descriptor. It keeps the ends in a ring, by the wall clock, and a little further on the
 * last of them by the monotonic clock. The ring is known by its latest entry, which a field before it repeats. */
#include "managed/go/collections.h"

#include "base/order.h"
#include "machine/stack_frame.h"

enum { FARTHEST = 2048 };

struct history {
    uint64_t last_end, total_pause;
    uint64_t pauses[GO_KEPT_COLLECTIONS], ends[GO_KEPT_COLLECTIONS];
    uint32_t count, forced_count;
    double share_of_time;
};

static bool read_history(const struct go_runtime *runtime, uint64_t last_time, struct history *out)
{
    for (uint64_t gap = 0; gap < FARTHEST; gap += WORD_BYTES)
        if (snapshot_read(runtime->snapshot, last_time - gap - sizeof *out, out, sizeof *out) && out->count &&
            out->last_end > UINT64_C(1) << 32 && out->last_end == out->ends[(out->count - 1) % GO_KEPT_COLLECTIONS])
            return true;
    return false;
}

/* The flag that allows collections lies further on too. */
static bool is_last_time(const struct go_runtime *runtime, uint64_t address)
{
    struct history history;
    return address % WORD_BYTES == 0 && go_runtime_word(runtime, address) > UINT16_MAX &&
           read_history(runtime, address, &history);
}

void go_collections_read(const struct go_runtime *runtime, struct go_collections *out)
{
    uint64_t variable = go_runtime_variable(runtime, "runtime.gcTrigger.test", is_last_time)
                            ?: go_runtime_variable(runtime, "runtime.sysmon", is_last_time);
    struct history history;
    out->count =
        variable && read_history(runtime, variable, &history) ? smaller(history.count, GO_KEPT_COLLECTIONS) : 0;
    uint64_t last = go_runtime_word(runtime, variable);
    /* The wall clock may have been set back between two of them. */
    for (size_t age = 0, later = last; age < out->count; age++) {
        uint64_t end = history.ends[(history.count - 1 - age) % GO_KEPT_COLLECTIONS];
        later = smaller(later, last - smaller(last, history.last_end - smaller(history.last_end, end)));
        out->items[out->count - 1 - age].end = later;
    }
}

uint64_t go_collections_date(const struct go_collections *collections, uint64_t stamp)
{
    size_t finder = COUNT_UP_TO(collections->items, collections->count, end, stamp) + 1;
    return stamp && finder < collections->count ? collections->items[finder].end : 0;
}

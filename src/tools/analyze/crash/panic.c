#include "tools/analyze/crash/panic.h"

enum { LONGEST_MESSAGE = 1000 };

const char *panic_text(struct snapshot *snapshot, uint64_t address, uint64_t length)
{
    const struct region *region = snapshot_region_at(snapshot, address);
    return region && length <= INT32_MAX ? snapshot_string(snapshot, address, smaller(length, LONGEST_MESSAGE)) : NULL;
}

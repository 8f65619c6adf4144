#include "managed/python/events.h"

#include "base/text.h"
#include "managed/python/block_sites.h"

static void complete(struct managed_event *event, __attribute__((unused)) const struct strings *looked,
                     __attribute__((unused)) struct arena *arena)
{
    VECTOR_EACH(folder, &event->sought)
        *folder = **folder ? *folder : ".";
}

static bool is_machinery(const struct managed_frame *frame)
{
    return frame->is_library && frame->file &&
           (string_starts_with(frame->file, "<frozen importlib") || strstr(frame->file, "/importlib/") ||
            strstr(frame->file, "/ctypes/"));
}

const struct managed_events python_events = {
    "python-present",
    {[FACT_COLLECTIONS] = "python-gc-done gc-done",
     [FACT_FINALIZERS] = "python-finalize",
     [FACT_EXCEPTIONS] = "python-unwind",
     [FACT_FAILED_LOADS] = "python-unwind",
     [FACT_ALLOCATIONS] = "python-present",
     [FACT_SMALL_ALLOCATIONS] = "python-block",
     [FACT_ALLOCATED_TYPES] = "python-block"},
    complete,
    is_machinery,
    .find_block_sites = python_find_block_sites,
};

/* The list of the processes that the engine is in. */
#include "engine/process/state.h"

#include <stdlib.h>

struct residence *residence_create(struct process_engine *engine, struct process *process, pid_t origin)
{
    struct residence *residence = memory_allocate(1, sizeof *residence);
    *residence = (struct residence){process, origin, .lock = -1, .draft = {process, &engine->atlas}};
    VECTOR_PUSH(&engine->arena, &engine->residences, residence);
    return residence;
}

struct residence *residence_find(const struct process_engine *engine, pid_t id)
{
    VECTOR_EACH(residence, &engine->residences)
        if (process_id((*residence)->process) == id)
            return *residence;
    return NULL;
}

/* A thread that died in a probe never gives its frame back, and nobody is to wait for it. Its stack is gone too. */
void residence_release_frames(struct process_engine *engine, const struct residence *residence)
{
    const struct layout *layout = &engine->engine.layout;
    for (uint64_t lane = 0; lane < layout->lane_count; lane++) {
        for (uint64_t level = 0; level < layout->levels; level++) {
            struct rt_frame *frame = (struct rt_frame *)(engine->engine.memory + layout_frame(layout, lane, level));
            uint64_t sequence = __atomic_load_n(&frame->sequence, __ATOMIC_ACQUIRE);
            if (frame->readable.process == (uint64_t)process_id(residence->process))
                frame->readable.process = 0;
            if (sequence & 1 && sequence >> 32 == (uint64_t)process_id(residence->process)) {
                __atomic_store_n(&frame->sequence, sequence + 1, __ATOMIC_RELEASE);
                engine->missed++;
            }
        }
    }
}

void residence_destroy(struct process_engine *engine, struct residence *residence)
{
    VECTOR_EACH(each, &engine->residences)
        if (*each == residence)
            *each = engine->residences.items[engine->residences.count - 1];
    engine->residences.count--;
    descriptor_close(&residence->lock);
    draft_clear(&residence->draft);
    arena_free(&residence->arena);
    free(residence);
}

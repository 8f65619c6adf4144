/* The list of the processes that the engine is in. */
#include "engine/process/state.h"

#include <stdlib.h>

struct residence *residence_create(struct process_engine *engine, struct process *process, pid_t origin)
{
    struct residence *residence = memory_allocate(1, sizeof *residence);
    *residence = (struct residence){process, origin, .lock = -1, .memory = -1, .draft = {process, &engine->atlas}};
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

void residence_destroy(struct process_engine *engine, struct residence *residence)
{
    VECTOR_EACH(each, &engine->residences)
        if (*each == residence)
            *each = engine->residences.items[engine->residences.count - 1];
    engine->residences.count--;
    askers_remove(&engine->askers, process_id(residence->process));
    descriptor_close(&residence->lock);
    descriptor_close(&residence->memory);
    draft_clear(&residence->draft);
    arena_free(&residence->arena);
    free(residence);
}

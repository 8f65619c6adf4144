/* The list of the processes that the engine is in. */
#include "engine/process/state.h"

#include <stdlib.h>

struct tracee *tracee_create(struct process_engine *engine, struct process *process, pid_t origin)
{
    struct tracee *tracee = memory_allocate(1, sizeof *tracee);
    *tracee =
        (struct tracee){process, origin, .lock = -1, .memory = -1, .patch_plan = {process, &engine->code_map_cache}};
    VECTOR_PUSH(&engine->arena, &engine->tracees, tracee);
    return tracee;
}

struct tracee *tracee_find(const struct process_engine *engine, pid_t id)
{
    VECTOR_EACH(tracee, &engine->tracees)
        if (process_id((*tracee)->process) == id)
            return *tracee;
    return NULL;
}

void tracee_destroy(struct process_engine *engine, struct tracee *tracee)
{
    VECTOR_EACH(each, &engine->tracees)
        if (*each == tracee)
            *each = engine->tracees.items[engine->tracees.count - 1];
    engine->tracees.count--;
    askers_remove(&engine->askers, process_id(tracee->process));
    descriptor_close(&tracee->lock);
    descriptor_close(&tracee->memory);
    patch_plan_clear(&tracee->patch_plan);
    arena_free(&tracee->arena);
    free(tracee);
}

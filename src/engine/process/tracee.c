#include "engine/process/tracee.h"

#include <stdlib.h>

struct tracee *tracee_create(struct tracees *tracees, struct process *process, pid_t origin)
{
    struct tracee *tracee = memory_allocate(1, sizeof *tracee);
    *tracee =
        (struct tracee){process, origin, .lock = -1, .memory = -1, .patch_plan = {process, &tracees->code_map_cache}};
    VECTOR_PUSH(&tracees->arena, tracees, tracee);
    return tracee;
}

struct tracee *tracee_find(const struct tracees *tracees, pid_t id)
{
    VECTOR_EACH(tracee, tracees)
        if (process_id((*tracee)->process) == id)
            return *tracee;
    return NULL;
}

void tracee_forget_program(struct tracees *tracees, struct tracee *tracee)
{
    tracee->state = TRACEE_UNPATCHED;
    tracee->areas.count = 0;
    tracee->addresses = (struct addresses){0};
    tracee->watched = 0;
    tracee->is_unwatchable = false;
    query_clients_remove(&tracees->query_clients, process_id(tracee->process));
    descriptor_close(&tracee->memory);
}

void tracee_abandon(struct tracee *tracee)
{
    tracee->state = tracee_has_our_code(tracee) ? TRACEE_ABANDONED : TRACEE_UNPATCHED;
}

void tracee_destroy(struct tracees *tracees, struct tracee *tracee)
{
    VECTOR_EACH(each, tracees)
        if (*each == tracee)
            *each = tracees->items[tracees->count - 1];
    tracees->count--;
    tracee_forget_program(tracees, tracee);
    descriptor_close(&tracee->lock);
    patch_plan_clear(&tracee->patch_plan);
    arena_free(&tracee->arena);
    free(tracee);
}

void tracees_free(struct tracees *tracees)
{
    code_map_cache_free(&tracees->code_map_cache);
    arena_free(&tracees->query_clients.arena);
    arena_free(&tracees->arena);
}

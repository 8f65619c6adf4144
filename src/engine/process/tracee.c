#include "engine/process/tracee.h"

#include "engine/patched/locks.h"

#include <stdlib.h>

struct tracee *tracee_create(struct tracees *tracees, struct process *process)
{
    struct tracee *tracee = memory_allocate(1, sizeof *tracee);
    *tracee = (struct tracee){process, .lock = -1, .memory = -1, .patch_plan = {process, tracees->code_map_cache}};
    VECTOR_PUSH(&tracees->arena, tracees, tracee);
    return tracee;
}

static void take_out(struct tracees *tracees, const struct tracee *tracee)
{
    VECTOR_EACH(each, tracees)
        if (*each == tracee)
            *each = tracees->items[tracees->count - 1];
    tracees->count--;
    query_clients_remove(&tracees->query_clients, process_id(tracee->process));
}

void tracee_move(struct tracees *from, struct tracees *to, struct tracee *tracee)
{
    take_out(from, tracee);
    VECTOR_PUSH(&to->arena, to, tracee);
    if (tracee->addresses.code)
        query_clients_add(&to->query_clients, (struct query_client){process_id(tracee->process), tracee_runtime(tracee),
                                                                    tracee->addresses.gate});
}

struct error *tracee_lock(struct tracee *tracee)
{
    return tracee->lock >= 0 ? NULL : lock_process(tracee->process, &tracee->lock);
}

void tracee_unlock(struct tracee *tracee)
{
    patch_plan_clear(&tracee->patch_plan);
    descriptor_close(&tracee->lock);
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
    take_out(tracees, tracee);
    descriptor_close(&tracee->memory);
    tracee_unlock(tracee);
    arena_free(&tracee->arena);
    free(tracee);
}

void tracees_free(struct tracees *tracees)
{
    arena_free(&tracees->query_clients.arena);
    arena_free(&tracees->arena);
}

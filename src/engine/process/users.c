#include "engine/process/users.h"

#include "engine/process/follow/mailbox.h"
#include "engine/process/storage/memory_swap.h"
#include "engine/process/storage/shared_memory.h"
#include "engine/process/timer_thread.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { SWAP_ATTEMPTS = 50, NAP_MICROSECONDS = 200 };

/* False for a thread that has ended. */
static bool read_user(int directory, pid_t thread, struct user_ids *out)
{
    SCOPED(text_free) struct text status = {0};
    error_free(procfs_read_thread(directory, thread, "status", &status));
    char *rest = (char *)strstr(text_string(&status), "\nUid:");
    if (!rest || procfs_shows_death(&status))
        return false;
    bool is_root = false;
    rest += strlen("\nUid:");
    for (size_t index = 0; index < COUNT_OF(out->ids); index++)
        is_root |= !(out->ids[index] = strtoul(rest, &rest, 10));
    *out = is_root ? (struct user_ids){0} : *out;
    return true;
}

static bool is_same_user(struct user_ids first, struct user_ids second)
{
    return memcmp(&first, &second, sizeof first) == 0;
}

bool user_of_process(const struct process *process, struct user_ids *out)
{
    SCOPED(arena_free) struct arena arena = {0};
    struct ids threads = {0};
    bool is_known = false;
    error_free(procfs_list(process_directory(process), "task", &arena, &threads));
    VECTOR_EACH(thread, &threads) {
        struct user_ids user;
        if (!read_user(process_directory(process), *thread, &user))
            continue;
        if (is_known && !is_same_user(user, *out))
            return false;
        *out = user;
        is_known = true;
    }
    return is_known;
}

static struct process_engine *copy_engine(const struct process_engine *first, struct user_ids user)
{
    struct process_engine *engine = memory_allocate(1, sizeof *engine);
    memcpy(engine, first, offsetof(struct process_engine, tracees));
    engine->arena = (struct arena){0};
    engine->user = user;
    engine->engine.memory = NULL;
    engine->engine.calls = engine->data_file = -1;
    engine->tracees.code_map_cache = first->tracees.code_map_cache;
    struct site_counters *counters = &engine->engine.counters;
    counters->items = arena_copy(&engine->arena, counters->items, counters->count * sizeof *counters->items);
    VECTOR_EACH(counter, counters)
        counter->taken = 0;
    return engine;
}

/* The spool's thread reads the run's list of engines, so the count comes last. */
static struct error *add_engine(struct engine_group *group, struct user_ids user, struct process_engine **out)
{
    const struct process_engine *first = group->first;
    struct process_engine *engine = copy_engine(first, user);
    struct error *error = shared_memory_create_copy(engine, first);
    if (!error && first->timebase.shared) {
        timebase_start(&engine->timebase, (struct support_timebase *)(engine->engine.memory + engine->timebase_offset));
        timebase_update(&engine->timebase);
    }
    error = error ?: timer_thread_create(engine);
    if (error) {
        shared_memory_destroy(engine);
        arena_free(&engine->arena);
        free(engine);
        return error;
    }
    if (group->has_started)
        timer_thread_start_ticking(engine);
    struct engines *all = engine->setup.engines;
    VECTOR_PUSH(&group->arena, group, engine);
    all->items[all->count] = &engine->engine;
    __atomic_store_n(&all->count, all->count + 1, __ATOMIC_RELEASE);
    *out = engine;
    return NULL;
}

static struct error *find_engine(struct engine_group *group, pid_t id, struct user_ids user,
                                 struct process_engine **out)
{
    VECTOR_EACH(engine, group) {
        if (is_same_user((*engine)->user, user)) {
            *out = *engine;
            return NULL;
        }
    }
    if (!group->first->setup.is_by_process)
        return error_numbered(
            EXDEV,
            error_new("process %d is another user's than the rest, and would share the script's variables with them",
                      id));
    if (group->first->setup.engines->count == MOST_ENGINES)
        return error_new("process %d is of one user more than the process engine can keep apart", id);
    return add_engine(group, user, out);
}

/* A process of which some thread is still root's counts as root's. */
struct error *users_find_engine(struct engine_group *group, const struct process *process, struct process_engine **out)
{
    struct user_ids user = group->first->user;
    if (group->first->parts_users && !user_of_process(process, &user))
        user = group->first->user;
    return find_engine(group, process_id(process), user, out);
}

struct handover {
    const struct process_engine *from, *to; /* the second is NULL to cut it off */
    const struct tracee *tracee;
    size_t waiting;
    bool is_done;
};

static struct error *hand_over(struct injector *injector, void *context)
{
    struct handover *handover = context;
    const struct tracee *tracee = handover->tracee;
    if (!handover->to)
        return memory_swap_cut_off(handover->from, &tracee->addresses, injector);
    struct stack_locks locks = {0};
    size_t firings = 0;
    stack_locks_read(handover->from, &tracee->addresses, tracee->memory, &locks);
    VECTOR_EACH(lock, &locks)
        firings += lock->holder != 0;
    arena_free(&locks.arena);
    handover->is_done = firings <= handover->waiting;
    return handover->is_done ? memory_swap_to(handover->from, handover->to, tracee, injector) : NULL;
}

/* The thread that has changed the user is in a watch until its call is served, and that will do the handover. */
static bool is_calling(const struct handover *handover)
{
    const struct rt_mailbox *mailbox = handover->from->mailbox;
    struct rt_call call;
    for (const struct rt_call *shared = mailbox->calls; shared < mailbox->calls + RT_CALLS; shared++)
        if (mailbox_peek(shared, &call) && call.reason == RT_REQUEST_USER &&
            call.process == (uint32_t)process_id(handover->tracee->process))
            return true;
    return false;
}

static struct error *swap_memory(struct handover *handover)
{
    for (unsigned attempt = 0; attempt < SWAP_ATTEMPTS && !handover->is_done; attempt++) {
        if (is_calling(handover))
            return error_bare(EINPROGRESS);
        usleep(attempt * NAP_MICROSECONDS);
        TRY(injector_run(handover->tracee->process, hand_over, handover));
    }
    return handover->is_done ? NULL : error_new("it has changed its user, and always has a thread in a probe");
}

struct error *users_settle(struct process_engine **engine, struct tracee *tracee, size_t waiting)
{
    struct process_engine *from = *engine;
    struct process_engine *to = NULL;
    struct user_ids user;
    if (!from->parts_users || !user_of_process(tracee->process, &user) || is_same_user(user, from->user))
        return NULL;
    bool has_memory = tracee->addresses.code;
    struct error *error = has_memory ? tracee_lock(tracee) : NULL;
    error = error ?: find_engine(from->group, process_id(tracee->process), user, &to);
    if (!error && has_memory) {
        shared_memory_make_resident(to);
        error = swap_memory(&(struct handover){from, to, tracee, waiting});
    }
    bool is_put_off = error && error->number == EINPROGRESS;
    if (error && has_memory && !is_put_off)
        error_free(injector_run(tracee->process, hand_over, &(struct handover){from, NULL, tracee}));
    if (has_memory)
        tracee_unlock(tracee);
    if (is_put_off) {
        error_free(error);
        return NULL;
    }
    TRY(error);
    tracee_move(&from->tracees, &to->tracees, tracee);
    *engine = to;
    return NULL;
}

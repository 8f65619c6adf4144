#include "engine/process/follow/missed_loads.h"

#include "base/clock.h"
#include "engine/process/follow/mailbox.h"
#include "engine/process/follow/update.h"
#include "engine/process/gate.h"
#include "engine/process/patch/install.h"
#include "engine/process/patch/mappings.h"
#include "engine/process/storage/stuck_firings.h"

#define LONGEST_REVIEW (20 * MILLISECOND)

static bool has_our_runtime(const struct tracee *tracee)
{
    SCOPED(arena_free) struct arena arena = {0};
    struct mappings mappings = {0};
    struct error *error = mappings_read(process_directory(tracee->process), &arena, &mappings);
    bool has_it = error && !procfs_means_gone(error);
    error_free(error);
    VECTOR_EACH(mapping, &mappings)
        has_it |= mapping->kind == MAPPING_OUR_CODE && mapping->start == tracee_runtime(tracee);
    return has_it;
}

/* A module counts as missed only if two checks in a row see it: at the first, the process may be just about to call. */
static struct error *review(const struct update *update, struct tracee *tracee)
{
    struct process *process = tracee->process;
    const struct warner *warner = &update->engine->setup.warner;
    if (tracee->state == TRACEE_UNPATCHED || tracee->state == TRACEE_ABANDONED)
        return NULL;
    bool has_run_another = !has_our_runtime(tracee);
    TRY(space_refresh(process_space(process)));
    bool is_own = tracee_has_our_code(tracee) && !has_run_another;
    const struct module *unseen = is_own ? update_find_unseen(tracee) : NULL;
    tracee->reviews_behind = unseen ? tracee->reviews_behind + 1 : 0;
    if (tracee->reviews_behind > 1 || (is_own && gate_awaits_examination(tracee))) {
        if (unseen && update->engine->awaits)
            warn_user(warner, "process %d loaded %s without waiting for its probes, which are enabled only now",
                      process_id(process), unseen->name);
        return update_modules(update, tracee, NULL);
    }
    if (!has_run_another)
        return NULL;
    update_forget_program(update->engine, tracee);
    if (!update->engine->follows) {
        update_tell_exec(update->engine, tracee);
        return NULL;
    }
    warn_user(warner, "process %d has run another program without waiting for its probes, which are enabled only now",
              process_id(process));
    return update_program(update, tracee, false);
}

static void review_tracee(struct process_engine *engine, struct tracee *tracee)
{
    const struct update update = {engine};
    struct error *error = review(&update, tracee);
    if (error)
        tracee_abandon(tracee);
    update_tell_failure(&update, process_id(tracee->process), error);
    bool is_ours = tracee_find(&engine->tracees, process_id(tracee->process)) &&
                   (tracee->state != TRACEE_INSTALLED || update_user(engine, tracee, 0));
    if (is_ours && tracee_has_our_code(tracee) && !engine->setup.is_forced)
        update_give_way(&update, tracee, install_make_room(engine, tracee, false));
}

/* Where processes are many, each review takes some in turn. */
void missed_loads_review(struct process_engine *engine)
{
    update_forget_ended(engine);
    stuck_firings_review(engine);
    mailbox_free_forsaken(engine->mailbox, engine->call_states);
    __atomic_store_n(&engine->mailbox->attendance, RT_BEING_SERVED, __ATOMIC_SEQ_CST);
    uint64_t deadline = clock_now() + LONGEST_REVIEW;
    size_t *next = &engine->next_to_review;
    *next = *next && *next < engine->tracees.count ? *next : engine->tracees.count;
    while (*next && clock_now() < deadline)
        review_tracee(engine, engine->tracees.items[--*next]);
    __atomic_store_n(&engine->mailbox->attendance, RT_ATTENDED, __ATOMIC_SEQ_CST);
    if (__atomic_exchange_n(&engine->mailbox->has_unheard_loads, 0, __ATOMIC_RELAXED) &&
        (engine->awaits || engine->follows))
        warn_user(&engine->setup.matcher->warner,
                  "probes in libraries that were loaded late may have missed firings, because fathom was held up");
    uint64_t unanswered = __atomic_exchange_n(&engine->mailbox->unanswered, 0, __ATOMIC_RELAXED);
    if (unanswered)
        warn_user(&engine->setup.warner, "could not follow %llu of the forks and execs, because fathom was held up",
                  (unsigned long long)unanswered);
}

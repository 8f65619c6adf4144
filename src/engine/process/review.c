/* Finds by looking what the processes could not tell of, and lets the user know of the gap. */
#include "engine/process/visit.h"

#include "engine/process/bell.h"
#include "engine/process/eviction.h"

/* A module counts as missed only if two checks in a row see it: at the first, the process may be just about to call. */
static struct error *review(const struct visit *visit, struct residence *residence)
{
    struct process *process = residence->process;
    const struct warner *warner = &visit->engine->setup.warner;
    if (!residence->has_moved_in || residence->is_abandoned)
        return NULL;
    bool has_run_another = !eviction_is_needed(process);
    TRY(space_refresh(process_space(process)));
    const struct module *unseen = residence->is_borrowed ? NULL : residence_first_unseen(residence);
    bool was_behind = residence->is_behind;
    residence->is_behind = unseen != NULL;
    if (!has_run_another &&
        ((unseen && was_behind) || (!residence->is_borrowed && gate_awaits_examination(residence)))) {
        if (unseen && residence->awaits)
            warn_user(warner, "process %d loaded %s without waiting for its probes, which are enabled only now",
                      process_id(process), unseen->name);
        return visit_catch_up(visit, residence, NULL);
    }
    if (!has_run_another)
        return NULL;
    residence_forget_program(visit->engine, residence);
    if (!visit->engine->follows) {
        residence_tell_leaving(visit->engine, residence);
        return NULL;
    }
    warn_user(warner, "process %d has run another program without waiting for its probes, which are enabled only now",
              process_id(process));
    return visit_new_program(visit, residence);
}

void process_engine_review(struct engine *base, const struct late_matcher *matcher)
{
    struct process_engine *engine = process_engine_of(base);
    const struct visit visit = {engine, matcher};
    process_engine_followed(base);
    frames_review(engine);
    bell_free_forsaken(engine->bell, engine->call_states);
    __atomic_store_n(&engine->bell->attendance, RT_BEING_SERVED, __ATOMIC_SEQ_CST);
    for (size_t index = engine->residences.count; index-- > 0;) {
        struct residence *residence = engine->residences.items[index];
        struct error *error = review(&visit, residence);
        residence->is_abandoned |= error != NULL;
        visit_tell_failure(&visit, process_id(residence->process), error);
        if (residence->has_moved_in && !residence->is_borrowed && !engine->setup.is_forced)
            visit_give_way(&visit, residence, move_make_room(engine, residence, false));
    }
    __atomic_store_n(&engine->bell->attendance, RT_ATTENDED, __ATOMIC_SEQ_CST);
    if (__atomic_exchange_n(&engine->bell->has_unheard_loads, 0, __ATOMIC_RELAXED) &&
        (engine->awaits || engine->follows))
        warn_user(&matcher->warner,
                  "probes in libraries that were loaded late may have missed firings, because fathom was held up");
    uint64_t unanswered = __atomic_exchange_n(&engine->bell->unanswered, 0, __ATOMIC_RELAXED);
    if (unanswered)
        warn_user(&engine->setup.warner, "could not follow %llu of the forks and execs, because fathom was held up",
                  (unsigned long long)unanswered);
}

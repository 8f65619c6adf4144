/* Finds by looking what the processes could not tell of, and lets the user know of the gap. */
#include "engine/process/follow/update.h"

#include "engine/process/follow/mailbox.h"
#include "engine/process/patch/uninstall.h"

/* A module counts as missed only if two checks in a row see it: at the first, the process may be just about to call. */
static struct error *review(const struct update *update, struct tracee *tracee)
{
    struct process *process = tracee->process;
    const struct warner *warner = &update->engine->setup.warner;
    if (!tracee->is_installed || tracee->is_abandoned)
        return NULL;
    bool has_run_another = !uninstall_is_needed(process);
    TRY(space_refresh(process_space(process)));
    const struct module *unseen = tracee->is_borrowed ? NULL : tracee_first_unseen(tracee);
    bool was_behind = tracee->is_behind;
    tracee->is_behind = unseen != NULL;
    if (!has_run_another && ((unseen && was_behind) || (!tracee->is_borrowed && gate_awaits_examination(tracee)))) {
        if (unseen && tracee->awaits)
            warn_user(warner, "process %d loaded %s without waiting for its probes, which are enabled only now",
                      process_id(process), unseen->name);
        return update_modules(update, tracee, NULL);
    }
    if (!has_run_another)
        return NULL;
    tracee_forget_program(update->engine, tracee);
    if (!update->engine->follows) {
        tracee_tell_leaving(update->engine, tracee);
        return NULL;
    }
    warn_user(warner, "process %d has run another program without waiting for its probes, which are enabled only now",
              process_id(process));
    return update_program(update, tracee);
}

void process_engine_review(struct engine *base, const struct late_matcher *matcher)
{
    struct process_engine *engine = process_engine_of(base);
    const struct update update = {engine, matcher};
    process_engine_followed(base);
    stuck_firings_review(engine);
    mailbox_free_forsaken(engine->mailbox, engine->call_states);
    __atomic_store_n(&engine->mailbox->attendance, RT_BEING_SERVED, __ATOMIC_SEQ_CST);
    for (size_t index = engine->tracees.count; index-- > 0;) {
        struct tracee *tracee = engine->tracees.items[index];
        struct error *error = review(&update, tracee);
        tracee->is_abandoned |= error != NULL;
        update_tell_failure(&update, process_id(tracee->process), error);
        if (tracee->is_installed && !tracee->is_borrowed && !engine->setup.is_forced)
            update_give_way(&update, tracee, install_make_room(engine, tracee, false));
    }
    __atomic_store_n(&engine->mailbox->attendance, RT_ATTENDED, __ATOMIC_SEQ_CST);
    if (__atomic_exchange_n(&engine->mailbox->has_unheard_loads, 0, __ATOMIC_RELAXED) &&
        (engine->awaits || engine->follows))
        warn_user(&matcher->warner,
                  "probes in libraries that were loaded late may have missed firings, because fathom was held up");
    uint64_t unanswered = __atomic_exchange_n(&engine->mailbox->unanswered, 0, __ATOMIC_RELAXED);
    if (unanswered)
        warn_user(&engine->setup.warner, "could not follow %llu of the forks and execs, because fathom was held up",
                  (unsigned long long)unanswered);
}

/* Brings a process that is being traced up to date, with probes in the modules that it has now. */
#pragma once

#include "engine/process/state.h"

struct visit {
    struct process_engine *engine;
    const struct late_matcher *matcher;
    bool is_awaited; /* the process waits for it, so its new modules have not run */
};

/* Drops the wings of the modules that have gone, and patches those that are new: with `only`, just that one. */
MUST_CHECK struct error *visit_catch_up(const struct visit *visit, struct residence *residence,
                                        const struct module *only);
/* After an exec, and residence_forget_program(). A process that is held gets only its loader patched for now. */
MUST_CHECK struct error *visit_new_program(const struct visit *visit, struct residence *residence);
/* Frees the error, which may be NULL. A process that has ended meanwhile needs no excuse. */
void visit_tell_failure(const struct visit *visit, pid_t id, struct error *error);

/* Takes the error of move_make_room(), which may be NULL, and leaves a process that has no room for us. */
void visit_give_way(const struct visit *visit, struct residence *residence, struct error *error);

void residence_forget_program(struct process_engine *engine, struct residence *residence);
/* Says that it has called exec(), and is not followed. */
void residence_tell_leaving(const struct process_engine *engine, const struct residence *residence);
bool residence_is_still_loading(struct residence *residence);
/* A module that needs a visit, or NULL. */
const struct module *residence_first_unseen(const struct residence *residence);

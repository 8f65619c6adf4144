/* Brings a process that is being traced up to date, with probes in the modules that it has now. */
#pragma once

#include "engine/process/state.h"

struct update {
    struct process_engine *engine;
    const struct late_matcher *matcher;
    bool is_awaited; /* the process waits for it, so its new modules have not run */
};

/* Drops the trampoline areas of the modules that have gone, and patches those that are new: with `only`, just that one.
 */
MUST_CHECK struct error *update_modules(const struct update *update, struct tracee *tracee, const struct module *only);
/* After an exec, and tracee_forget_program(). A process that is held gets only its loader patched for now. */
MUST_CHECK struct error *update_program(const struct update *update, struct tracee *tracee);
/* Frees the error, which may be NULL. A process that has ended meanwhile needs no excuse. */
void update_tell_failure(const struct update *update, pid_t id, struct error *error);

/* Takes the error of install_make_room(), which may be NULL, and leaves a process that has no room for us. */
void update_give_way(const struct update *update, struct tracee *tracee, struct error *error);

void tracee_forget_program(struct process_engine *engine, struct tracee *tracee);
/* Says that it has called exec(), and is not followed. */
void tracee_tell_leaving(const struct process_engine *engine, const struct tracee *tracee);
bool tracee_is_still_loading(struct tracee *tracee);
/* A module that needs a visit, or NULL. */
const struct module *tracee_first_unseen(const struct tracee *tracee);

/* Brings a process that is being traced up to date, with probes in the modules that it has now. */
#pragma once

#include "engine/process/state.h"

struct update {
    struct process_engine *engine;
    bool is_awaited; /* the process waits for it, so its new modules have not run */
    bool is_fresh;   /* its modules have only just been listed */
};

/* Drops the trampoline areas of the modules that have gone, and patches those that are new: with `only`, just that one.
 */
MUST_CHECK struct error *update_modules(const struct update *update, struct tracee *tracee, const struct module *only);
/* After an exec: first this, and then update_program(). */
void update_forget_program(struct process_engine *engine, struct tracee *tracee);
/* With `is_at_start`, only its loader is patched for now. It may move to another engine, and is left UNPATCHED and
 * in no set if its selector does not choose the new program. */
MUST_CHECK struct error *update_program(const struct update *update, struct tracee *tracee, bool is_at_start);
/* Forgets the processes that have ended, or are in no set. */
void update_forget_ended(struct process_engine *engine);

/* Tells the user that the process cannot be followed, unless it has ended. Frees the error, which may be NULL. */
void update_tell_failure(const struct update *update, pid_t id, struct error *error);
/* Takes the error of install_make_room(), which may be NULL, and detaches from a process that has no room for us. */
void update_give_way(const struct update *update, struct tracee *tracee, struct error *error);
/* As users_settle(). Detaches from a process for which that fails, and returns whether it is still with `engine`. */
bool update_user(struct process_engine *engine, struct tracee *tracee, size_t waiting);
/* Says that it has called exec(), and is not followed. */
void update_tell_exec(const struct process_engine *engine, const struct tracee *tracee);

bool update_must_wait_for_loader(struct tracee *tracee);
/* A module that needs an update, or NULL. */
const struct module *update_find_unseen(const struct tracee *tracee);

/* The user's breakpoints and watchpoints. A breakpoint keeps the words that it was given, and is placed afresh whenever
 * the list of modules changes: so it waits for its module, leaves with it, and comes back with it. */
#pragma once

#include "tools/kernel/debug/session.h"

struct breakpoints *breakpoints_create(void);
void breakpoints_destroy(struct breakpoints *breakpoints);

/* `condition` may be NULL. */
MUST_CHECK struct error *breakpoints_add(struct debug_session *session, const char *place, const char *condition);
MUST_CHECK struct error *breakpoints_add_watch(struct debug_session *session, const char *object,
                                               const char *condition);
/* Number 0 stands for all. */
MUST_CHECK struct error *breakpoints_delete(struct debug_session *session, uint64_t number);
void breakpoints_list(struct debug_session *session);

/* Reads the list of modules as loaded_modules_update() does, and places the breakpoints if that has changed. Fails if
 * one does not fit its module. */
MUST_CHECK struct error *breakpoints_follow_modules(struct debug_session *session, uint64_t newcomer);

struct guest_traps {
    VECTOR_OF(struct guest_trap);
};

/* Appends all that the guest is to have while it runs. */
void breakpoints_add_traps(const struct debug_session *session, struct arena *arena, struct guest_traps *out);
/* Whether one of the user's is there. */
bool breakpoints_have(const struct debug_session *session, uint64_t address);
/* Tests the conditions of those that the chosen CPU has reached, and says which hold. `watched` is the address of a
 * watchpoint that it has hit, or 0. A condition that cannot be evaluated holds, with a warning. */
MUST_CHECK struct error *breakpoints_fire(struct debug_session *session, uint64_t watched, bool *stops);

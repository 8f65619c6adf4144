/* The tracer's side of preload/questions.h. It follows what confines each thread of a process tree, answers the
 * library's questions, and watches the system calls of the processes that could confine themselves unseen. */
#pragma once

#include "target/ptrace/process_tree.h"
#include "tools/guard/needs.h"
#include "tools/guard/setup.h"

struct guard_answers {
    struct process_tree *process_tree;
    struct guard_setup *setup;
    unsigned own_filters, forbidden_here; /* the tracer's, which every member inherits */
    struct {
        VECTOR_OF(struct guarded_thread);
    } threads; /* by rising id */
    size_t held_count;
    struct bare_call_cache cache;
    struct arena arena;

    /* Processes. */
    uint64_t killed, released, uncounted;
    int last_signal; /* that killed one, or a thread alone */
};

/* Call it before process_tree_start(). */
void guard_answers_start(struct guard_answers *answers, struct process_tree *process_tree, struct guard_setup *setup);
/* For a thread that is stopped at its exec. */
void guard_answers_note_exec(struct guard_answers *answers, pid_t id, bool will_load_library);
/* For a thread that has left the process tree. */
void guard_answers_forget(struct guard_answers *answers, pid_t id);
/* Call it now and then: it lets threads go on that had to wait for others. */
void guard_answers_catch_up(struct guard_answers *answers);
void guard_answers_free(struct guard_answers *answers);

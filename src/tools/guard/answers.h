/* The tracer's side of preload/questions.h. It follows what confines each thread of a process tree, answers the
 * library's questions, and watches the system calls of the processes that could confine themselves unseen. */
#pragma once

#include "target/ptrace/process_tree.h"
#include "tools/guard/code_scan.h"
#include "tools/guard/setup.h"

struct guard_answers {
    struct process_tree *process_tree;
    struct guard_setup *setup;
    unsigned own_filters, forbidden_here; /* the tracer's filters, which every member inherits, and what they forbid */
    struct {
        VECTOR_OF(struct guarded_thread);
    } threads; /* by rising id */
    size_t held_count;
    unsigned vain_polls; /* in a row, for a loader's next stop */
    struct bare_call_cache cache;
    struct arena arena;

    /* How many processes died of a signal, went to another tracer, or could not map the file of counters. */
    uint64_t killed, released, uncounted;
    int last_signal; /* that killed a process, or a single thread */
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

/* What a language's runtime knows of a process's threads, in terms that suit every runtime. It lives in the snapshot's
 * arena. */
#pragma once

#include "target/snapshot.h"

struct managed_frame {
    const char *function, *file;
    int line;          /* or 0 */
    uint64_t anchor;   /* an address within the native frame that runs it */
    bool is_library;   /* the language's own, and not the program's */
    uint64_t identity; /* the same for frames at one place in the source, in every run */
};

struct managed_thread {
    const char *name; /* that the program gave it; or NULL */
    struct {
        VECTOR_OF(struct managed_frame); /* the innermost first */
    } frames;
    bool is_cut; /* there are outer frames that cannot be read */
};

enum managed_wait_kind {
    MANAGED_WAIT_NONE,      /* none of the runtime's own */
    MANAGED_WAIT_CONDITION, /* for any thread to signal */
    MANAGED_WAIT_LOCK,
    MANAGED_WAIT_TURN, /* for a lock that threads take in turns so as to run at all */
    MANAGED_WAIT_JOIN,
};

/* An object of the C library's, on which a thread sleeps. */
struct native_wait {
    enum { NATIVE_SEMAPHORE, NATIVE_CONDITION } kind;
    uint64_t address;
};

struct managed_wait {
    enum managed_wait_kind kind;
    const char *object; /* in words */
    uint64_t address;
    pid_t owner; /* a thread, by its inner id; or 0 if that cannot be told */
};

struct managed_process {
    const char *language;
    const char *problem;      /* why nothing, or not all, could be read; or NULL */
    const char *unread_tasks; /* the name of a scheduler in the process whose own waits cannot be seen; or NULL */
    /* Both are NULL if the runtime cannot be read. The first gives NULL for a thread that the runtime does not know.
     * */
    const struct managed_thread *(*thread)(const struct managed_process *process, const struct thread *thread);
    struct managed_wait (*wait)(const struct managed_process *process, const struct thread *thread,
                                struct native_wait native);
    void *state;
};

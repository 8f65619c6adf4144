/* What a language's runtime knows of a process's threads, in terms that suit every runtime. It lives in the snapshot's
 * arena. */
#pragma once

#include "target/unwind/unwind.h"

struct managed_frame {
    const char *function, *file; /* the file is NULL if the runtime does not know it */
    int line;                    /* or 0 */
    uint64_t anchor;             /* an address within the native frame that runs it */
    bool is_library;             /* the language's own, and not the program's */
    bool is_inlined;             /* in the next frame */
    uint64_t identity;           /* the same for frames at one place in the source, in every run */
    int first_line;              /* of its function, which tells apart those of one name; or 0 */
};

/* The innermost first. */
struct managed_frames {
    VECTOR_OF(struct managed_frame);
    /* If inlined functions may be missing or wrong: a constant that says why, to follow "N samples were in"; or NULL.
     */
    const char *imprecision;
};

struct managed_thread {
    const char *name; /* that the program gave it; or NULL */
    struct managed_frames frames;
    bool is_cut; /* there are outer frames that cannot be read */
};

enum managed_wait_kind {
    MANAGED_WAIT_NONE,      /* none of the runtime's own */
    MANAGED_WAIT_IDLE,      /* a thread of the runtime's own has no work, which is not worth a line of a report */
    MANAGED_WAIT_CONDITION, /* for any thread to signal */
    MANAGED_WAIT_LOCK,
    MANAGED_WAIT_TURN, /* for a lock that threads take in turns so as to run at all */
    MANAGED_WAIT_JOIN,
};

/* What a thread does, as far as the C library and the kernel can tell. */
struct native_wait {
    enum { NATIVE_SEMAPHORE, NATIVE_CONDITION, NATIVE_OTHER, NATIVE_NONE } kind;
    uint64_t address; /* of the object, or 0 */
};

/* As an owner: a thread that has ended, and whose id is not known. */
enum { MANAGED_OWNER_ENDED = INT32_MAX };

struct managed_wait {
    enum managed_wait_kind kind;
    const char *object; /* in words */
    uint64_t address;
    pid_t owner; /* a thread, by its inner id; or 0 if that cannot be told */
    /* Whether the program gave a timeout. A runtime may have one of its own, after which it only looks again. */
    enum { TIMED_AS_NATIVE, TIMED, UNTIMED } timing;
};

struct managed_exception {
    const char *type;
    const char *message;                   /* or NULL */
    struct managed_frames trace;           /* as the exception has recorded it, with no anchors */
    const struct managed_exception *cause; /* or NULL; the chain ends */
};

enum managed_crash_kind {
    MANAGED_CRASH_NONE, /* the runtime has nothing to add to what the signal says */
    MANAGED_CRASH_UNHANDLED,
    MANAGED_CRASH_THROWN, /* and may yet be caught: the core was taken for it */
    MANAGED_CRASH_HEAP_EXHAUSTED,
    MANAGED_CRASH_STACK_OVERFLOW,
    MANAGED_CRASH_FATAL_ERROR,
    MANAGED_CRASH_NATIVE_FAULT, /* which the runtime has caught, in a way that leaves no signal frame to go by */
};

struct managed_crash {
    enum managed_crash_kind kind;
    const struct managed_exception *exception; /* or NULL */
    const char *message;                       /* the runtime's own words; or NULL */
    siginfo_t fault;                           /* these two are for a native fault */
    size_t fault_frame;                        /* with no `fault`, the frame before it is a signal's, and has that */
};

/* Each function is NULL if the runtime has no use for it, and all are if it cannot be read. */
struct managed_process {
    const char *language;
    const char *problem;      /* why nothing, or not all, could be read; or NULL */
    const char *unread_tasks; /* the name of a scheduler in the process whose own waits cannot be seen; or NULL */
    struct generated_code code;
    /* NULL for a thread that the runtime does not know. `stack` has been unwound with `code`, and stays in place. */
    const struct managed_thread *(*thread)(struct managed_process *process, const struct thread *thread,
                                           const struct stack *stack);
    /* The rest are called after `thread` has been, for all threads. */
    struct managed_wait (*wait)(struct managed_process *process, const struct thread *thread,
                                struct native_wait native);
    /* For the thread that has the fatal signal, or that is dying without one. */
    struct managed_crash (*crash)(struct managed_process *process, const struct thread *thread,
                                  const struct stack *stack);
    /* The exception that is the object at `address`; or NULL. */
    const struct managed_exception *(*exception)(struct managed_process *process, uint64_t address);
    /* Frees what is not in the arena. What the others have returned stays valid. */
    void (*release)(struct managed_process *process);
    void *state;
};

/* Gives the frame its identity, and adds it. */
void managed_frames_add(struct arena *arena, struct managed_frames *frames, struct managed_frame frame);

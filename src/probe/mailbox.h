/* How a process calls the tracer and waits for it: to be followed into a library, a child or another program, or to get
 * what its probes may not get for themselves. This header is compiled both to BPF and natively.
 *
 *     a call:   free --> filling --> waiting --> taken --> answered --> free, in its next round
 *                  the process's steps     |   the tracer's steps          ^
 *                                          +---------- gives up -----------+
 *
 * The wait is bounded, and ends when the tracer does. A process that may not use a futex spins, and the tracer polls.
 */
#pragma once

#include <stdint.h>

/* Sites that are no probes. Their numbers are below that of any rt_site. */
enum rt_watch {
    RT_WATCH_NEWBORN = 1, /* any site at all, the first time that a child comes to one */
    RT_WATCH_RAISED,      /* a site at which a clause has called raise() */
    RT_WATCH_CROWDED,     /* any site, when the probe stack has no scratch area at hand */
    RT_WATCH_CALL,        /* just before a system call that may change what probes rely on */
    RT_WATCH_CALL_ENDED,
    RT_WATCH_32_BIT_CALL,
    RT_WATCH_OPEN, /* these three are functions, in a C library whose system calls cannot be watched */
    RT_WATCH_OPENAT,
    RT_WATCH_CREAT,
    RT_WATCH_RENAMING,    /* pthread_setname_np(), whose return is an RT_WATCH_CALL_ENDED */
    RT_WATCH_LOADER,      /* it has loaded or unloaded something */
    RT_WATCH_FORKED,      /* the return from fork() */
    RT_WATCH_EXEC_FAILED, /* the return from one of the rest */
    RT_WATCH_EXECVE,
    RT_WATCH_EXECVEAT,
    RT_WATCH_FEXECVE,
};

/* The other reasons for a call. */
enum rt_request {
    RT_REQUEST_FILTER = 32, /* `address` is of a struct sock_fprog; the answer is of enum rt_restriction */
    RT_REQUEST_LIMITS,      /* it has set a limit on its memory */
    RT_REQUEST_LOCKING,     /* it is about to lock all its memory */
    RT_REQUEST_USER,        /* a thread has set its ids */
    RT_REQUEST_TIDYING,     /* firings that were jumped out of are using up its probe stacks */

    /* The tracer answers these at once, whatever else it is doing. */
    RT_QUERY_READ, /* `size` bytes at `address`, to the offset `number`; the answer is whether it could */
    RT_QUERY_NAME, /* to the offset `number` */
    RT_QUERY_PARENT,
    RT_QUERY_USER,
    RT_QUERY_GROUP,
    RT_QUERY_CLOCK,
    RT_QUERY_CPU_CLOCK,
};

enum rt_call_phase {
    RT_CALL_FREE,
    RT_CALL_FILLING,
    RT_CALL_WAITING,
    RT_CALL_TAKEN,
    RT_CALL_ANSWERED,
    RT_CALL_ROUND = 8
};

#define RT_NO_ANSWER UINT64_MAX

struct rt_call {
    uint32_t state;  /* its phase, plus RT_CALL_ROUND for each time that it has been used */
    uint32_t reason; /* enum rt_watch or rt_request */
    uint32_t process, thread;
    int32_t number; /* the child's id; or the descriptor from which a program's path starts */
    uint32_t size;
    uint64_t address; /* of that path, in the process; or 0 */
    uint64_t gate;    /* the address of the caller's, which it shares with those from whom it was forked */
    uint64_t answer;
    uint64_t unused[2];
};

enum { RT_CALLS = 120, RT_LEAVERS = 31, RT_FILE_WISHES = 61 };
enum rt_attendance { RT_ATTENDED, RT_BEING_SERVED, RT_UNATTENDED };

/* Shared by the tracer and all its processes. */
struct rt_mailbox {
    uint32_t rings; /* a futex, on which a thread of the tracer waits */
    uint32_t attendance;
    uint32_t needs_polling; /* a process may be unable to wake that thread */
    uint32_t has_unheard_loads;
    uint64_t proof;      /* by which the tracer sees that a process has this page */
    uint64_t unanswered; /* forks and execs that went on without an answer */
    /* The process that the tracer is stopping, or 0. A thread in vfork() cannot stop, so its child must not wait. */
    uint32_t stopping;
    /* In these two, a process puts its id at that id modulo their length. */
    uint32_t leavers[RT_LEAVERS];         /* it is in exec(), and is not followed */
    uint32_t file_wishes[RT_FILE_WISHES]; /* its rt_gate.files are out of date */
    _Alignas(64) struct rt_call calls[RT_CALLS];
};

/* The memory that is private to one traced process: whether its probes run, and what they may do there. This header is
 * compiled both to BPF and natively.
 *
 *     | rt_gate | rt_stack_lock for each probe stack | the probe stacks |
 *
 * A probe would like to make system calls, to read the CPU's counter and to read memory in place. A seccomp filter or a
 * change to the mappings can make any of those fatal. So the system calls by which a process does such things are
 * watched, and before one is made the watch takes the right away and waits for the probes that still have it. What a
 * probe may not do itself, it asks of the tracer. */
#pragma once

#include "machine/page.h"
#include "machine/registers.h"
#include "machine/system_calls.h"

#include <stdint.h>

/* A system call that probes make: its number, and the bit of enum rt_restriction that forbids it. */
#define RT_SYSTEM_CALL(number, bit) ((number) << 8 | (bit))
#define RT_BIT_OF(call) (UINT32_C(1) << (call) % 256)

enum rt_system_call {
    RT_SYSTEM_READ = RT_SYSTEM_CALL(CALL_PROCESS_VM_READV, 0),
    RT_SYSTEM_WRITE = RT_SYSTEM_CALL(CALL_PROCESS_VM_WRITEV, 1),
    RT_SYSTEM_GETTID = RT_SYSTEM_CALL(CALL_GETTID, 2),
    RT_SYSTEM_GETPID = RT_SYSTEM_CALL(CALL_GETPID, 3),
    RT_SYSTEM_GETPPID = RT_SYSTEM_CALL(CALL_GETPPID, 4),
    RT_SYSTEM_GETUID = RT_SYSTEM_CALL(CALL_GETUID, 5),
    RT_SYSTEM_GETGID = RT_SYSTEM_CALL(CALL_GETGID, 6),
    RT_SYSTEM_GET_NAME = RT_SYSTEM_CALL(CALL_PRCTL, 7),
    RT_SYSTEM_CLOCK = RT_SYSTEM_CALL(CALL_CLOCK_GETTIME, 8),
    RT_SYSTEM_CPU_CLOCK = RT_SYSTEM_CALL(CALL_CLOCK_GETTIME, 9),
    RT_SYSTEM_TKILL = RT_SYSTEM_CALL(CALL_TKILL, 10),
    RT_SYSTEM_WAIT = RT_SYSTEM_CALL(CALL_FUTEX, 11),
    RT_SYSTEM_WAKE = RT_SYSTEM_CALL(CALL_FUTEX, 12),
    RT_SYSTEM_UNMAP = RT_SYSTEM_CALL(CALL_MUNMAP, 13),
};

enum rt_restriction {
    RT_NO_SYSTEM_CALLS = (1 << 14) - 1,
    RT_NO_COUNTER = 1 << 14, /* nor the vDSO, which reads it */
    RT_NO_READS_IN_PLACE = 1 << 15,
    RT_NO_REMEMBERING = 1 << 16, /* of threads' names and ids */
    RT_NOTHING_ALLOWED = (1 << 17) - 1,
    RT_DETACHED = 1 << 17, /* the shared memory may be gone, which a child cannot tell by its new gate */
};

/* Both are of enum rt_restriction. */
struct rt_restrictions {
    uint32_t imposed;
    uint32_t settled; /* no firing from before these were imposed is left */
};

enum rt_gate_state { RT_GATE_NEW, RT_GATE_OPEN, RT_GATE_CLOSED };
enum { RT_CHANGES = 120, RT_FILE_RANGES = 254, RT_READABLE_PAGES = 4096, RT_CPUS = 4096, RT_OWNING_CPUS = 64 };

struct rt_range {
    uint64_t start, end;
};

enum rt_change_kind {
    RT_MOVES_FILE = 1,
    RT_SETS_LIMIT = 2,
    RT_MAY_LEND = 4,          /* it makes a thread, or a child that may run in this process's memory */
    RT_HAS_LENT = 8,          /* such a child has started */
    RT_CHANGES_IDENTITY = 16, /* it may change a thread's name or ids */
    RT_SETS_USER = 32,
};

/* Added to rt_gate.lenders once another process shares the memory for good. */
#define RT_LENT_FOR_GOOD (UINT64_C(1) << 32)

/* A watched system call that has begun, and may not have ended. */
struct rt_change {
    uint64_t stack_pointer; /* at the call, which tells it from all others; or 0 if this is free */
    struct rt_range range;  /* that may become unreadable */
    uint32_t kinds;         /* of enum rt_change_kind */
    uint32_t thread;        /* that may lend its memory to a child; or 0 if it cannot be told */
};

enum rt_fact { RT_FACT_NAME, RT_FACT_USER, RT_FACT_GROUP, RT_FACTS, RT_REMEMBERED = 4096 };

/* One fact about one thread. */
struct rt_remembered {
    uint32_t version; /* odd while it is being written */
    uint32_t subject; /* the thread's id times RT_FACTS, plus the fact */
    uint64_t epoch;
    uint64_t words[2];
};

struct rt_gate {
    /* The first page is zeroed in a child, which so runs untraced until the tracer opens its gate. */
    uint32_t state;
    uint32_t process;
    uint64_t sequence_offset; /* where a thread's struct rseq lies from the thread pointer; or 0 */
    uint64_t file_epoch;      /* counts the calls that may have mapped or unmapped a file */
    uint64_t files_known;     /* one more than the epoch for which `files` is right */
    uint64_t change_count;
    uint64_t nonce;
    uint64_t lenders;          /* how many changes have RT_MAY_LEND */
    uint64_t plain_offset;     /* the same as sequence_offset, or 0 once a thread may have no struct rseq of its own */
    uint64_t identity_changes; /* how many changes have RT_CHANGES_IDENTITY */
    uint64_t unused[21];
    uint64_t firings_to_skip, awaited_argument; /* see enum site_filter */
    struct rt_change changes[RT_CHANGES];

    struct rt_restrictions lasting;
    struct rt_restrictions passing; /* until the tracer has examined a library that it missed */
    uint64_t thread_offset; /* where a thread's id lies from the thread pointer; or 0 to ask the kernel each time */
    uint64_t lock_bits;     /* of the offsets of all locks that have been used, so none above this has been */

    /* By CPU, the address of the lock that it tries first; or 0. */
    uint64_t usual_locks[RT_CPUS];
    /* The same among the CPU's own locks; or -1 if all those were taken. */
    uint64_t own_locks[RT_OWNING_CPUS];

    /* See process/identity.c. */
    uint64_t identity_epoch;
    uint32_t may_remember;      /* a bit for each enum rt_fact; the tracer sets them */
    uint32_t must_not_remember; /* the same; watches set them */

    /* What another process can take away, by truncating a file. The tracer writes these. */
    uint64_t file_count;
    struct rt_range files[RT_FILE_RANGES];

    /* By page number, the pages that may be read in place: see process/memory.c. */
    _Alignas(64) uint64_t readable[RT_READABLE_PAGES];

    struct rt_remembered remembered[RT_REMEMBERED];
};

/* A firing runs on a stack of ours, but leaves the stack pointer on the thread's own: see engine/process/support.h.
 *
 * Any thread may take a lock with an even index, by an atomic exchange. That costs as much as the rest of a short
 * firing. So where there is room, the odd ones are dealt out among the CPUs, and each is only ever taken on its own
 * CPU, by the plain store that ends a restartable sequence. */
struct rt_stack_lock {
    uint64_t holder;  /* 0 if the stack is free; otherwise its high half is the id of the process that took it */
    uint64_t reading; /* 0, or an address in the page that is being read in place, with RT_READS_STACK */
    uint64_t thread;  /* the reader's thread pointer */
    uint64_t is_restricting;
    uint64_t unused[4]; /* each CPU has its own cache line */
};

/* A walk of the stack reads up to RT_STACK_REACH bytes above its address. */
enum { RT_READS_PAGE = 1, RT_READS_STACK = 2, RT_STACK_REACH = 1 << 20 };

/* The start of a probe stack. A watch gets the registers that hold arguments of system calls, results and the stack
 * pointer. */
struct rt_stack_head {
    uint64_t registers[GENERAL_REGISTERS];
    struct rt_stack_lock *lock;
    uint64_t sp, watch_sp; /* on the thread's own stack */
    uint64_t cpu;
    uint64_t scratch;  /* the address of the scratch area that it has, or tries first; or 0 */
    uint64_t sequence; /* the number that it put there */
    uint64_t reserved; /* the offset of the scratch area that it keeps; or 0 */
    uint64_t rank;     /* how many taken stacks the search for this one passed over; or -1 for a CPU's own */
};

/* The hand-written code that goes into a process before the translated BPF. It stands between a patched instruction and
 * that BPF, and holds the helpers that BPF calls. Each processor implements this. */
#pragma once

#include "machine/support.h"
#include "probe/abi.h"
#include "probe/gate.h"
#include "probe/mailbox.h"

#include <linux/rseq.h>
#include <stdbool.h>
#include <sys/types.h>

struct injector;

struct support_array {
    uint64_t address, stride, count;
};

/* For up to `reach` ticks after `ticks`, the time is `time` plus that many times `slope`, shifted right by SLOPE_SHIFT:
 * see storage/timebase.h. */
struct support_line {
    uint64_t ticks, time, slope, reach;
};

struct support_timebase {
    struct support_line lines[2];
    uint64_t sequence; /* its lowest bit picks the line */
};

/* The code starts with these. Addresses are as the process has them. */
struct support_parameters {
    struct rseq_cs sequence; /* of reads in place */
    struct rseq_cs count_sequence, atomic_count_sequence, lock_sequence;
    uint64_t gate;
    uint64_t timebase; /* a struct support_timebase; or 0 */
    uint64_t memory;
    uint64_t lanes;
    uint64_t exit;  /* see struct translation */
    uint64_t clock; /* the vDSO's clock_gettime() */
    uint64_t watch; /* rt_on_watch() */
    struct support_features features;
    uint64_t reads_registers;      /* SITE_READS_REGISTERS if a clause may read any */
    uint64_t shares_scratch;       /* with other processes, so that none can be reserved */
    struct support_array counters; /* a row for each CPU */
    uint64_t call_mark;            /* see struct engine_setup */
    uint64_t needs_polling;        /* the address of that member of the mailbox */
    uint64_t locks;
    /* Of the locks that any thread may take. The first three are in bytes. */
    uint64_t lock_spacing;
    uint64_t locks_mask; /* their number is a power of two */
    uint64_t lock_step;  /* an odd number of them, and one at least for each lane */
    uint64_t lock_count;
    /* Of those that CPUs own: how many CPUs have any, the bytes between two of one CPU, and where the last ends */
    uint64_t owning_cpus, own_step, own_end;
    uint64_t stacks;
    uint64_t stack_size, stack_scale, stack_mask; /* a power of two; that over the size of a lock; its negation */
    uint64_t moves_sp;                            /* to the top of the probe stack */
};

extern const char support_start[], support_end[];
/* The ways in: from a trampoline, and from the tracer's own C with four arguments. */
extern const char support_fire[], support_request[];
/* Quicker than support_fire, for code that only threads run that have registered for restartable sequences. Then the
 * bounds of its sequence. */
extern const char support_fire_plainly[], support_lock_start[], support_lock_end[], support_lock_abort[];
/* The ways in from the trampoline of a site that only counts, each with the bounds of its restartable sequence. */
/* For sites that have a filter. The second is a row of entries, one for each register that an argument can be in. */
extern const char support_fire_after_skips[], support_fire_if_awaited[], support_fire_if_awaited_end[];
extern const char support_count[], support_count_start[], support_count_end[], support_count_abort[];
extern const char support_count_atomically[], support_count_atomically_start[], support_count_atomically_end[];
/* The restartable sequence of reads reaches from the first of these to the end of the translated code. */
extern const char support_sequence[], support_abort[];

struct support_features support_find_features(void);
bool support_can_read_thread_pointer(void);

/* Sends a stopped thread from the watch of a system call back to the site, whose patch must be gone. False if the
 * thread is not in such a watch. `code` is where the support code starts in the process. */
bool support_end_watch(const struct injector *injector, pid_t thread, uint64_t code, uint64_t code_size,
                       uint64_t stack_size);

/* What the parts of the process engine share.
 *
 * One memory file holds the linear memory, the buffers, the aggregation tables and the dynamic variables. The tracer
 * and every traced process map it. Each of them has its own translation of the code, since addresses differ. */
#pragma once

#include "engine/engine.h"
#include "engine/process/patch/limits.h"
#include "engine/process/patch/patch_plan.h"
#include "engine/process/storage/timebase.h"
#include "target/process/procfs.h"
#include "target/ptrace/inject.h"

#include <linux/futex.h>
#include <pthread.h>

/* A table of dynamic variables. */
struct slot_table {
    uint64_t offset; /* in the file */
    uint64_t count, slot_size;
    uint64_t homes, window, near_mask; /* see probe/process/variable.c */
};

/* Where a translation will run. */
struct addresses {
    uint64_t data, code, gate, clock;
    bool is_go;
};

/* A module that has been looked at, and any trampolines that it has got. */
struct trampoline_area {
    const struct module *module;
    uint64_t start, size; /* of their mapping; or 0 */
    struct patch witness; /* the first of their patches */
    size_t patch_count;
};

/* Our presence in one traced process. */
struct tracee {
    struct process *process;
    pid_t origin; /* the process that the script names: this one, or a forebear */
    int lock;
    int memory; /* its /proc/PID/mem, which outlasts a change of its rights; or -1 before the gate is open */
    struct addresses addresses; /* zeroes until the runtime mapping is mapped: see engine/process/patch/install.c */
    struct {
        VECTOR_OF(struct trampoline_area);
    } areas;
    struct patch_plan patch_plan;
    struct raised_limits limits;
    uint64_t own_size; /* of the runtime mapping, with the private memory after it */
    unsigned watched;  /* enum watched: what it can tell us of */
    bool awaits;       /* a description may match a module that it loads later */
    bool is_installed;
    bool is_unwatchable; /* it has code whose system calls cannot be watched, so its probes may do nothing themselves */
    bool has_inherited_gate; /* from a parent that was being watched when it forked */
    bool is_descendant;
    bool is_borrowed;  /* a child of vfork(), whose memory is its parent's */
    bool is_loading;   /* it has called exec(), and only the loader is patched so far */
    bool is_behind;    /* at the last review it had a module that it had not told of */
    bool is_held_up;   /* this review has found a scratch area that it has had for long */
    bool is_abandoned; /* the user has been told that it cannot be followed */
    struct arena arena;
};

/* A process whose probes may put queries, for the timer thread's thread. */
struct asker {
    pid_t process;
    uint64_t code, gate; /* the ends of the mapping of its runtime mapping */
};

struct askers {
    pthread_mutex_t lock;
    VECTOR_OF(struct asker);
    struct arena arena;
};

struct process_engine {
    struct engine engine;
    struct engine_setup setup;
    struct arena arena;
    struct code_map_cache code_map_cache;
    struct coverage coverage;
    uint64_t code_size_limit;
    uint64_t stack_count, stack_size; /* of the probe stacks in each process */
    bool has_processes, follows, reads_registers, reads_memory;
    bool awaits;         /* as some tracee does, or did */
    uint64_t start_time; /* in the clock ticks of /proc/PID/stat */
    struct {
        VECTOR_OF(uint64_t);
    } runtime_mappings; /* the inodes of their files, by which a child that was not followed is found */
    struct {
        VECTOR_OF(struct tracee *);
    } tracees;

    int data_file;
    uint64_t data_size, buffers_offset, tables_offset, mailbox_offset, timebase_offset;
    uint64_t published; /* how much of the compilation's data is in the file */
    struct rt_mailbox *mailbox;
    struct timebase timebase;
    bool are_buffers_resident;
    struct slot_table *slot_tables;
    int globals_map; /* the kernel engine's memory, whose first pages replace ours; or -1 */
    uint64_t globals_size;

    /* The tracer's own translation, for BEGIN, END and tick */
    struct rt_gate *gate;
    void *request_code;
    size_t request_code_size;
    uint64_t (*run_request)(uint64_t scratch, uint64_t probe, uint64_t flags, uint64_t pc);

    _Atomic uint64_t missed;  /* ticks that found no scratch area */
    struct holding *holdings; /* for each scratch area: see engine/process/storage/stuck_firings.c */

    struct askers askers;
    uint32_t call_states[RT_CALLS]; /* for mailbox_free_forsaken() */
    uint64_t wishes_due;

    pthread_t timer_thread;
    struct robust_list_head robust_list;
    struct robust_list robust_entry;
    _Atomic enum { TIMER_THREAD_WAITS, TIMER_THREAD_TICKS, TIMER_THREAD_ENDS } timer_thread_order;
    int news; /* an eventfd by which the timer thread tells that the mailbox has rung; or -1 while there is no timer
                 thread */
};

static inline struct process_engine *process_engine_of(struct engine *engine)
{
    return (struct process_engine *)engine;
}

/* preflight.c: finds the processes, and a window for each site. Fails where the engine cannot serve. */
MUST_CHECK struct error *preflight_processes(struct process_engine *engine);
/* Fails, with the reason, for a process that we cannot move into. */
MUST_CHECK struct error *preflight_check(struct process *process);
/* Fails for a module, which has an image, that it is too late or too early to patch. */
MUST_CHECK struct error *preflight_check_patchable(const struct tracee *tracee, const struct module *module);
/* Adds to the patch plan the sites in the module that the process is to tell us of. Where that fails, its probes may
 * rely on nothing: the tracee is marked, and the error says why. */
MUST_CHECK struct error *preflight_watches(const struct process_engine *engine, struct tracee *tracee,
                                           const struct module *module);
/* Takes such an error, which may be NULL. */
void preflight_tell_unwatchable(const struct tracee *tracee, struct error *error, const struct warner *warner);
/* Warns if children are to be followed, and there is no such site for them. */
void preflight_tell_blindness(const struct process_engine *engine, const struct tracee *tracee,
                              const struct warner *warner);

/* engine/process/storage/shared_memory.c */
MUST_CHECK struct error *shared_memory_create(struct process_engine *engine);
void shared_memory_destroy(struct process_engine *engine);
/* Copies in the rows that the instructions need, which were added after the start. Fails when their room is full. */
MUST_CHECK struct error *shared_memory_publish(struct process_engine *engine,
                                               const struct probed_instructions *instructions);
/* Frees the variables of threads that have ended. */
void shared_memory_sweep(struct process_engine *engine);
void shared_memory_count_values(const struct process_engine *engine, uint64_t *counts);

/* assemble.c: arch/x86_64/jit/support.S with its parameters, and then the program. */
MUST_CHECK struct error *assemble_program(struct process_engine *engine, bool is_for_requests,
                                          const struct addresses *addresses, struct text *code);
/* Sets `code_size_limit`, and the number and size of the probe stacks. */
MUST_CHECK struct error *assemble_measure(struct process_engine *engine);
/* How much private memory a process needs, from its gate to the end of its probe stacks. */
uint64_t assemble_private_size(const struct process_engine *engine, bool is_go);
/* Where the first of those stacks is, and how large each is. */
uint64_t assemble_first_stack(const struct process_engine *engine, const struct addresses *addresses);
uint64_t assemble_stack_size(const struct process_engine *engine, bool is_go);
/* Sets `reads_registers` and `reads_memory`. */
MUST_CHECK struct error *assemble_find_needs(struct process_engine *engine);
/* The address of the vDSO's clock_gettime(), or 0. */
uint64_t find_clock(struct process *process);

/* tracee.c */
struct tracee *tracee_create(struct process_engine *engine, struct process *process, pid_t origin);
/* The last of the list takes its place. */
void tracee_destroy(struct process_engine *engine, struct tracee *tracee);
struct tracee *tracee_find(const struct process_engine *engine, pid_t id);

/* engine/process/storage/stuck_firings.c: gives back those of a process, once none of its threads can be in a probe. */
void stuck_firings_release(struct process_engine *engine, const struct tracee *tracee);
bool firings_have_ended(const struct process_engine *engine);
/* Gives back those that have been left behind. Call it every second or so. */
void stuck_firings_review(struct process_engine *engine);

/* engine/process/follow/inherited_firings.c: for a child that has just been forked. If one of its parent's firings may
 * go on in it, its gate is closed and it is cut off from the shared memory. */
MUST_CHECK struct error *inherited_firings_end(const struct process_engine *engine, struct process *process,
                                               const struct addresses *addresses, bool *is_cut_off);

/* engine/process/patch/install.c: carries out the tracee's patch plan, which may be empty, and opens its gate.
 * `is_fresh` if none of the code that is to be patched has run yet. */
MUST_CHECK struct error *install(struct process_engine *engine, struct tracee *tracee, bool is_fresh);
/* Raises the process's limits by the size of our memory. `locks_all` if it is about to call mlockall(). */
MUST_CHECK struct error *install_make_room(const struct process_engine *engine, struct tracee *tracee, bool locks_all);

/* detach.c: takes all of ours out of the process, says what could not be, and destroys the tracee. */
void detach_process(struct process_engine *engine, struct tracee *tracee);
/* Takes all of ours out before a thread that waits in a call goes on. detach_process() must follow. */
void detach_at_once(const struct process_engine *engine, const struct tracee *tracee, pid_t thread);
/* The same for the children that were forked during the trace and not followed. `done` are passed over. */
void detach_children(struct process_engine *engine, const struct ids *done);

/* gate.c. Restrictions are of enum rt_restriction. The first two give those that seccomp filters call for: one at
 * `address` that the process is about to install, or all that its threads have. */
uint32_t gate_judge_filter(struct tracee *tracee, uint64_t address);
uint32_t gate_judge_filters(struct process *process, const struct injector *injector);
/* Lets the probes run. In a process that was not being watched they may do nothing themselves, until it is examined. */
bool gate_open(const struct process_engine *engine, const struct tracee *tracee, const struct injector *injector);
/* Finds what the probes may do. The threads may run meanwhile, so the watches must be in place. */
MUST_CHECK struct error *gate_examine(const struct process_engine *engine, const struct tracee *tracee,
                                      struct injector *injector);
/* Whether its probes are restricted until it is examined. */
bool gate_awaits_examination(const struct tracee *tracee);
void gate_forbid_all(const struct process_engine *engine, const struct tracee *tracee);
/* Tells the processes that have asked which of their mappings are of files. Call it often. */
void gate_serve_wishes(struct process_engine *engine);

/* engine/process/follow/queries.c: answers those that are waiting, and says whether any other calls are. */
bool queries_answer(struct process_engine *engine);
void askers_add(struct askers *askers, struct asker asker);
void askers_remove(struct askers *askers, pid_t process);

/* timer_thread.c: the thread that ticks, sweeps, listens for the mailbox, and by its death makes the probes inert. */
MUST_CHECK struct error *timer_thread_create(struct process_engine *engine);
void timer_thread_start_ticking(struct process_engine *engine);
/* For a process that cannot wake it. */
void timer_thread_start_polling(const struct process_engine *engine);
void timer_thread_destroy(struct process_engine *engine);

/* engine.c: false if no scratch area was free. */
bool fire_in_tracer(struct process_engine *engine, const struct enabled_probe *probe, uint64_t flags, uint64_t pc);

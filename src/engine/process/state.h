/* What the parts of the process engine share.
 *
 * One memory file holds the linear memory, the buffers, the aggregation tables and the dynamic variables. The tracer
 * and every traced process map it. Each of them has its own translation of the code, since addresses differ. */
#pragma once

#include "engine/engine.h"
#include "engine/process/support.h"
#include "engine/process/trampolines.h"
#include "engine/refusals.h"
#include "target/process.h"

#include <linux/futex.h>
#include <pthread.h>

/* A table of dynamic variables. */
struct slot_table {
    uint64_t offset; /* in the file */
    uint64_t homes, window, slot_size;
};

/* Our presence in one traced process. */
struct residence {
    struct process *process;
    int lock;
    struct {
        VECTOR_OF(struct module_plan *);
    } modules;
    struct probed_instructions markers; /* those that have a semaphore */
    bool needs_own_stacks;
    bool has_moved_in;
};

/* Where a translation will run. */
struct setting {
    pid_t process;
    uint64_t data, code, gate, stacks, clock, thread_offset;
};

struct process_engine {
    struct engine engine;
    struct engine_setup setup;
    struct arena arena;
    struct refusals refusals;
    size_t site_count, refused_count;
    uint64_t code_size_limit;
    struct {
        VECTOR_OF(struct residence *);
    } residences;

    int data_file;
    uint64_t data_size, buffers_offset, tables_offset;
    struct slot_table *slot_tables;
    int globals_map; /* the kernel engine's memory, whose first pages replace ours; or -1 */
    uint64_t globals_size;

    /* The tracer's own translation, for BEGIN, END and tick */
    struct gate gate;
    void *request_code;
    size_t request_code_size;
    uint64_t (*run_request)(uint64_t frame, uint64_t probe, uint64_t flags, uint64_t pc);

    _Atomic uint64_t missed; /* ticks that found no frame, and firings in threads that died */

    pthread_t keeper;
    struct robust_list_head robust_list;
    struct robust_list robust_entry;
    int keeper_orders; /* an eventfd, or -1 while there is no keeper */
};

/* survey.c: finds the processes, and a window for each site. Fails where the engine cannot serve. */
MUST_CHECK struct error *survey_processes(struct process_engine *engine);

/* shared_storage.c */
MUST_CHECK struct error *shared_storage_create(struct process_engine *engine);
void shared_storage_destroy(struct process_engine *engine);
/* Frees the variables of threads that have ended. */
void shared_storage_sweep(struct process_engine *engine);
void shared_storage_count_values(const struct process_engine *engine, uint64_t *counts);

/* assemble.c: support.S with its parameters, and then the program. `*entry` is the offset of its first function. */
MUST_CHECK struct error *assemble_program(struct process_engine *engine, bool is_for_requests,
                                          const struct setting *setting, struct text *code, size_t *entry);
/* Sets `code_size_limit`, and says whether the code for the traced processes can make a system call. */
MUST_CHECK struct error *assemble_survey(struct process_engine *engine, bool *makes_system_calls);
/* The address of the vDSO's clock_gettime(), or 0. */
uint64_t find_clock(struct process *process);

/* residence.c */
MUST_CHECK struct error *residence_move_in(struct process_engine *engine, struct residence *residence);

/* keeper.c: the thread that ticks, sweeps, and by its death makes the probes inert. */
MUST_CHECK struct error *keeper_create(struct process_engine *engine);
void keeper_start_ticking(struct process_engine *engine);
void keeper_destroy(struct process_engine *engine);

/* process.c: false if no frame was free. */
bool fire_in_tracer(struct process_engine *engine, const struct enabled_probe *probe, uint64_t flags, uint64_t pc);

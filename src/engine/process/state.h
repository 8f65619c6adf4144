/* What the parts of the process engine share.
 *
 * One memory file holds the linear memory, the buffers, the aggregation tables and the dynamic variables. The tracer
 * and every traced process map it. Each of them has its own translation of the code, since addresses differ. */
#pragma once

#include "engine/engine.h"
#include "engine/process/storage/timebase.h"
#include "engine/process/tracee.h"

/* A map of the kernel engine's, whose first pages take the place of some of the memory file's. */
struct overlay {
    int map;
    uint64_t offset, size;
};

struct process_engine {
    struct engine engine;
    struct engine_setup setup;
    struct arena arena;

    /* What the script needs */
    bool has_processes, follows, reads_memory, reads_names, reads_ids, has_markers;
    bool reads_registers;     /* any of them; otherwise only the next */
    uint32_t noted_registers; /* a bit for each */
    bool awaits;              /* as some tracee does, or did */
    uint64_t code_size_limit;
    uint64_t stack_count, stack_size; /* of the probe stacks in each process */
    bool has_own_stacks;              /* half of them are for one CPU each: see struct rt_stack_lock */

    struct tracees tracees;
    /* A child that was not followed is found by these: it is younger than the trace, and maps one of the files. */
    uint64_t start_time; /* in the clock ticks of /proc/PID/stat */
    struct {
        VECTOR_OF(uint64_t);
    } code_inodes;

    /* The memory file */
    int data_file;
    uint64_t data_size, buffers_offset, tables_offset, counters_offset, slots_offset, mailbox_offset, timebase_offset;
    uint64_t published; /* how much of the compilation's data is in it */
    struct rt_mailbox *mailbox;
    struct timebase timebase;
    bool are_buffers_resident;
    struct slot_area slots;
    struct overlay overlays[2];
    size_t overlay_count;

    /* Each of these belongs to one module. */
    struct tracer_probes *tracer_probes;
    struct timer_thread *timer_thread;
    _Atomic uint64_t missed_ticks;
    struct holding *holdings; /* storage/stuck_firings.c, as are the next two */
    uint64_t last_stuck_review, tidying_due;
    uint32_t call_states[RT_CALLS]; /* follow/missed_loads.c */
    uint64_t file_lists_due;        /* patch/file_ranges.c */
};

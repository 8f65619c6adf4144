/* What the parts of the process engine share.
 *
 * One memory file holds the linear memory, the buffers, the aggregation tables and the dynamic variables. The tracer
 * and every traced process map it. Each of them has its own translation of the code, since addresses differ.
 *
 * Processes of different users never map the same file. So a run may have a group of engines, one for each user, which
 * have the same layout. The first also runs BEGIN, END and tick. */
#pragma once

#include "engine/ended_processes.h"
#include "engine/probed_files.h"
#include "engine/process/storage/timebase.h"
#include "engine/process/tracee.h"

/* A map of the kernel engine's, whose first pages take the place of some of the memory file's. */
struct overlay {
    int map;
    uint64_t offset, size;
};

/* The real, effective and saved ids; all 0 for a process that can become root again. */
struct user_ids {
    uid_t ids[3];
};

struct engine_group {
    VECTOR_OF(struct process_engine *);
    struct process_engine *first; /* which other threads may read while the list grows */
    struct process_set_list sets;
    struct probed_files files;
    struct code_map_cache code_map_cache;
    /* The last translation. Processes that were forked from one parent mostly get the same addresses. */
    struct addresses translated_for;
    struct text translation;
    /* A child that was not followed is found by these: it is younger than the trace, and maps one of the files. */
    uint64_t start_time; /* in the clock ticks of /proc/PID/stat */
    struct {
        VECTOR_OF(uint64_t);
    } code_inodes;
    struct table passed_over; /* follow/members.c, as are the next two */
    struct arena passed_over_arena;
    uint64_t search_due;
    size_t borne_count; /* of processes in which another run rests on what this one has left */
    bool has_started;
    struct arena arena;
};

struct process_engine {
    struct engine engine;
    struct engine_setup setup;
    struct arena arena;
    struct engine_group *group;
    struct user_ids user; /* of its processes */

    /* What the script needs */
    bool parts_users;   /* some process may come to be another user's than the rest */
    bool filters_sites; /* a child inherits some that are not for it */
    bool has_processes, follows, reads_memory, reads_names, reads_ids, has_markers;
    bool reads_registers;     /* any of them; otherwise only the next */
    uint32_t noted_registers; /* a bit for each */
    bool awaits;              /* as some tracee does, or did */
    uint64_t code_size_limit;
    uint64_t stack_count, stack_size; /* of the probe stacks in each process */
    bool has_own_stacks;              /* half of them are for one CPU each: see struct rt_stack_lock */

    /* The memory file */
    int data_file;
    uint64_t data_size, buffers_offset, tables_offset, counters_offset, slots_offset, mailbox_offset, timebase_offset;
    struct slot_area slots;

    /* The rest is not copied to the other engines of a group. */
    struct tracees tracees;
    void *own_mark; /* see layer_survey.own_files */
    struct rt_mailbox *mailbox;
    struct timebase timebase;
    bool has_filled_buffers, are_buffers_resident;
    struct overlay overlays[2];
    size_t overlay_count;

    /* Each of these belongs to one module. */
    struct tracer_probes *tracer_probes;
    struct timer_thread *timer_thread;
    _Atomic uint64_t missed_ticks;
    struct holding *holdings; /* storage/stuck_firings.c, as are the next two */
    uint64_t last_stuck_review, tidying_due;
    uint32_t call_states[RT_CALLS]; /* follow/missed_loads.c, as is the next */
    size_t next_to_review;
    struct ended_search ended_search; /* storage/shared_memory.c */
    uint64_t file_lists_due;          /* patch/file_ranges.c */
};

static inline bool engine_is_first(const struct process_engine *engine)
{
    return engine == engine->group->first;
}

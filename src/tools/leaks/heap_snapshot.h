/* What a heap holds at one moment, or how that changed, by the stack that allocated it. A zeroed one is empty. */
#pragma once

#include "base/error.h"
#include "base/table.h"
#include "base/text.h"
#include "consume/calls/profile.h"
#include "tools/heap/census.h"

/* No string here is trusted. */
struct heap_frame {
    const char *module, *function, *file; /* each may be NULL */
    uint64_t offset; /* of the return address in the module's file; without one, the address; 0 for a
                        language's own frame */
    int line;
    /* For pictures. A snapshot that was read from a file has neither. */
    int declared_line;    /* of the function */
    const char *stand_in; /* the name that other commands give a function without a symbol */
};

struct heap_frames {
    VECTOR_OF(struct heap_frame);
    bool is_cut; /* the stack has more frames than were asked for */
};

struct heap_process {
    pid_t id;
    int64_t heap; /* how many heaps the id has had before this one, under other programs or in other processes */
    const char *name;
    bool has_ended;
    int64_t bytes, blocks; /* in a snapshot: the sums of its shares */
    size_t position;       /* in a finished snapshot's list */
};

/* One process's part of a site. */
struct heap_share {
    const struct heap_process *process;
    int64_t bytes, blocks;
};

struct heap_site {
    struct heap_frames frames; /* innermost first; none if the record of them was dropped */
    bool is_mapping;           /* from mmap() or sbrk() */
    int64_t bytes, blocks;
    int64_t rises; /* in how many of the intervals it grew */
    struct {
        VECTOR_OF(struct heap_share *);
    } shares; /* if there are many processes; the largest first, once the snapshot is finished */
};

struct heap_snapshot {
    const char *subject;
    bool is_growth;
    bool has_processes;                  /* it is of many */
    int64_t since, time;                 /* milliseconds from the start of watching; the first is for growth */
    int64_t intervals;                   /* between snapshots, so far */
    int64_t sample;                      /* bytes for each block that was followed; 0 if all were */
    int64_t calls, results;              /* to allocators; and how many of them were seen to end */
    int64_t missed_bytes, missed_blocks; /* allocations that were not followed, freed since or not */
    int64_t unseen_bytes, unseen_blocks; /* those of them whose result was not seen; for the rest there was no room */
    struct strings gaps;                 /* what else could not be seen, in sentences */
    int64_t losses;                      /* drops and faults of any kind */
    struct {
        VECTOR_OF(struct heap_site *);
    } sites;
    struct {
        VECTOR_OF(struct heap_process *);
    } processes;                    /* once it is finished: the largest first */
    struct censuses managed;        /* the heap of each process that has a managed runtime; none for growth */
    struct censuses managed_growth; /* how those have grown; in a snapshot, since the start */
    struct table by_stack, by_process, by_share;
    struct arena arena;
};

void heap_snapshot_free(struct heap_snapshot *snapshot);

/* Adds the amounts to the site with that stack, and to the share of `process` unless that is NULL. The frames and the
 * process's name must outlive the snapshot. */
void heap_snapshot_add(struct heap_snapshot *snapshot, const struct heap_site *site,
                       const struct heap_process *process);
/* Has the snapshot know of a process, though it may hold nothing. */
struct heap_process *heap_snapshot_add_process(struct heap_snapshot *snapshot, const struct heap_process *process);
/* Drops the sites that have nothing, and puts the largest first. */
void heap_snapshot_finish(struct heap_snapshot *snapshot);
/* Carries the counts of rises on from the snapshot before. The partial interval at the end of a run is not counted. */
void heap_snapshot_count_rises(struct heap_snapshot *snapshot, const struct heap_snapshot *before, bool ends_interval);
/* A guess, by the programs' names. */
bool heap_snapshot_is_of_same_program(const struct heap_snapshot *first, const struct heap_snapshot *second);
/* Both must outlive `out`. What a process left as it ended is no growth, so it is left out of both, unless they are
 * of two runs that have ended. */
void heap_snapshot_subtract(const struct heap_snapshot *after, const struct heap_snapshot *before,
                            struct heap_snapshot *out);
/* That leaves out the managed heaps. This adds how those of two saved snapshots differ. */
void heap_snapshot_subtract_managed(const struct heap_snapshot *after, const struct heap_snapshot *before,
                                    struct heap_snapshot *out);
struct heap_site heap_snapshot_total(const struct heap_snapshot *snapshot);

/* Safe to show on a terminal. `most_sites` is 0 for all. */
void heap_snapshot_text(const struct heap_snapshot *snapshot, size_t most_sites, struct text *out);
/* One line. */
void heap_snapshot_json(const struct heap_snapshot *snapshot, struct text *out);
MUST_CHECK struct error *heap_snapshot_load(const char *path, struct heap_snapshot *out);
/* In bytes, finished. What shrank is left out. */
void heap_snapshot_profile(const struct heap_snapshot *snapshot, struct profile *out);
/* Appends a line for each way in which it is estimated or incomplete, other than `losses`. */
void heap_snapshot_limits(const struct heap_snapshot *snapshot, struct text *out);

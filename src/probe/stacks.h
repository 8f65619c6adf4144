/* The tables by which probes walk stacks, and what a walk records. This header is compiled both to BPF and natively.
 *
 *     in the kernel:  its own mappings  -> rt_stacks.files -> rt_unwind_table -> rt_unwind_chunk -> rt_unwind_rule
 *     in a process:   rt_stacks.processes -> rt_mappings   -> one for each file  32 KB of code      shared by all
 *
 * Every arrow is an offset into linear memory. Only the tracer writes them, and it writes what is pointed at before the
 * pointer. A probe in the kernel asks for what is missing through probe/notices.h. One in a process that meets an
 * address outside its list leaves the process's id in `wanted`.
 *
 * An address means something only with the mapping of its moment, so a probe records that too:
 *
 *     a stack:     | process | count of words | address, RT_PLACE_FOLLOWS | place | address | ... | perhaps a mark |
 *     an address:  | process | address | place |
 *
 * A place holds for the addresses up to the next place. A probe in a process gives no places in files. Instead the high
 * half of `process` is the number of its list of mappings. */
#pragma once

#include "machine/page.h"
#include "probe/jit.h"

#include <stdint.h>

enum { RT_TRACING_FRAMES = 16 }; /* the most that are dropped from the top of a kernel stack */
enum { RT_WALK_ROOM = 8448 };    /* of a scratch area, for a walk of a process's stack */
enum { RT_PROCESS_SETS = 512, RT_PROCESS_WAYS = 4, RT_WANTED = 256, RT_RECENT_STEP_BITS = 13, RT_JIT_STEPS = 8192 };
enum { RT_FILE_SETS = 512, RT_FILE_WAYS = 8, RT_CHUNK_BITS = 15 };

union rt_process {
    struct {
        uint32_t id;
        uint32_t mappings;
    };
    uint64_t word;
};

/* The tracer clears the key before it gives the entry to another file. */
struct rt_file {
    uint64_t key;
    uint64_t table; /* or RT_NO_MAPPING for a file that is not ELF, RT_NO_TABLE or RT_NOT_YET */
};

struct rt_stacks {
    /* The low halves of the kernel addresses at which the code that calls probes starts and ends, by turns. */
    uint32_t tracing_code, tracing_code_count;
    uint64_t start_time; /* of the run, by the wall clock */
    uint32_t wanted[RT_WANTED], wanted_jits[RT_WANTED];
    struct rt_jit jits[RT_JIT_SETS * RT_JIT_WAYS];
    union rt_process processes[RT_PROCESS_SETS * RT_PROCESS_WAYS];
    struct rt_file files[RT_FILE_SETS * RT_FILE_WAYS];
    uint64_t recent_steps[1 << RT_RECENT_STEP_BITS]; /* the cache of probe/quick_walk.h, for the process engine */
    uint64_t jit_steps[RT_JIT_STEPS];                /* that of probe/common/dotnet.c */
};

/* The index in `processes` of the first of the RT_PROCESS_WAYS places that a process may have. */
static inline uint64_t rt_first_in_set(uint32_t id)
{
    return RT_PROCESS_WAYS * (uint64_t)(id % RT_PROCESS_SETS);
}

/* 0 if the set lacks the process. */
static inline uint32_t rt_mappings_in_set(const volatile union rt_process *set, uint32_t id)
{
    for (unsigned way = 0; way < RT_PROCESS_WAYS; way++) {
        union rt_process process = {.word = set[way].word};
        if (process.id == id)
            return process.mappings;
    }
    return 0;
}

/* One step of ustackhash. */
static inline uint64_t rt_stack_hash(uint64_t hash, uint64_t address)
{
    return (hash + address) * 0x9e3779b97f4a7c15;
}

/* A segment of code. */
struct rt_mapping {
    uint64_t start, size;
    uint32_t offset; /* in its file */
    uint32_t table;  /* or RT_NO_TABLE */
};

struct rt_mappings {
    uint32_t count;
    uint32_t number;           /* which no other list of the run has */
    uint64_t salt;             /* for ustackhash: 0 unless a file has taken the place of another */
    struct rt_mapping items[]; /* by address */
};

struct rt_unwind_table {
    uint16_t interpreter; /* its number in probe/managed.h; or 0 */
    uint16_t has_jit;     /* the file is a runtime that probe/jit.h serves */
    uint32_t count;
    uint32_t chunks[]; /* by offset in the file; 0 until the chunk has been made */
};

/* It holds up to the next row. */
struct rt_unwind_row {
    uint32_t start; /* an offset in the file */
    uint32_t rule;  /* or RT_NO_RULE */
};

struct rt_unwind_chunk {
    uint64_t count;
    struct rt_unwind_row rows[]; /* the first starts with the chunk */
};

/* What is found for an address that has no rule. */
enum { RT_NO_MAPPING, RT_NO_TABLE, RT_NOT_YET, RT_NO_RULE };

/* These mirror image/unwind/unwind_rule.h, which says what they mean. */
enum rt_unwind_kind {
    RT_UNWIND_DIRECT = 1,
    RT_UNWIND_INDIRECT,
    RT_UNWIND_SIGNAL,
    RT_UNWIND_OUTERMOST,
    RT_UNWIND_GO_INJECTED,
    RT_UNWIND_GO_REBASED,
    RT_UNWIND_GO_SCHEDULES,
    RT_UNWIND_GO_CALLS_C,
    RT_UNWIND_GO_CALLED_BACK,
    RT_UNWIND_GO_SYSTEM_STACK,
    RT_UNWIND_GO_SUSPENDED,
};
enum rt_saved_place { RT_SAVED_UNCHANGED, RT_SAVED_AT_CFA, RT_SAVED_AT_FP, RT_SAVED_LOST };
enum { RT_SAVED_FP, RT_SAVED_SECOND_FP, RT_SAVED_REGISTERS };
enum { RT_RETURN_ON_STACK = 16 };

struct rt_unwind_rule {
    int32_t offset;
    int16_t addend;
    uint8_t kind, base, return_register;
    uint8_t saved_places[RT_SAVED_REGISTERS], goroutine_depth;
    int16_t saved_offsets[RT_SAVED_REGISTERS];
};

/* A place is one of these:
 *
 *     0                                  nothing is known
 *     key << RT_PLACE_PAGE_BITS | page   the address is in that page of the file with that key
 *     RT_PLACE_TIME | time               it is in no file, and only a perf map of that time can name it
 *
 * The time is rounded, so that equal stacks still meet in an aggregation. */
#define RT_PLACE_FOLLOWS (UINT64_C(1) << USER_ADDRESS_BITS)
#define RT_PLACE_TIME (UINT64_C(1) << 63)
enum { RT_PLACE_PAGE_BITS = 20, RT_PLACE_TIME_STEP = 1 << 19 };

static inline uint64_t rt_place_at_time(uint64_t time)
{
    return RT_PLACE_TIME | time | (RT_PLACE_TIME_STEP - 1);
}

/* The place that lies `distance` bytes after the start of another. */
static inline uint64_t rt_place_after(uint64_t place, uint64_t distance)
{
    return (int64_t)place > 0 ? place + distance / PAGE_BYTES : place;
}

/* A stack that was cut short ends in a word that is RT_CUT_MARK plus the reason, and so is no address. One that the
 * tracer is to finish ends in RT_COPY_MARK plus the number of an rt_copy. Either mark may also stand for the
 * address of ucaller. */
#define RT_CUT_MARK UINT64_C(0xfb00000000000000)
#define RT_COPY_MARK UINT64_C(0xfc00000000000000)
enum rt_walk_wish {
    RT_WANTS_ALL = 1,     /* reaching the most frames is a cut */
    RT_WANTS_MANAGED = 2, /* a language's frames are to follow, and need each frame's stack pointer in the work area */
    RT_WANTS_PLACES = 4,
};
enum rt_cut { RT_CUT_NONE, RT_CUT_TOO_DEEP, RT_CUT_NO_RULE, RT_CUT_UNREADABLE, RT_CUT_KINDS };

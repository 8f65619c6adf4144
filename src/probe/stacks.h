/* The tables by which probes walk stacks. This header is compiled both to BPF and natively.
 *
 *     rt_stacks.processes -> rt_mappings -> rt_unwind_row[] -> rt_unwind_rule
 *     by process id          one list for   one table for      shared by all
 *                            each layout    each file
 *
 * Every arrow is an offset into linear memory. Only the tracer writes them, and it writes what is pointed at before the
 * pointer. A probe that meets a process or an address that the tables lack leaves the process's id in `wanted`. */
#pragma once

#include <stdint.h>

enum { RT_TRACING_FRAMES = 16 }; /* the most that are dropped from the top of a kernel stack */
enum { RT_PROCESS_SETS = 512, RT_PROCESS_WAYS = 4, RT_WANTED = 256, RT_RECENT_STEP_BITS = 13 };

union rt_process {
    struct {
        uint32_t id;
        uint32_t mappings;
    };
    uint64_t word;
};

struct rt_stacks {
    /* The low halves of the kernel addresses at which the code that calls probes starts and ends, by turns. */
    uint32_t tracing_code, tracing_code_count;
    uint64_t inherited; /* the mappings of the first process, which its children have until they exec */
    uint32_t wanted[RT_WANTED];
    union rt_process processes[RT_PROCESS_SETS * RT_PROCESS_WAYS];
    uint64_t recent_steps[1 << RT_RECENT_STEP_BITS]; /* the cache of probe/quick_walk.h, for the process engine */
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

struct rt_mapping {
    uint64_t start, size;
    uint32_t rows, row_count; /* none for a file without .eh_frame */
};

struct rt_mappings {
    uint64_t count;
    struct rt_mapping items[]; /* by address */
};

/* It holds up to the next row. The first starts at 0. */
struct rt_unwind_row {
    uint32_t start; /* from that of the mapping */
    uint32_t rule;  /* or RT_NO_RULE */
};

/* What is found for an address that has no rule. */
enum { RT_NO_MAPPING, RT_NO_TABLE, RT_NO_RULE };

/* These mirror image/unwind/unwind_table.h, which says what they mean. */
enum rt_unwind_kind { RT_UNWIND_DIRECT = 1, RT_UNWIND_INDIRECT, RT_UNWIND_SIGNAL, RT_UNWIND_OUTERMOST };
enum rt_saved_place { RT_SAVED_UNCHANGED, RT_SAVED_AT_CFA, RT_SAVED_AT_FP, RT_SAVED_LOST };
enum { RT_SAVED_FP, RT_SAVED_SECOND_FP, RT_SAVED_REGISTERS };
enum { RT_RETURN_ON_STACK = 16 };

struct rt_unwind_rule {
    int32_t offset;
    int16_t addend;
    uint8_t kind, base, return_register;
    uint8_t saved_places[RT_SAVED_REGISTERS], unused;
    int16_t saved_offsets[RT_SAVED_REGISTERS];
};

/* A stack that was cut short ends in a word that is RT_CUT_MARK plus the reason, and so is no address. */
#define RT_CUT_MARK UINT64_C(0xfb00000000000000)
enum rt_cut { RT_CUT_NONE, RT_CUT_TOO_DEEP, RT_CUT_NO_RULE, RT_CUT_UNREADABLE, RT_CUT_KINDS };

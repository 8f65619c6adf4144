/* The hand-written code that goes into a process with the translated BPF: see support.S. This header is for both. */
#pragma once

/* Offsets in struct support_parameters */
#define PARAMETER_SEQUENCE 0
#define PARAMETER_GATE 32
#define PARAMETER_TIMEBASE 40
#define PARAMETER_MEMORY 48
#define PARAMETER_LANES 56
#define PARAMETER_LANE_COUNT 64
#define PARAMETER_LANE_SIZE 72
#define PARAMETER_SCRATCH_SIZE 80
#define PARAMETER_LEVELS 88
#define PARAMETER_ENTRY 96
#define PARAMETER_CLOCK 104
#define PARAMETER_WATCH 112
#define PARAMETER_HAS_RDPID 120
#define PARAMETER_HAS_KEYS 128
#define PARAMETER_READS_REGISTERS 136
#define PARAMETER_CALL_MARK 144
#define PARAMETER_NEEDS_POLLING 152
#define PARAMETER_LOCKS 160
#define PARAMETER_LOCKS_END 168
#define PARAMETER_LOCKS_OF_LANE 176
#define PARAMETER_STACKS 184
#define PARAMETER_STACK_COUNT 192
#define PARAMETER_STACK_SIZE 200
#define PARAMETER_STACK_SCALE 208
#define PARAMETER_STACK_MASK 216
#define PARAMETER_MOVES_RSP 224
#define PARAMETERS_SIZE 320

/* Offsets in the head of a probe stack, after the registers of struct rt_stack_head */
#define HEAD_LOCK 128
#define HEAD_RSP 136
#define HEAD_WATCH_RSP 144
#define HEAD_LANE 152
#define HEAD_SCRATCH 160
#define HEAD_SEQUENCE 168
#define HEAD_READER_RSP 176
#define HEAD_READER_RBP 184
#define HEAD_READER_RBX 192
#define HEAD_READER_R13 200
#define HEAD_READER_R14 208
#define HEAD_READER_R15 216
#define HEAD_READER_OFFSET 224
#define HEAD_READER_KEYS 232
#define HEAD_SIZE 256
#define HELPER_STACK_SIZE 32

/* From probe/gate.h and probe/mailbox.h */
#define GATE_STATE 0
#define GATE_PROCESS 4
#define GATE_SEQUENCE_OFFSET 8
#define GATE_LASTING 4096
#define GATE_PASSING 4104
#define GATE_THREAD_OFFSET 4112
#define GATE_OPEN 1
#define GATE_CLOSED 2
#define NO_COUNTER 0x4000
#define NO_READS_IN_PLACE 0x8000
#define NOTHING_ALLOWED 0xffff
#define LOCK_HOLDER 0
#define LOCK_READING 8
#define LOCK_THREAD 16
#define LOCK_SIZE 32
#define WATCH_NEWBORN 1
#define WATCH_RAISED 2
#define LAST_WATCH 11

/* Offsets in the structures of probe/abi.h */
#define CONTROL_RUNNING 64
#define CONTROL_OWNER 112
#define LANE_FIRING_DROPS 56
#define LANE_BARRED_DROPS 72
#define LANE_SIZE 192
#define SCRATCH_REGISTERS 24

/* Offsets in the kernel's struct rseq, and the signature with which x86's C libraries register it */
#define SEQUENCE_CPU 4
#define SEQUENCE_DESCRIPTOR 8
#define SEQUENCE_SIGNATURE 0x53053053

/* Offsets from the address to which support_fire returns: see engine/process/patch/trampolines.c */
#define BACK_SKIPPED 3
#define BACK_SITE 4
#define BACK_DISTANCE 11

#define SLOPE_SHIFT 30

/* Added to the offset of a site that needs all the registers in the scratch area, even if no clause does. */
#define SITE_READS_REGISTERS 1

#ifndef __ASSEMBLER__

#include "probe/abi.h"
#include "probe/gate.h"
#include "probe/mailbox.h"

#include <linux/rseq.h>
#include <stddef.h>

/* What helper_lookup() takes for a map. Only the tracer's own code heeds the count. */
struct support_array {
    uint64_t address, stride, count;
};

/* For up to `reach` ticks after `ticks`, the time is `time` plus that many times `slope`, shifted: see
 * engine/process/storage/timebase.h. */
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
    uint64_t gate;
    uint64_t timebase; /* a struct support_timebase; or 0 */
    uint64_t memory;
    uint64_t lanes, lane_count, lane_size, scratch_size, levels;
    uint64_t entry; /* rt_on_site(), or rt_on_request() */
    uint64_t clock; /* the vDSO's clock_gettime() */
    uint64_t watch; /* rt_on_watch() */
    uint64_t has_rdpid, has_keys;
    uint64_t reads_registers; /* SITE_READS_REGISTERS if a clause does */
    uint64_t call_mark;       /* see struct engine_setup */
    uint64_t needs_polling;   /* the address of that member of the mailbox */
    uint64_t locks, locks_end;
    uint64_t locks_of_lane; /* in bytes: each lane starts its search at other ones */
    uint64_t stacks, stack_count;
    uint64_t stack_size, stack_scale, stack_mask; /* a power of two; that over the size of a lock; its negation */
    uint64_t moves_rsp;                           /* to the top of the probe stack */
    struct support_array buffers, tables;
};

extern const char support_start[], support_end[];
extern const char support_fire[], support_request[], support_abort[], support_sequence[];
extern const char support_lookup[], support_checked_lookup[], support_copy[], support_copy_string[], support_loop[];
extern const char support_clock[], support_thread[], support_reader[], support_syscall[];
extern const char support_in_place[], support_spin[], support_abandon[];

_Static_assert(offsetof(struct support_parameters, moves_rsp) == PARAMETER_MOVES_RSP &&
                   sizeof(struct support_parameters) <= PARAMETERS_SIZE,
               "support.S reads the parameters");
_Static_assert(RT_CONTROL + offsetof(struct rt_control, running) == CONTROL_RUNNING &&
                   RT_CONTROL + offsetof(struct rt_control, owner) == CONTROL_OWNER,
               "support.S reads the control block");
_Static_assert(offsetof(struct rt_lane, drops[RT_DROP_FIRING]) == LANE_FIRING_DROPS &&
                   offsetof(struct rt_lane, drops[RT_DROP_BARRED]) == LANE_BARRED_DROPS &&
                   sizeof(struct rt_lane) == LANE_SIZE,
               "support.S counts drops");
_Static_assert(offsetof(struct rt_scratch, registers) == SCRATCH_REGISTERS, "support.S fills the frame");
_Static_assert(offsetof(struct rt_gate, sequence_offset) == GATE_SEQUENCE_OFFSET &&
                   offsetof(struct rt_gate, lasting) == GATE_LASTING &&
                   offsetof(struct rt_gate, passing) == GATE_PASSING &&
                   offsetof(struct rt_gate, thread_offset) == GATE_THREAD_OFFSET && RT_GATE_OPEN == GATE_OPEN &&
                   RT_GATE_CLOSED == GATE_CLOSED && RT_NO_COUNTER == NO_COUNTER &&
                   RT_NO_READS_IN_PLACE == NO_READS_IN_PLACE && RT_NOTHING_ALLOWED == NOTHING_ALLOWED &&
                   RT_WATCH_NEWBORN == WATCH_NEWBORN && RT_WATCH_RAISED == WATCH_RAISED &&
                   RT_WATCH_FEXECVE == LAST_WATCH,
               "support.S reads the gate");
_Static_assert(sizeof(struct rt_stack_lock) == LOCK_SIZE && offsetof(struct rt_stack_lock, thread) == LOCK_THREAD &&
                   offsetof(struct rt_stack_head, lock) == HEAD_LOCK,
               "support.S takes a probe stack");

#endif

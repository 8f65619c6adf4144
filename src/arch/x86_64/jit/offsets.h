/* Where support.S finds things in the structures of C. This header is for both. */
#pragma once

#include "machine/support.h"

/* Offsets in struct support_parameters */
#define PARAMETER_SEQUENCE 0
#define PARAMETER_COUNT_SEQUENCE 32
#define PARAMETER_ATOMIC_COUNT_SEQUENCE 64
#define PARAMETER_LOCK_SEQUENCE 96
#define PARAMETER_GATE 128
#define PARAMETER_TIMEBASE 136
#define PARAMETER_MEMORY 144
#define PARAMETER_LANES 152
#define PARAMETER_EXIT 160
#define PARAMETER_CLOCK 168
#define PARAMETER_WATCH 176
#define PARAMETER_HAS_RDPID 184
#define PARAMETER_HAS_KEYS 192
#define PARAMETER_READS_REGISTERS 200
#define PARAMETER_SHARES_SCRATCH 208
#define PARAMETER_COUNTERS 216
#define PARAMETER_COUNTER_STRIDE 224
#define PARAMETER_COUNTER_ROWS 232
#define PARAMETER_CALL_MARK 240
#define PARAMETER_NEEDS_POLLING 248
#define PARAMETER_LOCKS 256
#define PARAMETER_LOCK_SPACING 264
#define PARAMETER_LOCKS_MASK 272
#define PARAMETER_LOCK_STEP 280
#define PARAMETER_LOCK_COUNT 288
#define PARAMETER_OWNING_CPUS 296
#define PARAMETER_OWN_STEP 304
#define PARAMETER_OWN_END 312
#define PARAMETER_STACKS 320
#define PARAMETER_STACK_SIZE 328
#define PARAMETER_STACK_SCALE 336
#define PARAMETER_STACK_MASK 344
#define PARAMETER_MOVES_RSP 352
#define PARAMETERS_SIZE 384

/* Offsets in the head of a probe stack: struct rt_stack_head, and then what a read in place saves */
#define HEAD_LOCK 128
#define HEAD_RSP 136
#define HEAD_WATCH_RSP 144
#define HEAD_CPU 152
#define HEAD_SCRATCH 160
#define HEAD_SEQUENCE 168
#define HEAD_RANK 184
#define HEAD_READER_RSP 192
#define HEAD_READER_RBP 200
#define HEAD_READER_OFFSET 208
#define HEAD_READER_KEYS 216

/* Offsets on the thread's own stack, once support_fire has pushed its four words */
#define PUSHED_RDX 0
#define PUSHED_RCX 8
#define PUSHED_FLAGS 16
#define PUSHED_RAX 24
#define PUSHED_BACK 32

/* From probe/gate.h and probe/mailbox.h */
#define GATE_STATE 0
#define GATE_PROCESS 4
#define GATE_SEQUENCE_OFFSET 8
#define GATE_LENDERS 48
#define GATE_PLAIN_OFFSET 56
#define GATE_FIRINGS_TO_SKIP 240
#define GATE_AWAITED_ARGUMENT 248
#define GATE_LASTING 4096
#define GATE_PASSING 4104
#define GATE_LOCK_BITS 4120
#define GATE_USUAL_LOCKS 4128
#define GATE_OWN_LOCKS 36896
#define GATE_OPEN 1
#define GATE_CLOSED 2
#define NO_COUNTER 0x4000
#define NO_READS_IN_PLACE 0x8000
#define NOTHING_ALLOWED 0x1ffff
#define LOCK_HOLDER 0
#define LOCK_READING 8
#define LOCK_THREAD 16
#define LOCK_SIZE 64
#define WATCH_NEWBORN 1
#define WATCH_RAISED 2
#define WATCH_CROWDED 3
#define LAST_WATCH 16

/* Offsets in the structures of probe/abi.h */
#define CONTROL_RUNNING 64
#define CONTROL_OWNER 112
#define LANE_FIRING_DROPS 56
#define LANE_BARRED_DROPS 72
#define SCRATCH_CPU 8
#define SCRATCH_REGISTERS 24

/* Offsets in the kernel's struct rseq */
#define SEQUENCE_CPU 4
#define SEQUENCE_DESCRIPTOR 8

/* Offsets from the address to which support_fire returns: see patch/trampolines.c */
#define BACK_SKIPPED 3
#define BACK_SITE 4
#define BACK_DISTANCE 11
#define BACK_COUNTER 18

#ifndef __ASSEMBLER__

#include "engine/process/support.h"

#include <stddef.h>

/* Where the entry of a site's program goes on. */
extern const char support_fired[];

/* The helpers */
extern const char support_copy[], support_copy_string[], support_clock[], support_reader[], support_syscall[];
extern const char support_in_place[], support_spin[], support_abandon[], support_vector_word[],
    support_thread_pointer[];

_Static_assert(offsetof(struct support_parameters, moves_sp) == PARAMETER_MOVES_RSP &&
                   sizeof(struct support_parameters) <= PARAMETERS_SIZE,
               "support.S reads the parameters");
_Static_assert(RT_CONTROL + offsetof(struct rt_control, running) == CONTROL_RUNNING &&
                   RT_CONTROL + offsetof(struct rt_control, owner) == CONTROL_OWNER,
               "support.S reads the control block");
_Static_assert(offsetof(struct rt_lane, drops[RT_DROP_FIRING]) == LANE_FIRING_DROPS &&
                   offsetof(struct rt_lane, drops[RT_DROP_BARRED]) == LANE_BARRED_DROPS,
               "support.S counts drops");
_Static_assert(offsetof(struct rt_scratch, registers) == SCRATCH_REGISTERS &&
                   offsetof(struct rt_scratch, cpu) == SCRATCH_CPU,
               "support.S fills the scratch area");
_Static_assert(offsetof(struct rt_gate, sequence_offset) == GATE_SEQUENCE_OFFSET &&
                   offsetof(struct rt_gate, lenders) == GATE_LENDERS &&
                   offsetof(struct rt_gate, lasting) == GATE_LASTING &&
                   offsetof(struct rt_gate, passing) == GATE_PASSING &&
                   offsetof(struct rt_gate, firings_to_skip) == GATE_FIRINGS_TO_SKIP &&
                   offsetof(struct rt_gate, awaited_argument) == GATE_AWAITED_ARGUMENT &&
                   offsetof(struct rt_gate, plain_offset) == GATE_PLAIN_OFFSET && RT_GATE_OPEN == GATE_OPEN &&
                   RT_GATE_CLOSED == GATE_CLOSED && RT_NO_COUNTER == NO_COUNTER &&
                   RT_NO_READS_IN_PLACE == NO_READS_IN_PLACE && RT_NOTHING_ALLOWED == NOTHING_ALLOWED &&
                   RT_WATCH_NEWBORN == WATCH_NEWBORN && RT_WATCH_RAISED == WATCH_RAISED &&
                   RT_WATCH_CROWDED == WATCH_CROWDED && RT_WATCH_FEXECVE == LAST_WATCH,
               "support.S reads the gate");
_Static_assert(offsetof(struct rt_gate, lock_bits) == GATE_LOCK_BITS &&
                   offsetof(struct rt_gate, usual_locks) == GATE_USUAL_LOCKS &&
                   offsetof(struct rt_gate, own_locks) == GATE_OWN_LOCKS && sizeof(struct rt_stack_lock) == LOCK_SIZE &&
                   offsetof(struct rt_stack_lock, thread) == LOCK_THREAD &&
                   offsetof(struct rt_stack_head, lock) == HEAD_LOCK &&
                   offsetof(struct rt_stack_head, sequence) == HEAD_SEQUENCE &&
                   offsetof(struct rt_stack_head, rank) == HEAD_RANK,
               "support.S takes a probe stack");

#endif

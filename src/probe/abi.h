/* The memory that probes and the tracer share. This header is compiled both to BPF and natively.
 *
 * All that a program owns lies in one linear memory, and the runtime passes offsets into it, never pointers:
 *
 *     0        64
 *     | zeroes | rt_control | globals | strings, probes, sites | speculations | rt_cpu... | lane 0 | ... | zeroes
 *
 *     a lane:          | rt_lane | scratch area 0 | scratch area 1 | ... one for each firing that can be under way
 *     a scratch area:  | rt_scratch | this-> variables | a clause's temporaries | work | alloca | aggregation slots |
 *
 * Every access is `memory + (offset & mask)`. That is all the verifier needs to see, whatever the offset came from,
 * so each runtime function takes plain integers and is verified once. A D string is an offset too, and offset 0, which
 * reads as "", is the NULL string.
 *
 * Each lane also has a buffer of records and two tables of aggregations, which lie outside, being large. */
#pragma once

#include "machine/page.h"
#include "machine/registers.h"
#include "probe/site_values.h"

#include <stdint.h>

enum {
    RT_CONTROL = 64,
    RT_LEVELS = 8,         /* the fewest scratch areas in a lane */
    RT_PRIVATE_LEVELS = 4, /* those after these may share their entries in aggregation tables */
    RT_ARGUMENTS = 12,
    RT_SYSCALLS = 1024,
    RT_NULL_STRING = 0x7f00, /* the first two bytes of a string variable that was assigned NULL */
    RT_STRING_ROOM = 96,     /* the least room in which a function is asked to make a string */
};

/* A D pointer into linear memory is its offset plus this, which is the address of nothing else. */
#define RT_POINTER_BASE UINT64_C(0xfa00000000000000)
/* As probe/pointers.h says: these two bits, 32 of a stamp, and the place in the blocks. A copy is only to be read. */
#define RT_POINTER_TO_BLOCK (UINT64_C(1) << 55)
#define RT_POINTER_TO_COPY (UINT64_C(1) << 54)
enum { RT_BLOCK_BITS = 22 };

/* How a variable that outlasts a firing holds a pointer to a temporary. The `size` bytes that were there follow. */
struct rt_saved_pointer {
    uint64_t pointer, size;
};

/* What the tracer tells probes of the machine, for lib/solaris.d, which asks by number. The loads are times 65,536. */
enum rt_figure {
    RT_FIGURE_LOADS,
    RT_FIGURE_FREE_PAGES = RT_FIGURE_LOADS + 3,
    RT_FIGURE_PAGES,
    RT_FIGURE_CPUS_ONLINE,
    RT_FIGURE_CPUS,
    RT_FIGURE_TICK_RATE,
    RT_FIGURE_LAST_ID,
    RT_FIGURES,
};

struct rt_control {
    uint64_t running;     /* probes other than BEGIN and END fire only while this is set */
    uint64_t generation;  /* which of a lane's two aggregation tables is in use */
    uint64_t wall_offset; /* walltimestamp less timestamp */
    uint64_t exited;
    uint64_t status;
    uint64_t filled;    /* a buffer is full, under the fill policy */
    uint32_t owner;     /* the process engine's: a thread of the tracer, which the kernel clears when that dies */
    uint32_t has_fired; /* some probe in a process has, other than by a counter */
    uint32_t has_missed_string; /* a __try_ subroutine has failed to read one */
    uint32_t unused;
    uint64_t figures[RT_FIGURES];
    uint64_t exiting_clause; /* one more than the clause whose exit() under an `if` gave the status; or 0 */
};

enum rt_drop {
    RT_DROP_RECORD,
    RT_DROP_AGGREGATION,
    RT_DROP_VARIABLE,
    RT_DROP_SPECULATION,      /* its buffer was full */
    RT_DROP_NO_SPECULATION,   /* speculation() found all in use */
    RT_DROP_BUSY_SPECULATION, /* or being committed or discarded */
    RT_DROP_FIRING,           /* no scratch area was free */
    RT_DROP_ABANDONED,        /* the thread never came to the end of the firing */
    RT_DROP_BARRED, /* the process has forbidden itself what the firing needed, and the tracer could not help */
    RT_DROP_KINDS,
};

struct rt_lane {
    uint64_t head; /* how many bytes have ever been reserved in the buffer */
    uint64_t drops[RT_DROP_KINDS];
    uint64_t level_bits;   /* of the numbers of all scratch areas that have been used, so none above this has been */
    uint64_t dropping_cpu; /* the last that dropped a record or an aggregation's value */
    /* Of the records dropped since the tracer last cleared these: a bit for each thread id modulo 64, and two times */
    uint64_t losing_threads, first_loss, last_loss;
    uint64_t given_up_at; /* the complement of the tail at which a firing last waited in vain */
    uint64_t tail;        /* how many the tracer has read; on a cache line of its own */
    uint64_t may_wait;    /* the tracer will soon make room, so a firing in a process that finds none should wait */
    uint64_t waited;      /* for how long firings have, in all */
    uint64_t unused[5];
};

/* The kernel engine has one for each CPU that could come online. */
struct rt_cpu {
    uint64_t slice_start; /* when the current thread got it */
    uint64_t unused[7];
};

/* The numbers are DTrace's DTRACEFLT_ constants. */
enum rt_fault {
    RT_FAULT_NONE,
    RT_FAULT_BAD_ADDRESS = 1,
    RT_FAULT_ILLEGAL = 3,
    RT_FAULT_DIVISION = 4,
    RT_FAULT_NO_ALLOCA_ROOM = 5,
    RT_FAULT_BAD_STACK = 9,
    RT_FAULT_BAD_INDEX = 11,
    /* The rest are ours. With the first three, the value is 0 to 9 for arg0 to arg9, and from there on counts the
     * program's source values. */
    RT_FAULT_OPTIMISED_OUT = 20,
    RT_FAULT_NO_ADDRESS = 21,
    RT_FAULT_VECTOR_REGISTER = 22,
    RT_FAULT_OTHER_PROGRAM = 23,
    RT_FAULT_NO_INTEGER = 24,
};

enum rt_record_kind {
    RT_RECORD_FIRING, /* then for each action: a word with its index, and its fields */
    RT_RECORD_FAULT,  /* then an rt_fault_report */
    RT_RECORD_COMMIT, /* then the whole records of a speculation */
};

/* A record's first word. Under the ring policy it follows the record too, so that the ring can be read backward. */
union rt_label {
    struct {
        uint32_t size; /* with the header; a multiple of 8 */
        uint32_t kind : 2;
        uint32_t stamp : 30; /* 0 until the record lies whole in a lane's buffer, and then rt_stamp() */
    };
    uint64_t word;
};

/* Tells the record at `position`, counted as rt_lane.head is, from what earlier rounds of the buffer left there. */
static inline uint32_t rt_stamp(uint64_t position)
{
    return (position / 8 & 0x1fffffff) | 0x20000000;
}

union rt_origin {
    struct {
        uint64_t probe : 24; /* rt_probe.index */
        uint64_t cpu : 16;
        uint64_t thread : 24;
    };
    uint64_t word;
};

struct rt_record {
    union rt_label label;
    uint64_t timestamp;
    union rt_origin origin;
    uint64_t stack_pointer;
};

struct rt_fault_report {
    uint64_t fault;
    uint64_t value;
    uint64_t place; /* as the compiler numbered it */
};

/* The clauses that a probe runs. */
struct rt_clause_set {
    uint32_t flags;       /* the offset of a byte for each clause of the program */
    uint16_t first, last; /* their indexes, or the most that fits */
};

struct rt_probe {
    uint32_t index; /* among the enabled probes */
    uint32_t id;
    uint32_t names[4];
    struct rt_clause_set clauses;
    uint32_t instruction;    /* probeinsn */
    uint16_t is_for_targets; /* a selector keeps it from firing in other processes */
    uint16_t is_muted;       /* it is of an inlined copy whose other end could not be probed */
};

struct rt_operand {
    uint8_t base, index, scale, shift, size, is_signed, in_memory, unused;
    int64_t displacement;
};

enum rt_role { RT_ROLE_ENTRY, RT_ROLE_RETURN, RT_ROLE_PLAIN, RT_ROLE_MARKER, RT_ROLE_LOADER, RT_ROLE_GOROUTINE_END };
enum rt_condition { RT_ALWAYS, RT_IF_FLAGS, RT_IF_LEAVES, RT_IF_LOCK_EVENT, RT_NEVER };

/* In which processes a site fires: the number of a tree, those that the selector chooses, or the one of an id. */
enum { RT_FILTER_SELECTED = 127, RT_FILTER_PROCESS = 1 << 30 };

/* One reason for a probe to fire. Its operands follow it: a marker's arguments, or the target of a jump. */
struct rt_site {
    uint32_t probe;
    uint32_t next; /* another site at the same place, or 0 */
    uint8_t role, condition, condition_code, operand_count;
    uint32_t function_size; /* or for RT_IF_LOCK_EVENT, the traits of the lock function */
    int32_t function_offset;
    uint32_t filter;
    uint32_t values;    /* the offset of a word for each of the program's source values: that of its steps, or 0 */
    uint32_t arguments; /* the offset of an rt_located_argument for each */
    uint32_t go_layout; /* the offset of its file's, or 0 */
    /* An inlined copy has no frame, so it is given a stack pointer: this register plus this offset. */
    int32_t position_offset;
    uint8_t position_register;
    uint8_t convention;
    uint8_t unused[6];
};

enum rt_firing_flag {
    RT_FIRING_ENDING = 1 << 0,         /* END runs all its clauses, whichever calls exit() */
    RT_FIRING_KERNEL_STACK = 1 << 1,   /* the probe interrupted the kernel */
    RT_FIRING_USER_REGISTERS = 1 << 2, /* `registers` holds the thread's */
    RT_FIRING_EXACT_STACK = 1 << 3,    /* the kernel's stack starts at the probed place, with no tracing above it */
};

/* Where the process engine follows no children, a probe stack keeps its scratch area for good, and takes it by a plain
 * store. */
enum rt_reserver { RT_UNRESERVED, RT_RESERVED_BY_STACK, RT_RESERVED_BY_TRACER };

struct rt_scratch {
    uint64_t sequence; /* odd while a firing has the scratch area; the high half may be the id of its process */
    uint64_t cpu;      /* of that firing */
    uint64_t lane;     /* this and the three after the registers are set for good, by rt_prepare_scratch() */
    uint64_t registers[32];
    uint64_t self, lane_index, level;
    uint64_t reserver; /* enum rt_reserver */
    uint64_t random;

    /* Of the firing */
    uint64_t generation, flags;
    uint64_t probe;
    struct rt_clause_set clauses;
    uint64_t timestamp;      /* 0 until it is asked for */
    uint64_t thread;         /* what tells this thread from all others that exist */
    uint64_t goroutine;      /* one more than its id, or 0 until that is asked for */
    uint64_t ends_goroutine; /* it is no firing of a probe, and so is not missed if its thread dies */
    uint64_t site;           /* the last that fired with this scratch area, if the program has any use for it */
    uint64_t stack_pointer;
    uint64_t error_number;
    uint64_t pc_shift; /* from a uprobe in another run's trampoline to the instruction that it stands for */
    uint64_t done;     /* run no more clauses */
    uint64_t alloca_used, alloca_stamp;
    uint64_t alloca_spare; /* of what is used, the byte after a copyin() that the next block may take */

    /* Of the clause */
    uint64_t clause, place;
    uint64_t fault, fault_value;
    uint64_t alloca_end; /* how far it may allocate; or 0, until it first does */
    uint64_t tokens, speculation;

    uint64_t arguments[RT_ARGUMENTS];
    struct {
        uint64_t probe, arguments[6];
    } interrupted; /* while ERROR runs */

    struct {
        struct rt_record header;
        struct rt_fault_report report;
    } fault_record;
    uint64_t loops[2][10];
    uint64_t
        signals; /* a bit for each that the process engine is to raise, once the scratch area has been given back */
    uint64_t word;
    uint8_t bytes[72];
};

/* An aggregation table: this, a uint32_t for each hash bucket, and entries one after another. An entry is updated by
 * one scratch area only, so plain additions do, but see RT_PRIVATE_LEVELS. The same key may have several, which the
 * tracer adds up. */
struct rt_table {
    uint64_t used; /* bytes of entries; may overshoot the room */
};

/* The first word of an entry's key. */
union rt_key_head {
    struct {
        uint32_t bucket;
        uint16_t level;
        uint16_t aggregation;
    };
    uint64_t word;
};

struct rt_entry {
    uint32_t next;
    uint32_t key_size; /* with its head; written first, so that room that was only reserved is all zeroes */
    uint64_t hash;
    uint64_t words[4]; /* see struct aggregate_delta */
};

enum rt_combiner { RT_COMBINE_SUM, RT_COMBINE_MIN, RT_COMBINE_MAX, RT_COMBINE_SQUARES };

/* A thread's wait for one of the kernel's locks, or for the end of a system call. */
struct rt_wait {
    uint64_t key; /* 0 if the slot is free */
    uint64_t start, flags;
};

enum { RT_WAITS = 8192 };

/* A thread's call to a lock function of its C library, as one plockstat probe follows it. */
struct rt_lock_call {
    uint64_t key; /* 0 if the slot is free */
    uint64_t lock, stack_pointer, traits;
};

enum { RT_LOCK_CALLS = 32768 };

/* The key of a dynamic variable starts with this. */
struct rt_variable_key {
    uint64_t variable;
    uint64_t thread; /* 0 for a global; for a goroutine, see probe/goroutine.h */
};

/* The room for a number in a global array. The mask is random, and new each time that the key gets a value: so an
 * exchange that comes too late cannot succeed on what has become another key's entry. */
struct rt_shared_word {
    uint64_t masked, mask;
};

/* The process engine keeps a string or a struct of a global array in a cell, and this in the place of a number. */
union rt_cell_reference {
    struct {
        uint32_t index, version;
    };
    uint64_t word; /* 0 for none */
};

/* A place for a dynamic variable, in the process engine's tables. The key and the value follow it. */
struct rt_slot {
    uint32_t tag;   /* 0 if free, RT_SLOT_FILLING, or bits of the key's hash with RT_SLOT_IN_USE */
    uint32_t reach; /* the keys whose home this is lie within this many slots; and RT_SLOT_OVERFLOWED */
};

enum {
    RT_SLOT_FILLING = 1,
    RT_SLOT_IN_USE = 2,
    RT_SLOT_WINDOW = 64,
    RT_SLOT_OVERFLOWED = 128,
    RT_SLOT_NEIGHBOURS = 256
};

/* In the kernel engine's linear memory, where it shares dynamic variables or speculations with the process engine. */
struct rt_sharing {
    uint64_t
        has_ended; /* a process has gained rights, so that what it does may no longer be told to those it shared with */
    uint32_t variables; /* the offset of a byte for each: whether it is shared */
    uint32_t processes; /* the offset of their ids */
};

/* The helpers that only the process engine has: see process/process.h. */
enum {
    RT_HELPER_THREAD_WORD = 1001,
    RT_HELPER_HIGHEST_BIT,
    RT_HELPER_READER,
    RT_HELPER_SPIN,
    RT_HELPER_ABANDON,
    RT_HELPER_SYSCALL,
    RT_HELPER_IN_PLACE,
    RT_HELPER_VECTOR_WORD,
    RT_HELPER_THREAD_POINTER,
};

/* Its records follow it, after room for the header of the record that commits them. */
struct rt_speculation {
    uint64_t state; /* RT_SPECULATION_ flags, and below them how many firings are inside it */
    uint64_t used;
    uint64_t records;
    struct rt_record commit;
};

enum {
    RT_SPECULATION_VISITORS = (1 << 24) - 1,
    RT_SPECULATION_ACTIVE = 1 << 24,
    RT_SPECULATION_COMMIT = 1 << 25,
    RT_SPECULATION_DISCARD = 1 << 26,
    RT_SPECULATION_FINISHING = 1 << 27,
};

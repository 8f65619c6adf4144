/* What providers say of a probe: its name, its arguments, and the sites at which it fires. Engines read these. */
#pragma once

#include "base/arena.h"
#include "machine/code.h"
#include "machine/operand.h"
#include "probe/site_values.h"

#include <stdbool.h>
#include <sys/types.h>

enum site_kind {
    SITE_BEGIN,
    SITE_END,
    SITE_ERROR,
    SITE_SYSCALL_ENTRY,
    SITE_SYSCALL_RETURN,
    SITE_INSTRUCTION, /* in a process */
    SITE_AWAITED,     /* in a module that a process has yet to load */
    SITE_SAMPLE,      /* a timer or a counter overflows */
    SITE_TRACEPOINT,
    SITE_FUNCTION, /* of the kernel */
};

struct module;
struct process_set;
struct source_scope;

/* A file of code, for one set of processes. All its sites for that set share one of these, so pointers compare. */
struct site_file {
    const struct process_set *set;
    const struct module *module; /* as one of them has it */
    const char *path;            /* opens the very file that is mapped, for as long as the catalog lives */
    const char *name;            /* for messages */
};

enum instruction_role {
    INSTRUCTION_ENTRY,         /* arg0... are the function's arguments */
    INSTRUCTION_RETURN,        /* arg0 is `function_offset`, arg1 and arg2 are the two result registers */
    INSTRUCTION_PLAIN,         /* any instruction: arg0... are what the argument registers hold by then */
    INSTRUCTION_MARKER,        /* arg0... are at `operands` */
    INSTRUCTION_GOROUTINE_END, /* it fires no probe, and frees the goroutine's self-> variables */
};

/* Some instructions leave their function only on some executions. */
enum site_condition {
    SITE_ALWAYS,
    SITE_IF_FLAGS,  /* when `condition_code`, in the processor's encoding, holds */
    SITE_IF_LEAVES, /* when `jump_target` is outside the function: it may be a switch, or a tail call */
    /* As machine/lock_calls.h says. `condition_code` has the event in its high half and the step in its low. */
    SITE_IF_LOCK_EVENT,
    SITE_NEVER, /* a marker that is there only to have its semaphore raised */
};

/* What the process engine asks at a site of Fathom's own scripts, in a few instructions, before it starts a firing.
 * Each has one word in a process, which threads change without a lock. A clause must allow for firings that no filter
 * stops. */
enum site_filter {
    FILTER_NONE,
    FILTER_SKIPS,   /* it does not fire the next N times after __skip_firings(N) */
    FILTER_AWAITED, /* it fires if arg0, which is a register, is what __await_argument() was last given */
};

struct instruction_site {
    const struct site_file *file;
    uint64_t file_offset;
    uint64_t address; /* as the file has it */
    enum instruction_role role;
    int64_t function_offset; /* the site's address less the function's */
    uint64_t function_size;
    bool is_tail_call;
    enum site_condition condition;
    uint8_t condition_code;
    uint8_t lock_traits;
    enum site_filter filter;
    uint8_t awaited_register; /* arg0's, since a late site is patched when its operands are gone */
    struct machine_operand jump_target;
    const struct machine_operand *operands;
    size_t operand_count;
    uint64_t semaphore_offset;         /* in the file, of a marker's is-enabled counter; or 0 */
    uint8_t code[LONGEST_INSTRUCTION]; /* the instruction */
    uint8_t code_length;
    enum rt_convention convention;

    /* Of a line, or of either end of an inlined copy: see image/source/copy_points.h. Otherwise zeroes. */
    const struct source_scope *scope;
    uint64_t stands_for;
    int64_t order;
    /* A call is known by its stack pointer. An inlined one takes its function's, less one for each level of inlining,
     * and so lies between its caller and its callees. That is this register plus this offset. */
    uint8_t position_register;
    int32_t position_offset;
};

static inline bool site_is_of_copy(const struct instruction_site *site)
{
    return site->scope && site->role != INSTRUCTION_PLAIN;
}

struct sample_site {
    uint32_t type; /* as in perf_event_attr */
    uint64_t config;
    uint64_t period;
    bool every_cpu; /* otherwise on one */
    bool exclude_user, exclude_kernel;
    bool is_count; /* arg0 is 1 and arg1 is 0, rather than the program counter */
};

/* What stands between a tracepoint and a probe. probe/sources.h gives the arguments that each yields. */
enum tracepoint_source {
    SOURCE_PLAIN,           /* nothing: the arguments are the tracepoint's own */
    SOURCE_IO_WAIT,         /* the same, and the transfer that each thread waits for is noted */
    SOURCE_LOCK_WAIT,       /* contention_end */
    SOURCE_CALL_ENTRY,      /* sys_enter, for `calls` */
    SOURCE_CALL_RETURN,     /* sys_exit, for `calls` */
    SOURCE_PRIORITY_CALL,   /* sys_exit, for those of `calls` that changed a thread's priority */
    SOURCE_PACKET_SENT,     /* net_dev_queue, for `protocol` */
    SOURCE_PACKET_RECEIVED, /* netif_receive_skb, for `protocol` */
};

enum call_operand {
    OPERAND_FIRST = 1,
    OPERAND_SECOND,
    OPERAND_THIRD,
    OPERAND_FOURTH,
    OPERAND_FIFTH,
    OPERAND_SIXTH,
    OPERAND_RESULT,
    OPERAND_CURRENT_DIRECTORY,
};

/* A system call, and which of its arguments say what it acts on. A list of them ends in one that is all zeroes. */
struct call_operands {
    unsigned number;
    uint8_t handle, path; /* enum call_operand: a descriptor or a thread's id, and the address of a path */
};

/* The D expressions here and in `probe_argument.value` see the source's arguments as arg0, arg1... */
struct tracepoint_site {
    const char *name;
    unsigned argument_count; /* the tracepoint's own */
    const char *guard;       /* the probe fires only when this is not zero; or NULL */
    const char *thread;      /* the task_struct in whose context it fires, if not the current one; or NULL */
    int order;               /* probes on one tracepoint fire in rising order */
    enum tracepoint_source source;
    const struct call_operands *calls;
    uint8_t protocol; /* above IP, of packets that this machine is an end of; or 0 for every IP packet */
};

#define FUNCTION_LACKS_HOOK "the function was compiled without a hook for tracing (notrace)"

struct function_site {
    uint64_t address; /* 0 in a module that is not loaded yet */
    uint32_t type_id; /* of the function in BTF, or 0 */
    bool is_return, in_module;
    const char *obstacle; /* why it cannot be enabled, or NULL */
};

struct site {
    enum site_kind kind;
    union {
        unsigned syscall_number;
        const struct process_set *awaited_in;
        struct instruction_site instruction;
        struct sample_site sample;
        struct tracepoint_site tracepoint;
        struct function_site function;
    };
};

struct sites {
    VECTOR_OF(struct site);
};

struct probe_argument {
    const char *type;       /* of argN, in D */
    const char *translated; /* of args[N], if a translator makes it from `type`; or NULL */
    const char *value;      /* tracepoints only: argN as a D expression. NULL is the tracepoint's own argN. */
};

enum probe_flow { PROBE_FLOW_NONE, PROBE_FLOW_CALL, PROBE_FLOW_RETURN, PROBE_FLOW_SYSCALL, PROBE_FLOW_SYSRETURN };

struct probe_name {
    const char *provider, *module, *function, *name;
};

struct probe {
    uint32_t id;
    struct probe_name name;
    enum probe_flow flow;
    const char *instruction; /* of a probe at an offset in a function: the original one, disassembled; or NULL */
    const struct probe_argument *arguments; /* the typed ones, for args[] */
    size_t argument_count;
    struct sites sites; /* all of one kind */
    /* For a function in a process, whose typed arguments DWARF has: its module, and its address in that file. */
    const struct module *module;
    uint64_t function_address;
    const char
        *origin; /* for -l, of one that its name does not place, such as "inlined in main at shop.c:12"; or NULL */
    const struct source_scope *copy; /* the inlined copy that it is the entry or the return of; or NULL */
    const struct probe *entry;       /* of such a return */
    bool lacks_end;                  /* such a return has no sites, since they cannot be told */
    bool is_unasked;                 /* only wildcards have matched its function */
};

struct probes {
    VECTOR_OF(const struct probe *);
};

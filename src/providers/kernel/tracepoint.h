/* Providers that are a table of probes on the kernel's raw tracepoints. BTF says which tracepoints a kernel has. */
#pragma once

#include "providers/provider.h"

/* BTF describes tracepoint NAME by a typedef of this prefix and NAME: a pointer to a function whose parameters are a
 * private pointer and then the tracepoint's arguments. */
#define TRACEPOINT_TYPE_PREFIX "btf_trace_"

/* For the D expressions of a table. */
#define TASK(value) "((struct task_struct *)" value ")"
#define QUOTED(words) #words
#define TEXT_OF(macro) QUOTED(macro)
/* clang-format off */
#define THREAD_ARGUMENT(value) {"struct task_struct *", "lwpsinfo_t *", value}
#define PROCESS_ARGUMENT(value) {"struct task_struct *", "psinfo_t *", value}
#define NO_ARGUMENT {"void *", .value = "0"}
/* Those of sysinfo and vminfo. Linux keeps no such counter for the second to point at. */
#define COUNTS(amount) .arguments = {{"uint64_t", .value = (amount)}, {"uint64_t *", .value = "0"}}
/* clang-format on */

/* For sched_switch(preempted, outgoing, incoming). A preempted thread stays runnable whatever its state says. Only idle
 * threads have id 0, and they are on no queue. */
#define OUTGOING TASK("arg1")
#define INCOMING TASK("arg2")
#define STAYS_RUNNABLE "(arg0 || " OUTGOING "->__state == 0) && " OUTGOING "->pid != 0"

/* The first members of a row that fires at some system calls. */
#define AT_ENTRY(list) "sys_enter", .source = SOURCE_CALL_ENTRY, .calls = (list)
#define AT_RETURN(list) "sys_exit", .source = SOURCE_CALL_RETURN, .calls = (list)

enum { TRACEPOINT_PROBE_ARGUMENTS = 6 };

struct btf;
struct btf_type;

/* The probe PROVIDER:vmlinux:TRACEPOINT:NAME, if the kernel has the tracepoint. An event that has several sources is
 * several rows of one name, whose arguments have the same types. */
struct tracepoint_probe {
    const char *name;
    const char *tracepoint;
    const char *guard, *thread; /* as in `struct tracepoint_site` */
    int order;
    struct probe_argument arguments[TRACEPOINT_PROBE_ARGUMENTS];
    unsigned needs_arguments;      /* the row is not used if the tracepoint has fewer */
    bool is_fallback;              /* it stands in for the row above, on kernels where that cannot be used */
    enum tracepoint_source source; /* these three as in `struct tracepoint_site` */
    const struct call_operands *calls;
    uint8_t protocol;
    const char *function; /* shown in the place of the tracepoint's name; or NULL */
    const char *alias;    /* the function of this probe in Solaris, which a description may name too; or NULL */
    /* Says why the probe would not fire on this kernel although the tracepoint is there, or gives NULL. Optional. */
    const char *(*obstacle)(const struct btf *types);
};

/* Probes of the Guide that Linux cannot have. */
struct absent_probes {
    const char *names; /* with a space between them */
    const char *cause;
};

/* The order of all the probes on sched_switch. */
enum {
    ORDER_WAIT_START = 1,
    ORDER_LEAVING,
    ORDER_ENQUEUE,
    ORDER_DEQUEUE,
    ORDER_OFF_CPU,
    ORDER_ON_CPU,
    ORDER_WAIT_DONE,
    ORDER_PROCESS_START,
    ORDER_THREAD_START,
};

/* The `match` of a provider that is a table. Reads BTF only if a row's name matches. */
MUST_CHECK struct error *tracepoint_match(struct provider_context *context, struct search *search,
                                          const struct provider *provider, const struct tracepoint_probe *rows,
                                          size_t count);

/* The `explain` of such a provider: says why a probe that is named exactly is missing. `absent` ends in zeroes. */
bool tracepoint_explain(struct provider_context *context, const struct search *search,
                        const struct tracepoint_probe *rows, size_t count, const struct absent_probes *absent,
                        struct mismatch *out);

/* How many arguments the kernel's tracepoint has, or -1 if there is no such one. */
int tracepoint_count_arguments(const struct btf *types, const char *tracepoint);

/* The function type behind a tracepoint's typedef, or NULL if it is not of that shape. */
const struct btf_type *tracepoint_prototype(const struct btf *types, const struct btf_type *definition);

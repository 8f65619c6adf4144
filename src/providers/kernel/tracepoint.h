/* Providers that are a table of probes on the kernel's raw tracepoints. BTF says which tracepoints a kernel has. */
#pragma once

#include "providers/provider.h"

/* BTF describes tracepoint NAME by a typedef of this prefix and NAME: a pointer to a function whose parameters are a
 * private pointer and then the tracepoint's arguments. */
#define TRACEPOINT_TYPE_PREFIX "btf_trace_"

/* For the D expressions of a table. */
#define TASK(value) "((struct task_struct *)" value ")"
/* clang-format off */
#define THREAD_ARGUMENT(value) {"struct task_struct *", "lwpsinfo_t *", value}
#define PROCESS_ARGUMENT(value) {"struct task_struct *", "psinfo_t *", value}
/* clang-format on */

enum { TRACEPOINT_PROBE_ARGUMENTS = 6 };

/* The probe PROVIDER:vmlinux:TRACEPOINT:NAME, if the kernel has the tracepoint. An event that has several sources is
 * several rows of one name, whose arguments have the same types. */
struct tracepoint_probe {
    const char *name;
    const char *tracepoint;
    const char *guard, *thread; /* as in `struct tracepoint_site` */
    int order;
    struct probe_argument arguments[TRACEPOINT_PROBE_ARGUMENTS];
    unsigned needs_arguments; /* the row is not used if the tracepoint has fewer */
    bool ends_wait;           /* as in `struct tracepoint_site` */
    bool is_fallback;         /* it stands in for the row above, on kernels where that cannot be used */
};

/* The order of all the probes on sched_switch. */
enum {
    ORDER_LEAVING = 1,
    ORDER_ENQUEUE,
    ORDER_DEQUEUE,
    ORDER_OFF_CPU,
    ORDER_ON_CPU,
    ORDER_PROCESS_START,
    ORDER_THREAD_START,
};

/* The `match` of a provider that is a table. Reads BTF only if a row's name matches. */
MUST_CHECK struct error *tracepoint_match(struct provider_context *context, struct search *search,
                                          const struct provider *provider, const struct tracepoint_probe *rows,
                                          size_t count);

struct btf;
struct btf_type;

/* The function type behind a tracepoint's typedef, or NULL if it is not of that shape. */
const struct btf_type *tracepoint_prototype(const struct btf *types, const struct btf_type *definition);

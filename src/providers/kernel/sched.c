/* The sched provider. As in the Guide, a thread is on a run queue while it waits for a CPU, and not while it runs. */
#include "providers/kernel/tracepoint.h"

#include <sys/syscall.h>

extern const struct provider sched_provider;

/* sched_switch fires in the outgoing thread. 0x80 is TASK_DEAD. */
#define SLEEPS "!arg0 && " OUTGOING "->__state != 0 && " OUTGOING "->__state != 0x80"

/* sched_migrate_task(thread, cpu) also fires for a thread that is not on a queue. */
#define MOVES_BETWEEN_QUEUES TASK("arg0") "->on_rq != 0 && " TASK("arg0") "->__state == 0"

/* rcu_utilization(text) says "Start scheduler-tick" once in each tick, whichever timer drives that. */
#define IS_TICK "((char *)arg0)[0] == 'S' && ((char *)arg0)[6] == 's' && curthread->pid != 0"

/* sched_pi_setprio(thread, lender) fires before a thread takes on a waiter's priority, or with no lender gives it up.
 */
#define OWN_PRIORITY TASK("arg0") "->normal_prio"
#define LENT_PRIORITY                                                                                                  \
    "(arg1 != 0 && " TASK("arg1") "->prio < " OWN_PRIORITY " ? " TASK("arg1") "->prio : " OWN_PRIORITY ")"

static const struct call_operands priority_calls[] = {
    {SYS_setpriority, OPERAND_SECOND},
    {SYS_sched_setparam, OPERAND_FIRST},
    {SYS_sched_setscheduler, OPERAND_FIRST},
    {SYS_sched_setattr, OPERAND_FIRST},
    {0},
};

#define CPU_OF(task) TASK(task) "->thread_info.cpu"
/* clang-format off */
#define QUEUE_ARGUMENTS(task, cpu) THREAD_ARGUMENT(task), PROCESS_ARGUMENT(task), {"int", "cpuinfo_t *", cpu}
#define AT_THE_BACK {"int", .value = "0"}
#define PRIORITY_ARGUMENTS(before, after)                                                                              \
    {"struct __thread_before *", "lwpsinfo_t *", "arg0"}, PROCESS_ARGUMENT("arg0"),                                    \
    {"pri_t", .value = (after)}, {"pri_t", .value = (before)}
/* clang-format on */

static const struct tracepoint_probe rows[] = {
    {"on-cpu", "sched_switch", .thread = INCOMING, .order = ORDER_ON_CPU, .alias = "resume"},
    {"off-cpu", "sched_switch", .order = ORDER_OFF_CPU, .alias = "resume",
     .arguments = {THREAD_ARGUMENT("arg2"), PROCESS_ARGUMENT("arg2")}},
    {"sleep", "sched_switch", SLEEPS, .order = ORDER_LEAVING},
    {"preempt", "sched_switch", STAYS_RUNNABLE, .order = ORDER_LEAVING},
    /* Unlike sched_wakeup, this fires in the thread that does the waking. */
    {"wakeup", "sched_waking", .arguments = {THREAD_ARGUMENT("arg0"), PROCESS_ARGUMENT("arg0")}},

    {"enqueue", "sched_wakeup", "!" TASK("arg0") "->on_cpu",
     .arguments = {QUEUE_ARGUMENTS("arg0", CPU_OF("arg0")), AT_THE_BACK}},
    {"enqueue", "sched_wakeup_new", .arguments = {QUEUE_ARGUMENTS("arg0", CPU_OF("arg0")), AT_THE_BACK}},
    {"enqueue", "sched_switch", STAYS_RUNNABLE, .order = ORDER_ENQUEUE,
     .arguments = {QUEUE_ARGUMENTS("arg1", "cpu"), AT_THE_BACK}},
    {"enqueue", "sched_migrate_task", MOVES_BETWEEN_QUEUES, .order = 1,
     .arguments = {QUEUE_ARGUMENTS("arg0", "arg1"), AT_THE_BACK}},
    {"dequeue", "sched_switch", INCOMING "->pid != 0", .order = ORDER_DEQUEUE,
     .arguments = {QUEUE_ARGUMENTS("arg2", "cpu")}},
    {"dequeue", "sched_migrate_task", MOVES_BETWEEN_QUEUES, .arguments = {QUEUE_ARGUMENTS("arg0", CPU_OF("arg0"))}},

    /* sched_exit_tp(has_switched) */
    {"remain-cpu", "sched_exit_tp", "!(uint8_t)arg0 && curthread->pid != 0"},
    {"tick", "rcu_utilization", IS_TICK, .arguments = {THREAD_ARGUMENT("curthread"), PROCESS_ARGUMENT("curthread")}},
    {"change-pri", "sys_exit", .source = SOURCE_PRIORITY_CALL, .calls = priority_calls,
     .arguments = {PRIORITY_ARGUMENTS("arg1", "arg2")}},
    {"change-pri", "sched_pi_setprio", LENT_PRIORITY " != " TASK("arg0") "->prio",
     .arguments = {PRIORITY_ARGUMENTS(TASK("arg0") "->prio", LENT_PRIORITY)}},
};

static const struct absent_probes absent[] = {
    {"surrender", "Linux has no tracepoint for that decision of its scheduler"},
    {"schedctl-nopreempt schedctl-preempt schedctl-yield", "Linux has no schedctl"},
    {0},
};

static struct error *match(struct provider_context *context, struct search *search)
{
    return tracepoint_match(context, search, &sched_provider, rows, COUNT_OF(rows));
}

static bool explain(struct provider_context *context, const struct search *search, struct mismatch *out)
{
    return tracepoint_explain(context, search, rows, COUNT_OF(rows), absent, out);
}

const struct provider sched_provider = {"sched", FIRST_ID_SCHED, match, explain};

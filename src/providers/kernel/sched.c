/* The sched provider. As in the Guide, a thread is on a run queue while it waits for a CPU, and not while it runs. */
#include "providers/kernel/tracepoint.h"

extern const struct provider sched_provider;

/* sched_switch(preempted, outgoing, incoming) fires in the outgoing thread. A preempted thread stays runnable whatever
 * its state says. 0x80 is TASK_DEAD. Only idle threads have id 0, and they are on no queue. */
#define OUTGOING TASK("arg1")
#define INCOMING TASK("arg2")
#define STAYS_RUNNABLE "(arg0 || " OUTGOING "->__state == 0) && " OUTGOING "->pid != 0"
#define SLEEPS "!arg0 && " OUTGOING "->__state != 0 && " OUTGOING "->__state != 0x80"

/* sched_migrate_task(thread, cpu) also fires for a thread that is not on a queue. */
#define MOVES_BETWEEN_QUEUES TASK("arg0") "->on_rq != 0 && " TASK("arg0") "->__state == 0"

#define CPU_OF(task) TASK(task) "->thread_info.cpu"
/* clang-format off */
#define QUEUE_ARGUMENTS(task, cpu) THREAD_ARGUMENT(task), PROCESS_ARGUMENT(task), {"int", "cpuinfo_t *", cpu}
#define AT_THE_BACK {"int", .value = "0"}
/* clang-format on */

static const struct tracepoint_probe rows[] = {
    {"on-cpu", "sched_switch", .thread = INCOMING, .order = ORDER_ON_CPU},
    {"off-cpu", "sched_switch", .order = ORDER_OFF_CPU,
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
};

static struct error *match(struct provider_context *context, struct search *search)
{
    return tracepoint_match(context, search, &sched_provider, rows, COUNT_OF(rows));
}

const struct provider sched_provider = {"sched", FIRST_ID_SCHED, match};

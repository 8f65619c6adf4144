/* The proc provider: the lives of processes and threads, and their signals. */
#include "providers/kernel/tracepoint.h"

#include "machine/kernel_abi.h"
#include "machine/page.h"

extern const struct provider proc_provider;

#define IS_LEADER(task) "(" task "->pid == " task "->tgid)"

/* A thread that is switched in, and has never been switched out, is about to run its first instruction. */
#define STARTS TASK("arg2") "->nvcsw + " TASK("arg2") "->nivcsw == 0"

/* For sys_exit(registers, result). */
#define EXEC_FAILED "arg1 < 0 && (" D_CALL_IS_EXECVE " || " D_CALL_IS_EXECVEAT ")"
#define PATH_ADDRESS D_CALL_IS_EXECVE " ? " D_FIRST_CALL_ARGUMENT " : " D_SECOND_CALL_ARGUMENT
#define FAILED_PATH "arg1 == -EFAULT ? \"\" : copyinstr(" PATH_ADDRESS ")"
#define SIGTIMEDWAIT_SUCCEEDED "arg1 > 0 && " D_CALL_IS_SIGTIMEDWAIT

/* In an exec, task_rename(thread, name) points at the last part of the path. The kernels that lack sched_prepare_exec
 * keep a path inside a `struct filename` that fills a page; if that is not what is there, only the last part is given.
 */
#define FILENAME "((struct filename *)(arg1 & -" TEXT_OF(PAGE_BYTES) "))"
#define RENAMED_PATH                                                                                                   \
    "stringof((uintptr_t)" FILENAME "->name == (uintptr_t)" FILENAME "->iname ? (char *)" FILENAME                     \
    "->name : (char *)arg1)"

/* Which thread reports its process's exit, where sched_process_exit does not say who is last. The count of live threads
 * cannot say: it falls well before the tracepoint, so several threads may see zero. The leader reports, once
 * SIGNAL_GROUP_EXIT (4) is set. If it left earlier of its own accord, then the thread that ended the process reports,
 * being the one that was not sent SIGKILL; or after a fatal signal, the last. 0x400 is PF_SIGNALED. */
#define EXIT_STATUS "curthread->signal->group_exit_code"
#define LEADER_LEFT "curthread->group_leader->mm == NULL && !(curthread->group_leader->flags & 0x400)"
#define WAS_KILLED "(curthread->flags & 0x400 || curthread->pending.signal.sig[0] & 1 << SIGKILL - 1)"
#define LAST_AFTER_SIGNAL EXIT_STATUS " & 0x7f && curthread->signal->live.counter == 0"
#define REPORTS_FOR_LEADER LEADER_LEFT " && (!" WAS_KILLED " || " LAST_AFTER_SIGNAL ")"
#define REPORTS_EXIT "curthread->signal->flags & 4 && (" IS_LEADER("curthread") " || " REPORTS_FOR_LEADER ")"
#define EXIT_REASON EXIT_STATUS " & 0x80 ? CLD_DUMPED : " EXIT_STATUS " & 0x7f ? CLD_KILLED : CLD_EXITED"

/* signal_generate(signal, information, thread, to_group, result), where result 1 is TRACE_SIGNAL_IGNORED. */
#define SIGNAL_ARGUMENTS                                                                                               \
    THREAD_ARGUMENT("arg2"), PROCESS_ARGUMENT("arg2"),                                                                 \
    {                                                                                                                  \
        "int", .value = "(int)arg0"                                                                                    \
    }
/* signal_deliver(signal, information, action). However a process ends, each of its threads gets a SIGKILL with no
 * information. That is all that shows of a fatal signal, unless it dumps core, so the leader reports the true one. */
#define FATAL_SIGNAL "(" EXIT_STATUS " & 0x7f)"
#define REPORTS_FATAL_SIGNAL "curthread->signal->core_state == NULL && (" IS_LEADER("curthread") " || " LEADER_LEFT ")"
#define IS_REAL_SIGNAL "arg1 != 0 || " FATAL_SIGNAL " && " REPORTS_FATAL_SIGNAL

static const struct tracepoint_probe rows[] = {
    {"create", "sched_process_fork", IS_LEADER(TASK("arg1")), .arguments = {PROCESS_ARGUMENT("arg1")}},
    {"lwp-create", "sched_process_fork", .order = 1, .arguments = {THREAD_ARGUMENT("arg1"), PROCESS_ARGUMENT("arg1")}},
    {"start", "sched_switch", STARTS " && " IS_LEADER(TASK("arg2")), TASK("arg2"), ORDER_PROCESS_START},
    {"lwp-start", "sched_switch", STARTS, TASK("arg2"), ORDER_THREAD_START},

    /* On entry to the call the path may lie on a page that the process has never touched, and that a probe cannot read.
     * So exec fires once the kernel has read it: just before the old image goes, or just before exec-failure. */
    {"exec", "sched_prepare_exec",
     .arguments = {{"string", .value = "stringof(((struct linux_binprm *)arg1)->filename)"}}},
    {"exec", "task_rename", "curthread->in_execve", .arguments = {{"string", .value = RENAMED_PATH}},
     .is_fallback = true},
    {"exec", "sys_exit", EXEC_FAILED, .arguments = {{"string", .value = FAILED_PATH}}},
    {"exec-failure", "sys_exit", EXEC_FAILED, .order = 1, .arguments = {{"int", .value = "-arg1"}}},
    {"exec-success", "sched_process_exec", .alias = "exec_common"},

    {"lwp-exit", "sched_process_exit"},
    {"exit", "sched_process_exit", "arg1", .order = 1, .arguments = {{"int", .value = EXIT_REASON}},
     .needs_arguments = 2, .alias = "proc_exit"},
    {"exit", "sched_process_exit", REPORTS_EXIT, .order = 1, .arguments = {{"int", .value = EXIT_REASON}},
     .is_fallback = true, .alias = "proc_exit"},

    {"signal-send", "signal_generate", "arg4 != 1", .arguments = {SIGNAL_ARGUMENTS}},
    {"signal-discard", "signal_generate", "arg4 == 1", .arguments = {SIGNAL_ARGUMENTS}},
    {"signal-handle", "signal_deliver", IS_REAL_SIGNAL,
     .arguments = {{"int", .value = "arg1 != 0 ? arg0 : " FATAL_SIGNAL},
                   {"struct kernel_siginfo *", "siginfo_t *"},
                   {"void *", .value = "(uintptr_t)((struct k_sigaction *)arg2)->sa.sa_handler"}}},
    {"signal-clear", "sys_exit", SIGTIMEDWAIT_SUCCEEDED, .arguments = {{"int", .value = "arg1"}}},
};

static struct error *match(struct provider_context *context, struct search *search)
{
    return tracepoint_match(context, search, &proc_provider, rows, COUNT_OF(rows));
}

const struct provider proc_provider = {"proc", FIRST_ID_PROC, match};

/* The sysinfo provider: a probe for each event that Solaris counts for mpstat and sar. arg0 is how much to add. */
#include "providers/kernel/tracepoint.h"
#include "providers/kernel/transfers.h"

#include <sys/syscall.h>

extern const struct provider sysinfo_provider;

#define CALL(name)                                                                                                     \
    {                                                                                                                  \
        SYS_##name, OPERAND_FIRST                                                                                      \
    }

/* The calls that /proc/PID/io counts. */
static const struct call_operands reads[] = {CALL(read),    CALL(readv),    CALL(pread64),         CALL(preadv),
                                             CALL(preadv2), CALL(sendfile), CALL(copy_file_range), {0}};
static const struct call_operands writes[] = {CALL(write),    CALL(writev),   CALL(pwrite64),        CALL(pwritev),
                                              CALL(pwritev2), CALL(sendfile), CALL(copy_file_range), {0}};
static const struct call_operands executions[] = {CALL(execve), CALL(execveat), {0}};
static const struct call_operands messages[] = {CALL(msgsnd), CALL(msgrcv), {0}};
static const struct call_operands semaphores[] = {CALL(semop), CALL(semtimedop), {0}};

/* task_newtask(task, flags), where 0x4000 is CLONE_VFORK and 0x10000 CLONE_THREAD. A kernel thread has no memory. */
#define FORKS(flags) "(arg1 & 0x14000) == " flags " && curthread->mm != NULL"

static const struct tracepoint_probe rows[] = {
    {"sysread", AT_ENTRY(reads), COUNTS("1")},
    {"syswrite", AT_ENTRY(writes), COUNTS("1")},
    {"readch", AT_RETURN(reads), .guard = "arg6 >= 0", COUNTS("arg6")},
    {"writech", AT_RETURN(writes), .guard = "arg6 >= 0", COUNTS("arg6")},
    {"sysexec", AT_ENTRY(executions), COUNTS("1")},
    {"msg", AT_ENTRY(messages), COUNTS("1")},
    {"sema", AT_ENTRY(semaphores), COUNTS("1")},

    {"sysfork", "task_newtask", FORKS("0"), COUNTS("1")},
    {"sysvfork", "task_newtask", FORKS("0x4000"), COUNTS("1")},
    {"nthreads", "task_newtask", COUNTS("1")},

    {"pswitch", "sched_switch", .order = ORDER_LEAVING, COUNTS("1")},
    {"inv_swtch", "sched_switch", STAYS_RUNNABLE, .order = ORDER_LEAVING, COUNTS("1")},
    {"idlethread", "sched_switch", INCOMING "->pid == 0", INCOMING, ORDER_THREAD_START, COUNTS("1"),
     .alias = "idle_enter"},
    {"xcalls", "csd_queue_cpu", COUNTS("1")},

    {"bread", TRANSFERS(BIO_READS, "__PAGE_OF_DEVICE"), COUNTS("1")},
    {"bwrite", TRANSFERS(BIO_WRITES, "__PAGE_OF_DEVICE"), COUNTS("1")},
};

static const struct absent_probes absent[] = {
    {"cpu_ticks_idle cpu_ticks_kernel cpu_ticks_user cpu_ticks_wait wait_ticks_io",
     "Linux need not count time in ticks; use profile-N, or sched:::tick"},
    {"mutex_adenters rw_rdfails rw_wrfails", "lockstat has the waits for the kernel's locks"},
    {"bawrite lread lwrite phread phwrite", "Linux does not tell those transfers apart; use io:::start"},
    {"modload modunload", "use sdt:::module_load and sdt:::module_free"},
    {"intrblk namei procovf trap", "Linux has no tracepoint for that"},
    {"ufsdirblk ufsiget ufsinopage ufsipage", "that counts the work of UFS in Solaris"},
    {0},
};

static struct error *match(struct provider_context *context, struct search *search)
{
    return tracepoint_match(context, search, &sysinfo_provider, rows, COUNT_OF(rows));
}

static bool explain(struct provider_context *context, const struct search *search, struct mismatch *out)
{
    return tracepoint_explain(context, search, rows, COUNT_OF(rows), absent, out);
}

const struct provider sysinfo_provider = {"sysinfo", FIRST_ID_SYSINFO, match, explain};

#include "tools/doctor/features.h"

#include "base/spelling.h"
#include "engine/kernel/features.h"
#include "image/elf/debuginfod.h"
#include "image/kernel/kernel_image.h"
#include "machine/kernel_abi.h"
#include "trace/host.h"

static struct error *ask_for_multi_uprobes(void)
{
    return kernel_engine_has_multi_uprobes() ? NULL
                                             : error_new("this kernel has none, or none that fire in every thread");
}

static struct error *ask_for_kprobes(void)
{
    return kernel_has_kprobes() ? NULL : error_new("this kernel has no kprobes");
}

static struct error *ask_for_multi_kprobes(void)
{
    SCOPED(arena_free) struct arena arena = {0};
    SCOPED(host_close) struct host host;
    host_open(&host, &arena, &(struct options){0}, (struct warner){0});
    const struct kernel_offsets offsets = host_offsets(&host);
    return kernel_engine_has_multi_kprobes(&offsets)
               ? NULL
               : error_new("this kernel has none, or none that count the firings that they miss");
}

/* The workload calls uname() over and over, with one buffer. */
#define PROVE "printf(\"" FEATURE_PROOF "\"); exit(0);"
#define IN_WORKLOAD(probe, actions) probe " /pid == $target/ { " actions " }"
#define AT_ITS_CALL(probe) probe " /pid == $target && copyinstr(arg0) == \"Linux\"/ { " PROVE " }"
#define TRACE(engine, script)                                                                                          \
    {                                                                                                                  \
        "-xengine=" engine, "-qwn", script, "-p", FEATURE_WORKLOAD                                                     \
    }
/* For probes that the workload gives no cause to fire. */
#define ATTACH(probes, value) TRACE("kernel", "BEGIN { " PROVE " } " IN_WORKLOAD(probes, "trace(" value ");"))

#define PTRACE_OF_CHILD "ptrace of a child: kernel.yama.ptrace_scope below 2, or root; no seccomp filter against it"
#define PTRACE_OF_OTHER "ptrace of another process: root, or its owner with kernel.yama.ptrace_scope at 0"
#define TRACEPOINTS "a kernel with CONFIG_BPF_EVENTS and CONFIG_DEBUG_INFO_BTF"

/* NOLINTBEGIN(bugprone-suspicious-missing-comma): scripts are put together from pieces */
const struct feature features[] = {
    {"launch", "pid and USDT probes in a command, without the kernel", PTRACE_OF_CHILD,
     .command = {"-xengine=process", "-qn", "pid$target::write:entry { " PROVE " }", "-c", "/proc/self/exe -V"}},
    {"attach", "pid and USDT probes in a running process, without the kernel", PTRACE_OF_OTHER,
     .command = TRACE("process", AT_ITS_CALL("pid$target::uname:entry"))},
    {"analyze", "fathom analyze -p", PTRACE_OF_OTHER, .command = {"analyze", "-p", FEATURE_WORKLOAD}},
    {"dump", "fathom dump", PTRACE_OF_OTHER,
     .command = {"dump", "--small", "-o", FEATURE_FILE, "-p", FEATURE_WORKLOAD}},
    {"guard", "fathom guard", PTRACE_OF_CHILD "; a temporary folder that is not mounted noexec",
     .command = {"guard", "--", FEATURE_DYNAMIC_PROGRAM, "-V"}},

    {"bpf", "the kernel engine",
     "root, or CAP_BPF and CAP_PERFMON; Linux 6.1 or later with a BPF JIT; no lockdown of confidentiality",
     .command = TRACE("kernel", "BEGIN { " PROVE " }")},
    {"kernel-types", "the kernel's types, for args[], curthread and fds[]", "a kernel with CONFIG_DEBUG_INFO_BTF",
     .command = {"kernel", "print", "struct", "list_head"}},
    {"kernel-symbols", "names in stack() and func()", "root, with kernel.kptr_restrict below 2",
     .command = {"-en", "BEGIN { trace(&`schedule); }"}},
    {"kernel-variables", "the kernel's variables by name; fathom kernel ps and syscalls",
     "a kernel with CONFIG_KALLSYMS_ALL", "kernel-symbols", .command = {"-en", "BEGIN { trace(&`init_task); }"}},
    {"syscall", "the syscall provider", TRACEPOINTS, "bpf",
     .command = TRACE("kernel", AT_ITS_CALL("syscall::uname:entry"))},
    {"profile", "the profile provider; fathom profile", "perf_event_open(), with no seccomp filter against it", "bpf",
     .command = TRACE("kernel", IN_WORKLOAD("profile-997", "ustack(); " PROVE))},
    {"cpc", "the cpc provider's software events", "perf_event_open(), with no seccomp filter against it", "bpf",
     .command = TRACE("kernel", IN_WORKLOAD("cpc:::context_switches-all-1", PROVE))},
    {"counters", "the cpc provider's hardware events",
     "a real CPU, or a hypervisor that passes on its performance counters", "bpf",
     .command = TRACE("kernel", IN_WORKLOAD("cpc:::cycles-user-1000000", PROVE))},
    {"sched", "the sched and sdt providers; fathom profile --off-cpu", TRACEPOINTS, "bpf",
     .command = TRACE("kernel", IN_WORKLOAD("sched:::on-cpu", PROVE))},
    {"proc", "the proc provider", TRACEPOINTS, "bpf", .command = ATTACH("proc:::", "curpsinfo->pr_ppid")},
    {"io", "the io provider", TRACEPOINTS ", and CONFIG_BLOCK", "bpf",
     .command = ATTACH("io:::", "args[1]->dev_statname")},
    {"tcp", "the tcp provider", TRACEPOINTS ", and CONFIG_INET", "bpf",
     .command = ATTACH("tcp:::", "args[3]->tcps_rport")},
    {"lockstat", "the lockstat provider", TRACEPOINTS, "bpf", .command = ATTACH("lockstat:::", "arg1")},
    {"uprobes", "pid and USDT probes in the kernel engine", "a kernel with CONFIG_UPROBE_EVENTS; CAP_SYS_ADMIN", "bpf",
     .command = TRACE("kernel", AT_ITS_CALL("pid$target::uname:entry"))},
    {"multi-uprobes", "thousands of uprobes, quickly", "Linux 6.10 or later", "uprobes", .ask = ask_for_multi_uprobes},
    {"fbt", "the fbt provider",
     "a kernel with CONFIG_KPROBE_EVENTS, or one that allows fentry (CONFIG_DYNAMIC_FTRACE_WITH_DIRECT_CALLS)", "bpf",
     .command = TRACE("kernel", IN_WORKLOAD("fbt::" KERNEL_SYSCALL_PREFIX "newuname:entry", PROVE))},
    {"kprobes", "fbt in modules", "a kernel with CONFIG_KPROBE_EVENTS; CAP_SYS_ADMIN; no lockdown", "bpf",
     .ask = ask_for_kprobes,
     .command = TRACE("kernel", IN_WORKLOAD("fbt::" KERNEL_SYSCALL_PREFIX "newuname:entry", "stack(); " PROVE))},
    {"multi-kprobes", "more than 1,024 fbt probes", "Linux 6.7 or later, with CONFIG_FPROBE", "bpf",
     .ask = ask_for_multi_kprobes},
    {"signals", "raise(), stop() and dump()", "a kernel that allows bpf_send_signal", "syscall",
     .command = TRACE("kernel", IN_WORKLOAD("syscall::uname:entry", "raise(SIGURG); " PROVE))},
    {"copyout", "copyout() and copyoutstr()", "CAP_SYS_ADMIN; a kernel that allows bpf_probe_write_user; no lockdown",
     "syscall", .command = TRACE("kernel", IN_WORKLOAD("syscall::uname:entry", "copyoutstr(\"\", arg0, 1); " PROVE)),
     .side_effect = "some kernels log a warning about any program that may write to a process"},
    {"kernel-memory", "fathom kernel print, memory and dis", "root with CAP_SYS_RAWIO; no lockdown of confidentiality",
     "kernel-symbols", .command = {"kernel", "memory", "schedule", "1"}},
    {"kernel-log", "fathom kernel log", "root with CAP_SYSLOG, or kernel.dmesg_restrict at 0",
     .command = {"kernel", "log", "--new", "--once"}},

    {"cpp", "scripts that need the preprocessor, with -C", "the package cpp", .command = {"-Ces", "-"},
     .input = "#define PROBE BEGIN\nPROBE { }\n"},
    {"debuginfod", "debug files from the servers in DEBUGINFOD_URLS", "the package libdebuginfod1",
     .ask = debuginfod_check_client},
    {0},
};
/* NOLINTEND(bugprone-suspicious-missing-comma) */

struct error *feature_find(const char *name, const struct feature **out)
{
    struct spelling spelling = {.written = name};
    for (*out = features; (*out)->name; ++*out) {
        if (string_equals((*out)->name, name))
            return NULL;
        spelling_consider(&spelling, (*out)->name);
    }
    struct error *error = error_new("there is no feature \"%s\"", name);
    return spelling.best ? error_advise(error, "did you mean %s?", spelling.best) : error;
}

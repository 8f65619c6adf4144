/* fathom analyze: its flags, its help and its output. */
#include "tools/analyze/analyze.h"
#include "base/clock.h"
#include "cli/commands/commands.h"
#include "cli/messages.h"
#include "cli/subcommand_flags.h"
#include "target/kernel/stopped/kernel_dump.h"
#include "target/live_snapshot.h"
#include "target/ptrace/helper_process.h"
#include "tools/analyze/report/report.h"
#include "tools/kernel/panic_report.h"

#include <signal.h>

static const char help[] =
    "Usage: fathom analyze [--json] [-o FILE] ([--sysroot DIRECTORY] CORE | -p PID)\n"
    "\n"
    "Says why a process crashed, or what its threads and goroutines wait for. A live process is stopped for a moment.\n"
    "CORE may also be an ELF dump of a kernel, whose panic is then explained.\n"
    "\n"
    "  --sysroot DIRECTORY  look there for the programs, libraries and debug files that a core names\n"
    "  -o FILE.dot          also write the wait graph, for Graphviz; so does FILE.gv\n"
    "  -o FILE              write the report there; as JSON if the name ends in .json\n"
    "  --json               report in JSON\n"
    "\n"
    "For example, to see why a server hangs, and draw it:\n"
    "  fathom analyze -p 4711 -o waits.dot\n";

static struct error *report(const struct invocation *invocation, const struct analysis *analysis)
{
    const char *path = invocation->output_path;
    SCOPED(text_free) struct text text = {0};
    if (path && (string_ends_with(path, ".dot") || string_ends_with(path, ".gv"))) {
        analysis_report_graph(analysis, &text);
        TRY(subcommand_write(path, text.bytes, text.length));
        text_truncate(&text, 0);
        path = NULL;
    }
    if (invocation_reports_json(invocation))
        analysis_report_json(analysis, &text);
    else
        analysis_report_text(analysis, &text);
    VECTOR_EACH(problem, &analysis->problems)
        messages_say(*problem);
    return subcommand_write(path, text.bytes, text.length);
}

static struct error *analyze_kernel(const struct invocation *invocation, const char *root)
{
    const char *path = invocation->output_path;
    if (*root || (path && (string_ends_with(path, ".dot") || string_ends_with(path, ".gv"))))
        return error_new("%s is a dump of a kernel; --sysroot and the wait graph are for processes",
                         invocation->operand);
    SCOPED(text_free) struct text text = {0};
    TRY(panic_report(invocation->operand, invocation_reports_json(invocation), messages_warner, &text));
    return subcommand_write(path, text.bytes, text.length);
}

static struct error *analyze_core(const struct invocation *invocation, const char *root)
{
    if (kernel_dump_is(invocation->operand))
        return analyze_kernel(invocation, root);
    SCOPED(snapshot_release) struct snapshot *snapshot = NULL;
    TRY(invocation_open_core(invocation, root, &snapshot));
    SCOPED(analysis_free) struct analysis analysis = {0};
    analysis_run(snapshot, NULL, NULL, &analysis);
    return report(invocation, &analysis);
}

static struct error *examine(struct process *process, struct processes *processes, const struct task_watch *watch,
                             struct snapshot **snapshot, struct analysis *out)
{
    SCOPED(helper_process_allow_ending) __attribute__((unused)) sigset_t before = helper_process_defer_ending();
    struct freeze *freeze = NULL;
    TRY(freeze_process(process, SECOND, &freeze));
    struct error *error = live_snapshot_take(process, freeze, SNAPSHOT_PLAIN, snapshot);
    if (!error)
        analysis_run(*snapshot, processes, watch, out);
    error = error_first(error, freeze_check_alive(freeze));
    freeze_destroy(freeze);
    return error;
}

static struct error *analyze_live(const struct invocation *invocation, struct processes *processes)
{
    struct process *process = NULL;
    TRY(invocation_open_target(invocation, processes, &process));
    SCOPED(task_watch_free) struct task_watch watch = {0};
    analysis_prepare(process, &watch);
    SCOPED(snapshot_release) struct snapshot *snapshot = NULL;
    SCOPED(analysis_free) struct analysis analysis = {0};
    struct error *error = examine(process, processes, &watch, &snapshot, &analysis);
    freeze_tell_remains(process, &messages_warner);
    return error ? error : report(invocation, &analysis);
}

static int analyze_process(void *context)
{
    struct processes *processes = processes_create();
    struct error *error = analyze_live(context, processes);
    processes_destroy(processes);
    return messages_fail(error, false);
}

int analyze_command(int count, char **words)
{
    struct strings roots = {0};
    const struct flag flags[] = {{"--sysroot", .values = &roots}, {0}};
    SCOPED(invocation_free) struct invocation invocation = {0};
    int status = 0;
    if (!subcommand_parse(&(struct subcommand){help, flags, .takes_operand = true}, count, words, &invocation, &status))
        return status;
    if (!invocation.process && !invocation.operand)
        return subcommand_misuse(words[0], error_new("there is nothing to analyze; give a core file or -p PID"));
    if (invocation.process && roots.count)
        return subcommand_misuse(words[0], error_new("--sysroot is for cores; a live process has its files at hand"));
    if (!invocation.operand)
        return helper_process_run_command(analyze_process, &invocation, false);
    /* This raises the limit on descriptors, of which each module takes one. */
    struct processes *processes = processes_create();
    struct error *error = analyze_core(&invocation, subcommand_last_value(&roots) ?: "");
    processes_destroy(processes);
    return messages_fail(error, false);
}

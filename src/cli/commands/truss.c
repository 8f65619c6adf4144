/* fathom truss: its flags and its help. */
#include "tools/truss/truss.h"
#include "cli/commands/commands.h"
#include "cli/messages.h"
#include "cli/subcommand_flags.h"

#include <string.h>

enum { DEFAULT_BYTES = 32, MOST_BYTES = 4096 };

static const char help[] =
    "Usage: fathom truss [FLAG...] (TARGET | -- COMMAND [ARGUMENT...])\n"
    "\n"
    "Shows each system call of a process, with its arguments and its result, and never stops the process.\n"
    "\n"
    "  --calls LIST      show only these calls, or with ! before a name, all but it; may be repeated\n"
    "  --failed          show only the calls that fail\n"
    "  --times           show when each call began, and how long it took\n"
    "  --bytes N         show this much of each buffer (32)\n"
    "  --summary         instead, count the calls, their errors and their time\n"
    "  -f                the same as -x follow\n"
    "  --duration TIME   stop after this long, such as 10s\n"
    "  -o FILE           write to a file; as JSON if the name ends in .json\n"
    "  --json            write a line of JSON for each call\n"
    "  -x NAME=VALUE     " HELP_FOR_OVERRIDES "  --show-script     print the D program, and run nothing\n"
    "\n"
    "A LIST has names, globs and the classes %file, %network, %process, %signal and %memory, with commas between.\n"
    "\n" HELP_FOR_TARGETS HELP_FOR_FOLLOW "\n"
    "For example, to see which files a build does not find:\n"
    "  fathom truss -f --calls %file --failed -- make\n";

int truss_command(int count, char **words)
{
    bool shows_script = false;
    bool follows = false;
    struct strings bytes = {0};
    struct truss_plan plan = {.bytes = DEFAULT_BYTES};
    const struct flag flags[] = {
        {"--calls", .values = &plan.calls}, {"--failed", &plan.only_failures},
        {"--times", &plan.has_times},       {"--bytes", .values = &bytes},
        {"--summary", &plan.is_summary},    {"-f", &follows},
        {"--show-script", &shows_script},   {0},
    };
    SCOPED(invocation_free) struct invocation invocation = {0};
    int status = 0;
    if (!subcommand_parse(&(struct subcommand){help, flags, .watches = true, .script_runs = true, .takes_many = true},
                          count, words, &invocation, &status))
        return status;

    invocation.targets.follows |= follows;
    plan.is_json = invocation_reports_json(&invocation);
    plan.output_path = invocation.output_path;
    struct error *error =
        error_first(subcommand_read_number("--bytes", &bytes, 1, MOST_BYTES, &plan.bytes), truss_check(&plan));
    if (!error && !shows_script)
        error =
            invocation_check_targets(&invocation, "truss", "since the calls that show its output would be traced too");
    if (error)
        return subcommand_misuse("truss", error);
    if (shows_script) {
        const char *script = truss_script(&plan, &invocation.targets, &invocation.arena);
        return messages_fail(subcommand_write(invocation.output_path, script, strlen(script)), false);
    }
    SCOPED(script_run_free) struct script_run run = invocation_script_run(&invocation);
    return messages_fail(truss_run(&run, &plan), false);
}

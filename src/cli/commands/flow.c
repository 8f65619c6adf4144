/* fathom flow: its flags, its help and its output. */
#include "cli/commands/commands.h"
#include "cli/picture_job.h"
#include "tools/flow/call_timing.h"
#include "tools/flow/calls.h"

enum { DEFAULT_MOST_CALLS = 20000000 };

static const char help[] =
    "Usage: fathom flow [FLAG...] (TARGET | -- COMMAND [ARGUMENT...])\n"
    "\n"
    "Shows the calls that a process makes, with their durations and its system calls.\n"
    "\n"
    "  --from FUNCTION   follow a thread from each call of this function, until it returns\n"
    "  --to FUNCTION     or until this one returns; without --from, stop at its first return\n"
    "  --only PATTERN    probe only these functions, which costs less; may be repeated\n"
    "  --hide PATTERN    leave out these calls, but not those that they make; may be repeated\n"
    "  -Z                allow names that match nothing yet, for a library that is loaded later\n"
    "  --depth N         leave out calls that are nested in N others\n"
    "  --min-time TIME   leave out calls that take less, such as 20us\n"
    "  --no-fold         list repeated calls one by one\n"
    "  --max-calls N     stop when this many are kept (20000000)\n"
    "  --duration TIME   stop after this long, such as 10s\n"
    "  -o FILE           write .html, .json (for Perfetto), .folded, .pprof or .dot; otherwise text\n"
    "  --json            write every call as JSON\n"
    "  -v                name every function that is left out\n"
    "  -x NAME=VALUE     " HELP_FOR_OVERRIDES "  --show-script     print the D program, and run nothing\n"
    "\n"
    "A FUNCTION is NAME or MODULE`NAME. A PATTERN is that, or a module; system calls are the module syscall.\n"
    "All of them may be globs.\n"
    "\n" HELP_FOR_TARGETS HELP_FOR_FOLLOW "\n"
    "For example, to see how Apache serves a connection:\n"
    "  fathom flow --from ap_run_process_connection -o flow.html --name apache2\n";

int flow_command(int count, char **words)
{
    struct call_run plan = {.most_calls = DEFAULT_MOST_CALLS};
    SCOPED(invocation_free) struct invocation invocation = {0};
    struct picture_job job = {"flow", &invocation, .calls = &plan, .heading = "Flow of"};
    struct {
        struct strings from, to, depth, shortest, most_calls;
    } given = {0};
    const struct flag flags[] = {
        {"--from", .values = &given.from},
        {"--to", .values = &given.to},
        {"--only", .values = &plan.only},
        {"--hide", .values = &plan.hide},
        {"-Z", &plan.awaits},
        {"--depth", .values = &given.depth},
        {"--min-time", .values = &given.shortest},
        {"--max-calls", .values = &given.most_calls},
        {"--no-fold", &job.picture.keeps_repeats},
        {"--show-script", &job.shows_script},
        {0},
    };
    int status = 0;
    if (!subcommand_parse(&(struct subcommand){help, flags, .watches = true, .script_runs = true, .takes_many = true},
                          count, words, &invocation, &status))
        return status;

    plan.from = subcommand_last_value(&given.from);
    plan.to = subcommand_last_value(&given.to);
    struct error *error =
        error_first(subcommand_read_number("--depth", &given.depth, 1, CALL_ACCOUNTS_DEEPEST, &plan.depth),
                    subcommand_read_number("--max-calls", &given.most_calls, 1, INT32_MAX, &plan.most_calls));
    if (!error && given.shortest.count)
        error = subcommand_read_time("--min-time", subcommand_last_value(&given.shortest), &plan.shortest);
    if (!error && (given.from.count > 1 || given.to.count > 1))
        error = error_new("--from and --to take one function each, but it may be a glob");
    return error ? subcommand_misuse(job.command, error) : picture_job_run(&job);
}

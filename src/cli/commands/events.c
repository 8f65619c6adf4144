/* fathom events: its flags and its help. */
#include "tools/events/events.h"
#include "cli/commands/commands.h"
#include "cli/messages.h"
#include "cli/subcommand_flags.h"
#include "managed/events.h"
#include "tools/events/script.h"

#include <string.h>

static const char help[] =
    "Usage: fathom events [FLAG...] (TARGET | -- COMMAND [ARGUMENT...])\n"
    "\n"
    "Shows the collections, finalizers, exceptions and failed loads of Python, Java, .NET, Node and Go, and the "
    "failed\n"
    "calls of dlopen() in any program, even those that the program catches. At the end it sums them up.\n"
    "\n"
    "  --only LIST       show only some of collections, finalizers, exceptions and loads, with commas between\n"
    "  --summary         show only the sums\n"
    "  --duration TIME   stop after this long, such as 10s\n"
    "  -o FILE           write to a file; as JSON if the name ends in .json\n"
    "  --json            write a line of JSON for each event, and one for the sums\n"
    "  -x NAME=VALUE     " HELP_FOR_OVERRIDES "  --show-script     print the D program, and run nothing\n"
    "\n" HELP_FOR_TARGETS HELP_FOR_FOLLOW "\n"
    "For example, to see what a program looks for and does not find:\n"
    "  fathom events --only loads -- python3 app.py\n";

static struct error *read_kinds(const struct strings *lists, struct arena *arena, unsigned *out)
{
    static const char *const names[] = {[EVENT_COLLECTION] = "collections",
                                        [EVENT_FINALIZERS] = "finalizers",
                                        [EVENT_EXCEPTION] = "exceptions",
                                        [EVENT_FAILED_LOAD] = "loads"};
    *out = lists->count ? 0 : (1U << COUNT_OF(names)) - 1;
    VECTOR_EACH(list, lists) {
        char *rest = arena_string(arena, *list);
        for (const char *word = NULL; (word = strsep(&rest, ","));) {
            size_t kind = 0;
            while (kind < COUNT_OF(names) && !string_equals(word + strspn(word, " "), names[kind]))
                kind++;
            if (kind == COUNT_OF(names))
                return error_new("--only takes collections, finalizers, exceptions or loads, not \"%s\"", word);
            *out |= 1U << kind;
        }
    }
    return NULL;
}

int events_command(int count, char **words)
{
    bool shows_script = false;
    struct strings only = {0};
    struct events_plan plan = {0};
    const struct flag flags[] = {
        {"--only", .values = &only}, {"--summary", &plan.is_summary}, {"--show-script", &shows_script}, {0}};
    SCOPED(invocation_free) struct invocation invocation = {0};
    int status = 0;
    if (!subcommand_parse(&(struct subcommand){help, flags, .watches = true, .script_runs = true, .takes_many = true},
                          count, words, &invocation, &status))
        return status;

    targets_follow_script(&invocation.targets);
    plan.is_json = invocation_reports_json(&invocation);
    plan.output_path = invocation.output_path;
    struct error *error = read_kinds(&only, &invocation.arena, &plan.kinds);
    if (!error && !shows_script)
        error = invocation_check_targets(&invocation, "events", "since it would probe every runtime on the machine");
    if (error)
        return subcommand_misuse("events", error);
    if (shows_script) {
        const char *script = events_script(plan.kinds, &invocation.targets, &invocation.arena);
        return messages_fail(subcommand_write(invocation.output_path, script, strlen(script)), false);
    }
    SCOPED(script_run_free) struct script_run run = invocation_script_run(&invocation);
    return messages_fail(events_run(&run, &plan), false);
}

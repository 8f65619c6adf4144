/* fathom dis: its flags, its help and its output. */
#include "cli/commands/commands.h"
#include "cli/messages.h"
#include "cli/subcommand_flags.h"
#include "cli/terminal.h"
#include "output/text/disassembly.h"
#include "tools/dis/instruction_counts.h"
#include "tools/script_run.h"

#include <string.h>
#include <unistd.h>

static const char help[] =
    "Usage: fathom dis [FLAG...] FUNCTION (TARGET | -- COMMAND [ARGUMENT...])\n"
    "\n"
    "Disassembles a function, with its source lines, how often each instruction ran and how often each branch was\n"
    "taken. FUNCTION is NAME or MODULE`NAME, and may be a glob.\n"
    "\n"
    "  -Z                allow a function that is not there yet, in a library or a program that comes later\n"
    "  --duration TIME   stop after this long, such as 10s\n"
    "  -o FILE           write to a file; as JSON if the name ends in .json\n"
    "  --json            write JSON\n"
    "  -v                name every function that is left out\n"
    "  -x NAME=VALUE     " HELP_FOR_OVERRIDES "  --show-script     print the D program, and run nothing\n"
    "\n" HELP_FOR_TARGETS HELP_FOR_ALL HELP_FOR_FOLLOW "\n"
    "For example:\n"
    "  fathom dis 'libc`malloc' -- ls /\n";

static struct error *disassemble(const struct invocation *invocation, const struct instruction_run *plan)
{
    SCOPED(script_run_free)
    struct script_run script_run = invocation_script_run(invocation);
    struct covered_instructions instructions = {0};
    struct error *error = instruction_counts_run(&script_run, plan, &instructions);
    terminal_clear_status();
    TRY(error);

    struct printer printer = {.options = &script_run.request.options,
                              .reaches_terminal = !invocation->output_path && isatty(STDOUT_FILENO)};
    if (invocation_reports_json(invocation))
        render_disassembly_json(&printer.text, &instructions, trace_losses(script_run.trace));
    else
        render_disassembly(&printer, &instructions);
    error = subcommand_write(invocation->output_path, printer.text.bytes, printer.text.length);
    text_free(&printer.text);
    return error;
}

int dis_command(int count, char **words)
{
    bool shows_script = false;
    struct instruction_run plan = {0};
    const struct flag flags[] = {{"--show-script", &shows_script}, {"-Z", &plan.awaits}, {0}};
    SCOPED(invocation_free) struct invocation invocation = {0};
    int status = 0;
    if (!subcommand_parse(&(struct subcommand){help, flags, .watches = true, .script_runs = true, .takes_many = true,
                                               .takes_words = true},
                          count, words, &invocation, &status))
        return status;
    if (invocation.words.count != 1)
        return subcommand_misuse("dis", error_new("dis needs one function"));
    plan.function = invocation.words.items[0];
    if (shows_script) {
        const char *script = instruction_counts_script(&plan, &invocation.targets, &invocation.arena);
        return messages_fail(subcommand_write(invocation.output_path, script, strlen(script)), false);
    }
    struct error *error = invocation_check_targets(&invocation, "dis", NULL);
    return error ? subcommand_misuse("dis", error) : messages_fail(disassemble(&invocation, &plan), false);
}

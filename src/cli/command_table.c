#include "cli/command_table.h"

#include "base/embedded.h"
#include "base/file.h"
#include "base/spelling.h"
#include "cli/commands/commands.h"
#include "cli/messages.h"
#include "lang/options.h"
#include "tools/run/tool.h"

#include <string.h>
#include <unistd.h>

static const struct command {
    const char *name;
    int (*run)(int count, char **words);
    const char *summary;
} commands[] = {
    {"run", run_tool_command, "run a ready-made tool, such as execsnoop; with --list, name them"},
    {"flow", flow_command, "show the calls of a process, with their durations"},
    {"profile", profile_command, "show where its time goes"},
    {"serve", serve_command, "keep a script running, for Prometheus and pprof stores to scrape"},
    {"dis", dis_command, "disassemble a function, with how often each instruction ran"},
    {"truss", truss_command, "show the system calls of a process, with their arguments"},
    {"dump", dump_command, "write a core file now, or on a crash or a hang"},
    {"analyze", analyze_command, "say why a process crashed, or what its threads wait for"},
    {"leaks", leaks_command, "show what grows in a heap, by the stack that allocated it"},
    {"heap", heap_command, "show a managed heap by type, and what holds its objects"},
    {"events", events_command, "show a runtime's collections, finalizers, exceptions and failed loads"},
    {"guard", guard_command, "stop a command at the instruction that corrupts its heap"},
    {"kernel", kernel_command, "look into the kernel; stop and step a virtual machine's"},
    {"doctor", doctor_command, "say what this machine allows, and how to get the rest"},
    {"help", help_command, "print this text; with a command's name, its own; with \"options\", those of -x"},
    {"version", version_command, "print the version"},
};

/* Only the portable program has them, and with them one more command. */
extern const struct packed_file portable_notices[] __attribute__((weak));
#define LICENSES_COMMAND "licenses"

static const char flags_help[] =
    "What to trace (all but the last three may be repeated):\n"
    "  -n PROGRAM       D text; a short probe description ends in a probe's name\n"
    "  -f PROGRAM       the same, but it ends in a function\n"
    "  -m PROGRAM       the same, but it ends in a module\n"
    "  -P PROGRAM       the same, but it ends in a provider\n"
    "  -i PROGRAM       the same, with a probe's id for a description\n"
    "  -s FILE          D text from a file, or with - from standard input\n"
    "  -c COMMAND       start a command, and stop when it ends; the first -c or -p is $target\n"
    "  -p PID           watch a running process, and stop when it ends\n"
    "  --name NAME      instead, $target is the processes of this name, present and future\n"
    "  --cgroup PATH    instead, $target is the processes in this cgroup or below it, present and future\n"
    "  --all            instead, $target is every process\n"
    "\n"
    "Output:\n"
    "  -q               print only what the program traces\n"
    "  -F               indent by the flow of calls\n"
    "  -o FILE          append to a file\n"
    "\n"
    "Options:\n"
    "  -x NAME[=VALUE]  set an option, as #pragma D option does\n"
    "  -b SIZE          the size of each CPU's buffer\n"
    "  -w               allow destructive actions\n"
    "  -Z               allow descriptions that match no probe\n"
    "  -L DIRECTORY     read the D libraries in a directory\n"
    "  -C               run cpp on -s files\n"
    "  -D NAME[=VALUE]  with -C, define a macro\n"
    "  -U NAME          with -C, undefine a macro\n"
    "  -I DIRECTORY     with -C, look there for headers\n"
    "  -H               with -C, name the headers that are read\n"
    "\n"
    "Instead of tracing, or before it:\n"
    "  -l               list the probes that match, or all of them\n"
    "  -v               report the probes' stability, the engine and all that is left out; with -l, their argument "
    "types\n"
    "  -e               compile, and stop\n"
    "  -S               show the compiled code\n"
    "  -h               make the header for a provider definition\n"
    "  -G               make the object file for a provider definition\n"
    "  -V               print the version\n"
    "  --help           print this text\n";

static int print(const char *text)
{
    return messages_fail(file_write(STDOUT_FILENO, "standard output", text, strlen(text)), false);
}

static bool asks_for_help(const char *word)
{
    return string_equals(word, "--help") || string_equals(word, "-h");
}

static int list_options(void)
{
    SCOPED(text_free) struct text list = {0};
    struct option_summary option;
    text_add(&list, "Options, for -x and #pragma D option:\n");
    for (size_t index = 0; options_summarize(index, &option); index++)
        if (option.has_effect)
            text_format(&list, "  %s%s%s\n", option.name, option.value ? "=" : "", option.value ?: "");
    return print(text_string(&list));
}

int help_command(int count, char **words)
{
    if (count > 2)
        return messages_misuse(error_new("%s takes one command, or none", words[0]));
    if (count == 2 && string_equals(words[1], "options"))
        return list_options();
    if (count == 2 && !asks_for_help(words[1]))
        return run_command(2, (char *[]){words[1], "--help", NULL});
    const char *program = messages_program();
    SCOPED(text_free) struct text help = {0};
    text_format(&help, "Usage: %s [FLAG...] (-n PROGRAM | -s FILE) [-p PID | -c COMMAND] [ARGUMENT...]\n", program);
    bool has_commands = !string_equals(program, "dtrace");
    if (has_commands)
        text_format(&help, "       %s COMMAND [ARGUMENT...]\n", program);
    text_format(&help, "\n%s%s", flags_help, has_commands ? "\nCommands:\n" : "");
    for (size_t index = 0; has_commands && index < COUNT_OF(commands); index++)
        text_format(&help, "  %-16s %s\n", commands[index].name, commands[index].summary);
    if (has_commands && portable_notices)
        text_format(&help, "  %-16s print the licences of the libraries that are built in\n", LICENSES_COMMAND);
    text_format(&help, "\nFor example, to count the system calls of a command:\n");
    text_format(&help, "  %s -n 'syscall:::entry /pid == $target/ { @[probefunc] = count(); }' -c ls\n", program);
    return print(text_string(&help));
}

int version_command(int count, char **words)
{
    if (count == 2 && asks_for_help(words[1]))
        return help_command(1, words);
    if (count > 1)
        return messages_misuse(error_new("%s takes no arguments", words[0]));
    return print("fathom " FATHOM_VERSION "\n");
}

static int licenses_command(int count, char **words)
{
    if (count == 2 && asks_for_help(words[1]))
        return help_command(1, words);
    if (count > 1)
        return messages_misuse(error_new("%s takes no arguments", words[0]));
    SCOPED(text_free) struct text notices = {0};
    embedded_unpack(portable_notices, "NOTICES", &notices);
    return print(text_string(&notices));
}

int run_command(int count, char **words)
{
    if (portable_notices && string_equals(words[0], LICENSES_COMMAND))
        return licenses_command(count, words);
    struct spelling spelling = {.written = words[0]};
    for (size_t index = 0; index < COUNT_OF(commands); index++) {
        if (string_equals(commands[index].name, words[0]))
            return commands[index].run(count, words);
        spelling_consider(&spelling, commands[index].name);
    }
    struct error *error = error_new("there is no command \"%s\"", words[0]);
    SCOPED(arena_free) struct arena arena = {0};
    struct tools tools = tools_read(&arena);
    if (tools_named(&tools, words[0]))
        error = error_advise(error, "did you mean run %s?", words[0]);
    else if (spelling.best)
        error = error_advise(error, "did you mean %s?", spelling.best);
    else if (access(words[0], R_OK) == 0)
        error = error_advise(error, "to run a script, put -s before it");
    else if (strpbrk(words[0], "{:"))
        error = error_advise(error, "to run D text, put -n before it");
    return messages_misuse(error);
}

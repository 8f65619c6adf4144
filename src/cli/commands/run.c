/* fathom run: the list of tools, and each one's flags and help. */
#include "tools/run/run.h"
#include "cli/commands/commands.h"
#include "cli/messages.h"
#include "cli/subcommand_flags.h"
#include "output/json/json.h"

#include <inttypes.h>
#include <string.h>

#define HELP_FOR_FLAGS                                                                                                 \
    "  --duration TIME   stop after this long, such as 10s\n"                                                          \
    "  -o FILE           write to a file; as JSON if its name ends in .json\n"                                         \
    "  --json            write JSON Lines, with a member for each value\n"                                             \
    "  -x NAME=VALUE     " HELP_FOR_OVERRIDES "  --show-script     print the D program, and run nothing\n"             \
    "\n" HELP_FOR_TARGETS "  -x follow=no      leave out the targets' descendants\n"

static const char help[] =
    "Usage: fathom run TOOL [FLAG...] [TARGET | -- COMMAND [ARGUMENT...]]\n"
    "       fathom run --list\n"
    "\n"
    "Runs a ready-made tool on the targets and their descendants, or with none on the whole machine.\n"
    "fathom run TOOL --help says what it shows, and has its own flags.\n"
    "\n"
    "  --list            say what each tool answers\n" HELP_FOR_FLAGS "\n"
    "For example, to see which files a build opens:\n"
    "  fathom run opensnoop -- make\n";

static const char *tool_help(const struct tool *tool, struct arena *arena)
{
    SCOPED(text_free) struct text out = {0};
    text_format(&out, "Usage: fathom run %s [FLAG...] %cTARGET | -- COMMAND [ARGUMENT...]%c\n\n%s\n\n%s\n", tool->name,
                tool->needs_target ? '(' : '[', tool->needs_target ? ')' : ']', tool->question, tool->description);
    text_format(&out, "It covers the targets and their descendants%s.\n\n",
                tool->needs_target ? "" : ", or with none the whole machine");
    VECTOR_EACH(setting, &tool->settings) {
        text_format(&out, "  %-17s %s", arena_format(arena, "%s%s", setting->flag, setting->takes_number ? " N" : ""),
                    setting->meaning);
        text_format(&out, setting->takes_number ? " (%" PRIu64 ")\n" : "\n", setting->value);
    }
    text_add(&out, HELP_FOR_FLAGS "\nThe types of JSON record, with their members (? may be null):\n");
    VECTOR_EACH(record, &tool->records) {
        text_format(&out, "  %-17s", record->type);
        VECTOR_EACH(member, &record->members)
            text_format(&out, " %s%s", member->name, member->is_optional ? "?" : "");
        text_add(&out, "\n");
    }
    return arena_string(arena, text_string(&out));
}

static void list_as_text(const struct tools *tools, struct text *out)
{
    VECTOR_EACH(tool, tools) {
        if (tool == tools->items || !string_equals(tool[-1].topic, tool->topic))
            text_format(out, "%s%s:\n", out->length ? "\n" : "", tool->topic);
        text_format(out, "  %-13s %s\n", tool->name, tool->question);
    }
}

static void list_as_json(const struct tools *tools, struct text *out)
{
    struct json json = {.text = out};
    json_open_object(&json, NULL);
    json_integer(&json, "version", 1);
    json_open_array(&json, "tools");
    VECTOR_EACH(tool, tools) {
        json_open_object(&json, NULL);
        json_string(&json, "name", tool->name);
        json_string(&json, "topic", tool->topic);
        json_string(&json, "question", tool->question);
        json_close_object(&json);
    }
    json_close_array(&json);
    json_close_object(&json);
    text_add(out, "\n");
}

/* The first word is no tool's name. */
static int run_without_tool(const struct tools *tools, int count, char **words, struct invocation *invocation)
{
    bool lists = false;
    const struct flag flags[] = {{"--list", &lists}, {"--show-script", &(bool){false}}, {0}};
    const struct subcommand subcommand = {
        help, flags, .watches = true, .script_runs = true, .takes_many = true, .takes_words = true};
    int status = 0;
    if (!subcommand_parse(&subcommand, count, words, invocation, &status))
        return status;
    if (invocation->words.count)
        return subcommand_misuse(
            words[0], lists ? error_new("--list takes no tool's name")
                            : error_new("put the tool's name first: run %s FLAG...", invocation->words.items[0]));
    if (!lists)
        return subcommand_misuse(words[0], error_new("run needs a tool's name; --list names them all"));
    SCOPED(text_free) struct text list = {0};
    (invocation_reports_json(invocation) ? list_as_json : list_as_text)(tools, &list);
    return messages_fail(subcommand_write(invocation->output_path, list.bytes, list.length), false);
}

struct given_setting {
    bool is_given;
    struct strings values;
};

static struct error *settle(struct tool *tool, const struct given_setting *given)
{
    VECTOR_EACH(setting, &tool->settings) {
        setting->value |= given->is_given;
        TRY(subcommand_read_number(setting->flag, &given->values, 0, INT32_MAX, &setting->value));
        given++;
    }
    return NULL;
}

static struct error *do_job(const struct tool *tool, struct invocation *invocation, bool shows_script)
{
    if (shows_script) {
        const char *script = tool_script(tool, &invocation->targets, &invocation->arena);
        return subcommand_write(invocation->output_path, script, strlen(script));
    }
    SCOPED(script_run_free) struct script_run run = invocation_script_run(invocation);
    return tool_run(tool, &run, invocation->output_path, invocation_reports_json(invocation));
}

/* `words` start at the tool's name. */
static int run_tool(struct tool *tool, int count, char **words, struct invocation *invocation)
{
    struct arena *arena = &invocation->arena;
    struct given_setting *given = ARENA_ARRAY(arena, struct given_setting, tool->settings.count);
    struct flag *flags = ARENA_ARRAY(arena, struct flag, tool->settings.count + 2);
    bool shows_script = false;
    flags[0] = (struct flag){"--show-script", &shows_script};
    for (size_t index = 0; index < tool->settings.count; index++) {
        const struct tool_setting *setting = &tool->settings.items[index];
        flags[index + 1] =
            (struct flag){setting->flag, setting->takes_number ? NULL : &given[index].is_given, &given[index].values};
    }
    words[0] = arena_format(arena, "run %s", tool->name);
    invocation->targets.follows = true;
    const struct subcommand subcommand = {tool_help(tool, arena), flags, .watches = true, .script_runs = true,
                                          .takes_many = true};
    int status = 0;
    if (!subcommand_parse(&subcommand, count, words, invocation, &status))
        return status;
    struct error *error = settle(tool, given);
    if (!error && tool->needs_target && !shows_script)
        error = invocation_check_targets(invocation, tool->name, "since it would put probes in every process");
    return error ? subcommand_misuse(words[0], error) : messages_fail(do_job(tool, invocation, shows_script), false);
}

int run_tool_command(int count, char **words)
{
    SCOPED(invocation_free) struct invocation invocation = {0};
    struct tools tools = tools_read(&invocation.arena);
    if (count < 2 || words[1][0] == '-')
        return run_without_tool(&tools, count, words, &invocation);
    struct tool *tool = NULL;
    struct error *error = tools_find(&tools, words[1], &tool);
    return error ? subcommand_misuse(words[0], error) : run_tool(tool, count - 1, words + 1, &invocation);
}

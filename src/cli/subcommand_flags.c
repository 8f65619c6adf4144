#include "cli/subcommand_flags.h"

#include "base/file.h"
#include "base/path.h"
#include "base/quantity.h"
#include "base/spelling.h"
#include "cli/input_files.h"
#include "cli/messages.h"
#include "cli/terminal.h"
#include "target/core/core_file.h"

#include <ctype.h>
#include <errno.h>
#include <inttypes.h>
#include <string.h>
#include <unistd.h>

struct common_values {
    bool wants_help;
    struct strings outputs, processes, durations, overrides, names, cgroups;
};

static const struct flag *find_flag(const struct flag *flags, const char *name, struct spelling *spelling)
{
    for (const struct flag *flag = flags; flag->name; flag++) {
        if (string_equals(flag->name, name))
            return flag;
        spelling_consider(spelling, flag->name);
    }
    return NULL;
}

/* Steps `*next` over the flag and its value. */
static struct error *read_flag(const struct flag *common, const struct flag *own, char ***next, struct arena *arena)
{
    const char *word = *(*next)++;
    bool is_long = word[1] == '-';
    size_t length = is_long ? strcspn(word, "=") : 2;
    const char *name = arena_copy(arena, word, length);
    const char *value = word[length] ? word + length + is_long : NULL;
    struct spelling spelling = {.written = name};
    const struct flag *flag = find_flag(common, name, &spelling);
    if (!flag)
        flag = find_flag(own, name, &spelling);
    if (!flag && is_long && spelling.best)
        return error_new("there is no flag %s; did you mean %s?", name, spelling.best);
    if (!flag)
        return error_new("there is no flag %s", is_long ? name : word);
    if (flag->is_given) {
        *flag->is_given = true;
        return value ? error_new("%s takes no value", name) : NULL;
    }
    if (!value && **next)
        value = *(*next)++;
    if (!value || !*value)
        return error_new("%s needs a value", name);
    VECTOR_PUSH(arena, flag->values, value);
    return NULL;
}

const char *subcommand_last_value(const struct strings *values)
{
    return values->count ? values->items[values->count - 1] : NULL;
}

struct error *subcommand_read_number(const char *flag, const struct strings *values, uint64_t least, uint64_t most,
                                     uint64_t *out)
{
    const char *text = subcommand_last_value(values);
    if (text && (!quantity_count(text, out) || *out < least || *out > most))
        return error_new("%s takes a whole number from %" PRIu64 " to %" PRIu64 ", not \"%s\"", flag, least, most,
                         text);
    return NULL;
}

struct error *subcommand_read_time(const char *what, const char *text, uint64_t *nanoseconds)
{
    bool has_unit = *text && isalpha((unsigned char)text[strlen(text) - 1]) && !strcasestr(text, "hz");
    if (!has_unit || !quantity_with_fraction(quantity_interval, text, nanoseconds))
        return error_new("%s needs a time with its unit, such as 5s or 200ms, not \"%s\"", what, text);
    return *nanoseconds ? NULL : error_new("%s must be above zero, not \"%s\"", what, text);
}

/* Any other option could change what the program means. */
static struct error *read_override(const struct subcommand *subcommand, const char *text, struct invocation *out)
{
    static const char *const allowed[] = {"engine",     "bufsize",    "aggsize", "aggkeys",
                                          "dynvarsize", "unwindsize", "inlined"};
    const char *sign = strchr(text, '=');
    struct override override = {arena_copy(&out->arena, text, strcspn(text, "=")), sign ? sign + 1 : NULL};
    struct options trial = options_default();
    if (subcommand->takes_many && string_equals(override.name, "follow")) {
        TRY(options_set(&trial, &out->arena, override.name, override.value, false));
        out->targets.follows = trial.follow;
        return NULL;
    }
    for (size_t index = 0; subcommand->script_runs && index < COUNT_OF(allowed); index++) {
        if (string_equals(allowed[index], override.name)) {
            VECTOR_PUSH(&out->arena, &out->overrides, override);
            return options_set(&trial, &out->arena, override.name, override.value, false);
        }
    }
    return error_new("the option %s cannot be set here", override.name);
}

static struct error *add_process(const char *text, struct invocation *out)
{
    pid_t id = 0;
    if (!quantity_process(text, &id))
        return error_new("-p needs the id of a process, not \"%s\"", text);
    VECTOR_EACH(known, &out->targets.ids)
        if (*known == id)
            return NULL;
    VECTOR_PUSH(&out->arena, &out->targets.ids, id);
    out->process = out->targets.ids.items[0];
    return NULL;
}

static struct error *settle_targets(const struct subcommand *subcommand, const struct common_values *values,
                                    struct invocation *out)
{
    struct selector *selector = &out->targets.selector;
    if (values->names.count > 1 || values->cgroups.count > 1)
        return error_new("%s can be given only once", values->names.count > 1 ? "--name" : "--cgroup");
    selector->name = subcommand_last_value(&values->names);
    selector->cgroup = subcommand_last_value(&values->cgroups);
    size_t ids = subcommand->takes_many ? values->processes.count > 0 : values->processes.count;
    if (selector_is_given(selector) && (ids || out->command))
        return error_new("give either -p or a command, or a selector such as --name");
    if (ids + selector_is_given(selector) + (out->command != NULL) + (out->operand != NULL) > 1)
        return error_new("more than one target is given");
    if (out->command && !out->command[0])
        return error_new("no command follows --");
    out->targets.command = out->command;
    VECTOR_EACH(text, &values->processes)
        TRY(add_process(*text, out));
    return selector_resolve(selector, &out->arena);
}

static struct error *settle(const struct subcommand *subcommand, const struct common_values *values,
                            struct invocation *out)
{
    TRY(settle_targets(subcommand, values, out));
    VECTOR_EACH(text, &values->durations)
        TRY(subcommand_read_time("--duration", *text, &out->duration));
    VECTOR_EACH(text, &values->overrides)
        TRY(read_override(subcommand, *text, out));
    VECTOR_EACH(path, &values->outputs)
        out->output_path = *path;
    return NULL;
}

static struct error *read_words(const struct subcommand *subcommand, char **next, struct common_values *values,
                                struct invocation *out)
{
    const struct flag common[] = {
        {"--help", &values->wants_help},
        {"-h", &values->wants_help},
        {"--json", &out->wants_json},
        {"-o", .values = &values->outputs},
        {"-p", .values = &values->processes},
        {subcommand->watches ? "--duration" : NULL, .values = &values->durations},
        {subcommand->takes_many ? "--name" : NULL, .values = &values->names},
        {"--cgroup", .values = &values->cgroups},
        {"--all", &out->targets.selector.is_all},
        {"-x", .values = &values->overrides},
        {subcommand->script_runs ? "-v" : NULL, &out->is_verbose},
        {0},
    };
    while (*next && !out->command) {
        if (string_equals(*next, "--") && subcommand->watches)
            out->command = next + 1;
        else if (string_equals(*next, "-c") && subcommand->watches && !subcommand->runs_nothing)
            return error_new("there is no flag -c; put the command last: -- %s", next[1] ?: "COMMAND");
        else if ((*next)[0] == '-' && (*next)[1])
            TRY(read_flag(common, subcommand->flags, &next, &out->arena));
        else if (subcommand->takes_words)
            VECTOR_PUSH(&out->arena, &out->words, *next++);
        else if (subcommand->takes_operand && !out->operand)
            out->operand = *next++;
        else
            return error_new("\"%s\" is not expected here%s", *next,
                             subcommand->watches ? "; put -p before a process id, or -- before a command" : "");
    }
    return settle(subcommand, values, out);
}

/* A command's arguments count as inputs, since one may be the script that it interprets. */
static struct error *check_output(const struct subcommand *subcommand, struct invocation *invocation)
{
    struct arena *arena = &invocation->arena;
    struct strings inputs = {0};
    input_files_add_program(&inputs, arena, invocation->command, 0);
    VECTOR_EACH(id, &invocation->targets.ids)
        input_files_add_program(&inputs, arena, NULL, *id);
    for (char **word = invocation->command; word && word[1]; word++)
        VECTOR_PUSH(arena, &inputs, word[1]);
    if (invocation->operand)
        VECTOR_PUSH(arena, &inputs, invocation->operand);
    for (const struct flag *flag = subcommand->flags; flag->name; flag++)
        if (flag->names_input)
            VECTOR_EACH(value, flag->values)
                VECTOR_PUSH(arena, &inputs, *value);
    TRY(input_files_check_output(&inputs, invocation->output_path, OUTPUT_REPLACES));
    return subcommand->checks_output ? NULL : path_check_output(invocation->output_path);
}

int subcommand_misuse(const char *name, struct error *error)
{
    messages_fail(error_advise(error, "see %s %s --help", messages_program(), name), false);
    return STATUS_USAGE;
}

bool subcommand_parse(const struct subcommand *subcommand, int count, char **words, struct invocation *out, int *status)
{
    struct common_values values = {0};
    struct error *error = read_words(subcommand, words + (count > 0), &values, out);
    if (error) {
        *status = subcommand_misuse(words[0], error);
        return false;
    }
    if (values.wants_help)
        error = subcommand_write(NULL, subcommand->help, strlen(subcommand->help));
    else if (out->output_path)
        error = check_output(subcommand, out);
    bool goes_on = !error && !values.wants_help;
    *status = messages_fail(error, false);
    return goes_on;
}

void invocation_free(struct invocation *invocation)
{
    arena_free(&invocation->arena);
}

bool invocation_reports_json(const struct invocation *invocation)
{
    return invocation->wants_json || string_ends_with(invocation->output_path ?: "", ".json");
}

struct error *invocation_check_targets(const struct invocation *invocation, const char *name, const char *why_not_all)
{
    if (invocation->targets.selector.is_all && why_not_all)
        return error_new("%s does not take --all, %s; choose processes with --name or --cgroup", name, why_not_all);
    if (!targets_are_given(&invocation->targets))
        return error_new("%s needs a target: -p PID, --name NAME, --cgroup PATH, or -- COMMAND", name);
    return NULL;
}

struct script_run invocation_script_run(const struct invocation *invocation)
{
    struct warner warner = messages_warner;
    warner.wants_all = invocation->is_verbose;
    return (struct script_run){.targets = invocation->targets,
                               .duration = invocation->duration,
                               .overrides = invocation->overrides,
                               .warner = warner,
                               .show_status = terminal_show_status};
}

struct error *invocation_open_target(const struct invocation *invocation, struct processes *processes,
                                     struct process **out)
{
    return invocation->command ? processes_launch(processes, invocation->command, out)
                               : processes_examine(processes, invocation->process, 0, out);
}

static bool names_only_a_process(const char *operand)
{
    pid_t id = 0;
    return access(operand, F_OK) < 0 && quantity_process(operand, &id) && (kill(id, 0) == 0 || errno == EPERM);
}

struct error *invocation_open_core(const struct invocation *invocation, const char *root, struct snapshot **out)
{
    if (names_only_a_process(invocation->operand))
        return error_new("there is no core named %s; for the process with that id, give -p %s", invocation->operand,
                         invocation->operand);
    return core_file_open(invocation->operand, root, out);
}

struct error *subcommand_write(const char *path, const char *bytes, size_t length)
{
    return path ? path_write(path, bytes, length) : file_write(STDOUT_FILENO, "standard output", bytes, length);
}

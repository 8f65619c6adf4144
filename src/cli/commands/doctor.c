/* fathom doctor: its flags, its help and its output. */
#include "tools/doctor/doctor.h"
#include "cli/commands/commands.h"
#include "cli/messages.h"
#include "cli/subcommand_flags.h"
#include "cli/terminal.h"
#include "output/escape.h"
#include "output/json/json.h"

#include <string.h>

enum { FORMAT_VERSION = 1 };

static const char help[] =
    "Usage: fathom doctor [-w] [--json] [-o FILE] [FEATURE...]\n"
    "\n"
    "Tries each feature that Fathom uses, on a child of its own, and says what works here, what does not, and what\n"
    "would allow it. If features are named, it tries those, and the status is 1 unless they all work.\n"
    "\n"
    "  -w       also try copyout(), at which some kernels log a warning\n"
    "  --list   name the features, and try nothing\n"
    "  -o FILE  write the report there; as JSON if the name ends in .json\n"
    "  --json   report in JSON\n"
    "\n"
    "For example, to see whether the kernel's functions can be traced:\n"
    "  fathom doctor fbt kprobes\n";

static const char *const outcomes[] = {
    [OUTCOME_WORKS] = "works", [OUTCOME_FAILS] = "fails", [OUTCOME_UNTRIED] = "untried"};

struct findings {
    VECTOR_OF(const struct finding *);
};

static void add_remark(struct text *text, const char *label, const char *remark)
{
    text_format(text, "%8s %-6s ", "", label);
    escape_for_terminal(text, remark, strlen(remark));
    text_add(text, "\n");
}

/* Consecutive features that were not tried for the same reason share one line that gives it. */
static void report_text(const struct findings *findings, struct text *text)
{
    for (size_t index = 0; index < findings->count; index++) {
        const struct finding *finding = findings->items[index];
        const struct finding *next = index + 1 < findings->count ? findings->items[index + 1] : NULL;
        text_format(text, "%-8s %-17s %s\n", outcomes[finding->outcome], finding->feature->name,
                    finding->feature->gives);
        bool is_shared = next && next->outcome == OUTCOME_UNTRIED && finding->outcome == OUTCOME_UNTRIED &&
                         string_equals(next->reason, finding->reason);
        if (finding->reason && !is_shared)
            add_remark(text, "why:", finding->reason);
        if (finding->outcome == OUTCOME_FAILS)
            add_remark(text, "needs:", finding->feature->needs);
    }
}

static void report_json(const struct findings *findings, struct text *text)
{
    struct json json = {.text = text};
    json_open_object(&json, NULL);
    json_integer(&json, "version", FORMAT_VERSION);
    json_open_array(&json, "features");
    VECTOR_EACH(finding, findings) {
        json_open_object(&json, NULL);
        json_string(&json, "name", (*finding)->feature->name);
        json_string(&json, "outcome", outcomes[(*finding)->outcome]);
        json_string(&json, "reason", (*finding)->reason);
        json_string(&json, "gives", (*finding)->feature->gives);
        json_string(&json, "needs", (*finding)->feature->needs);
        json_close_object(&json);
    }
    json_close_array(&json);
    json_close_object(&json);
    text_add(text, "\n");
}

static struct error *list(const struct invocation *invocation)
{
    SCOPED(text_free) struct text text = {0};
    for (const struct feature *feature = features; feature->name; feature++)
        text_format(&text, "%-17s %s\n", feature->name, feature->gives);
    return subcommand_write(invocation->output_path, text.bytes, text.length);
}

static bool is_wanted(const struct strings *names, const struct feature *feature)
{
    VECTOR_EACH(name, names)
        if (string_equals(*name, feature->name))
            return true;
    return names->count == 0;
}

/* The report has the features that were named, and those that they build on if the fault lies there. */
static struct error *examine(const struct strings *names, struct doctor *doctor, struct findings *out)
{
    for (const struct feature *feature = features; feature->name; feature++) {
        const struct finding *finding = NULL;
        if (!is_wanted(names, feature))
            continue;
        terminal_show_status(arena_format(&doctor->arena, "%s: trying", feature->name));
        TRY(doctor_try(doctor, feature, &finding));
    }
    for (const struct feature *feature = features; feature->name; feature++) {
        const struct finding *finding = table_get(&doctor->findings, feature->name);
        if (finding && (is_wanted(names, feature) || finding->outcome == OUTCOME_FAILS))
            VECTOR_PUSH(&doctor->arena, out, finding);
    }
    return NULL;
}

static struct error *report(const struct invocation *invocation, struct doctor *doctor, int *status)
{
    struct findings findings = {0};
    struct error *error = examine(&invocation->words, doctor, &findings);
    terminal_clear_status();
    TRY(error);
    VECTOR_EACH(finding, &findings)
        if (invocation->words.count && (*finding)->outcome != OUTCOME_WORKS)
            *status = STATUS_FAILURE;

    const char *path = invocation->output_path;
    SCOPED(text_free) struct text text = {0};
    if (invocation_reports_json(invocation))
        report_json(&findings, &text);
    else
        report_text(&findings, &text);
    return subcommand_write(path, text.bytes, text.length);
}

static struct error *check_usage(const struct invocation *invocation, bool only_lists)
{
    if (invocation->process)
        return error_new("doctor takes no -p, since it traces only a child of its own");
    if (only_lists && (invocation->words.count || invocation->wants_json))
        return error_new("--list names every feature, as text");
    VECTOR_EACH(name, &invocation->words)
        TRY(feature_find(*name, &(const struct feature *){0}));
    return NULL;
}

int doctor_command(int count, char **words)
{
    struct doctor doctor = {0};
    bool only_lists = false;
    const struct flag flags[] = {{"-w", &doctor.allows_side_effects}, {"--list", &only_lists}, {0}};
    SCOPED(invocation_free) struct invocation invocation = {0};
    int status = STATUS_SUCCESS;
    if (!subcommand_parse(&(struct subcommand){help, flags, .takes_words = true}, count, words, &invocation, &status))
        return status;
    struct error *error = check_usage(&invocation, only_lists);
    if (error)
        return subcommand_misuse(words[0], error);
    error = only_lists ? list(&invocation) : report(&invocation, &doctor, &status);
    arena_free(&doctor.arena);
    return messages_fail(error, false) ?: status;
}

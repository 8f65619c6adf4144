/* fathom guard: its flags, its help and its output. */
#include "tools/guard/guard.h"
#include "cli/commands/commands.h"
#include "cli/messages.h"
#include "cli/subcommand_flags.h"
#include "output/json/json.h"
#include "tools/analyze/report/report.h"

enum { FORMAT_VERSION = 1 };

static const char help[] =
    "Usage: fathom guard [--underrun] [--sample N] [--json] [-o FILE] -- COMMAND [ARGUMENT...]\n"
    "\n"
    "Stops a command, or any process that it starts, at the instruction that misuses the heap: an overrun, a use\n"
    "after free, a double free or a free of a bad pointer. The status is then 1, and otherwise the command's own.\n"
    "\n"
    "  --underrun  put the guard page before each block, not after it\n"
    "  --sample N  guard one block in N, chosen at random\n"
    "  -o FILE     write the report there; as JSON if the name ends in .json\n"
    "  --json      report in JSON\n"
    "\n"
    "For example, to watch a server in production:\n"
    "  fathom guard --sample 1000 -o corruption.txt -- ./server\n";

struct reporter {
    const struct invocation *invocation;
    struct text so_far;
};

static struct error *report(void *context, const struct analysis *analysis)
{
    struct reporter *reporter = context;
    const char *path = reporter->invocation->output_path;
    struct text *text = &reporter->so_far;
    if (!path)
        text_truncate(text, 0);
    if (invocation_reports_json(reporter->invocation))
        analysis_report_json(analysis, text);
    else
        analysis_report_text(analysis, text);
    if (path)
        warn_user(&messages_warner, "%s in process %d; see %s", verdict_title(analysis->verdict),
                  analysis->snapshot->id, path);
    return subcommand_write(path, text->bytes, text->length);
}

/* An old report must not be mistaken for this run's, and an empty file is not JSON. */
static struct error *report_nothing(const struct invocation *invocation, const struct guard_outcome *outcome)
{
    SCOPED(text_free) struct text text = {0};
    if (invocation_reports_json(invocation)) {
        struct json json = {.text = &text};
        json_open_object(&json, NULL);
        json_integer(&json, "version", FORMAT_VERSION);
        json_string(&json, "verdict", outcome->is_clean ? "nothing-found" : "inconclusive");
        json_integer(&json, "status", outcome->status);
        json_string(&json, "summary", text_string(&outcome->summary));
        json_close_object(&json);
        text_add(&text, "\n");
    }
    return subcommand_write(invocation->output_path, text_string(&text), text.length);
}

static struct error *read_request(const struct invocation *invocation, const struct strings *samples,
                                  struct guard_request *out)
{
    if (invocation->process)
        return error_new("a running process cannot be guarded, since its blocks are placed already; give -- COMMAND");
    if (!invocation->command)
        return error_new("there is nothing to guard; give -- COMMAND");
    if (invocation->duration)
        return error_new("--duration does not apply, since a command is guarded for as long as it runs");
    out->command = invocation->command;
    return subcommand_read_number("--sample", samples, 1, UINT32_MAX, &out->sample);
}

int guard_command(int count, char **words)
{
    SCOPED(invocation_free) struct invocation invocation = {0};
    struct reporter reporter = {&invocation};
    struct guard_request request = {.sample = 1, .warner = messages_warner, .report = report, .context = &reporter};
    struct strings samples = {0};
    const struct flag flags[] = {{"--sample", .values = &samples}, {"--underrun", &request.guards_underruns}, {0}};
    int status = 0;
    if (!subcommand_parse(&(struct subcommand){help, flags, .watches = true}, count, words, &invocation, &status))
        return status;
    struct error *error = read_request(&invocation, &samples, &request);
    if (error)
        return subcommand_misuse(words[0], error);
    struct guard_outcome outcome = {0};
    error = guard_run(&request, &outcome);
    if (outcome.summary.length)
        warn_user(&messages_warner, "%s", outcome.summary.bytes);
    if (!error && invocation.output_path && !reporter.so_far.length)
        error = report_nothing(&invocation, &outcome);
    text_free(&reporter.so_far);
    text_free(&outcome.summary);
    return error ? messages_fail(error, false) : outcome.status;
}

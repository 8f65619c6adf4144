/* fathom leaks: its flags, its help and its output. */
#include "tools/leaks/leaks.h"
#include "base/blocking.h"
#include "base/path.h"
#include "base/quantity.h"
#include "cli/commands/commands.h"
#include "cli/messages.h"
#include "cli/subcommand_flags.h"
#include "cli/terminal.h"
#include "output/pictures/formats.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <unistd.h>

enum { USUAL_BLOCKS = 1 << 20, MOST_BLOCKS = 1 << 21, USUAL_FRAMES = 24, MOST_FRAMES = 126, USUAL_TOP = 10 };
enum { LARGEST_SAMPLE = 1 << 30 };

static const char help[] =
    "Usage: fathom leaks [FLAG...] (TARGET | -- COMMAND [ARGUMENT...])\n"
    "       fathom leaks [--json] [-o FILE] --diff BEFORE AFTER\n"
    "\n"
    "Reports the memory that was allocated and not freed, by the stack that allocated it, largest first.\n"
    "For a managed runtime it first reports the types that grew, and what holds them.\n"
    "\n"
    "  --every TIME     take a snapshot that often, and show what grew since the last; SIGUSR1 takes one too\n"
    "  --save PREFIX    keep the snapshots, the last included, as PREFIX.1.json, PREFIX.2.json...\n"
    "  --diff BEFORE AFTER\n"
    "                   show what grew from one saved snapshot to another\n"
    "  --top N          show that many stacks and types: 10, or with 0 all\n"
    "  --frames N       tell stacks apart by that many frames: 24\n"
    "  --blocks N       make room for that many live blocks: 1048576\n"
    "  --sample SIZE    follow one block in about so many bytes, such as 512k, and estimate the totals\n"
    "  --native         leave out a runtime's frames, and its heap, to read which the process is stopped\n"
    "  --duration TIME  stop after that long\n"
    "  -o FILE.html     also write a flame graph; or FILE.folded, FILE.pprof, FILE.dot\n"
    "  -o FILE          write the reports there; as JSON if the name ends in .json\n"
    "  --json           report in JSON, one line for each report\n"
    "  -v               name every function that is left out\n"
    "  -x NAME=VALUE    " HELP_FOR_OVERRIDES "  --show-script    print the D program, and stop\n"
    "\n" HELP_FOR_TARGETS HELP_FOR_FOLLOW "\n"
    "For example, to see what keeps growing in a server:\n"
    "  fathom leaks --every 10s -p 4711\n";

struct reporter {
    const struct invocation *invocation;
    uint64_t top;
    const char *save_prefix;
    picture_format *picture_format; /* or NULL */
    int output;
    unsigned saved;
    bool wants_json, has_reported;
};

static struct error *open_output(struct reporter *reporter)
{
    const char *path = reporter->invocation->output_path;
    reporter->picture_format = path ? stack_format_of(path) : NULL;
    reporter->wants_json = invocation_reports_json(reporter->invocation);
    if (path && !reporter->picture_format)
        return path_open_output(path, O_TRUNC, &reporter->output);
    reporter->output = fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, 0);
    return reporter->output < 0 ? error_system(errno, "cannot use standard output") : NULL;
}

static struct error *draw(const struct reporter *reporter, const struct heap_snapshot *snapshot)
{
    SCOPED(profile_free) struct profile profile = {0};
    SCOPED(text_free) struct text title = {0};
    SCOPED(text_free) struct text bytes = {0};
    SCOPED(text_free) struct text limits = {0};
    heap_snapshot_limits(snapshot, &limits);
    heap_snapshot_profile(snapshot, &profile);
    text_format(&title, "%s of %s", snapshot->is_growth ? "Heap growth" : "Outstanding memory", snapshot->subject);
    reporter->picture_format(
        &(struct picture){title.bytes, &profile, .losses = snapshot->losses, .limits = text_string(&limits)}, &bytes);
    return subcommand_write(reporter->invocation->output_path, text_string(&bytes), bytes.length);
}

static struct error *show(struct reporter *reporter, const struct heap_snapshot *snapshot, bool is_last)
{
    if (!reporter->has_reported)
        TRY(open_output(reporter));
    SCOPED(text_free) struct text text = {0};
    text_add(&text, reporter->has_reported && !reporter->wants_json ? "\n" : "");
    reporter->has_reported = true;
    if (reporter->wants_json)
        heap_snapshot_json(snapshot, &text);
    else
        heap_snapshot_text(snapshot, reporter->top, &text);
    terminal_clear_status();
    TRY(blocking_write(reporter->output, "the report", text.bytes, text.length));
    return is_last && reporter->picture_format ? draw(reporter, snapshot) : NULL;
}

static struct error *take(void *context, const struct heap_snapshot *snapshot, const struct heap_snapshot *growth)
{
    struct reporter *reporter = context;
    struct error *error = NULL;
    if (reporter->save_prefix) {
        SCOPED(text_free) struct text path = {0};
        SCOPED(text_free) struct text json = {0};
        text_format(&path, "%s.%u.json", reporter->save_prefix, ++reporter->saved);
        heap_snapshot_json(snapshot, &json);
        error = subcommand_write(path.bytes, json.bytes, json.length);
    }
    return error_first(error, show(reporter, growth ?: snapshot, !growth));
}

static struct error *compare(struct reporter *reporter, const char *first, const char *second)
{
    SCOPED(heap_snapshot_free) struct heap_snapshot before = {0};
    SCOPED(heap_snapshot_free) struct heap_snapshot after = {0};
    SCOPED(heap_snapshot_free) struct heap_snapshot growth = {0};
    TRY(heap_snapshot_load(first, &before));
    TRY(heap_snapshot_load(second, &after));
    if (after.time < before.time && string_equals(after.subject, before.subject))
        warn_user(&messages_warner, "%s was taken earlier in its run than %s; give the earlier one first", second,
                  first);
    if (!heap_snapshot_is_of_same_program(&before, &after))
        warn_user(&messages_warner,
                  "%s and %s seem to be of different programs, \"%s\" and \"%s\", whose stacks will not match", first,
                  second, before.subject, after.subject);
    heap_snapshot_subtract(&after, &before, &growth);
    heap_snapshot_subtract_managed(&after, &before, &growth);
    return show(reporter, &growth, true);
}

/* Whether take() could give a snapshot this name. */
static bool is_saved_name(const char *name, const char *prefix)
{
    if (!string_starts_with(name, prefix) || name[strlen(prefix)] != '.')
        return false;
    const char *number = name + strlen(prefix) + 1;
    size_t digits = strspn(number, "0123456789");
    return digits && string_equals(number + digits, ".json");
}

static struct error *check_prefix_is_unused(const char *prefix)
{
    const char *stem = basename(prefix);
    SCOPED(text_free) struct text path = {0};
    text_format(&path, "%.*s.", (int)(stem - prefix), prefix);
    DIR *folder = opendir(path.bytes);
    if (!folder)
        return error_system(errno, "cannot look for earlier ones in %s", path.bytes);
    struct error *error = NULL;
    for (const struct dirent *entry; !error && (entry = readdir(folder));)
        if (is_saved_name(entry->d_name, stem))
            error = error_new("%.*s%s is there already; remove the earlier run's, or give --save another prefix",
                              (int)(stem - prefix), prefix, entry->d_name);
    closedir(folder);
    return error;
}

/* Check this at the start, so that a long run does not fail at its end. */
static struct error *check_prefix(const char *prefix)
{
    SCOPED(text_free) struct text first = {0};
    text_format(&first, "%s.1.json", prefix);
    TRY(path_check_output(first.bytes));
    return check_prefix_is_unused(prefix);
}

static struct error *watch(struct reporter *reporter, const struct leaks_request *request)
{
    const struct invocation *invocation = reporter->invocation;
    if (reporter->save_prefix)
        TRY(error_prefix(check_prefix(reporter->save_prefix), "cannot save snapshots"));
    SCOPED(script_run_free)
    struct script_run script_run = invocation_script_run(invocation);
    return leaks_watch(&script_run, request);
}

struct choices {
    struct strings every, save, diff, top, frames, blocks, sample;
    bool shows_script, is_native_only;
};

static struct error *read_choices(const struct choices *choices, struct reporter *reporter, struct leaks_request *out)
{
    const struct invocation *invocation = reporter->invocation;
    if (choices->diff.count && !invocation->operand)
        return error_new("--diff needs two snapshots");
    if (choices->diff.count && (choices->every.count || choices->save.count || invocation->duration))
        return error_new("--diff watches nothing, so it takes no --every, --save or --duration");
    if (!choices->diff.count && invocation->operand)
        return error_new("\"%s\" is not expected here; put -p before a process id, or -- before a command",
                         invocation->operand);
    if (!targets_are_given(&invocation->targets) && !invocation->operand && !choices->shows_script)
        return error_new("there is nothing to watch; give -p PID, --name NAME, --cgroup PATH or -- COMMAND");
    if (invocation->targets.selector.is_all)
        TRY(invocation_check_targets(invocation, "leaks", "since it would follow every allocation on the machine"));
    VECTOR_EACH(text, &choices->every)
        TRY(subcommand_read_time("--every", *text, &out->period));
    VECTOR_EACH(text, &choices->sample)
        if (!quantity_with_fraction(quantity_size, *text, &out->sample) || !out->sample || out->sample > LARGEST_SAMPLE)
            return error_new("--sample needs a size from 1 to 1g, such as 512k, and not \"%s\"", *text);
    out->is_native_only = choices->is_native_only;
    reporter->save_prefix = subcommand_last_value(&choices->save);
    if (reporter->save_prefix && is_saved_name(invocation->output_path ?: "", reporter->save_prefix))
        return error_new("--save may put a snapshot in %s; name another with -o", invocation->output_path);
    TRY(subcommand_read_number("--top", &choices->top, 0, UINT32_MAX, &reporter->top));
    TRY(subcommand_read_number("--frames", &choices->frames, 1, MOST_FRAMES, &out->most_frames));
    return subcommand_read_number("--blocks", &choices->blocks, 256, MOST_BLOCKS, &out->most_blocks);
}

int leaks_command(int count, char **words)
{
    struct choices choices = {0};
    const struct flag flags[] = {
        {"--every", .values = &choices.every},
        {"--save", .values = &choices.save},
        {"--diff", .values = &choices.diff, .names_input = true},
        {"--top", .values = &choices.top},
        {"--frames", .values = &choices.frames},
        {"--blocks", .values = &choices.blocks},
        {"--sample", .values = &choices.sample},
        {"--native", &choices.is_native_only},
        {"--show-script", &choices.shows_script},
        {0},
    };
    SCOPED(invocation_free) struct invocation invocation = {0};
    const struct subcommand subcommand = {
        help, flags, .watches = true, .script_runs = true, .takes_many = true, .takes_operand = true};
    int status = 0;
    if (!subcommand_parse(&subcommand, count, words, &invocation, &status))
        return status;
    struct reporter reporter = {&invocation, USUAL_TOP, .output = -1};
    struct leaks_request request = {USUAL_BLOCKS, USUAL_FRAMES, .take = take, .context = &reporter};
    struct error *error = read_choices(&choices, &reporter, &request);
    if (error)
        return subcommand_misuse(words[0], error);
    if (choices.shows_script) {
        const char *script = leaks_script(&request, &invocation.targets, &invocation.arena);
        error = subcommand_write(invocation.output_path, script, strlen(script));
    } else if (invocation.operand) {
        error = compare(&reporter, subcommand_last_value(&choices.diff), invocation.operand);
    } else {
        error = watch(&reporter, &request);
    }
    descriptor_close(&reporter.output);
    return messages_fail(error, false);
}

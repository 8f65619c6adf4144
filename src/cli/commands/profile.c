/* fathom profile: its flags, its help and its output. */
#include "base/clock.h"
#include "cli/commands/commands.h"
#include "cli/messages.h"
#include "cli/picture_job.h"
#include "tools/flow/calls.h"
#include "tools/profile/stacks.h"

#include <ctype.h>
#include <inttypes.h>
#include <string.h>

enum { DEFAULT_RATE = 997, HIGHEST_RATE = 5000, DEFAULT_ROWS = 25, DEFAULT_FILES = 100 };

static const char help[] =
    "Usage: fathom profile [FLAG...] (TARGET | -- COMMAND [ARGUMENT...])\n"
    "       fathom profile [FLAG...] --diff BEFORE AFTER\n"
    "\n"
    "Shows where the time of a process and its descendants goes, by sampling their stacks on the CPU.\n"
    "\n"
    "  --rate N          samples a second on each CPU (997)\n"
    "  --off-cpu         instead, measure the time that threads wait\n"
    "  --event EVENT     instead, sample on an event: page_faults, or cache_misses-user-10000;\n"
    "                    fathom -l -P cpc lists them\n"
    "  --alloc           instead, sample the bytes that Python, Java, .NET, Node or Go allocates, with their types\n"
    "  --calls           instead, count and time every call of the process itself\n"
    "  --only PATTERN    with --calls, probe only these modules or functions; may be repeated\n"
    "  --hide PATTERN    with --calls, charge their time to their callers; may be repeated\n"
    "  -Z                with --calls, allow patterns that match nothing yet\n"
    "  --lines           by lines of the source, with inlined functions\n"
    "  --every TIME      write a series of files, named after -o and their times, each of this long\n"
    "  --keep N          with --every, remove all but the newest so many files (100)\n"
    "  --diff            compare two saved profiles: .pprof, .json or .folded\n"
    "  --top N           list this many functions (25), or with 0 all\n"
    "  --duration TIME   stop after this long, such as 10s\n"
    "  -o FILE           write .html (a flame graph), .folded, .pprof, .dot or .json; otherwise text\n"
    "  --json            write the functions and the stacks as JSON\n"
    "  -v                name every function that is left out\n"
    "  -x NAME=VALUE     " HELP_FOR_OVERRIDES "  --show-script     print the D program, and run nothing\n"
    "\n" HELP_FOR_TARGETS HELP_FOR_ALL HELP_FOR_FOLLOW "\n"
    "For example, to draw ten seconds of a server:\n"
    "  fathom profile --duration 10s -o flame.html -p PID\n";

struct choices {
    bool off_cpu, alloc, calls, compares;
    struct strings rate, event, top, every, keep;
};

/* An event that comes without a count gets one that suits how often it happens. */
static struct error *choose_event(const char *event, struct arena *arena, const char **out)
{
    size_t length = strlen(event);
    for (size_t index = 0; index < length; index++)
        if (!isalnum((unsigned char)event[index]) && !strchr("_-", event[index]))
            return error_new("--event takes a name such as page_faults, not \"%s\"", event);
    const char *last = strrchr(event, '-');
    if (!last || !isdigit((unsigned char)last[1])) {
        char *name = arena_string(arena, event);
        for (char *dash = name; (dash = strchr(dash, '-'));)
            *dash = '_';
        bool is_rare = strstr(name, "faults") || strstr(name, "switches") || strstr(name, "migrations");
        bool is_missed = strstr(name, "misses");
        event = arena_format(arena, "%s-all-%d", name, is_rare ? 1 : is_missed ? 10000 : 1000000);
    }
    *out = event;
    return NULL;
}

static struct error *choose_job(const struct choices *given, struct arena *arena, struct stack_run *plan,
                                struct picture_job *job)
{
    if (given->off_cpu + given->alloc + given->calls + (given->rate.count > 0) + given->event.count > 1)
        return error_new("give at most one of --rate, --off-cpu, --event, --alloc and --calls");
    uint64_t rows = DEFAULT_ROWS;
    TRY(subcommand_read_number("--top", &given->top, 0, INT32_MAX, &rows));
    job->picture.most_rows = rows;
    if (given->calls) {
        job->heading = "Calls of";
        return NULL;
    }
    if (job->calls->only.count || job->calls->hide.count || job->calls->awaits)
        return error_new("--only, --hide and -Z need --calls");
    job->calls = NULL;
    job->weighs_allocations = given->alloc;
    if (given->alloc) {
        job->heading = "Bytes allocated by";
        return NULL;
    }
    job->stacks = plan;
    if (given->off_cpu) {
        job->heading = "Off-CPU time of";
        return NULL;
    }
    plan->unit = "samples";
    if (given->event.count) {
        const char *event = "";
        TRY(choose_event(given->event.items[0], arena, &event));
        plan->probe = arena_format(arena, "cpc:::%s", event);
        job->heading = arena_format(arena, "%s in", event);
        return NULL;
    }
    uint64_t rate = DEFAULT_RATE;
    TRY(subcommand_read_number("--rate", &given->rate, 1, HIGHEST_RATE, &rate));
    rate = stacks_allowed_rate(rate, &messages_warner);
    *plan = stacks_timed_run(rate, arena);
    job->heading = arena_format(arena, "CPU profile at %" PRIu64 " Hz of", rate);
    return NULL;
}

static struct error *choose_series(const struct choices *given, struct picture_job *job)
{
    if ((job->by_lines || given->every.count) && !job->stacks)
        return error_new("--lines and --every are for profiles of stacks, and not for --calls or --alloc");
    if (!given->every.count)
        return given->keep.count ? error_new("--keep needs --every") : NULL;
    if (!job->invocation->output_path)
        return error_new("--every needs -o, such as -o cpu.pprof, to name its files after");
    TRY(subcommand_read_time("--every", subcommand_last_value(&given->every), &job->stacks->every));
    if (job->stacks->every < SECOND / 10)
        return error_new("--every must be at least 100ms");
    uint64_t most = DEFAULT_FILES;
    TRY(subcommand_read_number("--keep", &given->keep, 1, INT32_MAX, &most));
    job->most_files = most;
    return NULL;
}

static struct error *check_words(const struct choices *given, const struct picture_job *job)
{
    const struct invocation *invocation = job->invocation;
    const struct strings *words = &invocation->words;
    if (!given->compares && words->count)
        return error_new("\"%s\" is not expected here; put -p before a process id, or -- before a command",
                         words->items[0]);
    if (!given->compares)
        return NULL;
    if (words->count != 2)
        return error_new("--diff needs two saved profiles, the earlier one first");
    if (targets_are_given(&invocation->targets) || invocation->duration || job->shows_script || job->by_lines ||
        given->off_cpu || given->alloc || given->calls || given->rate.count || given->event.count || given->every.count)
        return error_new("--diff runs nothing, and takes only --top, --json and -o");
    return NULL;
}

int profile_command(int count, char **words)
{
    struct call_run calls = {0};
    struct stack_run stacks = {0};
    struct choices given = {0};
    SCOPED(invocation_free) struct invocation invocation = {0};
    struct picture_job job = {"profile", &invocation, .calls = &calls};
    const struct flag flags[] = {
        {"--rate", .values = &given.rate},
        {"--off-cpu", &given.off_cpu},
        {"--event", .values = &given.event},
        {"--alloc", &given.alloc},
        {"--calls", &given.calls},
        {"--only", .values = &calls.only},
        {"--hide", .values = &calls.hide},
        {"--top", .values = &given.top},
        {"--lines", &job.by_lines},
        {"--every", .values = &given.every},
        {"--keep", .values = &given.keep},
        {"--diff", &given.compares},
        {"--show-script", &job.shows_script},
        {"-Z", &calls.awaits},
        {0},
    };
    int status = 0;
    if (!subcommand_parse(&(struct subcommand){help, flags, .watches = true, .script_runs = true, .takes_many = true,
                                               .takes_words = true},
                          count, words, &invocation, &status))
        return status;
    struct error *error = check_words(&given, &job) ?: choose_job(&given, &invocation.arena, &stacks, &job) ?: choose_series(&given, &job);
    if (error)
        return subcommand_misuse(job.command, error);
    return given.compares ? picture_job_compare(&job, invocation.words.items[0], invocation.words.items[1])
                          : picture_job_run(&job);
}

/* fathom heap: its flags, its help and its output. */
#include "base/clock.h"
#include "cli/commands/commands.h"
#include "cli/messages.h"
#include "cli/subcommand_flags.h"
#include "output/pictures/formats.h"
#include "target/ptrace/freeze.h"
#include "tools/heap/census_json.h"
#include "tools/heap/census_text.h"
#include "tools/heap/report.h"
#include "tools/heap/retention.h"
#include "tools/heap/wording.h"

#include <errno.h>
#include <stdlib.h>

enum { USUAL_TYPES = 20, USUAL_ROOTS = 5, FORMAT_VERSION = 1 };

static const char help[] =
    "Usage: fathom heap [FLAG...] ([--sysroot DIRECTORY] CORE | -p PID)\n"
    "\n"
    "Shows the objects of a managed heap by type, largest first, and what holds them. A live process is stopped while\n"
    "its memory is copied to a nameless file in TMPDIR, or in /var/tmp.\n"
    "\n"
    "  --path TYPE          show the chains from roots to the objects of a type\n"
    "  --layout TYPE        show the header, the fields and the padding of a type\n"
    "  --object ADDRESS     show one object\n"
    "  --sort ORDER         sort the types by own size, which is \"own\", or by \"retained\" or \"count\"\n"
    "  --top N              show that many types, roots or references; with 0, all\n"
    "  --sysroot DIRECTORY  look there for the programs, libraries and debug files that a core names\n"
    "  -o FILE.html         also draw retained size as a flame graph; or FILE.folded, FILE.pprof, FILE.dot\n"
    "  -o FILE              write the report there; as JSON if the name ends in .json\n"
    "  --json               report in JSON\n"
    "\n"
    "For example, to see what keeps a server's orders alive:\n"
    "  fathom heap --path Order -p 4711\n";

struct choices {
    struct strings path, layout, object, sort, top, sysroot;
    uint64_t address, most_rows;
    enum census_order order;
};

struct job {
    struct invocation *invocation;
    const struct choices *choices;
    const char *subject;
    struct heap_analysis analysis;
};

static void report_types(const struct job *job, const struct heap_report *report)
{
    SCOPED(arena_free) struct arena arena = {0};
    struct census *census = census_take(&job->analysis, &arena);
    census_sort(census, job->choices->order);
    if (report->json)
        census_json_write(report->json, census);
    else
        census_text(census, job->subject, report->most_rows, report->text);
}

static struct error *report_answer(const struct job *job, const struct heap_report *report)
{
    const struct choices *choices = job->choices;
    const char *name = subcommand_last_value(&choices->path) ?: subcommand_last_value(&choices->layout);
    if (!name && !choices->object.count) {
        report_types(job, report);
        return NULL;
    }
    const struct managed_heap *heap = &job->analysis.heap;
    if (report->json) {
        json_string(report->json, "runtime", heap->runtime);
        json_boolean(report->json, "partial", heap->gaps.count);
        census_json_write_strings(report->json, "gaps", &heap->gaps);
    } else {
        heap_add_gaps(report->text, &heap->gaps);
    }
    if (!name)
        return heap_report_object(report, choices->address);
    uint32_t type = 0;
    TRY(heap_find_type(&job->analysis, name, &type));
    (choices->path.count ? heap_report_paths : heap_report_layout)(report, type);
    return NULL;
}

static struct error *draw(struct job *job, picture_format *format)
{
    SCOPED(profile_free) struct profile profile = {0};
    SCOPED(text_free) struct text limits = {0};
    SCOPED(text_free) struct text bytes = {0};
    heap_retention_profile(&job->analysis, &profile);
    heap_add_gaps(&limits, &job->analysis.heap.gaps);
    const char *title = arena_format(&job->invocation->arena, "Retained memory of %s", job->subject);
    format(&(struct picture){title, &profile, .limits = text_string(&limits)}, &bytes);
    return subcommand_write(job->invocation->output_path, text_string(&bytes), bytes.length);
}

static struct error *report(struct job *job)
{
    const struct choices *choices = job->choices;
    const char *path = job->invocation->output_path;
    picture_format *format = path ? stack_format_of(path) : NULL;
    SCOPED(text_free) struct text text = {0};
    struct json json = {.text = &text};
    bool wants_json = invocation_reports_json(job->invocation);
    if (wants_json) {
        json_open_object(&json, NULL);
        json_string(&json, "format",
                    choices->path.count     ? "fathom-heap-paths"
                    : choices->layout.count ? "fathom-heap-layout"
                    : choices->object.count ? "fathom-heap-object"
                                            : "fathom-heap-types");
        json_integer(&json, "version", FORMAT_VERSION);
        json_string(&json, "subject", job->subject);
        json_unsigned(&json, "pause_us", job->analysis.pause / MICROSECOND);
    }
    TRY(report_answer(job, &(struct heap_report){&job->analysis, choices->most_rows, wants_json ? NULL : &text,
                                                 wants_json ? &json : NULL}));
    if (wants_json) {
        json_close_object(&json);
        text_add(&text, "\n");
    }
    if (format)
        TRY(draw(job, format));
    return subcommand_write(format ? NULL : path, text_string(&text), text.length);
}

static struct error *analyze_core(struct job *job)
{
    struct snapshot *snapshot = NULL;
    const struct heap_reader *reader = NULL;
    job->subject = job->invocation->operand;
    TRY(invocation_open_core(job->invocation, subcommand_last_value(&job->choices->sysroot) ?: "", &snapshot));
    job->analysis.snapshot = snapshot;
    struct error *error =
        heap_reader_of(snapshot->space, &reader) ?: heap_analyze_snapshot(snapshot, reader, &job->analysis);
    VECTOR_EACH(module, space_modules(snapshot->space))
        if (error && (*module)->problem && !(*module)->is_vdso)
            warn_user(&messages_warner, "cannot use %s: %s; give a copy of it with --sysroot", (*module)->name,
                      (*module)->problem);
    return error_prefix(error, "cannot read the heap of %s", job->subject);
}

static struct error *analyze_process(struct job *job, struct processes *processes)
{
    struct invocation *invocation = job->invocation;
    struct process *process = NULL;
    const struct heap_reader *reader = NULL;
    TRY(invocation_open_target(invocation, processes, &process));
    TRY(space_refresh(process_space(process)));
    job->subject =
        arena_format(&invocation->arena, "%s (pid %d)",
                     targets_name_of(invocation->process, "a process", &invocation->arena), invocation->process);
    struct error *error =
        heap_reader_of(process_space(process), &reader) ?: heap_analyze_process(process, reader, &job->analysis);
    freeze_tell_remains(process, &messages_warner);
    return error_prefix(error, "cannot read the heap of %s", job->subject);
}

static struct error *read_choices(const struct invocation *invocation, struct choices *choices)
{
    if (!invocation->process && !invocation->operand)
        return error_new("there is no heap to read; give a core file or -p PID");
    if (invocation->process && choices->sysroot.count)
        return error_new("--sysroot is for cores; a live process has its files at hand");
    if (choices->path.count + choices->layout.count + choices->object.count + choices->sort.count > 1)
        return error_new("give only one of --path, --layout, --object and --sort");
    VECTOR_EACH(text, &choices->object) {
        char *end = NULL;
        errno = 0;
        choices->address = strtoull(*text, &end, 16);
        if (errno || end == *text || *end || strchr(*text, '-'))
            return error_new("--object needs an address in hexadecimal, such as 0x7f3a5c01e2d0, and not \"%s\"", *text);
    }
    static const char *const orders[] = {[BY_OWN_SIZE] = "own", [BY_RETAINED_SIZE] = "retained", [BY_COUNT] = "count"};
    VECTOR_EACH(text, &choices->sort) {
        while (choices->order < COUNT_OF(orders) && !string_equals(orders[choices->order], *text))
            choices->order++;
        if (choices->order == COUNT_OF(orders))
            return error_new("--sort needs own, retained or count, and not \"%s\"", *text);
    }
    choices->most_rows = choices->path.count ? USUAL_ROOTS : USUAL_TYPES;
    return subcommand_read_number("--top", &choices->top, 0, UINT32_MAX, &choices->most_rows);
}

int heap_command(int count, char **words)
{
    struct choices choices = {0};
    const struct flag flags[] = {
        {"--path", .values = &choices.path},
        {"--layout", .values = &choices.layout},
        {"--object", .values = &choices.object},
        {"--sort", .values = &choices.sort},
        {"--top", .values = &choices.top},
        {"--sysroot", .values = &choices.sysroot},
        {0},
    };
    SCOPED(invocation_free) struct invocation invocation = {0};
    int status = 0;
    if (!subcommand_parse(&(struct subcommand){help, flags, .takes_operand = true}, count, words, &invocation, &status))
        return status;
    struct error *error = read_choices(&invocation, &choices);
    if (error)
        return subcommand_misuse(words[0], error);
    struct processes *processes = processes_create();
    struct job job = {&invocation, &choices};
    error = (invocation.operand ? analyze_core(&job) : analyze_process(&job, processes)) ?: report(&job);
    heap_analysis_free(&job.analysis);
    processes_destroy(processes);
    return messages_fail(error, false);
}

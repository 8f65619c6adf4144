#include "output/report.h"

#include "base/blocking.h"
#include "base/child_program.h"
#include "image/kernel/kernel_image.h"
#include "output/destination.h"
#include "output/json/json_lines.h"
#include "output/stack_export.h"
#include "output/text/aggregation.h"
#include "output/text/firing_lines.h"
#include "output/text/printf.h"
#include "output/text/typed.h"
#include "output/text/values.h"
#include "probe/stacks.h"
#include "target/process/processes.h"
#include "target/symbols/locations.h"
#include "target/symbols/symbolizer.h"

#include <inttypes.h>
#include <stdlib.h>
#include <unistd.h>

/* Output is written once there is this much of it. */
enum { BATCH_SIZE = 128 * 1024 };

struct report {
    struct report_setup setup;
    struct aggregates *aggregates;
    bool *was_printed; /* by printa(), for each aggregation */
    uint64_t damaged_deltas;
    struct destination destination;
    struct stack_export export;
    struct printer printer;
    struct lines lines;
    uint64_t last_timestamp;
};

static struct symbolic_address find_name(void *context, pid_t process, uint64_t address)
{
    static const char *const cuts[RT_CUT_KINDS] = {
        [RT_CUT_TOO_DEEP] = CUT_TOO_DEEP,
        [RT_CUT_NO_RULE] = "[cut short: no unwind table]",
        [RT_CUT_UNREADABLE] = "[cut short: unreadable]",
    };
    struct report *report = context;
    if (address > RT_CUT_MARK && address - RT_CUT_MARK < RT_CUT_KINDS)
        return (struct symbolic_address){.symbol = cuts[address - RT_CUT_MARK]};
    if (process == NAMER_KERNEL)
        return kernel_image_symbolize(report->setup.kernel, address);
    if (process == NAMER_TARGET) {
        const struct process *target = processes_at(report->setup.processes, 0);
        process = target ? process_id(target) : 0;
    }
    const struct options *options = report->setup.options;
    if (options->lines && !options->noresolve)
        return symbolizer_find_source(report->setup.symbolizer, process, address);
    struct symbolic_address found = symbolizer_find(report->setup.symbolizer, process, address);
    if (options->noresolve)
        found.symbol = NULL;
    return found;
}

static struct source_place find_definition(void *context, uint64_t word)
{
    return locations_definition(((struct report *)context)->setup.symbolizer->locations, word);
}

static struct symbolic_address examine_frame(void *context, uint64_t word, struct code_site *site)
{
    const struct report *report = context;
    struct locations *locations = report->setup.symbolizer->locations;
    *site = locations_site(locations, word);
    return locations_name(locations, word, NAME_WITH_SOURCE);
}

struct error *report_create(const struct report_setup *setup, struct report **out)
{
    struct destination destination = {0};
    struct stack_export export = {0};
    if (!setup->options->json && !setup->replaces_output)
        TRY(stack_export_open(setup->output_path, setup->aggregations, setup->actions, &export));
    TRY(destination_open(export.format ? NULL : setup->output_path, &destination));
    struct report *report = memory_allocate(1, sizeof *report);
    struct namer namer = {find_name, report, find_definition, examine_frame};
    *report = (struct report){
        .setup = *setup,
        .aggregates = aggregates_create(setup->aggregations, namer),
        .was_printed = memory_allocate(setup->aggregations->count, sizeof(bool)),
        .destination = destination,
        .export = export,
        .printer = {.options = setup->options,
                    .namer = namer,
                    .reaches_terminal = destination.current.reaches_terminal,
                    .keeps_lines = setup->options->oneline},
    };
    if (setup->options->aggkeys)
        aggregates_limit(report->aggregates, setup->options->aggkeys);
    if (setup->options->json)
        json_lines_header(&report->printer);
    *out = report;
    return NULL;
}

void report_destroy(struct report *report)
{
    if (!report)
        return;
    lines_free(&report->lines);
    text_free(&report->printer.text);
    destination_close(&report->destination);
    stack_export_close(&report->export);
    free(report->was_printed);
    aggregates_destroy(report->aggregates);
    free(report);
}

struct error *report_flush(struct report *report)
{
    lines_forget_positions(&report->lines);
    if (report->setup.replaces_output && report->setup.output_path)
        TRY(destination_truncate(&report->destination));
    report->setup.replaces_output = false;
    return destination_write(&report->destination, &report->printer.text);
}

void report_aggregate(struct report *report, const struct aggregate_delta *delta)
{
    report->damaged_deltas += !aggregates_merge(report->aggregates, delta);
}

struct namer report_namer(const struct report *report)
{
    return report->printer.namer;
}

struct aggregates *report_aggregates(const struct report *report)
{
    return report->aggregates;
}

void report_drop(struct report *report, const char *kind, uint64_t count, int cpu, const char *message)
{
    if (report->setup.options->json)
        json_lines_drop(&report->printer, kind, count, cpu, message);
}

void report_gap(struct report *report, const struct record_gap *gap)
{
    if (report->setup.options->json)
        json_lines_gap(&report->printer, gap);
    else
        lines_mark_gap(&report->lines, &report->printer, gap);
}

void report_error(struct report *report, const struct probe *probe, uint64_t timestamp, const char *message)
{
    if (report->setup.options->json)
        json_lines_error(&report->printer, probe, timestamp, message);
}

/* An action that fails is reported, after the output that came before it, and tracing goes on. Takes `failure`. */
static struct error *carry_on_after(struct report *report, const struct firing *firing, struct error *failure)
{
    if (!failure)
        return NULL;
    report_error(report, firing->probe, firing->timestamp, failure->message);
    struct error *error = report_flush(report);
    const struct probe_name *name = &firing->probe->name;
    warn_user(&report->setup.warner, "error on probe ID %" PRIu32 " (%s:%s:%s:%s): %s", firing->probe->id,
              name->provider, name->module, name->function, name->name, failure->message);
    error_free(failure);
    return error;
}

/* For a command or a path, which must have the very bytes that were traced. The caller frees it. */
static char *fill_format(const struct report *report, const struct performed_action *performed)
{
    struct printer printer = {.options = report->printer.options, .namer = report->printer.namer};
    render_printf(&printer, performed->action->format, performed->values);
    return text_take(&printer.text);
}

static void await_command(void *shell)
{
    child_program_wait(*(const pid_t *)shell);
}

static struct error *run_command(struct report *report, const struct performed_action *performed)
{
    SCOPED(memory_release) char *command = fill_format(report, performed);
    const char *const arguments[] = {"/bin/sh", "-c", "--", command, NULL};
    pid_t shell = 0;
    /* What a command prints is not JSON. */
    int output = report->setup.options->json ? STDERR_FILENO : report->destination.current.descriptor;
    TRY(child_program_start(arguments, STDIN_FILENO, output, &shell));
    blocking_run(await_command, &shell);
    return NULL;
}

static struct error *reopen(struct report *report, const struct performed_action *performed)
{
    SCOPED(memory_release) char *path = fill_format(report, performed);
    TRY(destination_reopen(&report->destination, path));
    report->printer.reaches_terminal = report->destination.current.reaches_terminal;
    return NULL;
}

static struct error *set_option(struct report *report, const struct performed_action *performed)
{
    /* None of the options that can change during a run stores a string. */
    SCOPED(arena_free) struct arena arena = {0};
    const char *name = (const char *)performed->values[0].bytes;
    const char *value = performed->action->fields.count > 1 ? (const char *)performed->values[1].bytes : NULL;
    return options_set(report->setup.options, &arena, name, value, true);
}

static struct error *normalize(struct report *report, const struct aggregation *aggregation, int64_t divisor)
{
    if (divisor <= 0)
        return error_new("cannot normalize %s by %" PRId64 ": the factor must be above 0", aggregation->name, divisor);
    aggregates_normalize(report->aggregates, aggregation, divisor);
    return NULL;
}

static struct aggregate_table join_for_printing(struct report *report, const struct action *action, struct arena *arena)
{
    VECTOR_EACH(aggregation, &action->aggregations)
        report->was_printed[(*aggregation)->index] = true;
    return aggregates_join(report->aggregates, &action->aggregations, report->setup.options, arena);
}

/* `line` is NULL for text. */
static void print_aggregations(struct report *report, const struct action *action, struct json *line)
{
    SCOPED(arena_free) struct arena arena = {0};
    struct aggregate_table table = join_for_printing(report, action, &arena);
    if (line) {
        json_lines_printa(line, &report->printer, action, &table);
    } else if (action->format) {
        render_printa(&report->printer, action->format, &table);
    } else {
        text_add(&report->printer.text, "\n");
        render_aggregation(&report->printer, &table);
    }
}

/* Fails when the action cannot be done. What it prints is left in the printer's buffer. */
static struct error *perform(struct report *report, const struct performed_action *performed)
{
    const struct action *action = performed->action;
    const struct value *values = performed->values;
    struct printer *printer = &report->printer;
    switch (action->kind) {
    case ACTION_TRACE:
        render_trace(printer, &values[0]);
        return NULL;
    case ACTION_TRACEMEM:
        render_memory(printer, values[0].bytes,
                      smaller(values[0].length, action->fields.count > 1 ? values[1].integer : UINT64_MAX));
        return NULL;
    case ACTION_PRINT:
        render_typed(printer, values[0].integer, &values[1]);
        return NULL;
    case ACTION_PRINTF:
        render_printf(printer, action->format, values);
        return NULL;
    case ACTION_SYSTEM:
        return run_command(report, performed);
    case ACTION_FREOPEN:
        return reopen(report, performed);
    case ACTION_FTRUNCATE:
        return destination_truncate(&report->destination);
    case ACTION_PRINTA:
        print_aggregations(report, action, NULL);
        return NULL;
    case ACTION_CLEAR:
        aggregates_clear(report->aggregates, action->aggregations.items[0]);
        return NULL;
    case ACTION_TRUNC:
        aggregates_truncate(report->aggregates, action->aggregations.items[0],
                            action->fields.count ? (int64_t)values[0].integer : 0);
        return NULL;
    case ACTION_NORMALIZE:
        return normalize(report, action->aggregations.items[0], (int64_t)values[0].integer);
    case ACTION_DENORMALIZE:
        return normalize(report, action->aggregations.items[0], 1);
    case ACTION_SETOPT:
        return set_option(report, performed);
    case ACTION_DUMP:
        return report->setup.dump((pid_t)values[0].integer,
                                  action->fields.count > 1 ? (const char *)values[1].bytes : NULL,
                                  &report->setup.warner);
    case ACTION_EXIT:
        break;
    }
    return NULL;
}

static struct error *report_firing_as_json(struct report *report, const struct firing *firing)
{
    SCOPED(text_free) struct text text = {0};
    struct json line = {.text = &text};
    json_lines_begin_firing(&line, firing);
    for (size_t index = 0; index < firing->action_count; index++) {
        const struct performed_action *performed = &firing->actions[index];
        enum action_kind kind = performed->action->kind;
        if (kind == ACTION_TRACE || kind == ACTION_TRACEMEM || kind == ACTION_PRINT || kind == ACTION_PRINTF) {
            json_lines_action(&line, &report->printer, performed);
        } else if (kind == ACTION_PRINTA) {
            print_aggregations(report, performed->action, &line);
        } else {
            TRY(report_flush(report));
            TRY(carry_on_after(report, firing, perform(report, performed)));
        }
    }
    json_lines_end_firing(&line, &report->printer);
    return NULL;
}

/* What has no names is a heading, or the like. */
static struct error *report_named_records(struct report *report, const struct firing *firing)
{
    for (size_t index = 0; index < firing->action_count; index++) {
        const struct performed_action *performed = &firing->actions[index];
        const struct action *action = performed->action;
        if (action->kind == ACTION_PRINTF) {
            json_lines_named_printf(&report->printer, report->setup.records, firing->timestamp, performed);
        } else if (action->kind == ACTION_PRINTA) {
            SCOPED(arena_free) struct arena arena = {0};
            struct aggregate_table table = join_for_printing(report, action, &arena);
            json_lines_named_rows(&report->printer, report->setup.records, firing->timestamp, action, &table);
        } else {
            TRY(carry_on_after(report, firing, perform(report, performed)));
        }
    }
    return NULL;
}

struct error *report_firing(struct report *report, const struct firing *firing)
{
    /* The clauses of one firing stay in the buffer together, so that the flow's columns can still be corrected. */
    size_t limit = firing->timestamp == report->last_timestamp ? 2 * BATCH_SIZE : BATCH_SIZE;
    if (report->printer.text.length >= limit)
        TRY(report_flush(report));
    report->last_timestamp = firing->timestamp;
    if (report->setup.records)
        return report_named_records(report, firing);
    if (report->setup.options->json)
        return report_firing_as_json(report, firing);

    lines_begin(&report->lines, &report->printer, firing);
    for (size_t index = 0; index < firing->action_count; index++) {
        enum action_kind kind = firing->actions[index].action->kind;
        if (kind == ACTION_SYSTEM || kind == ACTION_FREOPEN || kind == ACTION_FTRUNCATE)
            TRY(report_flush(report));
        TRY(carry_on_after(report, firing, perform(report, &firing->actions[index])));
    }
    lines_end(&report->lines, &report->printer);
    return NULL;
}

struct error *report_finish(struct report *report, uint64_t losses)
{
    const struct aggregations *all = report->setup.aggregations;
    const struct options *options = report->setup.options;
    text_add(&report->printer.text, options->json || report->export.format ? "" : "\n");
    for (size_t step = 0; step < all->count; step++) {
        struct aggregations one = {.items = &all->items[options->aggsortrev ? all->count - 1 - step : step],
                                   .count = 1};
        uint32_t index = one.items[0]->index;
        if (report->was_printed[index] || (report->export.format && report->export.takes[index]))
            continue;
        SCOPED(arena_free) struct arena arena = {0};
        struct aggregate_table table = aggregates_join(report->aggregates, &one, options, &arena);
        if (options->json)
            json_lines_aggregation(&report->printer, &table);
        else
            render_aggregation(&report->printer, &table);
    }
    if (report->damaged_deltas)
        report_drop(report, "damage", report->damaged_deltas, -1, "updates to aggregations arrived damaged");
    TRY(stack_export_write(
        &report->export,
        &(struct stack_source){all, report->aggregates, options, report->printer.namer, losses, report->setup.warner}));
    TRY(report_flush(report));
    if (report->damaged_deltas)
        warn_user(&report->setup.warner, "%" PRIu64 " updates to aggregations arrived damaged, and were left out",
                  report->damaged_deltas);
    return NULL;
}

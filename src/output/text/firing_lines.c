#include "output/text/firing_lines.h"

#include "output/text/flowindent.h"

enum { CPU_WIDTH = 3, ID_WIDTH = 6, PROBE_WIDTH = 32, FLOW_WIDTH = 41 };

/* Beyond this depth the indentation stays as it is, or runaway recursion would cost its square in spaces. */
enum { DEEPEST_INDENT = 512 };

static void add_function_and_name(struct printer *printer, const struct probe *probe)
{
    printer_add_name(printer, probe->name.function, 0);
    text_add(&printer->text, ":");
    printer_add_name(printer, probe->name.name, 0);
}

static void add_probe_columns(struct lines *lines, struct printer *printer, const struct firing *firing)
{
    if (!lines->has_heading)
        text_format(&printer->text, "%*s %*s %*s\n", CPU_WIDTH, "CPU", ID_WIDTH, "ID", PROBE_WIDTH, "FUNCTION:NAME");
    lines->has_heading = true;
    printer_add_decimal(printer, firing->cpu, false, CPU_WIDTH);
    text_add(&printer->text, " ");
    printer_add_decimal(printer, firing->probe->id, false, ID_WIDTH);
    text_add(&printer->text, " ");
    size_t start = printer->text.length;
    add_function_and_name(printer, firing->probe);
    printer_align(printer, start, PROBE_WIDTH);
    text_add(&printer->text, " ");
}

static void add_flow_columns(struct printer *printer, const struct firing *firing, enum probe_flow flow, unsigned depth)
{
    static const char *const arrows[] = {
        [PROBE_FLOW_NONE] = "| ",      [PROBE_FLOW_CALL] = " -> ",      [PROBE_FLOW_RETURN] = " <- ",
        [PROBE_FLOW_SYSCALL] = " => ", [PROBE_FLOW_SYSRETURN] = " <= ",
    };
    printer_add_decimal(printer, firing->cpu, false, CPU_WIDTH);
    text_add(&printer->text, " ");
    size_t start = printer->text.length;
    text_repeat(&printer->text, ' ', 2 * smaller(depth, DEEPEST_INDENT));
    text_add(&printer->text, arrows[flow]);
    if (flow == PROBE_FLOW_NONE)
        add_function_and_name(printer, firing->probe);
    else
        printer_add_name(printer, firing->probe->name.function, 0);
    printer_align(printer, start, -FLOW_WIDTH);
    text_add(&printer->text, " ");
}

/* Says whose lines follow, but only once there is more than one thread to tell apart. */
static void note_thread(struct lines *lines, struct printer *printer, pid_t thread)
{
    if (lines->has_thread && thread != lines->thread) {
        text_format(&printer->text, "--- thread %d", thread);
        if (!lines->has_named_thread)
            text_format(&printer->text, " (above: thread %d)", lines->thread);
        text_add(&printer->text, "\n");
        lines->has_named_thread = true;
        lines->return_end = 0;
    }
    lines->has_thread = true;
    lines->thread = thread;
}

/* Of several clauses on one return, the last has the arrow and the others lie inside the function. Only the next one
 * shows that a clause was not the last, so its columns are rewritten then. */
static void move_return_inside(const struct lines *lines, struct printer *printer, const struct firing *firing,
                               unsigned depth)
{
    SCOPED(text_free) struct text rest = {0};
    text_append(&rest, printer->text.bytes + lines->return_end, printer->text.length - lines->return_end);
    text_truncate(&printer->text, lines->return_start);
    add_flow_columns(printer, firing, PROBE_FLOW_NONE, depth + 1);
    text_append(&printer->text, rest.bytes, rest.length);
}

static void begin_flow_line(struct lines *lines, struct printer *printer, const struct firing *firing)
{
    if (!lines->has_flow_heading) {
        text_format(&printer->text, "%*s %-*s\n", CPU_WIDTH, "CPU", FLOW_WIDTH, "FUNCTION");
        lines->has_flow_heading = true;
        lines->flow = flow_create();
    }
    struct flow_step step = flow_follow(lines->flow, firing);
    if (step.is_of_flow)
        note_thread(lines, printer, firing->thread);

    enum probe_flow flow = firing->probe->flow;
    bool is_return = flow == PROBE_FLOW_RETURN || flow == PROBE_FLOW_SYSRETURN;
    if (step.is_repeat && is_return && lines->return_end) {
        move_return_inside(lines, printer, firing, step.depth);
    } else if (step.is_repeat) {
        flow = PROBE_FLOW_NONE;
        step.depth++;
        is_return = false;
    }
    lines->return_start = printer->text.length;
    add_flow_columns(printer, firing, flow, step.depth);
    lines->return_end = is_return ? printer->text.length : 0;
}

void lines_begin(struct lines *lines, struct printer *printer, const struct firing *firing)
{
    lines->is_open = printer->options->flowindent || !printer->options->quiet;
    if (printer->options->flowindent) {
        begin_flow_line(lines, printer, firing);
    } else {
        lines->return_end = 0;
        if (lines->is_open)
            add_probe_columns(lines, printer, firing);
    }
    if (lines->is_open && firing->probe->instruction && firing->action_count == 0)
        text_add(&printer->text, firing->probe->instruction);
}

void lines_end(struct lines *lines, struct printer *printer)
{
    if (!lines->is_open)
        return;
    /* A quiet script ends its own lines, but the flow's columns must still start on a new one. */
    bool is_ended = !printer->text.length || printer->text.bytes[printer->text.length - 1] == '\n';
    if (!printer->options->quiet || !is_ended)
        text_add(&printer->text, "\n");
}

void lines_mark_gap(struct lines *lines, struct printer *printer, const struct record_gap *gap)
{
    if (!lines->flow || !printer->options->flowindent)
        return;
    flow_lose(lines->flow, gap);
    text_add(&printer->text, "--- records lost\n");
    lines->return_end = 0;
}

void lines_forget_positions(struct lines *lines)
{
    lines->return_end = 0;
}

void lines_free(struct lines *lines)
{
    flow_destroy(lines->flow);
    *lines = (struct lines){0};
}

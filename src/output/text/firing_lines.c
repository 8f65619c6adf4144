#include "output/text/firing_lines.h"

#include "output/text/flowindent.h"

enum { CPU_WIDTH = 3, ID_WIDTH = 6, PROBE_WIDTH = 32, FLOW_WIDTH = 41 };

/* Beyond this depth the indentation stays as it is, or runaway recursion would cost its square in spaces. */
enum { DEEPEST_INDENT = 512 };

static void add_function_and_name(struct page *page, const struct probe *probe)
{
    page_add_name(page, probe->name.function, 0);
    text_add(&page->text, ":");
    page_add_name(page, probe->name.name, 0);
}

static void add_probe_columns(struct lines *lines, struct page *page, const struct firing *firing)
{
    if (!lines->has_heading)
        text_format(&page->text, "%*s %*s %*s\n", CPU_WIDTH, "CPU", ID_WIDTH, "ID", PROBE_WIDTH, "FUNCTION:NAME");
    lines->has_heading = true;
    page_add_decimal(page, firing->cpu, false, CPU_WIDTH);
    text_add(&page->text, " ");
    page_add_decimal(page, firing->probe->id, false, ID_WIDTH);
    text_add(&page->text, " ");
    size_t start = page->text.length;
    add_function_and_name(page, firing->probe);
    page_align(page, start, PROBE_WIDTH);
    text_add(&page->text, " ");
}

static void add_flow_columns(struct page *page, const struct firing *firing, enum probe_flow flow, unsigned depth)
{
    static const char *const arrows[] = {
        [PROBE_FLOW_NONE] = "| ",      [PROBE_FLOW_CALL] = " -> ",      [PROBE_FLOW_RETURN] = " <- ",
        [PROBE_FLOW_SYSCALL] = " => ", [PROBE_FLOW_SYSRETURN] = " <= ",
    };
    page_add_decimal(page, firing->cpu, false, CPU_WIDTH);
    text_add(&page->text, " ");
    size_t start = page->text.length;
    text_repeat(&page->text, ' ', 2 * smaller(depth, DEEPEST_INDENT));
    text_add(&page->text, arrows[flow]);
    if (flow == PROBE_FLOW_NONE)
        add_function_and_name(page, firing->probe);
    else
        page_add_name(page, firing->probe->name.function, 0);
    page_align(page, start, -FLOW_WIDTH);
    text_add(&page->text, " ");
}

/* Says whose lines follow, but only once there is more than one thread to tell apart. */
static void note_thread(struct lines *lines, struct page *page, pid_t thread)
{
    if (lines->has_thread && thread != lines->thread) {
        text_format(&page->text, "--- thread %d", thread);
        if (!lines->has_named_thread)
            text_format(&page->text, " (above: thread %d)", lines->thread);
        text_add(&page->text, "\n");
        lines->has_named_thread = true;
        lines->return_end = 0;
    }
    lines->has_thread = true;
    lines->thread = thread;
}

/* Of several clauses on one return, the last has the arrow and the others lie inside the function. Only the next one
 * shows that a clause was not the last, so its columns are rewritten then. */
static void move_return_inside(const struct lines *lines, struct page *page, const struct firing *firing,
                               unsigned depth)
{
    SCOPED(text_free) struct text rest = {0};
    text_append(&rest, page->text.bytes + lines->return_end, page->text.length - lines->return_end);
    text_truncate(&page->text, lines->return_start);
    add_flow_columns(page, firing, PROBE_FLOW_NONE, depth + 1);
    text_append(&page->text, rest.bytes, rest.length);
}

static void begin_flow_line(struct lines *lines, struct page *page, const struct firing *firing)
{
    if (!lines->has_flow_heading) {
        text_format(&page->text, "%*s %-*s\n", CPU_WIDTH, "CPU", FLOW_WIDTH, "FUNCTION");
        lines->has_flow_heading = true;
        lines->flow = flow_create();
    }
    struct flow_step step = flow_follow(lines->flow, firing);
    if (step.is_of_flow)
        note_thread(lines, page, firing->thread);

    enum probe_flow flow = firing->probe->flow;
    bool is_return = flow == PROBE_FLOW_RETURN || flow == PROBE_FLOW_SYSRETURN;
    if (step.is_repeat && is_return && lines->return_end) {
        move_return_inside(lines, page, firing, step.depth);
    } else if (step.is_repeat) {
        flow = PROBE_FLOW_NONE;
        step.depth++;
        is_return = false;
    }
    lines->return_start = page->text.length;
    add_flow_columns(page, firing, flow, step.depth);
    lines->return_end = is_return ? page->text.length : 0;
}

void lines_begin(struct lines *lines, struct page *page, const struct firing *firing)
{
    lines->is_open = page->options->flowindent || !page->options->quiet;
    if (page->options->flowindent) {
        begin_flow_line(lines, page, firing);
    } else {
        lines->return_end = 0;
        if (lines->is_open)
            add_probe_columns(lines, page, firing);
    }
    if (lines->is_open && firing->probe->instruction && firing->action_count == 0)
        text_add(&page->text, firing->probe->instruction);
}

void lines_end(struct lines *lines, struct page *page)
{
    if (!lines->is_open)
        return;
    /* A quiet script ends its own lines, but the flow's columns must still start on a new one. */
    bool is_ended = !page->text.length || page->text.bytes[page->text.length - 1] == '\n';
    if (!page->options->quiet || !is_ended)
        text_add(&page->text, "\n");
}

void lines_forget_page(struct lines *lines)
{
    lines->return_end = 0;
}

void lines_free(struct lines *lines)
{
    flow_destroy(lines->flow);
    *lines = (struct lines){0};
}

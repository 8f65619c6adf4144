#include "tools/kernel/panic_report.h"

#include "arch/dwarf_registers.h"
#include "output/escape.h"
#include "tools/kernel/log.h"
#include "tools/kernel/panic.h"
#include "tools/kernel/stopped_target.h"

enum { MOST_MESSAGES = 200 };

static void add_fact(struct text *text, const char *label, const char *fact)
{
    if (fact)
        text_format(text, "  %-10s %s\n", label, fact);
}

static void add_code(struct kernel_view *view, const struct panic *panic)
{
    struct text *text = &view->printer.text;
    const struct named_frame *frame = panic->driver;
    const char *line = frame && frame->source.file ? module_sources_text(&frame->source, &view->arena) : NULL;
    if (line)
        text_format(text, "\nSource, %s\n  => %5d  %s\n", frame->source.file, frame->source.line, line);
    if (!panic->registers.known)
        return;
    if (kernel_view_decode(view, panic->registers.values[DWARF_PC], &(struct machine_instruction){0})) {
        text_add(text, "\nInstruction\n  ");
        kernel_report_instruction(view, panic->registers.values[DWARF_PC]);
    }
    text_add(text, "\nRegisters\n");
    kernel_report_registers(view, &panic->registers);
}

static void add_text(struct kernel_view *view, const struct panic *panic)
{
    struct text *text = &view->printer.text;
    text_format(text, "%s\n\n", panic->sentence);
    add_fact(text, "Kernel", view->stopped->release);
    add_fact(text, "Panic", panic->message);
    add_fact(text, panic->has_panicked && !panic->is_by_oops ? "Earlier" : "Oops", panic->oops.cause);
    add_fact(text, "Function", panic->blamed ? panic->blamed->symbol : NULL);
    add_fact(text, "Module", panic->blamed ? panic->blamed->module : NULL);
    add_code(view, panic);
    if (panic->culprit.task && panic->culprit.stack.count)
        text_format(text, "\nStack of %s, which panicked on CPU %d\n", panic->culprit.task, panic->culprit.number);
    else if (panic->culprit.stack.count)
        text_add(text, "\nStack of the oops, from the log\n");
    named_stack_add_text(view, &panic->culprit.stack);
    VECTOR_EACH(other, &panic->others) {
        text_format(text, "\nStack of %s, on CPU %d\n", other->task, other->number);
        named_stack_add_text(view, &other->stack);
    }
    text_add(text, panic->log.count ? "\nLog\n" : "");
    for (size_t index = 0; index < smaller(panic->log.count, MOST_MESSAGES); index++) {
        text_add(text, "  ");
        kernel_log_add_line(&panic->log.items[index], false, text);
    }
    if (panic->log.count > MOST_MESSAGES)
        text_format(text, "  ... and %zu more, which kernel log --vmcore shows\n", panic->log.count - MOST_MESSAGES);
}

static void add_stack_json(struct kernel_view *view, const struct cpu_stack *each)
{
    json_open_object(&view->json, NULL);
    if (each->task) {
        json_integer(&view->json, "cpu", each->number);
        json_string(&view->json, "task", each->task);
    }
    named_stack_add_json(view, &each->stack);
    json_close_object(&view->json);
}

static void add_json(struct kernel_view *view, const struct panic *panic)
{
    struct json *json = &view->json;
    json_string(json, "verdict", panic->verdict);
    json_string(json, "summary", panic->sentence);
    json_string(json, "kernel", view->stopped->release);
    if (panic->has_panicked || panic->oops.cause) {
        json_open_object(json, "crash");
        json_boolean(json, "panicked", panic->has_panicked);
        json_string(json, "message", panic->message);
        json_string(json, "oops", panic->oops.cause);
        if (panic->oops.has_address && (panic->is_by_oops || !panic->has_panicked))
            json_address(json, "address", panic->oops.address);
        json_string(json, "function", panic->blamed ? panic->blamed->symbol : NULL);
        json_string(json, "module", panic->blamed ? panic->blamed->module : NULL);
        json_open_object(json, "registers");
        for (unsigned number = 0; number < DWARF_REGISTERS; number++)
            if (registers_have(&panic->registers, number))
                json_address(json, dwarf_register_name(number), panic->registers.values[number]);
        json_close_object(json);
        json_close_object(json);
    }
    json_open_array(json, "stacks");
    if (panic->culprit.stack.count)
        add_stack_json(view, &panic->culprit);
    VECTOR_EACH(other, &panic->others)
        add_stack_json(view, other);
    json_close_array(json);
}

static struct error *report(struct stopped_kernel *kernel, bool wants_json, struct warner warner, struct text *out)
{
    SCOPED(module_sources_free) struct module_sources sources = {kernel, .warner = warner};
    SCOPED(kernel_view_close) struct kernel_view view;
    kernel_view_open(&view, kernel, wants_json, warner);
    struct panic panic;
    TRY(panic_examine(&view, &sources, &panic));
    (wants_json ? add_json : add_text)(&view, &panic);
    kernel_view_finish(&view);
    (wants_json ? text_append : escape_for_terminal)(out, view.printer.text.bytes, view.printer.text.length);
    return NULL;
}

struct error *panic_report(const char *path, bool wants_json, struct warner warner, struct text *out)
{
    struct stopped_target target = {0};
    TRY(stopped_target_open_dump(path, &warner, &target));
    struct error *error = report(target.kernel, wants_json, warner, out);
    return error_first(error, stopped_target_close(&target));
}

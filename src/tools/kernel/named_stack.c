#include "tools/kernel/named_stack.h"

#include "arch/dwarf_registers.h"
#include "machine/kernel_abi.h"
#include "output/escape.h"
#include "providers/kernel/syscall_names.h"

#include <inttypes.h>
#include <string.h>

static struct named_frame name_frame(struct kernel_view *view, const struct kernel_frame *frame)
{
    struct named_frame named = {.address = kernel_frame_pc(frame), .is_in_user_mode = frame->is_in_user_mode};
    struct symbolic_address place = kernel_image_symbolize(view->image, kernel_frame_place(frame));
    if (place.symbol) {
        named.module = arena_string(&view->arena, place.module);
        named.symbol = arena_string(&view->arena, place.symbol);
        named.offset = place.offset + !frame->is_interrupted;
    }
    return named;
}

struct named_stack named_stack_of(struct kernel_view *view, struct module_sources *sources,
                                  const struct kernel_stack *stack)
{
    struct named_stack named = {.problem = stack->problem};
    for (size_t number = 0; number < stack->count; number++) {
        const struct kernel_frame *frame = &stack->items[number];
        const char *callee = named.count ? named.items[named.count - 1].symbol : NULL;
        struct named_frame each = name_frame(view, frame);
        each.number = number;
        each.was_interrupted = number && frame->is_interrupted;
        if (frame->is_in_user_mode && callee && string_starts_with(callee, KERNEL_SYSCALL_ENTRY_PREFIX) &&
            frame->system_call >= 0)
            each.system_call = syscall_name(frame->system_call);
        struct source_position position =
            sources ? module_sources_at(sources, kernel_frame_place(frame), &view->arena) : (struct source_position){0};
        for (size_t depth = larger(position.count, 1); depth--;) {
            if (position.count)
                each.source = position.items[depth];
            each.is_inlined = depth > 0;
            VECTOR_PUSH(&view->arena, &named, each);
            each.was_interrupted = false;
        }
    }
    return named;
}

const char *named_frame_place(const struct named_frame *frame, struct arena *arena)
{
    if (!frame->symbol)
        return arena_format(arena, "0x%" PRIx64, frame->address);
    const char *offset = frame->offset ? arena_format(arena, "+0x%" PRIx64, frame->offset) : "";
    return arena_format(arena, "%s`%s%s", frame->module, frame->symbol, offset);
}

const char *named_frame_words(const struct named_frame *frame, struct arena *arena)
{
    SCOPED(text_free) struct text raw = {0};
    SCOPED(text_free) struct text safe = {0};
    text_add(&raw, frame->is_in_user_mode ? "user mode at " : "");
    text_add(&raw, frame->is_inlined ? frame->source.function : named_frame_place(frame, arena));
    if (frame->source.file)
        text_format(&raw, " at %s:%d", basename(frame->source.file), frame->source.line);
    if (frame->system_call)
        text_format(&raw, ", in the system call %s", frame->system_call);
    text_add(&raw, frame->is_inlined ? " [inlined]" : "");
    escape_for_line(&safe, raw.bytes, raw.length);
    return arena_string(arena, text_string(&safe));
}

void named_stack_add_text(struct kernel_view *view, const struct named_stack *stack)
{
    VECTOR_EACH(frame, stack)
        text_format(&view->printer.text, "  #%-3zu %s%s\n", frame->number, named_frame_words(frame, &view->arena),
                    frame->was_interrupted && !frame->is_in_user_mode ? " [interrupted]" : "");
    if (stack->problem)
        text_format(&view->printer.text, "       ... cut short: %s\n", stack->problem);
}

void named_stack_add_json(struct kernel_view *view, const struct named_stack *stack)
{
    struct json *json = &view->json;
    json_boolean(json, "complete", !stack->problem);
    json_open_array(json, "frames");
    VECTOR_EACH(frame, stack) {
        json_open_object(json, NULL);
        json_integer(json, "number", (int64_t)frame->number);
        if (frame->address || !frame->symbol)
            json_address(json, "address", frame->address);
        json_string(json, "module", frame->module);
        json_string(json, "function", frame->is_inlined ? frame->source.function : frame->symbol);
        json_integer(json, "offset", (int64_t)frame->offset);
        json_string(json, "file", frame->source.file);
        if (frame->source.file)
            json_integer(json, "line", frame->source.line);
        json_boolean(json, "inlined", frame->is_inlined);
        json_boolean(json, "user", frame->is_in_user_mode);
        json_string(json, "system_call", frame->system_call);
        json_close_object(json);
    }
    json_close_array(json);
}

void kernel_report_registers(struct kernel_view *view, const struct registers *registers)
{
    for (unsigned number = 0; number < DWARF_REGISTERS; number++) {
        const char *name = kernel_view_name(view, registers->values[number]);
        if (registers_have(registers, number))
            text_format(&view->printer.text, "  %-5s %016" PRIx64 "%s%s\n", dwarf_register_name(number),
                        registers->values[number], name ? "  " : "", name ?: "");
    }
}

const char *kernel_task_words(struct kernel_view *view, uint64_t task)
{
    struct kernel_reader *reader = &view->stopped->reader;
    int process = (int)kernel_field(reader, task, "task_struct.tgid");
    int thread = (int)kernel_field(reader, task, "task_struct.pid");
    return arena_format(&view->arena, "%s (pid %d%s)",
                        kernel_name_field(reader, task, "task_struct.comm", &view->arena), process,
                        thread == process ? "" : arena_format(&view->arena, ", tid %d", thread));
}

#include "image/go/go_unwind.h"

#include "base/text.h"
#include "image/go/go_records.h"
#include "image/go/go_stack_switches.h"
#include "image/unwind/unwind_rows.h"

static bool is_signal_return(const struct go_function *function)
{
    return function && function->flags & GO_ASSEMBLY && string_starts_with(function->name, "runtime.sigreturn");
}

bool go_is_signal_frame(struct elf_image *image, uint64_t address)
{
    return is_signal_return(go_function_at(image, address + 1));
}

bool go_is_injected(const struct go_function *function)
{
    static const char *const names[] = {"runtime.sigpanic", "runtime.asyncPreempt", "runtime.debugCallV2"};
    for (size_t index = 0; function->id && index < COUNT_OF(names); index++)
        if (string_equals(function->name, names[index]))
            return true;
    return function->flags & GO_ASSEMBLY && string_equals(function->name, "runtime.sigpanic0");
}

/* Go's own tracebacks stop at its signal handler. */
static bool is_outermost(const struct go_function *function)
{
    return function->flags & GO_TOP_FRAME && !string_starts_with(function->name, "runtime.sigtramp");
}

static enum unwind_kind kind_of(const struct go_function *function)
{
    if (string_equals(function->name, "runtime.execute") || string_equals(function->name, "runtime.coroswitch_m"))
        return UNWIND_KIND_GO_SCHEDULES;
    return go_is_injected(function) ? UNWIND_KIND_GO_INJECTED : UNWIND_KIND_DIRECT;
}

/* Before Go 1.21 a frame is made first, and the next instruction saves the frame pointer. That matters only to callers
 * in C, which call nothing but assembly. */
static void add_plain_rows(const struct go_function *function, struct arena *arena, struct unwind_rows *rows)
{
    enum unwind_kind kind = kind_of(function);
    bool may_save_late = function->flags & GO_ASSEMBLY;
    struct go_values deltas = go_values_start(function, go_record_of(function).deltas);
    while (go_values_next(&deltas) && deltas.value >= 0 && deltas.value <= GO_LARGEST_DELTA) {
        struct unwind_rule rule = go_plain_rule(deltas.value);
        rule.kind = kind;
        uint64_t start = deltas.range.start;
        if (may_save_late && deltas.value) {
            struct unwind_rule early = rule;
            early.saved_places[SAVED_FP] = SAVED_UNCHANGED;
            unwind_rows_add(rows, start++, early, arena);
            may_save_late = false;
        }
        unwind_rows_add(rows, start, rule, arena);
    }
}

static void add_function(struct elf_image *image, const struct go_function *function, struct arena *arena,
                         struct unwind_rows *rows)
{
    if (function->is_foreign)
        return;
    if (is_signal_return(function))
        unwind_rows_add(rows, function->entry - 1, (struct unwind_rule){.kind = UNWIND_KIND_SIGNAL}, arena);
    else if (is_outermost(function))
        unwind_rows_add(rows, function->entry, (struct unwind_rule){.kind = UNWIND_KIND_OUTERMOST}, arena);
    else if (function->flags & GO_WRITES_SP)
        go_stack_switches_add(image, function, arena, rows);
    else
        add_plain_rows(function, arena, rows);
    unwind_rows_add(rows, function->end, (struct unwind_rule){0}, arena);
}

/* A function that starts just after the part may have a row within it. */
struct unwind_rows go_unwind_rows(struct elf_image *image, struct code_range part, struct arena *arena)
{
    const struct go_functions *functions = go_functions_of(image);
    struct unwind_rows rows = {0};
    for (size_t index = COUNT_UP_TO(functions->items, functions->count, end, part.start);
         index < functions->count && functions->items[index].entry <= part.end; index++)
        add_function(image, &functions->items[index], arena, &rows);
    return rows;
}

struct unwind_rule go_unwind_rule_at(struct elf_image *image, uint64_t address)
{
    SCOPED(arena_free) struct arena arena = {0};
    struct unwind_rows rows = go_unwind_rows(image, (struct code_range){address, address + 1}, &arena);
    size_t count = rows.items ? COUNT_UP_TO(rows.items, rows.count, address, address) : 0;
    return count ? rows.items[count - 1].rule : (struct unwind_rule){0};
}

#include "tools/kernel/debug/stepping.h"

#include "arch/dwarf_registers.h"
#include "machine/kernel_abi.h"
#include "tools/kernel/debug/expression.h"
#include "tools/kernel/debug/print_value.h"

#include <errno.h>
#include <string.h>

/* A run that fails has still moved the guest, so the user is told where it is. */
static struct error *conclude(struct runner *runner, struct error *error, enum run_outcome outcome)
{
    struct debug_session *session = runner->session;
    if (!error)
        return run_settle(runner, outcome);
    if (!qemu_stub_is_lost(session->target->stub) && error->number != ESTALE)
        error_free(run_settle(runner, RUN_STOPPED));
    return error;
}

struct error *stepping_continue(struct runner *runner)
{
    enum run_outcome outcome = RUN_STOPPED;
    struct error *error = run_to(runner, (struct run_goal){0}, &outcome);
    return conclude(runner, error, outcome);
}

static struct symbolic_address symbol_here(struct debug_session *session)
{
    return kernel_image_symbolize(session->view.image, session_pc(session));
}

static uint64_t function_here(struct debug_session *session)
{
    return session_pc(session) - symbol_here(session).offset;
}

static bool is_in_thunk(struct debug_session *session)
{
    static const char *const prefixes[] = {KERNEL_THUNK_PREFIXES};
    const char *symbol = symbol_here(session).symbol;
    for (size_t index = 0; symbol && index < COUNT_OF(prefixes); index++)
        if (string_starts_with(symbol, prefixes[index]))
            return true;
    return false;
}

static struct error *find_return(struct debug_session *session, struct run_goal *out)
{
    SCOPED(arena_free) struct arena arena = {0};
    struct kernel_stack stack;
    TRY(stopped_kernel_cpu_stack(session->target->kernel, &session->cpu.state, 2, &arena, &stack));
    if (stack.count < 2)
        return error_new("cannot find where this function returns to: %s", stack.problem ?: "it has no caller");
    *out = (struct run_goal){kernel_frame_pc(&stack.items[1]), stack.items[1].registers.values[DWARF_SP]};
    return NULL;
}

static struct error *step_instruction(struct runner *runner, bool enters_calls, enum run_outcome *out)
{
    struct debug_session *session = runner->session;
    struct machine_instruction instruction;
    if (!enters_calls && kernel_view_decode(&session->view, session_pc(session), &instruction) &&
        instruction.operation == MACHINE_CALL)
        return run_to(runner, (struct run_goal){session_pc(session) + instruction.length, session_sp(session)}, out);
    return run_instruction(runner, out);
}

/* One instruction, and with it any thunk that it leads through, and any function that it enters and is not to be
 * stepped. `*has_left` says that it is now in another call than before. */
static struct error *advance(struct runner *runner, bool enters_calls, bool *has_left, enum run_outcome *out)
{
    struct debug_session *session = runner->session;
    SCOPED(arena_free) struct arena arena = {0};
    struct machine_instruction instruction = {0};
    kernel_view_decode(&session->view, session_pc(session), &instruction);
    struct run_goal after = {session_pc(session) + instruction.length, session_sp(session)};
    uint64_t function = function_here(session);
    bool is_call = instruction.operation == MACHINE_CALL;
    TRY(step_instruction(runner, enters_calls, out));
    *has_left = instruction.flow == CONTROL_RETURNS;
    while (*out == RUN_ARRIVED && is_in_thunk(session)) {
        TRY(run_instruction(runner, out));
        *has_left = !is_call;
    }
    if (*out != RUN_ARRIVED || session_pc(session) == after.address)
        return NULL;
    const char *symbol = symbol_here(session).symbol;
    bool is_tail_call = !is_call && symbol && !symbol_here(session).offset && !strstr(symbol, ".cold") &&
                        function != session_pc(session);
    if (!is_call && !is_tail_call)
        return NULL;
    *has_left = enters_calls && module_sources_at(&session->sources, session_pc(session), &arena).count;
    if (*has_left)
        return NULL;
    if (is_tail_call) /* or the entry of an exception, which returns to this very instruction */
        TRY(find_return(session, &after));
    *has_left = is_tail_call && after.stack > session_sp(session) && after.address != instruction.address;
    return run_to(runner, after, out);
}

static bool is_same_line(const struct source_place *first, const struct source_place *second)
{
    return first->line == second->line && string_equals(first->file, second->file);
}

/* How many of the functions at a position count. What is inlined from a header, as much of the kernel is, never does.
 */
static size_t counted_depth(const struct source_position *position, size_t most)
{
    size_t depth = 1;
    while (depth < smaller(position->count, most) &&
           string_equals(position->items[depth].file, position->items[0].file))
        depth++;
    return depth;
}

static struct error *step_line(struct runner *runner, const struct source_position *start, bool enters_calls,
                               enum run_outcome *out)
{
    struct debug_session *session = runner->session;
    size_t depth = counted_depth(start, SIZE_MAX);
    for (;;) {
        SCOPED(arena_free) struct arena arena = {0};
        bool has_left = false;
        TRY(advance(runner, enters_calls, &has_left, out));
        if (*out != RUN_ARRIVED || has_left)
            return NULL;
        struct source_position now = module_sources_at(&session->sources, session_pc(session), &arena);
        if (!now.count)
            return NULL;
        const struct source_place *line = &now.items[counted_depth(&now, enters_calls ? SIZE_MAX : depth) - 1];
        if (now.starts_statement && line->line && !is_same_line(line, &start->items[depth - 1]))
            return NULL;
    }
}

struct error *stepping_step(struct runner *runner, struct step_request request)
{
    struct debug_session *session = runner->session;
    struct arena *arena = &session->view.arena;
    enum run_outcome outcome = RUN_ARRIVED;
    if (session->cpu.number < 0)
        return error_new("the kernel has not started this CPU");
    for (uint64_t count = 0; count < request.count && outcome == RUN_ARRIVED; count++) {
        uint64_t function = function_here(session);
        struct source_position start = module_sources_at(&session->sources, session_pc(session), arena);
        VECTOR_EACH(place, &start) /* the list of modules may change under way */
            place->file = arena_string(arena, place->file);
        struct error *error = start.count && !request.by_instruction
                                  ? step_line(runner, &start, request.enters_calls, &outcome)
                                  : step_instruction(runner, request.enters_calls, &outcome);
        TRY(conclude(runner, error, outcome));
        if (outcome == RUN_ARRIVED)
            session_add_code(session, function != function_here(session), request.by_instruction);
    }
    return NULL;
}

/* The result is shown as if it were an argument. */
static struct error *add_result(struct debug_session *session, const char *type)
{
    const struct node *node = NULL;
    uint64_t values[PROBE_ARGUMENT_LIMIT] = {
        session->cpu.state.registers.values[dwarf_register_of((enum machine_register)REGISTER_RESULT)]};
    TRY(expression_check(&session->view, "args[0]", &(struct signature){{type}, 1}, &session->view.arena, &node));
    text_add(&session->view.printer.text, "Returned ");
    return print_value(&(struct moment){&session->view, &session->cpu, values}, node);
}

struct error *stepping_finish(struct runner *runner)
{
    struct debug_session *session = runner->session;
    struct run_goal goal = {0};
    enum run_outcome outcome = RUN_STOPPED;
    TRY(find_return(session, &goal));
    const char *result = function_signature(&session->view, session_pc(session), &session->view.arena).result;
    struct error *error = run_to(runner, goal, &outcome);
    TRY(conclude(runner, error, outcome));
    if (outcome != RUN_ARRIVED)
        return NULL;
    session_add_code(session, true, false);
    return result ? add_result(session, result) : NULL;
}

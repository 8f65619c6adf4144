#include "tools/kernel/debug/run.h"

#include "arch/dwarf_registers.h"

#include <string.h>

/* QEMU may end a step before the instruction has run. One that stays for longer repeats itself. */
enum { STEPS_OF_ONE_INSTRUCTION = 3 };

/* The loader calls it with the name of a module that has its symbols and types, and none of whose code has run. */
static const char loading_hook[] = "parse_args";

static uint64_t symbol(const struct runner *runner, const char *name)
{
    return kernel_optional_symbol(&runner->session->target->kernel->reader, name);
}

static bool has_trap(const struct guest_traps *traps, struct guest_trap wanted)
{
    VECTOR_EACH(trap, traps)
        if (trap->address == wanted.address && trap->size == wanted.size)
            return true;
    return false;
}

static struct guest_traps wanted_traps(const struct runner *runner, struct run_goal goal, struct arena *arena)
{
    struct guest_traps traps = {0};
    breakpoints_add_traps(runner->session, arena, &traps);
    VECTOR_PUSH(arena, &traps, (struct guest_trap){symbol(runner, loading_hook)});
    VECTOR_PUSH(arena, &traps, (struct guest_trap){symbol(runner, "panic")});
    VECTOR_PUSH(arena, &traps, (struct guest_trap){goal.address});
    return traps;
}

/* Leaves out any breakpoint at `spared`. */
static struct error *set_traps(struct runner *runner, struct run_goal goal, uint64_t spared)
{
    SCOPED(arena_free) struct arena arena = {0};
    struct qemu_stub *stub = runner->session->target->stub;
    struct guest_traps wanted = wanted_traps(runner, goal, &arena);
    struct guest_traps *traps = &runner->traps;
    VECTOR_EACH(trap, &wanted)
        if (trap->address == spared && !trap->size)
            trap->address = 0;
    for (size_t index = traps->count; index--;) {
        if (!has_trap(&wanted, traps->items[index])) {
            TRY(qemu_stub_set_trap(stub, traps->items[index], false));
            traps->items[index] = traps->items[--traps->count];
        }
    }
    VECTOR_EACH(trap, &wanted) {
        if (trap->address && !has_trap(traps, *trap)) {
            TRY(qemu_stub_set_trap(stub, *trap, true));
            VECTOR_PUSH(&runner->arena, traps, *trap);
        }
    }
    return NULL;
}

static void stop_for(struct debug_session *session, const char *reason, enum run_outcome *out)
{
    text_add(&session->view.printer.text, reason);
    *out = RUN_STOPPED;
}

/* The memory of a module, or of its init function, may since have been given to other code. */
static struct error *examine_place(struct runner *runner, uint64_t watched, enum run_outcome *out)
{
    struct debug_session *session = runner->session;
    const struct loaded_modules *modules = &session->target->kernel->modules;
    uint64_t pc = session_pc(session);
    bool is_loading = pc && pc == symbol(runner, loading_hook);
    uint64_t name = session->cpu.state.registers.values[dwarf_register_of(register_of_argument(0))];
    if (is_loading || loaded_module_at(modules, watched) ||
        (breakpoints_have(session, pc) && loaded_module_at(modules, pc)))
        TRY(breakpoints_follow_modules(session, is_loading ? name : 0));
    bool stops = false;
    TRY(breakpoints_fire(session, watched, &stops));
    if (pc && pc == symbol(runner, "panic"))
        stop_for(session, "The kernel is about to panic\n", out);
    else if (stops)
        *out = RUN_STOPPED;
    return NULL;
}

/* Leaves `*out` at RUN_ARRIVED if there is no reason to stop. A breakpoint at `before` has been dealt with already. */
static struct error *examine(struct runner *runner, const struct guest_stop *stop, uint64_t before,
                             enum run_outcome *out)
{
    struct debug_session *session = runner->session;
    *out = stop->kind == STOP_END ? RUN_ENDED : RUN_ARRIVED;
    if (stop->kind == STOP_END)
        return NULL;
    if (stop->kind == STOP_PAUSE) {
        stop_for(session, signals_take(session->interrupts) ? "Interrupted\n" : "QEMU has paused the guest\n", out);
        TRY(stopped_kernel_check_same(session->target->kernel));
        return session_select_cpu(session, session->cpu_index);
    }
    TRY(session_select_cpu(session, stop->cpu));
    if (stop->kind == STOP_WATCH || session_pc(session) != before)
        TRY(examine_place(runner, stop->watched, out));
    if (signals_take(session->interrupts) && *out == RUN_ARRIVED)
        stop_for(session, "Interrupted\n", out);
    return NULL;
}

static struct error *step_once(struct runner *runner, struct run_goal goal, enum run_outcome *out)
{
    struct debug_session *session = runner->session;
    uint64_t before = session_pc(session);
    struct guest_stop stop;
    TRY(set_traps(runner, goal, before));
    TRY(qemu_stub_step(session->target->stub, session->cpu_index, session->interrupts, &stop));
    return examine(runner, &stop, before, out);
}

/* A step over a halt would never end, since no interrupt comes meanwhile. So all run, until the instruction after it.
 */
static struct error *pass_halt(struct runner *runner, const struct machine_instruction *halt, enum run_outcome *out)
{
    struct debug_session *session = runner->session;
    struct guest_stop stop;
    TRY(set_traps(runner, (struct run_goal){halt->address + halt->length}, halt->address));
    TRY(qemu_stub_continue(session->target->stub, session->interrupts, &stop));
    return examine(runner, &stop, 0, out);
}

static bool is_at(const struct debug_session *session, struct run_goal goal)
{
    return goal.address && session_pc(session) == goal.address && session_sp(session) == goal.stack;
}

/* Takes a CPU past the breakpoint that it stands on, or it would stop there again. `*is_done` says that this was all
 * the running that there is to do. */
static struct error *leave_trap(struct runner *runner, size_t index, struct run_goal goal, enum run_outcome *out,
                                bool *is_done)
{
    struct debug_session *session = runner->session;
    TRY(session_select_cpu(session, index));
    while (!*is_done) {
        SCOPED(arena_free) struct arena arena = {0};
        struct guest_traps traps = wanted_traps(runner, goal, &arena);
        bool is_halted = false;
        if (!session_pc(session) || !has_trap(&traps, (struct guest_trap){session_pc(session)}))
            break;
        TRY(qemu_stub_is_halted(session->target->stub, index, &is_halted));
        if (is_halted) /* then it has not reached the breakpoint yet */
            break;
        struct machine_instruction instruction;
        bool halts = kernel_view_decode(&session->view, session_pc(session), &instruction) &&
                     instruction.flow == CONTROL_STOPS && instruction.operation != MACHINE_COMPILER_TRAP;
        TRY(halts ? pass_halt(runner, &instruction, out) : step_once(runner, goal, out));
        *is_done = *out != RUN_ARRIVED || is_at(session, goal);
    }
    return NULL;
}

struct error *run_to(struct runner *runner, struct run_goal goal, enum run_outcome *out)
{
    struct debug_session *session = runner->session;
    size_t cpu_count = qemu_stub_machine(session->target->stub)->cpu_count;
    size_t chosen = session->cpu_index;
    for (bool is_done = false; !is_done;) {
        for (size_t index = 0; index < cpu_count && !is_done; index++)
            if (session->is_noticed[index])
                TRY(leave_trap(runner, index, goal, out, &is_done));
        if (is_done)
            break;
        struct guest_stop stop;
        memset(session->is_noticed, 0, cpu_count * sizeof(bool));
        session->cpu_index = chosen;
        TRY(set_traps(runner, goal, 0));
        TRY(qemu_stub_continue(session->target->stub, session->interrupts, &stop));
        TRY(examine(runner, &stop, 0, out));
        is_done = *out != RUN_ARRIVED || is_at(session, goal);
    }
    return NULL;
}

struct error *run_instruction(struct runner *runner, enum run_outcome *out)
{
    struct debug_session *session = runner->session;
    struct run_goal here = {session_pc(session), session_sp(session)};
    struct machine_instruction instruction = {0};
    bool is_halted = false;
    *out = RUN_ARRIVED;
    TRY(qemu_stub_is_halted(session->target->stub, session->cpu_index, &is_halted));
    if (is_halted)
        TRY(run_to(runner, here, out));
    bool is_known = kernel_view_decode(&session->view, here.address, &instruction);
    /* What stops a process is here a halt or a warning, after which the kernel goes on. */
    for (unsigned count = 0; *out == RUN_ARRIVED && is_at(session, here); count++) {
        if (instruction.flow == CONTROL_STOPS ||
            (count == STEPS_OF_ONE_INSTRUCTION && is_known && instruction.flow == CONTROL_GOES_ON))
            return run_to(runner, (struct run_goal){here.address + instruction.length, here.stack}, out);
        if (count == STEPS_OF_ONE_INSTRUCTION)
            break;
        TRY(step_once(runner, (struct run_goal){0}, out));
    }
    return NULL;
}

struct error *run_settle(struct runner *runner, enum run_outcome outcome)
{
    struct debug_session *session = runner->session;
    if (outcome == RUN_ENDED) {
        text_add(&session->view.printer.text, "The guest has ended.\n");
        session->is_over = true;
        return NULL;
    }
    struct error *error = breakpoints_follow_modules(session, 0);
    if (outcome == RUN_STOPPED)
        session->calls.count = 0;
    session_note_call(session);
    if (outcome == RUN_STOPPED) {
        error = error_first(error, session_add_location(session, &session->cpu));
        session_add_code(session, false, false);
    }
    return error;
}

struct error *run_catch_up(struct runner *runner)
{
    struct debug_session *session = runner->session;
    struct run_goal before = {session_pc(session), session_sp(session)};
    TRY(qemu_stub_synchronize(session->target->stub));
    TRY(stopped_kernel_check_same(session->target->kernel));
    TRY(session_select_cpu(session, session->cpu_index));
    return run_settle(runner, is_at(session, before) ? RUN_ARRIVED : RUN_STOPPED);
}

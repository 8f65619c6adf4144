#include "managed/dotnet/dotnet.h"

#include "base/text.h"
#include "managed/dotnet/code_map.h"
#include "managed/dotnet/events.h"
#include "managed/dotnet/exceptions.h"
#include "managed/dotnet/heap.h"
#include "managed/dotnet/jit.h"
#include "managed/dotnet/waits.h"
#include "target/c_library.h"

#include <sys/syscall.h>

struct state {
    struct dotnet dotnet;
    struct dotnet_threads threads;
    struct dotnet_monitors monitors;
    struct table stacks; /* of all threads, by id */
};

static void note_problem(struct managed_process *process, const char *problem)
{
    const struct state *state = process->state;
    problem = dac_problem(state->dotnet.dac) ?: problem;
    if (problem && !process->problem)
        process->problem = arena_string(state->dotnet.arena, problem);
}

/* The rules of the frame that the runtime makes up for a fault take that for a call, and for one on the same stack. */
static bool step_to_fault(struct snapshot *snapshot, struct frame *frame, struct frame *caller)
{
    const struct registers *own = &frame->registers;
    uint64_t sp = frame_sp(frame);
    if (own->values[DWARF_FP] != sp || !registers_have(own, DWARF_FP) || !registers_have(own, DOTNET_FAULT_SP) ||
        !frame_step(snapshot, frame, caller, &(enum stack_end){0}) ||
        !dotnet_is_frame_of_fault(frame->frame_address - sp) ||
        frame_pc(caller) != snapshot_integer(snapshot, sp + WORD_BYTES, WORD_BYTES))
        return false;
    struct registers registers = {0};
    registers_set(&registers, DWARF_PC, frame_pc(caller));
    registers_set(&registers, DWARF_SP, own->values[DOTNET_FAULT_SP]);
    registers_set(&registers, DWARF_FP, snapshot_integer(snapshot, sp, WORD_BYTES));
    *caller = frame_make(snapshot, &registers, true);
    return true;
}

static enum generated_step step(void *context, __attribute__((unused)) const struct thread *thread, struct frame *frame,
                                struct frame *caller, enum stack_end *end)
{
    const struct dotnet *dotnet = context;
    if (frame->module == dotnet->coreclr.module && step_to_fault(dotnet->snapshot, frame, caller))
        return STEP_TAKEN;
    return code_map_step(dotnet->snapshot, dotnet->code_map, frame, caller, end);
}

static const struct managed_thread *thread_of(struct managed_process *process, const struct thread *thread,
                                              const struct stack *stack)
{
    struct state *state = process->state;
    *table_slot(&state->stacks, state->dotnet.arena, &thread->id, sizeof thread->id) = (void *)stack;
    struct dotnet_thread *found = threads_find(&state->threads, thread->inner_id);
    if (!found)
        return NULL;
    bool is_whole = thread_describe(&state->dotnet, &state->threads, found, stack) && !found->managed.is_cut;
    note_problem(process, is_whole ? NULL : "some are damaged, or are not at hand");
    return &found->managed;
}

/* Whether it has run no code but that of the runtime's own libraries. */
static bool is_runtimes_own(const struct dotnet *dotnet, const struct stack *stack)
{
    bool is_own = false;
    VECTOR_EACH(frame, stack) {
        const struct module *module = frame->module;
        if (module && (module == dotnet->coreclr.module || string_equals(module->name, "libSystem.Native.so") ||
                       string_starts_with(module->name, "libclrgc")))
            is_own = true;
        else if (!module || !c_library_is_module(module))
            return false;
    }
    return is_own && stack->end == STACK_COMPLETE;
}

static struct managed_wait wait_of(struct managed_process *process, const struct thread *thread,
                                   struct native_wait native)
{
    struct state *state = process->state;
    const struct dotnet_thread *found = threads_find(&state->threads, thread->inner_id);
    const struct stack *stack = table_find(&state->stacks, &thread->id, sizeof thread->id);
    bool is_at_native_lock = native.kind == NATIVE_OTHER && thread_unfinished_call(thread) == SYS_futex;
    struct managed_wait wait = {MANAGED_WAIT_NONE};
    if (native.kind == NATIVE_NONE || is_at_native_lock)
        return wait;
    if (found && found->managed.frames.count)
        wait = dotnet_wait_of(&state->dotnet, &state->threads, &state->monitors, found, native);
    else if (is_runtimes_own(&state->dotnet, stack))
        wait = (struct managed_wait){MANAGED_WAIT_IDLE, "work"};
    note_problem(process, NULL);
    return wait;
}

static struct managed_crash crash_of(struct managed_process *process, const struct thread *thread,
                                     __attribute__((unused)) const struct stack *stack)
{
    struct state *state = process->state;
    const struct dotnet_thread *found = threads_find(&state->threads, thread->inner_id);
    struct managed_crash crash = found ? dotnet_crash_of(&state->dotnet, found) : (struct managed_crash){0};
    note_problem(process, NULL);
    return crash;
}

static const struct managed_exception *exception_at(struct managed_process *process, uint64_t address)
{
    struct state *state = process->state;
    return dotnet_exception_at(&state->dotnet, address);
}

static void release(struct managed_process *process)
{
    struct state *state = process->state;
    dac_destroy(state->dotnet.dac);
    state->dotnet.dac = NULL;
}

static void read_process(struct snapshot *snapshot, struct managed_process *out)
{
    struct state *state = ARENA_NEW(&snapshot->arena, struct state);
    struct error *error = dotnet_open(snapshot, &snapshot->arena, &state->dotnet);
    if (error) {
        out->problem = arena_string(&snapshot->arena, error->message);
        error_free(error);
        return;
    }
    *out = (struct managed_process){.language = out->language,
                                    .code = {step, &state->dotnet},
                                    .thread = thread_of,
                                    .wait = wait_of,
                                    .crash = crash_of,
                                    .exception = exception_at,
                                    .release = release,
                                    .state = state};
    if (!threads_read(&state->dotnet, &state->threads))
        note_problem(out, "the list of its threads is damaged, or is not at hand");
    if (!state->dotnet.code_map)
        note_problem(out, "the runtime has not started, or its map of code is not at hand");
}

const struct managed_runtime dotnet_runtime = {".NET",
                                               read_process,
                                               dotnet_dying_thread,
                                               .jit = &dotnet_jit,
                                               .heap = &dotnet_heap_reader,
                                               .find_sites = dotnet_find_sites,
                                               .events = &dotnet_events};

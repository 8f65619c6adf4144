/* The state of one run of fathom kernel debug. What it has to say gathers in its view's text. */
#pragma once

#include "tools/kernel/debug/evaluate.h"
#include "tools/kernel/debug/function_entry.h"
#include "tools/kernel/module_sources.h"
#include "tools/kernel/stopped_target.h"

/* A call that was stopped at its entry, and has not returned. */
struct entered_call {
    uint64_t function, frame_address;
    uint64_t arguments[PROBE_ARGUMENT_LIMIT];
};

struct debug_session {
    struct stopped_target *target;
    struct kernel_view view;
    struct module_sources sources;
    int interrupts; /* readable after Ctrl-C */
    bool is_over;

    size_t cpu_index; /* of the CPU that commands are about, as the machine counts */
    struct stopped_cpu cpu;
    /* For each CPU, whether its being where it is has been dealt with, so that a breakpoint there must not stop it. */
    bool *is_noticed;
    struct {
        VECTOR_OF(struct entered_call);
    } calls; /* of that CPU's task, the innermost last */

    struct breakpoints *breakpoints;
    struct arena arena;
};

/* The target must outlive the session, which is to be closed after a failure too. */
MUST_CHECK struct error *session_open(struct debug_session *session, struct stopped_target *target,
                                      const struct strings *module_folders, struct warner warner);
void session_close(struct debug_session *session);

MUST_CHECK struct error *session_select_cpu(struct debug_session *session, size_t index);
MUST_CHECK struct error *session_update_modules(struct debug_session *session, uint64_t newcomer);

/* Notes the arguments if the CPU is at a function's entry, and forgets the calls that have returned. */
void session_note_call(struct debug_session *session);
/* The call that the CPU is in, if that was noted; otherwise NULL. */
const struct entered_call *session_current_call(struct debug_session *session);

/* A line such as "CPU 1, insmod (pid 71), in hello`hello_init". */
MUST_CHECK struct error *session_add_location(struct debug_session *session, const struct stopped_cpu *cpu);
/* The source line or the instruction that the chosen CPU will run next. */
void session_add_code(struct debug_session *session, bool with_function, bool as_instruction);

static inline uint64_t session_pc(const struct debug_session *session)
{
    return session->cpu.state.registers.values[DWARF_PC];
}

static inline uint64_t session_sp(const struct debug_session *session)
{
    return session->cpu.state.registers.values[DWARF_SP];
}

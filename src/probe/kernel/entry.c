/* The programs that the kernel calls, one for each kind of attachment. Each takes a scratch area, says in it which
 * probe fired and with what, and runs the clauses. */
#include "probe/fire.h"
#include "probe/kernel/firing.h"

enum { TASK_DEAD = 0x80 };

struct search {
    u64 cpu, probe, scratch;
};

/* Uprobes that sleep can hold any number. So where there are such, each lane keeps one for the hidden programs. */
RT_INLINE bool is_reserved(u64 scratch)
{
    return RT_CONSTANT(levels) > RT_LEVELS && rt_scratch(scratch)->level == RT_CONSTANT(levels) - 1;
}

static long try_next_scratch(u64 step, struct search *search)
{
    u64 scratch = rt_prepare_scratch(search->cpu, (u32)step);
    if (!scratch || (search->probe && is_reserved(scratch)) || !rt_try_scratch(rt_scratch(scratch)))
        return 0;
    search->scratch = scratch;
    return 1;
}

/* Takes any that is free. Gives 0, and counts the firing as dropped, if none is. */
u64 rt_search_scratch(u64 cpu, u64 probe)
{
    struct search search = {cpu, probe, 0};
    helper_loop(RT_CONSTANT(lane_count) * RT_CONSTANT(levels), try_next_scratch, &search, 0);
    u64 scratch = RT_READ(search.scratch);
    if (!scratch)
        rt_count_drops(rt_lane_at(0), RT_DROP_FIRING, 1);
    return scratch;
}

/* A scratch area, or 0. Programs do not migrate, but interrupts nest and uprobes are preempted. */
u64 rt_claim(u64 probe, u64 flags)
{
    u64 cpu = helper_cpu();
    if (cpu != RT_CONSTANT(only_cpu) && (s64)RT_CONSTANT(only_cpu) >= 0)
        return 0;
    u64 scratch = rt_scratch_at(cpu, 0);
    if (cpu >= RT_CONSTANT(lane_count) || !rt_try_scratch(rt_scratch(scratch)))
        scratch = rt_search_scratch(cpu, probe);
    if (!scratch)
        return 0;
    struct rt_scratch *state = rt_scratch(scratch);
    rt_start_scratch(state);
    rt_enter_probe(state, probe);
    state->cpu = cpu;
    state->flags = flags;
    state->stack_pointer = 0;
    state->error_number = 0;
    state->pc_shift = 0;
    state->thread = helper_task();
    return scratch;
}

/* BEGIN and END, which the tracer fires itself. Returns whether it did. */
int rt_on_request(const u64 *arguments)
{
    u64 scratch = rt_claim(arguments[0], arguments[1]);
    if (!scratch)
        return false;
    set_arguments(rt_scratch(scratch), 0, 0);
    run(scratch, (void *)arguments);
    return true;
}

/* arg0 is the program counter if that was in the kernel, and arg1 if it was in a process. The high half of the cookie
 * marks a probe whose arg0 is a count instead. */
int rt_on_sample(const struct kernel_registers *registers)
{
    bool in_process = kernel_registers_are_of_process(registers);
    u64 pc = kernel_register(registers, REGISTER_PC);
    u64 cookie = helper_cookie((void *)registers);
    u64 scratch = claim_if_running((u32)cookie, in_process ? 0 : RT_FIRING_KERNEL_STACK | RT_FIRING_EXACT_STACK);
    if (!scratch)
        return 0;
    if (cookie >> 32)
        set_arguments(rt_scratch(scratch), 1, 0);
    else
        set_arguments(rt_scratch(scratch), in_process ? 0 : pc, in_process ? pc : 0);
    return run(scratch, (void *)registers);
}

/* The kernel attaches a program only to a tracepoint with as many arguments as it reads. */
#define TAKE_ARGUMENT(index)                                                                                           \
    if (RT_CONSTANT(argument_count) > (index)) {                                                                       \
        u64 value;                                                                                                     \
        __asm__ volatile("%0 = *(u64 *)(%1 + 8 * " #index ")" : "=r"(value) : "r"(arguments));                         \
        state->arguments[index] = value;                                                                               \
    }

int rt_on_tracepoint(const u64 *arguments)
{
    u64 scratch = claim_if_running(RT_CONSTANT(dispatch), RT_FIRING_KERNEL_STACK);
    if (!scratch)
        return 0;
    struct rt_scratch *state = rt_scratch(scratch);
    for (unsigned index = 0; index < RT_ARGUMENTS; index++)
        state->arguments[index] = 0;
    TAKE_ARGUMENT(0);
    TAKE_ARGUMENT(1);
    TAKE_ARGUMENT(2);
    TAKE_ARGUMENT(3);
    TAKE_ARGUMENT(4);
    TAKE_ARGUMENT(5);
    TAKE_ARGUMENT(6);
    TAKE_ARGUMENT(7);
    TAKE_ARGUMENT(8);
    TAKE_ARGUMENT(9);
    TAKE_ARGUMENT(10);
    TAKE_ARGUMENT(11);
    return run(scratch, (void *)arguments);
}

/* For a probe of sched_switch that speaks for the incoming thread, once that thread runs: it is still arg2. */
RT_INLINE int fire_after_switch(void *context, u64 flags)
{
    u64 scratch = claim_if_running(RT_CONSTANT(dispatch), flags);
    if (!scratch)
        return 0;
    set_arguments(rt_scratch(scratch), 0, 0);
    rt_scratch(scratch)->arguments[2] = helper_task();
    return run(scratch, context);
}

/* On sched_exit_tp(has_switched). */
int rt_on_scheduler_exit(const u64 *arguments)
{
    return (u8)arguments[0] ? fire_after_switch((void *)arguments, RT_FIRING_KERNEL_STACK) : 0;
}

/* On a kprobe at finish_task_switch(). */
int rt_on_switch_finish(const struct kernel_registers *registers)
{
    return fire_after_switch((void *)registers, RT_FIRING_KERNEL_STACK | RT_FIRING_EXACT_STACK);
}

/* The tracer waits for firings, so the scratch area is given back before the thread waits for the tracer. */
RT_INLINE int heed_loader(u64 scratch, u64 stack_pointer)
{
    u64 hold = rt_tid(scratch) << 32 | rt_pid(scratch);
    rt_release_scratch(rt_scratch(scratch));
    rt_hold(hold, stack_pointer);
    return 0;
}

/* The cookie has the site, and in its high half rt_scratch.pc_shift. */
int rt_on_instruction(const struct kernel_registers *registers)
{
    u64 cookie = helper_cookie((void *)registers);
    u64 site = (u32)cookie;
    const struct rt_site *row = rt_at(site);
    u64 scratch = RT_READ(rt_control()->running) ? rt_claim(row->probe, 0) : 0;
    if (!scratch)
        return 0;
    struct rt_scratch *state = rt_scratch(scratch);
    if (RT_CONSTANT(filters_sites) && !rt_passes_filter(scratch, row->filter)) {
        rt_release_scratch(state);
        return 0;
    }
    if (RT_CONSTANT(holds_loaders) && row->role == RT_ROLE_LOADER)
        return heed_loader(scratch, kernel_register(registers, REGISTER_SP));
    state->pc_shift = (s64)cookie >> 32;
#pragma unroll
    for (unsigned each = 0; each <= REGISTER_FLAGS; each++)
        state->registers[each] = kernel_register(registers, each);
    state->registers[REGISTER_PC] += state->pc_shift;
#pragma nounroll
    for (unsigned count = 0; count < RT_CONSTANT(longest_chain) && site && !state->done; count++) {
        rt_fire_site(scratch, site, (void *)registers);
        site = ((struct rt_site *)rt_at(site))->next;
    }
    rt_release_scratch(state);
    return 0;
}

/* On sched_process_exit or sched_process_free, whose first argument is the task. */
int rt_on_thread_end(const u64 *arguments)
{
    rt_forget_thread(arguments[0]);
    return 0;
}

/* On sched_switch(preempted, previous, next, state), after off-cpu and before on-cpu. */
int rt_on_last_switch(const u64 *arguments)
{
    if (arguments[3] & TASK_DEAD)
        rt_forget_thread(arguments[1]);
    return 0;
}

int rt_on_slice_end(const u64 *arguments)
{
    struct rt_cpu *cpu = cpu_state(helper_cpu());
    u64 now = helper_clock();
    if (cpu->slice_start)
        rt_add_virtual_time(arguments[1], now - cpu->slice_start, false);
    cpu->slice_start = now;
    return 0;
}

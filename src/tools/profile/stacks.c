#include "tools/profile/stacks.h"

#include "consume/calls/stack_keys.h"
#include "engine/kernel/sampler.h"
#include "target/process/process.h"
#include "target/process/procfs.h"

#include <inttypes.h>

enum { WAIT_VALUES = 3 }; /* that a thread records as it leaves its CPU */

struct wait {
    struct path *path; /* NULL while the thread runs */
    uint64_t start;
    pid_t thread;
};

struct collector {
    struct script_run *run;
    struct table waits; /* by thread */
    uint64_t count;     /* of waits */
};

const char *stacks_script(const struct stack_run *plan, struct arena *arena)
{
    SCOPED(text_free) struct text script = {0};
    script_run_add_script(&script, "profile-family.d", (const char *const[]){NULL});
    script_run_add_script(&script, plan->probe ? "profile-sampled.d" : "profile-off-cpu.d",
                          (const char *const[]){"PROBE", plan->probe, NULL});
    return arena_string(arena, text_string(&script));
}

/* Throttled samples would be missing from some moments and not others. The margin is for timers that fire late, and an
 * odd rate does not keep step with the kernel's tick. */
uint64_t stacks_allowed_rate(uint64_t rate, const struct warner *warner)
{
    uint64_t highest = (sampler_highest_rate() * 9 / 10) | 1;
    if (rate > highest)
        warn_user(warner, "sampling at %" PRIu64 " Hz, since kernel.perf_event_max_sample_rate does not allow %" PRIu64,
                  highest, rate);
    return smaller(rate, highest);
}

static void end_wait(struct wait *wait, uint64_t timestamp)
{
    if (wait->path)
        wait->path->self += larger(timestamp, wait->start) - wait->start;
    wait->path = NULL;
}

static struct error *on_switch(void *context, const struct firing *firing)
{
    struct collector *collector = context;
    struct script_run *run = collector->run;
    void **slot = table_slot(&collector->waits, &run->arena, &firing->thread, sizeof firing->thread);
    *slot = *slot ?: ARENA_NEW(&run->arena, struct wait);
    struct wait *wait = *slot;
    if (firing->action_count != WAIT_VALUES) {
        end_wait(wait, firing->timestamp);
        return NULL;
    }
    struct value values[WAIT_VALUES];
    for (size_t index = 0; index < WAIT_VALUES; index++)
        values[index] = firing->actions[index].values[0];
    struct namer namer = trace_namer(run->trace);
    wait->path = stack_keys_walk(&run->profile, &run->profile.root, &namer, values, WAIT_VALUES);
    wait->start = firing->timestamp;
    wait->thread = firing->thread;
    /* Every wait ends in the scheduler's frames, and the probe's. What called them says what the wait is for. */
    for (struct path *path = wait->path; path->routine && path->routine->kind == ROUTINE_KERNEL; path = path->parent)
        if (strstr(path->routine->name, "schedule"))
            wait->path = path->parent;
    collector->count++;
    return NULL;
}

/* A wait may have ended in the gap, so what is left of it is not charged to its stack. */
static void on_gap(void *context, const struct record_gap *gap)
{
    struct collector *collector = context;
    struct profile *profile = &collector->run->profile;
    void *each = NULL;
    for (size_t position = 0; table_next(&collector->waits, &position, &each);) {
        struct wait *wait = each;
        if (!wait->path || !gap_may_affect(gap, wait->thread))
            continue;
        end_wait(wait, gap->first);
        wait->path = profile_lost_records(profile);
        wait->start = larger(wait->start, gap->first);
    }
}

static void tell_earlier_waits(struct script_run *run)
{
    int directory = process_directory(trace_process(run->trace));
    struct ids threads = {0};
    size_t count = 0;
    error_free(procfs_list(directory, "task", &run->arena, &threads));
    VECTOR_EACH(thread, &threads) {
        SCOPED(text_free) struct text status = {0};
        error_free(procfs_read_thread(directory, *thread, "status", &status));
        count += strstr(text_string(&status), "\nState:\tS") || strstr(text_string(&status), "\nState:\tD");
    }
    if (count)
        warn_user(&run->warner, "%zu of %zu threads began to wait before the run, and those waits are not counted",
                  count, threads.count);
}

static bool on_progress(void *context, uint64_t elapsed)
{
    struct collector *collector = context;
    script_run_progress(collector->run, elapsed, "profiling", collector->count, "waits");
    return true;
}

struct error *stacks_run(struct script_run *run, const struct stack_run *plan)
{
    struct collector collector = {run};
    TRY(script_run_open(run, "profile.d", stacks_script(plan, &run->arena)));
    if (!plan->probe && !run->target.command)
        tell_earlier_waits(run);
    TRY(script_run_execute(
        run, &(struct trace_observer){plan->probe ? NULL : on_switch, on_progress, &collector, .gap = on_gap}));

    void *wait = NULL;
    for (size_t position = 0; table_next(&collector.waits, &position, &wait);)
        end_wait(wait, run->end_time);
    struct namer namer = trace_namer(run->trace);
    struct aggregate_table table = trace_aggregation(run->trace, "@stacks", &run->arena);
    stack_keys_add(&run->profile, &run->profile.root, &namer, &table);
    run->profile.unit = plan->unit;
    profile_finish(&run->profile);
    if (!run->profile.root.total)
        warn_user(&run->warner, plan->probe ? "no samples were taken: the target was idle, or ended too soon"
                                            : "no thread left its CPU: a wait that began earlier is not seen");
    return NULL;
}

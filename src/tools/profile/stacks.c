#include "tools/profile/stacks.h"

#include "consume/stack_keys.h"

enum { WAIT_VALUES = 3 }; /* that a thread records as it leaves its CPU */

struct wait {
    struct path *path; /* NULL while the thread runs */
    uint64_t start;
};

struct gathering {
    struct script_run *script_run;
    struct table waits; /* by thread */
    uint64_t count;     /* of waits */
};

const char *stacks_script(const struct stack_run *plan, struct arena *arena)
{
    SCOPED(text_free) struct text script = {0};
    script_run_add_script(&script, plan->probe ? "profile-sampled.d" : "profile-off-cpu.d",
                          (const char *const[]){"PROBE", plan->probe, NULL});
    return arena_string(arena, text_string(&script));
}

static void end_wait(struct wait *wait, uint64_t timestamp)
{
    if (wait->path)
        wait->path->self += larger(timestamp, wait->start) - wait->start;
    wait->path = NULL;
}

static struct error *on_switch(void *context, const struct firing *firing)
{
    struct gathering *gathering = context;
    struct script_run *script_run = gathering->script_run;
    void **slot = table_slot(&gathering->waits, &script_run->arena, &firing->thread, sizeof firing->thread);
    *slot = *slot ?: ARENA_NEW(&script_run->arena, struct wait);
    struct wait *wait = *slot;
    if (firing->action_count != WAIT_VALUES) {
        end_wait(wait, firing->timestamp);
        return NULL;
    }
    struct value values[WAIT_VALUES];
    for (size_t index = 0; index < WAIT_VALUES; index++)
        values[index] = firing->actions[index].values[0];
    struct namer namer = trace_namer(script_run->trace);
    wait->path = stack_keys_walk(&script_run->profile, &script_run->profile.root, &namer, values, WAIT_VALUES);
    wait->start = firing->timestamp;
    /* Every wait ends in the scheduler's frames, and the probe's. What called them says what the wait is for. */
    for (struct path *path = wait->path; path->routine && path->routine->kind == ROUTINE_KERNEL; path = path->parent)
        if (strstr(path->routine->name, "schedule"))
            wait->path = path->parent;
    gathering->count++;
    return NULL;
}

static bool on_progress(void *context, uint64_t elapsed)
{
    struct gathering *gathering = context;
    script_run_progress(gathering->script_run, elapsed, "profiling", gathering->count, "waits");
    return true;
}

struct error *stacks_run(struct script_run *script_run, const struct stack_run *plan)
{
    struct gathering gathering = {script_run};
    TRY(script_run_open(script_run, "profile.d", stacks_script(plan, &script_run->arena)));
    TRY(script_run_run(script_run, &(struct trace_observer){plan->probe ? NULL : on_switch, on_progress, &gathering}));

    void *wait = NULL;
    for (size_t position = 0; table_next(&gathering.waits, &position, &wait);)
        end_wait(wait, script_run->end_time);
    struct namer namer = trace_namer(script_run->trace);
    struct aggregate_table table = trace_aggregation(script_run->trace, "@stacks", &script_run->arena);
    stack_keys_add(&script_run->profile, &script_run->profile.root, &namer, &table);
    script_run->profile.unit = plan->unit;
    profile_finish(&script_run->profile);
    if (!script_run->profile.root.total)
        warn_user(&script_run->warner, plan->probe ? "no samples were taken: the target was idle, or ended too soon"
                                                   : "no thread left its CPU: a wait that began earlier is not seen");
    return NULL;
}

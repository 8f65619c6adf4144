/* Which processes are a run's: see probe/targets.h. */
#include "probe/targets.h"

#include "probe/kernel/cgroup.h"
#include "probe/kernel/firing.h"

extern u8 rt_trees[];

RT_INLINE struct rt_targets *targets(void)
{
    return rt_aligned(RT_CONSTANT(targets));
}

RT_INLINE u8 *tree_of(u64 process)
{
    process %= RT_PROCESS_IDS;
    RT_PIN(process);
    return rt_trees + process;
}

RT_INLINE bool has_name(u64 task)
{
    u64 name[2] = {0, 0};
    helper_read_kernel_string(name, sizeof name,
                              kernel_word(task + RT_OFFSET(task_struct, group_leader)) + RT_OFFSET(task_struct, comm));
    return !((name[0] ^ targets()->name[0]) | (name[1] ^ targets()->name[1]));
}

/* A cgroup starts with its own state. */
RT_INLINE u64 parent_of(u64 cgroup)
{
    return kernel_word(cgroup + RT_OFFSET(cgroup_subsys_state, parent));
}

RT_LOOP(climb_to_chosen, u64)
{
    if (id_of(*state) == targets()->cgroup)
        return false;
    *state = parent_of(*state);
    return *state;
}

RT_INLINE bool is_in_cgroup(u64 scratch, u64 task)
{
    u64 *state = rt_loop_state(scratch);
    *state = cgroup_of(task);
    rt_repeat(RT_LOOP_LIMIT, climb_to_chosen, state);
    return RT_READ(*state) && targets()->cgroup;
}

__attribute__((noinline)) u64 rt_is_selected(u64 scratch, u64 process, u64 task)
{
    if (!process || process == RT_CONSTANT(tracer))
        return false;
    if (RT_CONSTANT(has_trees) && *tree_of(process) == (RT_FILTER_SELECTED | RT_IS_INHERITED))
        return true;
    if ((RT_CONSTANT(selects_name) && !has_name(task)) || (RT_CONSTANT(selects_cgroup) && !is_in_cgroup(scratch, task)))
        return false;
    if (!RT_READ(targets()->has_chosen))
        targets()->has_chosen = true;
    return true;
}

u64 rt_istarget(u64 scratch)
{
    u64 process = rt_pid(scratch);
    if (RT_CONSTANT(has_selector))
        return rt_is_selected(scratch, process, rt_scratch(scratch)->thread);
    return RT_CONSTANT(has_trees) && *tree_of(process);
}

u64 rt_task_watched(u64 scratch, u64 task)
{
    u64 process = task ? rt_task_pid(scratch, task) : 0;
    if (RT_CONSTANT(has_narrow_selector))
        return rt_is_selected(scratch, process, task);
    if (RT_CONSTANT(has_selector) || !RT_CONSTANT(has_trees))
        return process != RT_CONSTANT(tracer);
    return *tree_of(process) != 0;
}

u64 rt_passes_filter(u64 scratch, u64 filter)
{
    u64 process = rt_pid(scratch);
    if (filter == RT_FILTER_SELECTED)
        return rt_is_selected(scratch, process, rt_scratch(scratch)->thread);
    if (filter & RT_FILTER_PROCESS)
        return process == filter - RT_FILTER_PROCESS;
    return RT_CONSTANT(has_trees) && *tree_of(process) == (filter | RT_IS_INHERITED);
}

struct climb {
    u64 task, scratch, tree;
};

RT_LOOP(climb_to_tree, struct climb)
{
    u64 id = rt_task_pid(state->scratch, state->task);
    state->tree = *tree_of(id);
    state->task = kernel_word(state->task + RT_OFFSET(task_struct, real_parent));
    return id && id != RT_CONSTANT(tracer) && !(RT_READ(state->tree) & RT_IS_INHERITED);
}

/* Processes can start one another faster than the tracer finds and marks them. */
RT_INLINE u8 tree_of_ancestors(u64 scratch)
{
    struct climb *state = rt_loop_state(scratch);
    *state = (struct climb){rt_scratch(scratch)->thread, scratch, 0};
    rt_repeat(RT_LOOP_LIMIT, climb_to_tree, state);
    return RT_READ(state->tree);
}

/* On sched_process_fork(parent, child), before the child runs. */
int rt_on_birth(const u64 *arguments)
{
    u64 child = arguments[1];
    u64 scratch = kernel_word(child + RT_OFFSET(task_struct, group_leader)) == child ? rt_claim(0, 0) : 0;
    if (!scratch)
        return 0;
    u64 parent = rt_pid(scratch);
    u8 tree = RT_READ(targets()->is_marking) ? tree_of_ancestors(scratch) : *tree_of(parent);
    if (RT_CONSTANT(selects_descendants) && rt_is_selected(scratch, parent, rt_scratch(scratch)->thread))
        tree = RT_FILTER_SELECTED | RT_IS_INHERITED;
    u64 id = rt_task_pid(scratch, child);
    if (id)
        *tree_of(id) = tree & RT_IS_INHERITED ? tree : 0;
    rt_release_scratch(rt_scratch(scratch));
    return 0;
}

/* On cgroup_mkdir(cgroup, path). A service that is restarted gets a new cgroup of the same path. */
int rt_on_new_cgroup(const u64 *arguments)
{
    u64 cgroup = arguments[0];
    u64 path = arguments[1];
    bool is_version_2 =
        !kernel_int(kernel_word(cgroup + RT_OFFSET(cgroup, root)) + RT_OFFSET(cgroup_root, hierarchy_id));
    u64 scratch = is_version_2 ? rt_claim(0, 0) : 0;
    if (!scratch)
        return 0;
    u64 wanted = RT_CONSTANT(targets) + offsetof(struct rt_targets, cgroup_path);
    if (rt_read_kernel_string(rt_work(scratch), path, RT_CGROUP_PATH) &&
        rt_strncmp(scratch, rt_work(scratch), wanted, RT_CGROUP_PATH) == 0)
        targets()->cgroup = id_of(cgroup);
    rt_release_scratch(rt_scratch(scratch));
    return 0;
}

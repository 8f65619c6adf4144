/* The variable `cgroup`. */
#include "probe/kernel/cgroup.h"

struct spelling {
    u64 cgroup, end, limit;
};

RT_INLINE u64 ancestor_of(u64 cgroup, u64 level)
{
    return kernel_word(cgroup + RT_OFFSET(cgroup, ancestors) + level * sizeof(u64));
}

/* A path starts at the root of the tracer's cgroup namespace, if it passes through that. */
RT_LOOP(add_name, struct spelling)
{
    u64 ancestor = ancestor_of(state->cgroup, index + 1);
    if (id_of(ancestor) == RT_CONSTANT(cgroup_root)) {
        state->end = state->limit - rt_string_size();
        return true;
    }
    if (state->limit - state->end < 3)
        return false;
    rt_put(state->end++, '/');
    u64 name = kernel_word(node_of(ancestor) + RT_OFFSET(kernfs_node, name));
    s64 size = helper_read_kernel_string(rt_at(state->end), rt_bounded(state->limit - state->end), name);
    state->end += size > 0 ? size - 1 : 0;
    return true;
}

u64 rt_cgroup(u64 scratch, u64 out)
{
    struct spelling *state = rt_loop_state(scratch);
    *state = (struct spelling){cgroup_of(rt_scratch(scratch)->thread), out, out + rt_string_size()};
    rt_repeat(kernel_int(state->cgroup + RT_OFFSET(cgroup, level)), add_name, state);
    rt_put(out, '/');
    return rt_finish_string(out, RT_READ(state->end) == out ? out + 1 : RT_READ(state->end));
}

/* A task's cgroup, in the hierarchy of version 2. */
#pragma once

#include "probe/kernel/kernel.h"

RT_INLINE u64 cgroup_of(u64 task)
{
    return kernel_word(kernel_word(task + RT_OFFSET(task_struct, cgroups)) + RT_OFFSET(css_set, dfl_cgrp));
}

RT_INLINE u64 node_of(u64 cgroup)
{
    return kernel_word(cgroup + RT_OFFSET(cgroup, kn));
}

RT_INLINE u64 id_of(u64 cgroup)
{
    return kernel_word(node_of(cgroup) + RT_OFFSET(kernfs_node, id));
}

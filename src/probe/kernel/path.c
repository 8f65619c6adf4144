/* d_path(): a struct path as text, built from its last component back to the thread's root. */
#include "probe/kernel/kernel.h"

enum { PATH_LIMIT = 4096, NAME_LIMIT = 255, MOST_MOUNTS = 4096 };

struct ascent {
    u64 dentry, mount; /* the second is the vfsmount inside a struct mount */
    u64 root_dentry, root_mount;
    u64 start, limit, is_rooted;
};

RT_INLINE bool prepend_name(struct ascent *state)
{
    u64 name = state->dentry + RT_OFFSET(dentry, d_name);
    u64 length = rt_min(kernel_int(name + RT_OFFSET(qstr, len)), NAME_LIMIT);
    if (state->start - state->limit <= length)
        return false;
    state->start -= length + 1;
    rt_put(state->start, '/');
    return rt_read_kernel(state->start + 1, kernel_word(name + RT_OFFSET(qstr, name)), length);
}

RT_LOOP(ascend, struct ascent)
{
    if (state->dentry == state->root_dentry && state->mount == state->root_mount) {
        state->is_rooted = true;
    } else if (state->dentry == kernel_word(state->mount + RT_OFFSET(vfsmount, mnt_root))) {
        u64 mount = state->mount - RT_OFFSET(mount, mnt);
        u64 parent = kernel_word(mount + RT_OFFSET(mount, mnt_parent));
        state->is_rooted = parent == mount;
        state->dentry = kernel_word(mount + RT_OFFSET(mount, mnt_mountpoint));
        state->mount = parent + RT_OFFSET(mount, mnt);
    } else {
        u64 parent = kernel_word(state->dentry + RT_OFFSET(dentry, d_parent));
        if (!prepend_name(state) || parent == state->dentry)
            return false;
        state->dentry = parent;
    }
    return !state->is_rooted;
}

RT_INLINE u64 root_of_thread(u64 scratch)
{
    return kernel_word(rt_scratch(scratch)->thread + RT_OFFSET(task_struct, fs)) + RT_OFFSET(fs_struct, root);
}

/* `root` is a struct path, or 0 for the root of the mount's namespace. What hangs in no tree, such as a socket, gives
 * its bare name. */
u64 rt_path_text(u64 scratch, u64 out, u64 mount, u64 dentry, u64 root)
{
    u64 end = rt_work(scratch) + PATH_LIMIT;

    struct ascent *state = rt_loop_state(scratch);
    *state = (struct ascent){.dentry = dentry, .mount = mount, .start = end, .limit = rt_work(scratch)};
    state->root_dentry = kernel_word(root + RT_OFFSET(path, dentry));
    state->root_mount = kernel_word(root + RT_OFFSET(path, mnt));
    rt_put(end, 0);
    rt_repeat(PATH_LIMIT, ascend, state);
    if (state->start == end)
        rt_put(--state->start, '/');
    rt_copy_string(out, state->start + !state->is_rooted, rt_string_size());
    return out;
}

u64 rt_d_path(u64 scratch, u64 out, u64 path)
{
    u64 mount = rt_load(scratch, path, RT_OFFSET(path, mnt), 8);
    u64 dentry = rt_load(scratch, path, RT_OFFSET(path, dentry), 8);
    return dentry ? rt_path_text(scratch, out, mount, dentry, root_of_thread(scratch))
                  : rt_fail(scratch, RT_FAULT_BAD_ADDRESS, path);
}

/* Where a struct vfsmount is mounted. */
u64 rt_d_mountpoint(u64 scratch, u64 out, u64 mount)
{
    u64 dentry = rt_load(scratch, mount, RT_OFFSET(vfsmount, mnt_root), 8);
    return dentry ? rt_path_text(scratch, out, mount, dentry, root_of_thread(scratch))
                  : rt_fail(scratch, RT_FAULT_BAD_ADDRESS, mount);
}

struct descent {
    u64 dentry, ancestor;
};

RT_LOOP(climb_to_ancestor, struct descent)
{
    u64 parent = kernel_word(state->dentry + RT_OFFSET(dentry, d_parent));
    if (state->dentry == state->ancestor || state->dentry == parent)
        return false;
    state->dentry = parent;
    return parent;
}

struct mount_search {
    u64 scratch, dentry, whole;
    u64 head, link; /* of the file system's list of mounts */
    u64 best, rank;
};

/* The list was of `mnt_instance` links, until it became one of pointers to the mounts themselves. A mount in the
 * tracer's namespace is preferred, then one of the whole file system, and then the oldest. */
RT_LOOP(try_mount, struct mount_search)
{
    enum { USABLE = 1, WHOLE = 2, THE_TRACERS = 4 };
    if (!state->link || state->link == state->head)
        return false;
    u64 mount = state->link - RT_OFFSET_OR_0(mount, mnt_instance);
    state->link = kernel_word(state->link + RT_OFFSET_OR_0(mount, mnt_next_for_sb));
    u64 namespace = kernel_word(mount + RT_OFFSET(mount, mnt_ns));
    u64 number = kernel_int(namespace + RT_OFFSET(mnt_namespace, ns) + RT_OFFSET(ns_common, inum));
    u64 root = kernel_word(mount + RT_OFFSET(mount, mnt) + RT_OFFSET(vfsmount, mnt_root));
    u64 merit =
        USABLE | (root == state->whole ? WHOLE : 0) | (number == RT_CONSTANT(mount_namespace) ? THE_TRACERS : 0);
    u64 rank = merit << 32 | (u32)~kernel_int(mount + RT_OFFSET(mount, mnt_id));
    if (!number || rank < state->rank)
        return true;
    struct descent *descent = rt_loop_state(state->scratch);
    *descent = (struct descent){state->dentry, root};
    rt_repeat(PATH_LIMIT, climb_to_ancestor, descent);
    if (descent->dentry == descent->ancestor) {
        state->best = mount + RT_OFFSET(mount, mnt);
        state->rank = rank;
    }
    return true;
}

/* A struct vfsmount through which a dentry can be reached, or 0. */
u64 rt_mount_of(u64 scratch, u64 dentry)
{
    u64 system = kernel_word(dentry + RT_OFFSET(dentry, d_sb));
    u64 head = system + RT_OFFSET(super_block, s_mounts);
    struct mount_search *state = rt_outer_loop_state(scratch);
    *state = (struct mount_search){scratch, dentry, .head = head, .link = kernel_word(head)};
    state->whole = kernel_word(system + RT_OFFSET(super_block, s_root));
    rt_repeat(MOST_MOUNTS, try_mount, state);
    return state->best;
}

/* The path of a dentry through a mount, whichever thread asks. */
u64 rt_mounted_path(u64 scratch, u64 out, u64 mount, u64 dentry)
{
    return rt_path_text(scratch, out, mount, dentry, 0);
}

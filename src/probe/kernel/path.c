/* d_path(): a struct path as text, built from its last component back to the thread's root. */
#include "probe/kernel/kernel.h"

enum { PATH_LIMIT = 4096, NAME_LIMIT = 255 };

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

/* What hangs in no tree, such as a socket, gives its bare name. */
u64 rt_path_text(u64 scratch, u64 out, u64 mount, u64 dentry)
{
    u64 root = kernel_word(rt_scratch(scratch)->thread + RT_OFFSET(task_struct, fs)) + RT_OFFSET(fs_struct, root);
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
    return dentry ? rt_path_text(scratch, out, mount, dentry) : rt_fail(scratch, RT_FAULT_BAD_ADDRESS, path);
}

/* Where a struct vfsmount is mounted. */
u64 rt_d_mountpoint(u64 scratch, u64 out, u64 mount)
{
    u64 dentry = rt_load(scratch, mount, RT_OFFSET(vfsmount, mnt_root), 8);
    return dentry ? rt_path_text(scratch, out, mount, dentry) : rt_fail(scratch, RT_FAULT_BAD_ADDRESS, mount);
}

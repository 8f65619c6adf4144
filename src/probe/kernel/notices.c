/* Sends the notices and the copies of probe/notices.h. None takes a lock, since a probe may fire inside any. */
#include "probe/kernel/mappings.h"

extern struct rt_notices rt_notices;
extern u8 rt_wakeups[];

enum { DEEPEST_PATH = 40, NUMBER_SIZE = 16, OVERLAY_MAGIC = 0x794c7630, FORCE_WAKEUP = 2 };
enum { MOST_RANGES = 8192, RESERVE_ATTEMPTS = 8 };

static long (*const helper_ring_output)(void *ring, const void *bytes, u64 size, u64 flags) = (void *)130;

/* The ring buffer has a lock, but only one probe at a time comes to it. */
RT_INLINE void wake_tracer(void)
{
    u64 nothing = 0;
    if (RT_READ(rt_notices.is_listening) && __sync_val_compare_and_swap(&rt_notices.is_listening, 1, 0))
        helper_ring_output(rt_wakeups, &nothing, sizeof nothing, FORCE_WAKEUP);
}

u64 rt_wake_tracer(void)
{
    wake_tracer();
    return 0;
}

/* A mapping in an overlay has the underlying file. Since Linux 6.7, the path that the process knows lies after it. */
RT_INLINE u64 path_of(u64 file)
{
    u64 overlaid = file + RT_OFFSET_OR_0(backing_file, user_path);
    u64 system = kernel_word(kernel_word(overlaid + RT_OFFSET(path, dentry)) + RT_OFFSET(dentry, d_sb));
    bool is_overlaid = overlaid != file && kernel_word(system + RT_OFFSET(super_block, s_magic)) == OVERLAY_MAGIC;
    return is_overlaid ? overlaid : file + RT_OFFSET(file, f_path);
}

/* A path ends at the root of the mount namespace. The dentry is 0 once there is no more of it. */
RT_INLINE void ascend(struct search *search, struct rt_notice *notice)
{
    u64 dentry = RT_READ(search->dentry);
    u64 length = RT_READ(notice->names_length);
    RT_PIN(length);
    u64 next = 0;
    if (dentry == kernel_word(search->mount + RT_OFFSET(vfsmount, mnt_root))) {
        u64 mount = search->mount - RT_OFFSET(mount, mnt);
        u64 parent = kernel_word(mount + RT_OFFSET(mount, mnt_parent));
        search->mount = parent + RT_OFFSET(mount, mnt);
        if (parent == mount)
            notice->flags |= RT_NOTICE_WHOLE_PATH;
        else
            next = kernel_word(mount + RT_OFFSET(mount, mnt_mountpoint));
    } else if (length < RT_NAMES_ROOM) {
        u64 name = kernel_word(dentry + RT_OFFSET(dentry, d_name) + RT_OFFSET(qstr, name));
        notice->names_length += helper_read_kernel_string(notice->names + length, RT_NAME_ROOM, name);
        next = kernel_word(dentry + RT_OFFSET(dentry, d_parent));
        next = next == dentry ? 0 : next;
    }
    RT_READ(search->dentry) = next;
}

RT_INLINE void describe_file(u64 scratch, u64 file, struct rt_notice *notice)
{
    struct search *search = search_of(scratch);
    read_status(scratch, file, &notice->status);
    u64 path = path_of(file);
    search->dentry = kernel_word(path + RT_OFFSET(path, dentry));
    search->mount = kernel_word(path + RT_OFFSET(path, mnt));
    unsigned depth = 0;
#pragma nounroll
    do
        ascend(search, notice);
    while (RT_READ(search->dentry) && ++depth < DEEPEST_PATH);
}

RT_INLINE u64 leader_of(u64 task)
{
    return kernel_word(task + RT_OFFSET(task_struct, group_leader));
}

RT_INLINE void describe_process(u64 task, struct rt_notice *notice)
{
    u64 pid = kernel_word(leader_of(task) + RT_OFFSET(task_struct, thread_pid));
    u64 number = pid + RT_OFFSET(pid, numbers) + (u64)NUMBER_SIZE * kernel_int(pid + RT_OFFSET(pid, level));
    notice->inner_id = kernel_int(number + RT_OFFSET(upid, nr));
    u64 parent = kernel_word(task + RT_OFFSET(task_struct, real_parent));
    notice->parent = RT_CONSTANT(pid_namespace) ? 0 : kernel_int(parent + RT_OFFSET(task_struct, tgid));
    u64 credentials = kernel_word(task + RT_OFFSET(task_struct, cred));
    notice->user = kernel_int(credentials + RT_OFFSET(cred, uid));
    notice->group = kernel_int(credentials + RT_OFFSET(cred, gid));
    u64 mounts = kernel_word(kernel_word(task + RT_OFFSET(task_struct, nsproxy)) + RT_OFFSET(nsproxy, mnt_ns));
    notice->mount_namespace = kernel_int(mounts + RT_OFFSET(mnt_namespace, ns) + RT_OFFSET(ns_common, inum));
    u64 root = kernel_word(task + RT_OFFSET(task_struct, fs)) + RT_OFFSET(fs_struct, root);
    u64 inode = kernel_word(kernel_word(root + RT_OFFSET(path, dentry)) + RT_OFFSET(dentry, d_inode));
    notice->root_inode = kernel_word(inode + RT_OFFSET(inode, i_ino));
}

/* With no room for the notice, the next firing tries again. */
u64 rt_tell_code(u64 scratch, u64 offset, u64 is_in_use)
{
    struct rt_code *code = rt_aligned(offset);
    u64 task = rt_scratch(scratch)->thread;
    u64 started = kernel_word(leader_of(task) + RT_OFFSET(task_struct, start_boottime));
    u64 key = code->flags & RT_NOTICE_GENERATED ? started : code->place >> RT_PLACE_PAGE_BITS;
    u64 index = key % RT_TOLD;
    RT_PIN(index);
    code->is_unknown = false;
    if (RT_READ(rt_notices.told[index]) == key)
        return 0;
    u64 turn = __sync_fetch_and_add(&rt_notices.claimed, 1) % RT_NOTICES;
    RT_PIN(turn);
    struct rt_notice *notice = &rt_notices.notices[turn];
    if (__sync_val_compare_and_swap(&notice->state, RT_NOTICE_FREE, RT_NOTICE_FILLING) != RT_NOTICE_FREE)
        return 0;
    notice->key = key;
    notice->flags = code->flags | (is_in_use & 1) * RT_NOTICE_IN_USE;
    if (code->file == kernel_word(rt_walker(scratch)->space + RT_OFFSET(mm_struct, exe_file)))
        notice->flags |= RT_NOTICE_PROGRAM;
    notice->start = code->start;
    notice->end = code->start + code->size;
    notice->started = started;
    notice->process = rt_walker(scratch)->process;
    notice->names_length = 0;
    describe_process(task, notice);
    if (code->file)
        describe_file(scratch, code->file, notice);
    order_stores();
    RT_READ(notice->state) = RT_NOTICE_READY;
    __sync_fetch_and_add(&rt_notices.sent, 1);
    RT_READ(rt_notices.told[index]) = key;
    wake_tracer();
    return 0;
}

struct copying {
    u64 scratch, position;
    u64 address, start, end;
    u64 mapping_room, size;
};

RT_INLINE void *in_copy(const struct copying *state, u64 offset)
{
    offset = (state->position & (RT_COPIES_SIZE - sizeof(u64))) + (offset & (RT_LARGEST_COPY - sizeof(u64)));
    RT_PIN(offset);
    return rt_notices.copies + offset;
}

RT_INLINE u64 mapping_in_copy(u64 index)
{
    return sizeof(struct rt_copy) + sizeof(struct rt_copied_mapping) * index;
}

RT_LOOP(copy_mapping, struct copying)
{
    struct rt_copy *copy = in_copy(state, 0);
    u64 found = rt_find_code(state->scratch, state->address, true);
    if (found) {
        const struct rt_code *code = rt_aligned(found);
        if (copy->mapping_count >= state->mapping_room)
            return false;
        struct rt_copied_mapping *mapping = in_copy(state, mapping_in_copy(copy->mapping_count++));
        *mapping = (struct rt_copied_mapping){code->start, code->size, code->place};
        if (code->is_unknown)
            rt_tell_code(state->scratch, found, false);
    }
    copy->mappings_end = search_of(state->scratch)->range_last;
    state->address = copy->mappings_end + 1;
    return state->address != 0;
}

/* A page that is not present reads as zeroes. */
RT_LOOP(copy_page, struct copying)
{
    u64 address = state->address;
    u64 size = rt_min(state->end - address, PAGE_BYTES - address % PAGE_BYTES);
    state->address += size;
    size = ((size - 1) & (PAGE_BYTES - 1)) + 1;
    RT_PIN(size);
    helper_read_user(in_copy(state, mapping_in_copy(state->mapping_room) + address - state->start), size, address);
    return state->address < state->end;
}

RT_LOOP(copy_register, struct copying)
{
    *(u64 *)in_copy(state, offsetof(struct rt_copy, registers) + sizeof(u64) * index) =
        walk_register(&rt_walker(state->scratch)->walk, index);
    return true;
}

/* The frames end with their mapping or, in the first thread, where its arguments start. */
RT_INLINE bool measure(struct copying *state)
{
    const struct rt_walker *walker = rt_walker(state->scratch);
    u64 sp = walker->walk.sp & -sizeof(u64);
    u64 found = rt_find_code(state->scratch, sp, false);
    const struct rt_code *stack = rt_aligned(found);
    state->start = sp - rt_min(sp - stack->start, RED_ZONE);
    state->end = rt_min(stack->start + stack->size, state->start + RT_MOST_COPIED_STACK);
    u64 arguments = walker->walk.first_sp & -sizeof(u64);
    if (arguments >= sp)
        state->end = rt_min(state->end, arguments + sizeof(u64));
    state->mapping_room = rt_min(kernel_int(walker->space + RT_OFFSET(mm_struct, map_count)), RT_MOST_COPIED_MAPPINGS);
    state->size = mapping_in_copy(state->mapping_room) + state->end - state->start;
    return found;
}

RT_INLINE bool reserve(struct copying *state)
{
    for (unsigned attempt = 0; attempt < RESERVE_ATTEMPTS; attempt++) {
        u64 head = state->position = RT_READ(rt_notices.head);
        if (head + state->size - RT_READ(rt_notices.tail) > RT_COPIES_SIZE)
            break;
        if (__sync_val_compare_and_swap(&rt_notices.head, head, head + state->size) == head)
            return true;
    }
    return false;
}

u64 rt_defer_walk(u64 scratch, u64 marks_depth)
{
    struct copying *state = rt_loop_state(scratch);
    state->scratch = scratch;
    if (!measure(state) || !reserve(state))
        return 0;
    const struct rt_walker *walker = rt_walker(scratch);
    struct rt_copy *copy = in_copy(state, 0);
    u64 number = copy->number = __sync_fetch_and_add(&rt_notices.copy_count, 1);
    copy->time = helper_clock();
    copy->walk = walker->walk;
    copy->frames_left = walker->most - walker->count;
    copy->marks_depth = marks_depth;
    copy->process = walker->process;
    copy->wants_names = walker->wants & RT_WANTS_MANAGED;
    copy->mapping_room = state->mapping_room;
    copy->start = state->address = state->start;
    copy->length = state->end - state->start;
    rt_repeat(RT_MOST_COPIED_STACK / PAGE_BYTES + 1, copy_page, state);
    rt_repeat(DWARF_PC, copy_register, state);
    state->address = 0;
    rt_repeat(MOST_RANGES, copy_mapping, state);
    order_stores();
    RT_READ(copy->size) = state->size;
    wake_tracer();
    return RT_COPY_MARK + number;
}

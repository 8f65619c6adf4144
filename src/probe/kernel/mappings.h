/* What the files that look into a process's mappings share. */
#pragma once

#include "probe/kernel/kernel.h"
#include "probe/notices.h"
#include "probe/walker.h"

enum { NODE_WORDS = 32 };

/* It follows the rt_walker. */
struct search {
    u64 first, last; /* the addresses that `node` covers, if it is a leaf; otherwise `first` is above `last` */
    u64 range_last;  /* of the mapping, or the gap, that the last search ended in */
    u64 entry;       /* a node, with its type in its low bits, and at last a vm_area_struct */
    u64 node[NODE_WORDS];
    struct rt_file_status status;
    u64 dentry, mount; /* how far a path has been followed */
};

RT_INLINE u64 search_offset(u64 scratch)
{
    return rt_walker_offset(scratch) + sizeof(struct rt_walker);
}

RT_INLINE struct search *search_of(u64 scratch)
{
    return rt_aligned(search_offset(scratch));
}

/* An inode's times were timespecs, under two names in turn, until Linux 6.11. Since 6.13 a flag shares the room of the
 * nanoseconds. */
#define INODE_TIME(inode, name)                                                                                        \
    inode_time(inode, RT_OFFSET_OR_0(inode, i_##name) + RT_OFFSET_OR_0(inode, __i_##name),                             \
               RT_OFFSET_OR_0(inode, i_##name##_sec), RT_OFFSET_OR_0(inode, i_##name##_nsec))

RT_INLINE u64 inode_time(u64 inode, u64 timespec, u64 seconds, u64 nanoseconds)
{
    return kernel_word(inode + timespec + seconds) * 1000000000 +
           (kernel_int(inode + (timespec ? timespec + sizeof(u64) : nanoseconds)) & INT32_MAX);
}

/* Returns the inode. */
RT_INLINE u64 read_status(u64 file, struct rt_file_status *out)
{
    u64 inode = kernel_word(file + RT_OFFSET(file, f_inode));
    out->inode = kernel_word(inode + RT_OFFSET(inode, i_ino));
    out->size = kernel_word(inode + RT_OFFSET(inode, i_size));
    out->modified = INODE_TIME(inode, mtime);
    out->changed = INODE_TIME(inode, ctime);
    return inode;
}

/* What the files that look into a process's mappings share. */
#pragma once

#include "probe/kernel/kernel.h"
#include "probe/notices.h"
#include "probe/walker.h"

enum { NODE_WORDS = 32, STRUCT_ROOM = 1024 };

/* It follows the rt_walker. */
struct search {
    u64 first, last; /* the addresses that `node` covers, if it is a leaf; otherwise `first` is above `last` */
    u64 range_last;  /* of the mapping, or the gap, that the last search ended in */
    u64 entry;       /* a node, with its type in its low bits, and at last a vm_area_struct */
    u64 node[NODE_WORDS];
    u8 copy[STRUCT_ROOM];
    struct rt_file_status status;
    u64 dentry, mount; /* how far a path has been followed */
};

_Static_assert(sizeof(struct rt_walker) + sizeof(struct search) <= PAGE_BYTES, "they share a page");

RT_INLINE u64 search_offset(u64 scratch)
{
    return rt_walker_offset(scratch) + sizeof(struct rt_walker);
}

RT_INLINE struct search *search_of(u64 scratch)
{
    return rt_aligned(search_offset(scratch));
}

RT_INLINE u64 larger_of(u64 first, u64 second)
{
    return first > second ? first : second;
}

/* One read costs less than one for each member. `last` is the offset of the last word that is wanted. Returns where the
 * copy is, which lasts until the next. */
RT_INLINE u64 read_struct(u64 scratch, u64 address, u64 last)
{
    u64 size = (last + sizeof(u64)) % STRUCT_ROOM;
    RT_PIN(size);
    helper_read_kernel(search_of(scratch)->copy, size, address);
    return search_offset(scratch) + offsetof(struct search, copy);
}

RT_INLINE u64 word_at(u64 offset)
{
    return *(const u64 *)rt_at(offset);
}

/* An inode's times were timespecs, under two names in turn, until Linux 6.11. Since 6.13 a flag shares the room of the
 * nanoseconds. */
#define TIMESPEC(name) (RT_OFFSET_OR_0(inode, i_##name) + RT_OFFSET_OR_0(inode, __i_##name))
#define SECONDS(name) (TIMESPEC(name) + RT_OFFSET_OR_0(inode, i_##name##_sec))
#define NANOSECONDS(name) (RT_OFFSET_OR_0(inode, i_##name##_nsec) ?: TIMESPEC(name) + sizeof(u64))
#define INODE_TIME(copy, name)                                                                                         \
    (word_at((copy) + SECONDS(name)) * 1000000000 + (*(const u32 *)rt_at((copy) + NANOSECONDS(name)) & INT32_MAX))

/* Returns the inode. */
RT_INLINE u64 read_status(u64 scratch, u64 file, struct rt_file_status *out)
{
    u64 inode = kernel_word(file + RT_OFFSET(file, f_inode));
    u64 last = larger_of(larger_of(SECONDS(mtime), NANOSECONDS(mtime)), larger_of(SECONDS(ctime), NANOSECONDS(ctime)));
    u64 copy =
        read_struct(scratch, inode, larger_of(last, larger_of(RT_OFFSET(inode, i_ino), RT_OFFSET(inode, i_size))));
    out->inode = word_at(copy + RT_OFFSET(inode, i_ino));
    out->size = word_at(copy + RT_OFFSET(inode, i_size));
    out->modified = INODE_TIME(copy, mtime);
    out->changed = INODE_TIME(copy, ctime);
    return inode;
}

/* Reads of a process's memory that say whether they succeeded, where the copyin() family would fault. */
#include "probe/pointers.h"

enum { LONGEST_WORD = 254 };

/* Returns `room` bytes after a word that says how many of them were read, or is -1. */
u64 rt_try_copyin(u64 scratch, u64 address, u64 size, u64 room)
{
    u64 block = rt_alloca(scratch, sizeof(u64) + room);
    if (!block)
        return 0;
    u64 at = rt_offset_of(scratch, block);
    size = rt_min(size, room);
    bool was_read = address && rt_has_memory(scratch) && (!size || rt_read_user(at + sizeof(u64), address, size));
    *(u64 *)rt_at(at) = was_read ? size : (u64)-1;
    return block;
}

/* An unsigned integer of `size` bytes; or -1. */
u64 rt_try_integer(u64 scratch, u64 address, u64 size)
{
    rt_scratch(scratch)->word = 0;
    u64 word = scratch + offsetof(struct rt_scratch, word);
    bool was_read = address && rt_has_memory(scratch) && rt_read_user(word, address, rt_min(size, sizeof(u64)));
    return was_read ? rt_scratch(scratch)->word : (u64)-1;
}

/* "+" and at most `most` characters; "?" if they cannot be read; and "" for NULL. */
__attribute__((noinline)) u64 rt_try_copyinstr(u64 scratch, u64 out, u64 address, u64 most)
{
    if (!address || rt_string_size() < 2) {
        *(u8 *)rt_at(out) = 0;
        return out;
    }
    bool was_read = rt_has_memory(scratch) &&
                    rt_read_user_string(scratch, out + 1, address, rt_min(most, rt_string_size() - 2) + 1);
    u8 *marks = rt_at(out);
    marks[0] = was_read ? '+' : '?';
    if (!was_read) {
        marks[1] = 0;
        RT_READ(rt_control()->has_missed_string) = true;
    }
    return out;
}

/* The same in less room, for one of a program's arguments. */
u64 rt_try_word(u64 scratch, u64 out, u64 address)
{
    return rt_try_copyinstr(scratch, out, address, LONGEST_WORD);
}

/* For a second try at a string. It gives "" for as long as no first try has failed, which where probes can wait for a
 * page is usually the whole run. */
u64 rt_retry_copyinstr(u64 scratch, u64 out, u64 address, u64 most)
{
    return rt_try_copyinstr(scratch, out, RT_READ(rt_control()->has_missed_string) ? address : 0, most);
}

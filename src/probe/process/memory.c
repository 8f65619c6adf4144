/* Reads the process's memory so that a bad address is an error and never a signal: the process's own handlers are none
 * of our business.
 *
 * The sure way is a system call, or a query to the tracer. A page that has been read so goes into rt_gate.readable,
 * unless it is of a file that could be truncated, and is then read in place until a watched system call takes it out.
 * A page must not get in behind such a call, so it goes in by two steps:
 *
 *     this side                                    system_call.c
 *     put a claim in the page's entry              list the change
 *     look for a listed change                     clear the entries of its pages, claims too
 *     read the page                                wait for those who read them in place
 *     exchange the claim for the page              make the call, and strike the change off */
#include "probe/process/process.h"

u64 rt_find_file(u64 start, u64 end)
{
    struct rt_gate *gate = rt_gate();
    u64 known = RT_READ(gate->files_known);
    u64 count = rt_min(RT_READ(gate->file_count), RT_FILE_RANGES);
    u64 finding = RT_IS_NO_FILE;
    for (u64 index = 0; index < count; index++)
        if (start < RT_READ(gate->files[index].end) && end > RT_READ(gate->files[index].start))
            finding = RT_IS_FILE;
    return known == RT_READ(gate->file_epoch) + 1 ? finding : RT_MAY_BE_FILE;
}

RT_INLINE bool is_changing(u64 page)
{
    const struct rt_change *changes = rt_gate()->changes;
    u64 count = RT_READ(rt_gate()->change_count);
    for (const struct rt_change *change = changes; change < changes + count; change++)
        if (RT_READ(change->stack_pointer) && page < RT_READ(change->range.end) && page >= RT_READ(change->range.start))
            return true;
    return false;
}

/* Gives 0 for a page that is not to go in. */
RT_INLINE u64 claim_page(u64 page)
{
    u64 *entry = rt_readable_entry(page);
    u64 old = RT_READ(*entry);
    if (!helper_reader() || old == (page | (PAGE_BYTES - 1)))
        return 0;
    u64 claim = page | (1 + __sync_fetch_and_add(&rt_gate()->nonce, 1) % (PAGE_BYTES / 2));
    return __sync_val_compare_and_swap(entry, old, claim) == old && !is_changing(page) ? claim : 0;
}

RT_INLINE s64 transfer(u64 call, u64 ours, u64 address, u64 size)
{
    const u64 local[] = {(u64)rt_at(ours), rt_bounded(size)};
    const u64 remote[] = {address, size};
    return helper_syscall(call, (const u64[6]){rt_thread(), (u64)local, 1, (u64)remote, 1});
}

s64 rt_read_for_watch(void *to, u64 address, u64 size)
{
    const u64 local[] = {(u64)to, size};
    const u64 remote[] = {address, size};
    s64 thread = thread_at_hand() ?: SYSCALL(GETTID, 0);
    return thread < 0 ? thread : SYSCALL(READ, thread, (u64)local, 1, (u64)remote, 1);
}

/* The bytes lie in one page. */
RT_COLD u64 rt_read_slowly(u64 to, u64 address, u64 size)
{
    u64 page = address & -(u64)PAGE_BYTES;
    if (!page || page >> USER_ADDRESS_BITS)
        return false;
    u64 claim = claim_page(page);
    s64 result = transfer(RT_SYSTEM_READ, to, address, size);
    if (result == RT_FORBIDDEN ? !rt_query(RT_QUERY_READ, to, address, size) : result != (s64)size)
        return false;
    u64 finding = claim ? rt_find_file(page, page + PAGE_BYTES) : RT_IS_FILE;
    if (finding == RT_MAY_BE_FILE)
        RT_READ(rt_mailbox()->file_wishes[rt_gate()->process % RT_FILE_WISHES]) = rt_gate()->process;
    if (finding == RT_IS_NO_FILE)
        __sync_val_compare_and_swap(rt_readable_entry(page), claim, page | (PAGE_BYTES - 1));
    return true;
}

struct piece {
    u8 *to;
    u64 address, size;
};

static u64 copy_piece(const struct piece *piece)
{
    if (!rt_is_readable(piece->address))
        return false;
    helper_copy(piece->to, piece->size, (const void *)piece->address);
    return true;
}

/* The tracer's own memory is out of reach while a traced process, which shares its scratch areas, could choose the
 * address. */
u64 rt_read_user(u64 to, u64 address, u64 size)
{
    if (RT_CONSTANT(hides_memory) || size != rt_bounded(size))
        return false;
    for (u64 done = 0; done < size;) {
        struct piece piece = {.to = (u8 *)rt_at(to) + done, .address = address + done};
        piece.size = rt_min(size - done, PAGE_BYTES - piece.address % PAGE_BYTES);
        if (!helper_in_place((piece.address & -8) | RT_READS_PAGE, copy_piece, &piece) &&
            !rt_read_slowly(to + done, piece.address, piece.size))
            return false;
        done += piece.size;
    }
    return true;
}

u64 rt_write_user(u64 address, u64 from, u64 size)
{
    return !RT_CONSTANT(hides_memory) && transfer(RT_SYSTEM_WRITE, from, address, size) == (s64)size;
}

enum { STRING_GOES_ON = 1, STRING_ENDS };

static u64 copy_string_piece(const struct piece *piece)
{
    if (!rt_is_readable(piece->address))
        return false;
    const u8 *from = (const u8 *)piece->address;
    u8 *to = piece->to;
    const u8 *end = from + piece->size;
    for (; from + sizeof(u64) <= end; from += sizeof(u64), to += sizeof(u64))
        if (rt_zero_bytes(*(u64 *)to = *(const u64 *)from))
            return STRING_ENDS;
    while (from < end)
        if (!(*to++ = *from++))
            return STRING_ENDS;
    return STRING_GOES_ON;
}

RT_COLD u64 rt_read_string_slowly(u64 to, u64 address, u64 size)
{
    if (!rt_read_slowly(to, address, size))
        return 0;
    for (u64 index = 0; index < size; index++)
        if (!rt_get(to + index))
            return STRING_ENDS;
    return STRING_GOES_ON;
}

RT_INLINE u64 read_string_piece(u64 to, u64 address, u64 size)
{
    struct piece piece = {rt_at(to), address, size};
    return helper_in_place((address & -8) | RT_READS_PAGE, copy_string_piece, &piece)
               ?: rt_read_string_slowly(to, address, size);
}

/* A page at a time, since the string may end just before one that is not mapped. */
u64 rt_read_user_string(__attribute__((unused)) u64 scratch, u64 to, u64 address, u64 size)
{
    if (RT_CONSTANT(hides_memory))
        return false;
    for (u64 done = 0; done < size - 1;) {
        u64 length = rt_min(size - 1 - done, PAGE_BYTES - (address + done) % PAGE_BYTES);
        u64 outcome = read_string_piece(to + done, address + done, length);
        if (outcome != STRING_GOES_ON)
            return outcome == STRING_ENDS;
        done += length;
    }
    rt_put(to + size - 1, 0);
    return true;
}

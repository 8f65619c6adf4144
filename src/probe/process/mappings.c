/* What probe/walker.h asks of this engine. A list of mappings comes with whole tables, so nothing is deferred. */
#include "probe/process/mappings.h"

u64 rt_open_space(u64 scratch)
{
    note_mappings(rt_walker(scratch), own_mappings());
    return true;
}

u64 rt_walk_word(u64 scratch, u64 address)
{
    u64 word = scratch + offsetof(struct rt_scratch, word);
    return rt_read_user(word, address, sizeof(u64)) ? *(u64 *)rt_at(word) : 0;
}

u64 rt_find_code(u64 scratch, u64 address, __attribute__((unused)) u64 only_code)
{
    const struct rt_mapping *mapping = mapping_at(rt_walker(scratch)->space, address);
    u64 offset = rt_code_offset(scratch, 0);
    struct rt_code *code = rt_aligned(offset);
    code->start = mapping ? mapping->start : address / PAGE_BYTES * PAGE_BYTES;
    code->size = mapping ? mapping->size : 0;
    code->offset = mapping ? mapping->offset : 0;
    code->table = mapping ? mapping->table : RT_NO_MAPPING;
    code->place = mapping ? 0 : rt_place_at_time(rt_timestamp(scratch));
    code->is_unknown = !mapping;
    return offset;
}

u64 rt_tell_code(__attribute__((unused)) u64 scratch, __attribute__((unused)) u64 offset,
                 __attribute__((unused)) u64 is_in_use)
{
    u32 process = rt_gate()->process;
    u32 *wanted = &process_stacks()->wanted[process % RT_WANTED];
    if (RT_READ(*wanted) != process)
        RT_READ(*wanted) = process;
    return 0;
}

u64 rt_wake_tracer(void)
{
    return 0;
}

u64 rt_place_of(u64 scratch, u64 address)
{
    u64 offset = rt_find_code(scratch, address, false);
    const struct rt_code *code = rt_aligned(offset);
    if (code->is_unknown)
        rt_tell_code(scratch, offset, true);
    return code->place;
}

u64 rt_defer_walk(__attribute__((unused)) u64 scratch, __attribute__((unused)) u64 marks_depth)
{
    return 0;
}

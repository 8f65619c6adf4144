/* Strings and structs in global arrays, which one thread may read while another writes or frees them.
 *
 * The key's slot holds only a reference to a cell, and a cell does not change while a slot refers to it. A writer fills
 * a new cell and exchanges the reference. A reader copies the cell, and tries again if it has been taken anew
 * meanwhile. A cell starts with its version, which is odd while it is taken. */
#include "probe/process/slots.h"

enum { NEAR_CELLS = 4, CELL_ATTEMPTS = 256, ATTEMPTS = 1 << 16 };

/* The offset may have come through the scratch area, which the tracer cannot trust. A spare cell follows the last. */
RT_INLINE u8 *part_of(union rt_cell_reference reference, u64 offset)
{
    return (u8 *)(cell_at(reference.index) + 1) + rt_min(offset, RT_CONSTANT(table_cell_size));
}

RT_INLINE bool copy_cell(union rt_cell_reference reference, void *to, u64 offset, u64 size)
{
    helper_copy(to, size, reference.word ? part_of(reference, offset) : rt_zeroes());
    order_loads();
    return !reference.word || (u32)(RT_READ(*cell_at(reference.index)) - reference.version) <= 1;
}

/* A key that is written again and again keeps to a few cells. Gives 0 if it finds none that is free. */
RT_INLINE union rt_cell_reference take_cell(const struct search *search)
{
    u64 hash = search->tag * MIXER;
    for (u64 attempt = 0; attempt < CELL_ATTEMPTS; attempt++) {
        hash = attempt < NEAR_CELLS ? hash : (hash + attempt) * MIXER;
        u64 index = (((hash >> 32) * RT_CONSTANT(table_cell_count) >> 32) + attempt) % RT_CONSTANT(table_cell_count);
        u64 version = RT_READ(*cell_at(index));
        if (!(version & 1) && __sync_val_compare_and_swap(cell_at(index), version, (u32)version + 1) == version)
            return (union rt_cell_reference){.word = index | (version + 1) << 32};
    }
    return (union rt_cell_reference){.word = 0};
}

/* Copies part of a value, or zeroes if it has none. Returns `to` if it has, and otherwise 0. */
u64 rt_object_read(u64 scratch, u64 key, u64 to, u64 offset, u64 size)
{
    struct search search = search_for(key);
    for (u64 attempt = 0; attempt < ATTEMPTS; attempt++) {
        struct rt_slot *slot = find(&search);
        struct rt_shared_word word;
        union rt_cell_reference reference = {.word = 0};
        if (slot && copy_shared(slot, &search, &word))
            reference.word = word.masked ^ word.mask;
        if (copy_cell(reference, rt_at(to), offset, size))
            return reference.word ? to : 0;
    }
    helper_copy(rt_at(to), size, rt_zeroes());
    return rt_drop(scratch, RT_DROP_VARIABLE);
}

/* Returns whether there was room. */
RT_INLINE u64 write_cell(u64 scratch, u64 key, u64 from, u64 offset, u64 size, bool is_part)
{
    struct search search = search_for(key);
    union rt_cell_reference new = take_cell(&search);
    for (u64 attempt = 0; new.word &&attempt < ATTEMPTS; attempt++) {
        struct rt_slot *slot = find_or_add(&search, true);
        struct rt_shared_word word;
        if (!slot)
            break;
        if (!copy_shared(slot, &search, &word))
            continue;
        union rt_cell_reference old = {.word = word.masked ^ word.mask};
        if (is_part)
            copy_cell(old, part_of(new, 0), 0, RT_CONSTANT(table_cell_size) - sizeof(u64));
        helper_copy(part_of(new, offset), size, rt_at(from));
        if (__sync_val_compare_and_swap(value_of(slot), word.masked, new.word ^ word.mask) == word.masked) {
            free_cell(old);
            return true;
        }
    }
    free_cell(new);
    return rt_drop(scratch, RT_DROP_VARIABLE);
}

u64 rt_object_store(u64 scratch, u64 key, u64 from, u64 size)
{
    return write_cell(scratch, key, from, 0, size, false);
}

u64 rt_object_store_part(u64 scratch, u64 key, u64 from, u64 offset, u64 size)
{
    return write_cell(scratch, key, from, offset, size, true);
}

u64 rt_object_delete(__attribute__((unused)) u64 scratch, u64 key)
{
    struct search search = search_for(key);
    for (struct rt_slot *slot; (slot = find(&search));)
        free_slot(slot, &search);
    return 0;
}

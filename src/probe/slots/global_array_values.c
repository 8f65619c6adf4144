/* Strings and structs in global arrays, which one thread may read while another writes or frees them.
 *
 * The key's slot holds only a reference to a cell, and a cell does not change while a slot refers to it. A writer fills
 * a new cell and exchanges the reference. A reader copies the cell, and tries again if it has been taken anew
 * meanwhile. A cell starts with its version, which is odd while it is taken. */
#include "probe/slots/slots.h"

enum { NEAR_CELLS = 4, CELL_ATTEMPTS = 256, ATTEMPTS = 1 << 16 };

/* The offset may have come through a scratch area that a process can write. A spare cell follows the last. */
RT_INLINE u8 *part_of(union rt_cell_reference reference, u64 offset)
{
    return (u8 *)in_slots(cell_at(reference.index) + sizeof(u64)) +
           rt_bounded(rt_min(offset, RT_CONSTANT(table_cell_size)));
}

RT_INLINE bool copy_cell(union rt_cell_reference reference, void *to, u64 offset, u64 size)
{
    helper_copy(to, rt_bounded(size), reference.word ? part_of(reference, offset) : rt_zeroes());
    order_loads();
    return !reference.word || (u32)(RT_READ(*(u64 *)in_slots(cell_at(reference.index))) - reference.version) <= 1;
}

struct access {
    struct search search;
    u64 bytes, offset, size;
    u64 is_part, cell, is_done, is_freed;
};

/* A key that is written again and again keeps to a few cells. */
RT_LOOP(try_cell, struct access)
{
    u64 hash = (state->search.tag * MIXER + (index < NEAR_CELLS ? 0 : index)) * MIXER;
    u64 number = (((hash >> 32) * RT_CONSTANT(table_cell_count) >> 32) + index) % RT_CONSTANT(table_cell_count);
    u64 *cell = in_slots(cell_at(number));
    u64 version = RT_READ(*cell);
    if (version & 1 || __sync_val_compare_and_swap(cell, version, (u32)version + 1) != version)
        return true;
    state->cell = number | (version + 1) << 32;
    return false;
}

RT_LOOP(try_reading, struct access)
{
    u64 slot = find(state->search);
    struct rt_shared_word word;
    state->cell = slot && copy_shared(slot, state->search, &word) ? word.masked ^ word.mask : 0;
    state->is_done =
        copy_cell((union rt_cell_reference){.word = state->cell}, rt_at(state->bytes), state->offset, state->size);
    return !state->is_done;
}

/* Copies part of a value, or zeroes if it has none. Returns `to` if it has, and otherwise 0. */
u64 rt_object_read(u64 scratch, u64 key, u64 to, u64 offset, u64 size)
{
    struct access *state = rt_loop_state(scratch);
    *state = (struct access){search_for(key), to, .offset = offset, .size = size};
    rt_repeat(ATTEMPTS, try_reading, state);
    if (RT_READ(state->is_done))
        return RT_READ(state->cell) ? to : 0;
    helper_copy(rt_at(to), rt_bounded(size), rt_zeroes());
    return rt_drop(scratch, RT_DROP_VARIABLE);
}

/* If the slot has gone, another thread has freed the value meanwhile, which is as if it had done so after this write.
 */
RT_LOOP(try_writing, struct access)
{
    u64 slot = find(state->search);
    struct rt_shared_word word;
    state->is_freed = !slot;
    if (!slot || !copy_shared(slot, state->search, &word))
        return slot;
    union rt_cell_reference old = {.word = word.masked ^ word.mask};
    union rt_cell_reference new = {.word = state->cell};
    if (state->is_part)
        copy_cell(old, part_of(new, 0), 0, RT_CONSTANT(table_cell_size) - sizeof(u64));
    helper_copy(part_of(new, state->offset), rt_bounded(state->size), rt_at(state->bytes));
    if (__sync_val_compare_and_swap(value_of(slot), word.masked, new.word ^ word.mask) != word.masked)
        return true;
    free_cell(old);
    state->is_done = true;
    return false;
}

/* Returns whether there was room. */
RT_INLINE u64 write_cell(u64 scratch, struct access access)
{
    struct access *state = rt_loop_state(scratch);
    *state = access;
    rt_repeat(CELL_ATTEMPTS, try_cell, state);
    const struct search *search = &state->search;
    bool has_room = RT_READ(state->cell) && (find(*search) || rt_add_slot(search->key, search->pair, search->tag, 0));
    if (has_room)
        rt_repeat(ATTEMPTS, try_writing, state);
    if (RT_READ(state->is_done))
        return true;
    free_cell((union rt_cell_reference){.word = RT_READ(state->cell)});
    return RT_READ(state->is_freed) ?: rt_drop(scratch, RT_DROP_VARIABLE);
}

u64 rt_object_store(u64 scratch, u64 key, u64 from, u64 size)
{
    return write_cell(scratch, (struct access){search_for(key), from, .size = size});
}

u64 rt_object_store_part(u64 scratch, u64 key, u64 from, u64 offset, u64 size)
{
    return write_cell(scratch, (struct access){search_for(key), from, offset, size, .is_part = true});
}

u64 rt_object_delete(__attribute__((unused)) u64 scratch, u64 key)
{
    struct search search = search_for(key);
    return rt_free_slots(key, search.pair, search.tag);
}

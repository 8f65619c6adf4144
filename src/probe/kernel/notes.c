/* The table of rt_note. A key may lie in any place of one set. */
#include "probe/kernel/notes.h"

enum { WAYS = 4 };

_Static_assert(sizeof(struct rt_note) <= RT_CONTROL, "a note that is missing reads as zeroes");

RT_INLINE u64 place_for(u64 key, u64 way)
{
    return RT_CONSTANT(notes) + ((key >> 32) % (RT_NOTES / WAYS) * WAYS + way) * sizeof(struct rt_note);
}

RT_INLINE u64 find_in_set(u64 key, u64 wanted)
{
    for (unsigned way = 0; way < WAYS; way++)
        if (((struct rt_note *)rt_aligned(place_for(key, way)))->key == wanted)
            return place_for(key, way);
    return 0;
}

u64 rt_find_note(u64 key)
{
    return RT_CONSTANT(notes) ? find_in_set(key, key) : 0;
}

u64 rt_make_note(u64 key)
{
    u64 offset = find_in_set(key, key);
    if (offset)
        return offset;
    offset = find_in_set(key, 0) ?: place_for(key, helper_random() % WAYS);
    struct rt_note *note = rt_aligned(offset);
    RT_READ(note->key) = 0;
    for (unsigned index = 0; index < sizeof note->words / sizeof *note->words; index++)
        RT_READ(note->words[index]) = 0;
    RT_READ(note->key) = key;
    return offset;
}

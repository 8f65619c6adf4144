/* The table of rt_note. */
#pragma once

#include "probe/kernel/kernel.h"
#include "probe/sources.h"

enum note_kind { NOTE_TRANSFER = 1, NOTE_CONNECTION, NOTE_ADDRESS, NOTE_SOCKET_USER };

RT_INLINE u64 note_key(u64 kind_or_key, u64 value)
{
    u64 mixed = (kind_or_key * 0x9e3779b97f4a7c15 + value) * 0xff51afd7ed558ccd;
    return (mixed ^ mixed >> 32) | 1;
}

/* The offset of the note with this key, or 0, where zeroes are. */
u64 rt_find_note(u64 key);
/* The same, but makes a note of zeroes if there is none. */
u64 rt_make_note(u64 key);

RT_INLINE u64 *note_words(u64 offset)
{
    return ((struct rt_note *)rt_aligned(offset))->words;
}

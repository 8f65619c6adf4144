/* Adds CPython's frames to the stack that has just been walked, in the form of probe/managed.h.
 * managed/python/threads.c takes the same steps in a snapshot. */
#include "probe/parts.h"
#include "probe/walker.h"

enum { MOST_THREADS = 2048, PARTS_IN_FIRING = 256, FRAME_BYTES = 80, CODE_BYTES = 200, STRING_BYTES = 40 };
/* A thread's frames lie one after another, so one read has several callers too. */
enum { WINDOW_BYTES = 1024 };

/* It lies after the walker, whose layer has no more use for that page. */
struct python_walk {
    u64 scratch, base, interpreter, pointer;
    u64 state, of_interpreter; /* how far the search for the thread has got */
    u64 activation, frame;
    u64 next, first, frames_left;
    u64 has_loose_frames;      /* there are frames after the last anchor */
    u64 key, part, parts_left; /* the code that is being told of; `key` is 0 if there is none */
    u64 native;
    u64 window_start, window_length;
    /* A frame keeps its code alive, so during one walk the same address means the same object. */
    u64 code, code_key, file, file_hash;
    u8 window[WINDOW_BYTES], code_bytes[CODE_BYTES], string_bytes[STRING_BYTES];
};

_Static_assert(sizeof(struct rt_walker) <= PAGE_BYTES / 2 && sizeof(struct python_walk) <= PAGE_BYTES / 2,
               "they share a page");

RT_INLINE u64 walk_offset(u64 scratch)
{
    return rt_walker_offset(scratch) + PAGE_BYTES / 2;
}

#define BYTES_OF(walk, member) (walk_offset((walk)->scratch) + offsetof(struct python_walk, member))

RT_INLINE const struct rt_interpreter *interpreter_of(const struct python_walk *walk)
{
    return rt_aligned(walk->interpreter);
}

RT_INLINE u64 read_word(const struct python_walk *walk, u64 address)
{
    u64 word = walk->scratch + offsetof(struct rt_scratch, word);
    return rt_read_user(word, address, sizeof(u64)) ? *word_at(word) : 0;
}

/* Whether the state is this thread's, and has frames. */
RT_INLINE bool take_state(struct python_walk *walk, u64 state)
{
    const struct python_layout *layout = &interpreter_of(walk)->layout;
    if (read_word(walk, state + layout->thread_ident) != walk->pointer)
        return false;
    u64 link = state + layout->thread_frame;
    if (layout->thread_activation) {
        walk->activation = read_word(walk, state + layout->thread_activation);
        link = walk->activation + layout->activation_frame;
    }
    walk->frame = read_word(walk, link);
    return walk->frame;
}

RT_LOOP(try_thread, u64)
{
    struct python_walk *walk = rt_aligned(*state);
    const struct python_layout *layout = &interpreter_of(walk)->layout;
    if (!walk->state) {
        u64 link = walk->of_interpreter ? walk->of_interpreter + layout->interpreter_next
                                        : walk->base + interpreter_of(walk)->runtime + layout->interpreters;
        walk->of_interpreter = read_word(walk, link);
        walk->state = read_word(walk, walk->of_interpreter + layout->interpreter_threads);
        return walk->of_interpreter;
    }
    if (take_state(walk, walk->state))
        return false;
    walk->state = read_word(walk, walk->state + PYTHON_THREAD_NEXT);
    return true;
}

RT_INLINE u64 of_code(const struct python_walk *walk, u64 offset)
{
    return *(u64 *)rt_at(BYTES_OF(walk, code_bytes) + offset);
}

RT_INLINE u64 frame_offset(const struct python_walk *walk)
{
    return BYTES_OF(walk, window) + walk->frame - walk->window_start;
}

RT_INLINE u64 of_frame(const struct python_walk *walk, u64 offset)
{
    return *(u64 *)rt_at(frame_offset(walk) + offset);
}

/* The page before the frame's may not be mapped. */
RT_INLINE bool read_frame(struct python_walk *walk)
{
    u64 size = rt_min(interpreter_of(walk)->layout.frame_slots, FRAME_BYTES);
    if (walk->frame >= walk->window_start && walk->frame - walk->window_start + size <= walk->window_length)
        return true;
    u64 before = rt_min(walk->frame % PAGE_BYTES, WINDOW_BYTES - FRAME_BYTES);
    walk->window_start = walk->frame - before;
    walk->window_length = before + size;
    return rt_read_user(BYTES_OF(walk, window), walk->window_start, walk->window_length);
}

/* Returns whether more parts follow. One that cannot be read is sent empty. */
RT_INLINE bool fill_part(const struct python_walk *walk, u64 offset)
{
    const struct python_layout *layout = &interpreter_of(walk)->layout;
    struct rt_part *part = rt_aligned(offset);
    bool is_string = walk->part < RT_FIRST_PART_OF_LINES;
    u64 object = of_code(walk, !is_string ? PYTHON_CODE_LINES : walk->part ? PYTHON_CODE_FILE : PYTHON_CODE_NAME);
    u64 header = BYTES_OF(walk, string_bytes);
    u64 size = rt_read_user(header, object, STRING_BYTES) ? *word_at(header + PYTHON_OBJECT_SIZE) : 0;
    u64 from = 0;
    if (is_string) {
        u64 flags = *word_at(header + PYTHON_STRING_STATE);
        part->width = python_string_width(flags);
        size *= part->width;
        from = object + python_string_data(layout, flags);
    } else {
        u64 done = (walk->part - RT_FIRST_PART_OF_LINES) * RT_PART_ROOM;
        size -= rt_min(size, done);
        from = object + PYTHON_BYTES_DATA + done;
    }
    u64 length = rt_min(size, RT_PART_ROOM);
    part->key = walk->key;
    part->number = walk->part;
    part->first_line = (int32_t)of_code(walk, layout->code_first_line);
    part->length = rt_read_user(offset + offsetof(struct rt_part, bytes), from, length) ? length : 0;
    return is_string || (size > RT_PART_ROOM && walk->part + 1 < RT_MOST_PARTS);
}

/* With no room for a part, a later firing sends them all again. */
RT_INLINE void send_part(struct python_walk *walk)
{
    u64 offset = claim_part();
    if (!offset) {
        walk->key = walk->parts_left = 0;
        return;
    }
    bool goes_on = fill_part(walk, offset);
    publish_part(offset);
    if (!goes_on)
        *told_slot(walk->key) = walk->key;
    walk->part++;
    if (!--walk->parts_left || !goes_on)
        walk->key = 0;
}

RT_INLINE void put_word(struct python_walk *walk, u64 word)
{
    *(u64 *)rt_at(walk->next) = word;
    walk->next += sizeof word;
}

RT_INLINE void put_frame(struct python_walk *walk, u64 key, u64 instruction)
{
    put_word(walk, RT_MANAGED_FRAME | key << RT_MANAGED_INDEX_BITS | rt_min(instruction, RT_NO_INSTRUCTION));
    walk->has_loose_frames = true;
}

/* For now it has the address. */
RT_INLINE void put_anchor(struct python_walk *walk, u64 address)
{
    if (walk->has_loose_frames)
        put_word(walk, RT_MANAGED_ANCHOR | (address & (RT_PLACE_FOLLOWS - 1)));
    walk->has_loose_frames = false;
}

RT_INLINE u64 mix_string(const struct python_walk *walk, u64 hash, u64 string)
{
    return mix(mix(hash, string), read_word(walk, string + PYTHON_STRING_HASH));
}

/* Its length and its first bytes. */
RT_INLINE u64 mix_table(const struct python_walk *walk, u64 hash, u64 table)
{
    u64 copy = BYTES_OF(walk, string_bytes);
    if (!rt_read_user(copy, table + PYTHON_OBJECT_SIZE, STRING_BYTES))
        return hash;
    const u64 *words = rt_aligned(copy);
    const unsigned first = (PYTHON_BYTES_DATA - PYTHON_OBJECT_SIZE) / sizeof(u64);
    hash = mix(hash, words[0]);
    for (unsigned index = first; index < STRING_BYTES / sizeof(u64); index++) {
        u64 bits = 8 * rt_min(words[0] - rt_min(words[0], sizeof(u64) * (index - first)), sizeof(u64));
        hash = mix(hash, bits ? words[index] << (64 - bits) : 0);
    }
    return hash;
}

/* Code that is made and freed again and again comes to lie at one address, and so do its parts. */
RT_INLINE u64 key_of(struct python_walk *walk, u64 code)
{
    if (walk->file != of_code(walk, PYTHON_CODE_FILE)) {
        walk->file = of_code(walk, PYTHON_CODE_FILE);
        walk->file_hash = mix_string(walk, 0, walk->file);
    }
    u64 hash = mix(code, of_code(walk, PYTHON_OBJECT_SIZE) << 32 ^
                             (u32)of_code(walk, interpreter_of(walk)->layout.code_first_line));
    hash = mix_string(walk, hash, of_code(walk, PYTHON_CODE_NAME));
    hash = mix(hash, walk->file_hash);
    hash = mix_table(walk, mix(hash, of_code(walk, PYTHON_CODE_LINES)), of_code(walk, PYTHON_CODE_LINES));
    return hash >> (64 - RT_MANAGED_KEY_BITS) | RT_FIRST_KEY;
}

RT_INLINE bool add_frame(struct python_walk *walk, u64 owner)
{
    const struct rt_interpreter *interpreter = interpreter_of(walk);
    const struct python_layout *layout = &interpreter->layout;
    u64 code = of_frame(walk, layout->frame_code) & ~(u64)PYTHON_TAG_BITS;
    if (!code || code != walk->code) {
        if (!rt_read_user(BYTES_OF(walk, code_bytes), code, rt_min(layout->code_instructions, CODE_BYTES)) ||
            of_code(walk, PYTHON_OBJECT_TYPE) != walk->base + interpreter->code_type)
            return false;
        walk->code = code;
        walk->code_key = key_of(walk, code);
    }
    s64 instruction = (s64)(of_frame(walk, PYTHON_FRAME_INSTRUCTION) - code - layout->code_instructions) >> 1;
    if (instruction < (int32_t)of_code(walk, layout->code_first_traced) && owner != PYTHON_OWNED_BY_GENERATOR)
        return true;
    u64 key = walk->code_key;
    put_frame(walk, key, instruction < 0 ? 0 : instruction);
    walk->frames_left--;
    if (walk->parts_left && *told_slot(key) != key) {
        walk->key = key;
        walk->part = 0;
    }
    return true;
}

RT_LOOP(take_step, u64)
{
    struct python_walk *walk = rt_aligned(*state);
    const struct python_layout *layout = &interpreter_of(walk)->layout;
    if (walk->key) {
        send_part(walk);
        return true;
    }
    if (!walk->frame || !read_frame(walk))
        return false;
    u64 owner = rt_get(frame_offset(walk) + layout->frame_owner);
    if (owner >= PYTHON_OWNED_BY_INTERPRETER)
        put_anchor(walk, walk->frame);
    else if (!walk->frames_left || !add_frame(walk, owner))
        return false;
    if (layout->frame_is_entry && rt_get(frame_offset(walk) + layout->frame_is_entry)) {
        put_anchor(walk, walk->activation);
        walk->activation = read_word(walk, walk->activation + layout->activation_previous);
    }
    walk->frame = of_frame(walk, layout->frame_previous);
    return true;
}

/* The stack pointer of each native frame is in the work area. A frame reaches up to its caller's. */
RT_LOOP(place_anchor, u64)
{
    struct python_walk *walk = rt_aligned(*state);
    const struct rt_walker *walker = rt_walker(walk->scratch);
    u64 *word = rt_at(walk->first);
    if (rt_word_is(*word, RT_MANAGED_ANCHOR)) {
        u64 pointers = rt_work(walk->scratch) + sizeof(u64) * walk->native;
        u64 height = *word - RT_MANAGED_ANCHOR - *word_at(pointers);
        bool is_last = walk->native + 1 >= walker->count;
        if (!is_last && height >= *word_at(pointers + sizeof(u64)) - *word_at(pointers)) {
            walk->native++;
            return true;
        }
        height = is_last && walker->walk.lacks_table ? rt_min(height, UINT32_MAX) : 0;
        *word = RT_MANAGED_ANCHOR | height << RT_MANAGED_INDEX_BITS | walk->native;
    }
    walk->first += sizeof(u64);
    return walk->first < walk->next;
}

/* A walk that has not come to the interpreter may have stopped short of it. */
RT_INLINE bool find_interpreter(struct python_walk *walk, const struct rt_walker *walker)
{
    u64 *hint = word_at(IN_MANAGED(bases, (u32)walker->process % RT_KNOWN_PROCESSES));
    u64 found = walker->interpreter ?: walker->walk.cut ? RT_READ(*hint) : 0;
    if (!found)
        return false;
    if (RT_READ(*hint) != found)
        RT_READ(*hint) = found;
    walk->base = found & -(u64)PAGE_BYTES;
    walk->interpreter = IN_MANAGED(interpreters, (found % PAGE_BYTES - 1) % RT_INTERPRETERS);
    return true;
}

RT_INLINE u64 mark_missed(const struct rt_walker *walker, u64 stack, u64 end)
{
    *(u64 *)rt_at(end) = RT_MANAGED_FRAME | RT_KEY_MISSED << RT_MANAGED_INDEX_BITS;
    *(u64 *)rt_at(end + 8) = RT_MANAGED_ANCHOR | (walker->count - 1);
    *(u64 *)rt_at(stack + 8) += 2;
    return end + 16;
}

/* `stack` is what rt_append_user_stack() has just written, up to `end`. Returns its new end. */
u64 rt_append_python_frames(u64 scratch, u64 stack, u64 end, u64 most)
{
    const struct rt_walker *walker = rt_walker(scratch);
    struct python_walk *walk = rt_aligned(walk_offset(scratch));
    if (!walker->count)
        return end;
    if (!find_interpreter(walk, walker))
        return walker->walk.lacks_table || walker->lacks_jit ? mark_missed(walker, stack, end) : end;
    walk->scratch = scratch;
    walk->pointer = rt_thread_pointer(scratch);
    walk->state = walk->of_interpreter = walk->frame = walk->key = walk->has_loose_frames = walk->native = 0;
    walk->window_length = walk->code = walk->file = 0;
    walk->first = walk->next = end;
    walk->frames_left = most;
    walk->parts_left = PARTS_IN_FIRING;
    u64 *state = rt_loop_state(scratch);
    *state = walk_offset(scratch);
    u64 hint = IN_MANAGED(states, rt_stack_hash(walk->pointer, (u32)walker->process) >> 32 & (RT_KNOWN_THREADS - 1));
    if (walk->pointer && !take_state(walk, RT_READ(*word_at(hint)))) {
        rt_repeat(MOST_THREADS, try_thread, state);
        if (walk->frame)
            RT_READ(*word_at(hint)) = walk->state;
    }
    rt_repeat(4 * most + PARTS_IN_FIRING, take_step, state);
    if (walk->frame) {
        put_frame(walk, walk->frames_left ? RT_KEY_UNREADABLE : RT_KEY_TOO_DEEP, 0);
        put_anchor(walk, walk->activation ?: ~(u64)0);
    }
    put_anchor(walk, ~(u64)0);
    if (walk->next > end)
        rt_repeat(walker->count + 2 * most + 2, place_anchor, state);
    rt_scratch(scratch)->fault = RT_FAULT_NONE;
    *(u64 *)rt_at(stack + 8) = (walk->next - stack - 16) / 8;
    return walk->next;
}

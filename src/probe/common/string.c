/* The string subroutines. One that returns a string is given `out`, room for strsize characters and more. */
#include "probe/runtime.h"

enum { SHORT_WORDS = 4 };

u64 rt_strlen(u64 scratch, u64 string)
{
    return rt_copy_string(rt_work(scratch), string, rt_string_size());
}

/* Assigns to a string variable or member of `size` bytes, which can then tell NULL from "". */
u64 rt_string_store(u64 to, u64 string, u64 size)
{
    if (rt_copy_string(to, string, size) == 0 && size > 1)
        rt_put(to + 1, string ? 0 : RT_NULL_STRING >> 8);
    return 0;
}

/* A struct is copied, shown and compared as bytes, so a member keeps nothing of a longer string before it. */
u64 rt_string_store_member(u64 to, u64 string, u64 size)
{
    u64 length = rt_copy_string(to, string, size);
    helper_copy(rt_at(to + length), rt_bounded(size - length), rt_zeroes());
    return string ? 0 : rt_string_store(to, string, size);
}

u64 rt_string_load(u64 from)
{
    return *(uint16_t *)rt_at(from) == RT_NULL_STRING ? 0 : from;
}

/* Writes a field of a record or a key, and returns where the next one goes. */
u64 rt_string_append(u64 to, u64 string, u64 size)
{
    /* Most are short, and a word at a time is several times quicker than the helper. */
    const u64 *words = rt_at(string);
    u64 *out = rt_at(to);
    for (u64 index = 0; index < SHORT_WORDS && 8 * (index + 1) <= size; index++) {
        u64 word = words[index];
        u64 zeroes = rt_zero_bytes(word);
        out[index] = word & (((zeroes & -zeroes) >> 7) - 1);
        if (zeroes)
            return to + 8 * (index + 1);
    }
    u64 length = rt_copy_string(to, string, size);
    *(u64 *)rt_at(to + length) = 0;
    return to + (length | 7) + 1;
}

struct comparison {
    u64 first, second;
    s64 order;
};

RT_LOOP(compare, struct comparison)
{
    u8 mine = rt_get(state->first + index);
    state->order = (s64)mine - rt_get(state->second + index);
    return mine && !state->order;
}

s64 rt_strncmp(u64 scratch, u64 first, u64 second, u64 length)
{
    struct comparison *state = rt_loop_state(scratch);
    *state = (struct comparison){first, second, 0};
    rt_repeat(length, compare, state);
    return state->order;
}

u64 rt_strjoin(__attribute__((unused)) u64 scratch, u64 out, u64 first, u64 second)
{
    u64 length = rt_copy_string(out, first, rt_string_size());
    rt_copy_string(out + length, second, rt_string_size() - length);
    return out;
}

/* A negative start counts from the end, and a negative count leaves that many off the end. */
u64 rt_substr(u64 scratch, u64 out, u64 string, s64 start, s64 count)
{
    s64 length = (s64)rt_strlen(scratch, string);
    if (start < 0)
        start += length;
    s64 end = count < 0 ? length + count : start + count;
    if (start < 0)
        start = 0;
    if (end > length)
        end = length;
    rt_copy_string(out, string + start, end > start ? end - start + 1 : 1);
    return out;
}

struct search {
    u64 string, wanted;
    s64 position, last, direction, matched, found;
};

RT_LOOP(search, struct search)
{
    if (state->position < 0 || state->position > state->last)
        return false;
    u8 wanted = rt_get(state->wanted + state->matched);
    if (!wanted) {
        state->found = state->position;
        return false;
    }
    if (wanted == rt_get(state->string + state->position + state->matched)) {
        state->matched++;
    } else {
        state->matched = 0;
        state->position += state->direction;
    }
    return true;
}

s64 rt_search(u64 scratch, u64 string, u64 wanted, s64 start, s64 direction)
{
    s64 last = (s64)rt_strlen(scratch, string) - (s64)rt_strlen(scratch, wanted);
    bool is_empty = !rt_get(wanted);
    if (start < 0 && (direction > 0 || is_empty))
        start = 0;
    if (start > last && (direction < 0 || is_empty))
        start = last;
    struct search *state = rt_loop_state(scratch);
    *state = (struct search){string, wanted, start, last, direction, 0, -1};
    rt_repeat(RT_LOOP_LIMIT, search, state);
    return state->found;
}

s64 rt_index(u64 scratch, u64 string, u64 wanted, s64 start)
{
    return rt_search(scratch, string, wanted, start, 1);
}

s64 rt_rindex(u64 scratch, u64 string, u64 wanted, s64 start)
{
    return rt_search(scratch, string, wanted, start, -1);
}

RT_INLINE u64 rest_of(u64 out, u64 from)
{
    if (!from)
        return 0;
    rt_copy_string(out, from, rt_string_size());
    return out;
}

u64 rt_strstr(u64 scratch, u64 out, u64 string, u64 wanted)
{
    s64 found = rt_search(scratch, string, wanted, 0, 1);
    return rest_of(out, found < 0 ? 0 : string + found);
}

struct scan {
    u64 string, wanted, takes_last, found;
};

RT_LOOP(scan, struct scan)
{
    u8 character = rt_get(state->string + index);
    if (character == state->wanted)
        state->found = state->string + index;
    return character && (state->takes_last || !state->found);
}

/* Where the character is, or 0. */
u64 rt_find_character(u64 scratch, u64 string, u64 character, u64 takes_last)
{
    struct scan *state = rt_loop_state(scratch);
    *state = (struct scan){string, character & 0xff, takes_last, 0};
    rt_repeat(rt_string_size(), scan, state);
    return state->found;
}

u64 rt_strchr(u64 scratch, u64 out, u64 string, u64 character)
{
    return rest_of(out, rt_find_character(scratch, string, character, false));
}

u64 rt_strrchr(u64 scratch, u64 out, u64 string, u64 character)
{
    return rest_of(out, rt_find_character(scratch, string, character, true));
}

struct token {
    u64 scratch, next, delimiters, start;
};

RT_LOOP(tokenize, struct token)
{
    u8 character = rt_get(state->next);
    if (!character)
        return false;
    bool delimits = rt_find_character(state->scratch, state->delimiters, character, false);
    if (delimits && state->start)
        return false;
    if (!delimits && !state->start)
        state->start = state->next;
    state->next++;
    return true;
}

/* The string is copied, since its own room may be reused before the clause asks for the next token. */
u64 rt_strtok(u64 scratch, u64 out, u64 string, u64 delimiters)
{
    struct rt_scratch *clause = rt_scratch(scratch);
    if (string) {
        clause->tokens = scratch + RT_CONSTANT(tokens_offset);
        rt_copy_string(clause->tokens, string, rt_string_size());
    }
    if (!clause->tokens)
        return rt_fail(scratch, RT_FAULT_BAD_ADDRESS, 0);
    struct token *state = rt_outer_loop_state(scratch);
    *state = (struct token){scratch, clause->tokens, delimiters, 0};
    rt_repeat(rt_string_size(), tokenize, state);
    clause->tokens = state->next;
    if (!state->start)
        return 0;
    rt_copy_string(out, state->start, state->next - state->start + 1);
    return out;
}

struct recasing {
    u64 string, first;
};

RT_LOOP(recase, struct recasing)
{
    u8 *character = rt_at(state->string + index);
    if (*character - state->first < 26)
        *character ^= 'a' ^ 'A';
    return true;
}

RT_INLINE u64 change_case(u64 scratch, u64 out, u64 string, char first)
{
    struct recasing *state = rt_loop_state(scratch);
    *state = (struct recasing){out, first};
    rt_repeat(rt_copy_string(out, string, rt_string_size()), recase, state);
    return out;
}

u64 rt_toupper(u64 scratch, u64 out, u64 string)
{
    return change_case(scratch, out, string, 'a');
}

u64 rt_tolower(u64 scratch, u64 out, u64 string)
{
    return change_case(scratch, out, string, 'A');
}

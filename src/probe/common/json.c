/* json(text, "a.b[2]"): one value out of a JSON text. A string comes without its quotes and with its escapes as they
 * are, anything else as it is written, and NULL if it is not there. */
#include "probe/runtime.h"

RT_INLINE bool is_space(u8 character)
{
    return character == ' ' || character == '\t' || character == '\n' || character == '\r';
}

struct skipping {
    u64 next, depth, in_string;
};

RT_LOOP(skip_space, struct skipping)
{
    if (!is_space(rt_get(state->next)))
        return false;
    state->next++;
    return true;
}

u64 rt_json_space(u64 scratch, u64 text)
{
    struct skipping *state = rt_loop_state(scratch);
    state->next = text;
    rt_repeat(rt_string_size(), skip_space, state);
    return state->next;
}

RT_LOOP(skip_value, struct skipping)
{
    u8 character = rt_get(state->next);
    bool closes = character == '}' || character == ']';
    bool is_outermost = !state->in_string && !state->depth;
    if (!character || (is_outermost && (closes || character == ',' || character == ':' || is_space(character))))
        return false;
    state->next++;
    if (character == '"')
        state->in_string ^= 1;
    else if (state->in_string)
        state->next += character == '\\' && rt_get(state->next);
    else if (character == '{' || character == '[')
        state->depth++;
    else if (closes)
        state->depth--;
    return true;
}

/* The end of the value at `text`, or 0 if there is no whole one. */
u64 rt_json_value(u64 scratch, u64 text)
{
    struct skipping *state = rt_loop_state(scratch);
    *state = (struct skipping){.next = text};
    rt_repeat(rt_string_size(), skip_value, state);
    return state->depth || state->in_string || state->next == text ? 0 : state->next;
}

enum step { AT_SELECTOR, IN_INDEX, IN_NAME, AT_ELEMENT, AT_MEMBER, FOUND, MISSING };

struct walk {
    u64 scratch, text, selector, step;
    u64 name;  /* that the selector asks for; it ends where the selector now is */
    u64 count; /* of elements still to pass */
};

RT_INLINE enum step open_container(struct walk *state)
{
    if (rt_get(state->selector) == '.')
        state->selector++;
    u8 wanted = rt_get(state->selector);
    if (!wanted)
        return FOUND;
    if (rt_get(state->text++) != (wanted == '[' ? '[' : '{'))
        return MISSING;
    state->name = state->selector++;
    state->count = 0;
    return wanted == '[' ? IN_INDEX : IN_NAME;
}

RT_INLINE enum step read_index(struct walk *state)
{
    u64 character = rt_get(state->selector++);
    if (character - '0' >= 10)
        return character == ']' ? AT_ELEMENT : MISSING;
    state->count = 10 * state->count + character - '0';
    return IN_INDEX;
}

RT_INLINE enum step read_name(struct walk *state)
{
    u8 character = rt_get(state->selector);
    if (!character || character == '.' || character == '[')
        return AT_MEMBER;
    state->selector++;
    return IN_NAME;
}

/* Steps over a value and the separator after it. */
RT_INLINE bool pass(struct walk *state, u8 separator)
{
    u64 end = rt_json_value(state->scratch, rt_json_space(state->scratch, state->text));
    state->text = rt_json_space(state->scratch, end) + 1;
    return rt_get(state->text - 1) == separator;
}

RT_INLINE enum step try_member(struct walk *state)
{
    u64 key = state->text;
    u64 length = state->selector - state->name;
    if (rt_get(key) != '"' || !pass(state, ':'))
        return MISSING;
    if (rt_get(key + 1 + length) == '"' && rt_strncmp(state->scratch, key + 1, state->name, length) == 0)
        return AT_SELECTOR;
    return pass(state, ',') ? AT_MEMBER : MISSING;
}

RT_LOOP(walk, struct walk)
{
    state->text = rt_json_space(state->scratch, state->text);
    if (state->step == AT_SELECTOR)
        state->step = open_container(state);
    else if (state->step == IN_INDEX)
        state->step = read_index(state);
    else if (state->step == IN_NAME)
        state->step = read_name(state);
    else if (state->step == AT_MEMBER)
        state->step = try_member(state);
    else if (state->count-- == 0)
        state->step = AT_SELECTOR;
    else if (!pass(state, ','))
        state->step = MISSING;
    return state->step < FOUND;
}

u64 rt_json(u64 scratch, u64 out, u64 text, u64 selector)
{
    struct walk *state = rt_outer_loop_state(scratch);
    *state = (struct walk){.scratch = scratch, .text = text, .selector = selector, .step = AT_SELECTOR};
    rt_repeat(4 * rt_string_size(), walk, state);
    u64 end = state->step == FOUND ? rt_json_value(scratch, state->text) : 0;
    if (!end)
        return 0;
    u64 quotes = rt_get(state->text) == '"';
    rt_copy_string(out, state->text + quotes, rt_min(end - state->text - 2 * quotes + 1, rt_string_size()));
    return out;
}

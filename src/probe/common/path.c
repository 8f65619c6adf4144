/* basename(), dirname() and cleanpath(), which look only at the text of a path. */
#include "probe/runtime.h"

struct split {
    u64 path;
    u64 directory_end, name_start, name_end; /* of the last component, and of the one before it */
};

RT_LOOP(split, struct split)
{
    u8 character = rt_get(state->path + index);
    if (character && character != '/') {
        if (state->name_end != index || index == 0) {
            state->directory_end = state->name_end;
            state->name_start = index;
        }
        state->name_end = index + 1;
    }
    return character;
}

RT_INLINE const struct split *split_path(u64 scratch, u64 path)
{
    struct split *state = rt_loop_state(scratch);
    *state = (struct split){.path = path};
    rt_repeat(rt_string_size() - 1, split, state);
    return state;
}

/* The text from `start` to `end`; or if there is none, "/" for an absolute path and "." for any other. */
RT_INLINE u64 part_of(u64 out, u64 path, u64 start, u64 end)
{
    if (end > start) {
        rt_copy_string(out, path + start, end - start + 1);
        return out;
    }
    rt_put(out, rt_get(path) == '/' ? '/' : '.');
    return rt_finish_string(out, out + 1);
}

u64 rt_basename(u64 scratch, u64 out, u64 path)
{
    const struct split *parts = split_path(scratch, path);
    return part_of(out, path, parts->name_start, parts->name_end);
}

u64 rt_dirname(u64 scratch, u64 out, u64 path)
{
    return part_of(out, path, 0, split_path(scratch, path)->directory_end);
}

enum cleaning_mode { BETWEEN_COMPONENTS, COPYING, BACKING_UP };

struct cleaning {
    u64 next, end, mode;
    u64 root;  /* where the first component goes */
    u64 floor; /* what .. cannot remove: the root, and the .. before it in a relative path */
    u64 is_absolute;
};

RT_INLINE bool ends_component(u8 character)
{
    return !character || character == '/';
}

RT_INLINE void start_component(struct cleaning *state)
{
    bool has_dot = rt_get(state->next) == '.';
    bool is_parent = has_dot && rt_get(state->next + 1) == '.' && ends_component(rt_get(state->next + 2));
    if (rt_get(state->next) == '/' || (has_dot && ends_component(rt_get(state->next + 1)))) {
        state->next++;
    } else if (is_parent && (state->end > state->floor || state->is_absolute)) {
        state->next += 2;
        state->mode = BACKING_UP;
    } else {
        if (state->end > state->root)
            rt_put(state->end++, '/');
        if (is_parent)
            state->floor = state->end + 2;
        state->mode = COPYING;
    }
}

RT_LOOP(clean, struct cleaning)
{
    u8 character = rt_get(state->next);
    if (state->mode == BACKING_UP) {
        if (state->end <= state->floor || rt_get(--state->end) == '/')
            state->mode = BETWEEN_COMPONENTS;
    } else if (!character) {
        return false;
    } else if (state->mode == BETWEEN_COMPONENTS) {
        start_component(state);
    } else if (character == '/') {
        state->mode = BETWEEN_COMPONENTS;
    } else {
        rt_put(state->end++, character);
        state->next++;
    }
    return true;
}

u64 rt_cleanpath(u64 scratch, u64 out, u64 path)
{
    u64 is_absolute = rt_get(path) == '/';
    u64 root = out + is_absolute;
    struct cleaning *state = rt_loop_state(scratch);
    *state = (struct cleaning){rt_work(scratch), root, BETWEEN_COMPONENTS, root, root, is_absolute};
    u64 length = rt_copy_string(state->next, path, rt_string_size());
    rt_put(out, is_absolute ? '/' : '.');
    rt_repeat(4 * length + 4, clean, state);
    if (state->end == out && length)
        rt_put(state->end++, '.');
    return rt_finish_string(out, state->end);
}

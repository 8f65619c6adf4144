#include "managed/node/moves.h"

#include "managed/node/functions.h"

enum { MOST_MOVES = 8, FARTHEST_ROOT = 64 << 10 };

/* What the collector leaves behind says where the object went, and its other pointers are out of date. */
static uint64_t follow_moves(struct v8_memory *memory, uint64_t object)
{
    for (unsigned moves = 0; moves < MOST_MOVES; moves++) {
        uint64_t first = v8_field(memory, object, 0);
        if (v8_is_object(first))
            return object;
        object = first + 1;
    }
    return 0;
}

/* A function that has died may be intact, while its name's place has gone to another's. */
static bool is_function_seen(struct v8_memory *memory, uint64_t shared, const uint64_t *words)
{
    const struct v8_layout *layout = memory->layout;
    uint64_t script = v8_script_of(memory, shared);
    uint64_t fields = WORD_BYTES * layout->walk.shared_script;
    uint64_t numbers = v8_field(memory, script, (uint64_t)WORD_BYTES * V8_SCRIPT_ID) |
                       v8_field(memory, shared, fields + 2L * WORD_BYTES) >> 32;
    uint64_t scope = v8_field(memory, shared, layout->version->shared_name);
    uint64_t locals = v8_field(memory, scope, (uint64_t)WORD_BYTES * V8_SCOPE_LOCAL_COUNT) >> 32;
    uint64_t name = v8_field(memory, scope, WORD_BYTES * v8_name_index(&layout->walk, locals));
    name = v8_has_name(v8_field(memory, scope, WORD_BYTES)) ? name : 0;
    uint32_t mark = v8_field(memory, shared, fields + WORD_BYTES) ^ v8_field(memory, name, WORD_BYTES);
    return script && numbers == words[V8_WORD_NUMBERS] && mark == words[V8_WORD_SHAPE] >> 32;
}

/* The first item of a weak list is how many follow it. */
static uint64_t count_scripts(struct v8_memory *memory, uint64_t list)
{
    return (uint32_t)v8_small(memory, list, V8_ARRAY_DATA);
}

/* Gives 0 for one that has died. */
static uint64_t script_at(struct v8_memory *memory, uint64_t list, uint64_t index)
{
    uint64_t script =
        follow_moves(memory, v8_field(memory, list, V8_ARRAY_DATA + WORD_BYTES * (index + 1)) & ~(uint64_t)V8_WEAK);
    return v8_type(memory, script) == memory->layout->walk.script_type ? script : 0;
}

/* An isolate has its roots before its heap, and one of them lists its scripts. The first of those never dies. */
static uint64_t find_scripts(struct v8_memory *memory, uint64_t heap, uint64_t *known)
{
    for (uint64_t distance = *known; heap && distance <= (*known ?: FARTHEST_ROOT); distance += WORD_BYTES) {
        uint64_t list = follow_moves(memory, v8_integer(memory, heap - distance, WORD_BYTES));
        if (v8_type(memory, list) == memory->layout->told.weak_list_type && script_at(memory, list, 0)) {
            *known = distance;
            return list;
        }
    }
    return 0;
}

/* They are in the order of their numbers. */
static uint64_t find_script(struct v8_memory *memory, uint64_t list, int32_t number)
{
    for (uint64_t low = 0, high = count_scripts(memory, list); low < high;) {
        uint64_t middle = (low + high) / 2;
        uint64_t script = 0;
        uint64_t next = middle;
        while (!script && next < high && v8_spend(memory, WORD_BYTES))
            script = script_at(memory, list, next++);
        int32_t found = v8_small(memory, script, (uint64_t)WORD_BYTES * V8_SCRIPT_ID);
        if (script && found == number)
            return script;
        if (script && found < number)
            low = next;
        else
            high = middle;
    }
    return 0;
}

/* Once its old page has been freed, only lists lead to it: that of the scripts, and its script's of functions. */
uint64_t v8_find_function(struct v8_memory *memory, const uint64_t *words, uint64_t *scripts_distance)
{
    uint64_t shared = follow_moves(memory, words[V8_WORD_SHARED]);
    if (is_function_seen(memory, shared, words))
        return shared;
    uint64_t scripts = find_scripts(memory, words[V8_WORD_HEAP], scripts_distance);
    uint64_t script = find_script(memory, scripts, (int32_t)(words[V8_WORD_NUMBERS] >> 32));
    uint64_t list = v8_field(memory, script, V8_SCRIPT_FUNCTIONS);
    shared = follow_moves(memory, v8_item(memory, list, (uint32_t)words[V8_WORD_NUMBERS]));
    return is_function_seen(memory, shared, words) ? shared : 0;
}

#include "managed/node/functions.h"

#include "base/order.h"
#include "base/text.h"
#include "machine/stack_frame.h"

#include <ctype.h>
#include <stdlib.h>

enum { LONGEST_NAME = 512, LONGEST_FILE = 4096, MOST_LINES = 1 << 20, SCRIPT_COST = 64, PIECE = 4096 };
enum { LINE_SEPARATOR = 0x2028, PARAGRAPH_SEPARATOR = 0x2029 };
enum { SAVES_CLASS = 1 << 10, HAS_INFERRED_NAME = 1 << 14 }; /* flags of a scope */
enum { POSITION_SHIFT = 1, POSITION_BITS = 30, INLINING_BITS = 16 };

struct line_end {
    uint64_t position;
};

struct script_lines {
    VECTOR_OF(struct line_end);
    uint64_t read; /* how much of the text has been */
};

static int64_t read_zigzag(struct cursor *cursor)
{
    uint64_t number = cursor_leb128(cursor);
    return (int64_t)(number >> 1 ^ -(number & 1));
}

/* Each entry is two differences. The first is complemented unless a statement starts there. */
uint64_t v8_source_entry_at(struct cursor table, int64_t offset)
{
    uint64_t entry = 0;
    for (int64_t reached = -1; table.left;) {
        int32_t step = (int32_t)read_zigzag(&table);
        reached += step < 0 ? ~step : step;
        if (reached > offset)
            break;
        entry += (uint64_t)read_zigzag(&table);
    }
    return table.failed ? 0 : entry;
}

/* The lowest bit marks a position in V8's own source. */
int64_t v8_entry_position(uint64_t entry)
{
    return entry & 1 ? V8_NO_POSITION : (int64_t)(entry >> POSITION_SHIFT & ((1 << POSITION_BITS) - 1)) - 1;
}

int64_t v8_entry_inlining(uint64_t entry)
{
    return (int64_t)(entry >> (POSITION_SHIFT + POSITION_BITS) & ((1 << INLINING_BITS) - 1)) - 1;
}

uint64_t v8_script_of(struct v8_memory *memory, uint64_t shared)
{
    const struct v8_walk_layout *layout = &memory->layout->walk;
    if (v8_type(memory, shared) != layout->shared_type)
        return 0;
    uint64_t script = v8_field(memory, shared, WORD_BYTES * layout->shared_script);
    if (v8_type(memory, script) == layout->debug_type)
        script = v8_field(memory, script, (uint64_t)WORD_BYTES * V8_DEBUG_SCRIPT);
    return v8_type(memory, script) == layout->script_type ? script : 0;
}

uint64_t v8_bytecode_of(struct v8_memory *memory, uint64_t shared)
{
    const struct v8_layout *layout = memory->layout;
    uint64_t data = v8_field(memory, shared, V8_SHARED_DATA);
    if (v8_type(memory, data) == layout->told.code_type)
        data = v8_field(memory, data, layout->version->code_data);
    if (v8_type(memory, data) == layout->told.interpreter_data_type)
        data = v8_field(memory, data, WORD_BYTES);
    return v8_type(memory, data) == layout->walk.bytecode_type ? data : 0;
}

int64_t v8_position_in_bytecode(struct v8_memory *memory, uint64_t bytecode, int64_t offset)
{
    if (offset < -1 || offset >= v8_small(memory, bytecode, V8_ARRAY_LENGTH))
        return V8_NO_POSITION;
    uint64_t table = v8_field(memory, bytecode, memory->layout->version->bytecode_positions);
    return v8_entry_position(v8_source_entry_at(v8_bytes(memory, table), offset));
}

/* After the names of a scope's variables and a word about each come, if its flags say so, the function's name and a
 * word about that, and the name that was inferred. The last two say where the function is in its script. */
static const char *read_scope(struct v8_memory *memory, uint64_t shared, int64_t *start, int64_t *end)
{
    const struct v8_version *version = memory->layout->version;
    uint64_t scope = v8_field(memory, shared, version->shared_name);
    *start = V8_NO_POSITION;
    if (v8_type(memory, scope) != memory->layout->told.scope_type)
        return scope ? v8_string(memory, scope, LONGEST_NAME) : "";
    uint64_t flags = v8_integer(memory, scope - 1 + version->scope_flags, sizeof(uint32_t));
    uint64_t count = (uint32_t)v8_small(memory, scope, (uint64_t)WORD_BYTES * V8_SCOPE_LOCAL_COUNT);
    uint64_t next = WORD_BYTES * (v8_name_index(&memory->layout->walk, count) + !!(flags & SAVES_CLASS));
    uint64_t name = flags & V8_HAS_NAME ? v8_field(memory, scope, next) : 0;
    next += flags & V8_HAS_NAME ? 2 * WORD_BYTES : 0;
    if (flags & HAS_INFERRED_NAME && !v8_string_length(memory, name))
        name = v8_field(memory, scope, next);
    next += flags & HAS_INFERRED_NAME ? WORD_BYTES : 0;
    *start = v8_small(memory, scope, version->scope_start ?: next);
    *end = v8_small(memory, scope, (version->scope_start ?: next) + WORD_BYTES);
    return name && v8_type(memory, name) != memory->layout->told.oddball_type ? v8_string(memory, name, LONGEST_NAME)
                                                                              : "";
}

const char *v8_function_name(struct v8_memory *memory, uint64_t shared)
{
    return v8_type(memory, shared) == memory->layout->walk.shared_type
               ? read_scope(memory, shared, &(int64_t){0}, &(int64_t){0})
               : NULL;
}

/* One character more is read, to see whether a line feed follows a carriage return. */
static bool read_more(struct v8_memory *memory, struct v8_lines *lines, uint64_t source, struct script_lines *script)
{
    uint16_t text[PIECE + 1] = {0};
    uint64_t left = v8_string_length(memory, source) - script->read;
    uint64_t count = smaller(left, PIECE);
    if (!count || script->count > MOST_LINES ||
        !v8_string_read(memory, source, script->read, smaller(left, PIECE + 1), text))
        return false;
    for (uint64_t index = 0; index < count; index++) {
        uint16_t each = text[index];
        if (each == '\n' || each == LINE_SEPARATOR || each == PARAGRAPH_SEPARATOR ||
            (each == '\r' && text[index + 1] != '\n')) {
            VECTOR_PUSH(&lines->arena, script, (struct line_end){script->read + index});
            lines->count++;
        }
    }
    script->read += count;
    return true;
}

static int line_at(struct v8_memory *memory, struct v8_lines *lines, uint64_t script, int64_t position)
{
    uint64_t source = v8_field(memory, script, V8_SCRIPT_SOURCE);
    const uint64_t key[] = {source, v8_string_length(memory, source),
                            v8_field(memory, script, (uint64_t)WORD_BYTES * V8_SCRIPT_ID)};
    if (position < 0 || !key[1] || (uint64_t)position > key[1])
        return 0;
    if (lines->count > MOST_LINES) {
        arena_free(&lines->arena);
        *lines = (struct v8_lines){0};
    }
    void **slot = table_slot(&lines->scripts, &lines->arena, key, sizeof key);
    lines->count += *slot ? 0 : SCRIPT_COST;
    struct script_lines *known = *slot = *slot ?: ARENA_NEW(&lines->arena, struct script_lines);
    while (known->read < (uint64_t)position)
        if (!read_more(memory, lines, source, known))
            return 0;
    int64_t before = position ? (int64_t)COUNT_UP_TO(known->items, known->count, position, position - 1) : 0;
    int64_t line = v8_small(memory, script, V8_SCRIPT_FIRST_LINE) + before + 1;
    return line > 0 && line <= INT32_MAX ? (int)line : 0;
}

/* An ES module is known by its URL. */
void v8_set_file(struct arena *arena, const char *name, struct managed_frame *frame)
{
    frame->file = name && *name ? name : NULL;
    frame->is_library = !frame->file || string_starts_with(name, "node:");
    if (!frame->file || !string_starts_with(name, "file:///"))
        return;
    char *path = arena_string(arena, name + strlen("file://"));
    frame->file = path;
    for (const char *from = path; (*path = *from++); path++) {
        if (*path == '%' && isxdigit((uint8_t)from[0]) && isxdigit((uint8_t)from[1])) {
            *path = (char)strtol((char[]){from[0], from[1], 0}, NULL, 16);
            from += 2;
        }
    }
}

bool v8_add_frame(struct v8_memory *memory, struct v8_lines *lines, uint64_t shared, int64_t position,
                  struct managed_frames *out)
{
    struct arena *arena = &memory->snapshot->arena;
    uint64_t script = v8_script_of(memory, shared);
    int64_t start = V8_NO_POSITION;
    int64_t end = V8_NO_POSITION;
    const char *name = script ? read_scope(memory, shared, &start, &end) : NULL;
    if (!name)
        return false;
    position = position < start || position > end ? V8_NO_POSITION : position; /* it is of other code, then */
    struct managed_frame frame = {*name ? name : "<anonymous>", .line = line_at(memory, lines, script, position),
                                  .first_line = line_at(memory, lines, script, start)};
    uint64_t file = v8_field(memory, script, V8_SCRIPT_URL);
    file = v8_string_length(memory, file) ? file : v8_field(memory, script, V8_SCRIPT_NAME);
    const char *path = v8_string(memory, file, LONGEST_FILE);
    if (!path && v8_type(memory, file) != memory->layout->told.oddball_type)
        return false;
    v8_set_file(arena, path ?: "<eval>", &frame);
    if (frame.file && string_starts_with(frame.file, "wasm://")) /* an export's wrapper, which is named by a number */
        frame = (struct managed_frame){"[stub]", .is_library = true};
    managed_frames_add(arena, out, frame);
    return true;
}

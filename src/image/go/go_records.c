#include "image/go/go_records.h"

#include "base/text.h"

enum { VALUES_OF_INLINING = 2, DATA_OF_INLINED_CALLS = 3 };
enum { VALUES_OF_MAP_NUMBERS = 1, DATA_OF_ARGUMENT_MAPS = 0, DATA_OF_LOCAL_MAPS = 1, DATA_OF_STACK_OBJECTS = 2 };

static uint32_t next_word(struct cursor *cursor)
{
    return cursor_integer(cursor, sizeof(uint32_t));
}

static uint32_t word_or(struct cursor list, uint32_t count, uint32_t index, uint32_t otherwise)
{
    list = go_cursor_at(list, index * sizeof(uint32_t));
    return index < count ? next_word(&list) : otherwise;
}

bool go_record_read(const struct go_table *table, uint32_t offset, struct go_record *out)
{
    struct cursor cursor = go_cursor_at(table->records, offset);
    next_word(&cursor); /* the entry */
    out->name = next_word(&cursor);
    out->argument_bytes = (int32_t)next_word(&cursor);
    next_word(&cursor); /* where it runs deferred calls */
    out->deltas = next_word(&cursor);
    out->files = next_word(&cursor);
    out->lines = next_word(&cursor);
    uint32_t value_tables = next_word(&cursor);
    out->unit = next_word(&cursor);
    out->first_line = table->module.layout == GO_LAYOUT_1_18 ? 0 : (int32_t)next_word(&cursor);
    out->id = cursor_integer(&cursor, 1);
    out->flags = cursor_integer(&cursor, 1);
    cursor_take(&cursor, 1);
    uint32_t data_tables = cursor_integer(&cursor, 1);
    out->inlining = word_or(cursor, value_tables, VALUES_OF_INLINING, 0);
    out->map_numbers = word_or(cursor, value_tables, VALUES_OF_MAP_NUMBERS, 0);
    cursor_take(&cursor, value_tables * sizeof(uint32_t));
    out->inlined_calls = word_or(cursor, data_tables, DATA_OF_INLINED_CALLS, UINT32_MAX);
    out->argument_maps = word_or(cursor, data_tables, DATA_OF_ARGUMENT_MAPS, UINT32_MAX);
    out->local_maps = word_or(cursor, data_tables, DATA_OF_LOCAL_MAPS, UINT32_MAX);
    out->stack_objects = word_or(cursor, data_tables, DATA_OF_STACK_OBJECTS, UINT32_MAX);
    cursor_take(&cursor, data_tables * sizeof(uint32_t));
    return !cursor.failed && out->name < table->names.left;
}

struct go_record go_record_of(const struct go_function *function)
{
    struct go_record record;
    go_record_read(function->table, function->record, &record);
    return record;
}

/* The brackets in the name of a function that compares arrays are no type arguments. */
static const char *type_arguments(const char *name)
{
    return string_starts_with(name, "type:") || string_starts_with(name, "type..") ? NULL : strchr(name, '[');
}

const char *go_name_make(const struct go_table *table, uint32_t offset, bool is_wrapper)
{
    struct go_names *known = table->known;
    if (offset >= table->names.left || !known->bytes_left)
        return "";
    const char *name = (const char *)table->names.next + offset;
    known->bytes_left -= smaller(known->bytes_left, strlen(name));
    const char *open = type_arguments(name);
    const char *close = open ? strrchr(open, ']') : NULL;
    if (!close)
        return name;
    return arena_format(known->arena, "%.*s[...]%s%s", (int)(open - name), name, close + 1,
                        is_wrapper ? GO_WRAPPER_SUFFIX : "");
}

struct go_values go_values_start(const struct go_function *function, uint32_t offset)
{
    struct cursor cursor = offset ? go_cursor_at(function->table->values, offset) : (struct cursor){.failed = true};
    return (struct go_values){{function->entry, function->entry}, -1, cursor, function->end};
}

/* Each step is a change of value, with its sign in the lowest bit, and a length. Only the first change can be 0. */
bool go_values_next(struct go_values *values)
{
    bool is_first = values->range.start == values->range.end;
    uint32_t change = cursor_leb128(&values->cursor);
    uint32_t length = change || is_first ? cursor_leb128(&values->cursor) : 0;
    if (!length || values->range.end >= values->limit) {
        values->cursor = (struct cursor){.failed = true};
        return false;
    }
    values->value = (int32_t)((uint32_t)values->value + (change & 1 ? ~(change >> 1) : change >> 1));
    values->range = (struct code_range){values->range.end, smaller(values->range.end + length, values->limit)};
    return true;
}

int32_t go_values_seek(struct go_values *values, uint64_t address)
{
    while (address >= values->range.end)
        if (!go_values_next(values))
            return -1;
    return address >= values->range.start ? values->value : -1;
}

/* Decodes the fields of records and keys. */
#include "consume/event.h"

enum { WORD = sizeof(uint64_t) };

static void read_string(struct value *value, struct cursor *cursor)
{
    size_t room = smaller(value->field->size, cursor->left);
    value->length = room ? strnlen((const char *)cursor->next, room) : 0;
    value->bytes = cursor_take(cursor, value->length < room ? align_up(value->length + 1, WORD) : SIZE_MAX);
}

static void read_process(struct value *value, struct cursor *cursor)
{
    uint64_t word = cursor_integer(cursor, WORD);
    value->process = (pid_t)word;
    value->mappings = word >> 32;
}

static void read_stack(struct value *value, struct cursor *cursor)
{
    value->length = cursor_integer(cursor, WORD);
    value->bytes = cursor_take(cursor, value->length <= cursor->left / WORD ? value->length * WORD : SIZE_MAX);
}

struct value value_read(const struct field *field, struct cursor *cursor)
{
    struct value value = {.field = field};
    switch (field->kind) {
    case FIELD_USER_SYMBOL:
    case FIELD_USER_MODULE:
    case FIELD_USER_ADDRESS:
        read_process(&value, cursor);
        value.integer = cursor_integer(cursor, WORD);
        value.place = cursor_integer(cursor, WORD);
        break;
    case FIELD_INTEGER:
    case FIELD_SYMBOL:
    case FIELD_MODULE:
        value.integer = cursor_integer(cursor, WORD);
        break;
    case FIELD_STRING:
        read_string(&value, cursor);
        break;
    case FIELD_BYTES:
        value.length = field->size;
        value.bytes = cursor_take(cursor, align_up(field->size, WORD));
        break;
    case FIELD_USER_STACK:
        read_process(&value, cursor);
        read_stack(&value, cursor);
        break;
    case FIELD_STACK:
        read_stack(&value, cursor);
        break;
    }
    if (cursor->failed) {
        value.bytes = (const uint8_t *)"";
        value.length = 0;
    }
    return value;
}

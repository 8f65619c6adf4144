#include "tools/kernel/debug/print_value.h"

#include "output/escape.h"
#include "output/text/typed.h"

#include <inttypes.h>

enum { SHOWN_STRING_SIZE = 256, SMALLEST_IN_HEXADECIMAL = 10 };

static void add_string(struct text *text, const struct text *string)
{
    text_add(text, "\"");
    escape_as_source(text, text_string(string), string->length, '"');
    text_add(text, "\"");
}

/* Nothing is added if the pointer leads nowhere. */
static void add_pointed_string(const struct moment *moment, const struct node *node, struct text *text)
{
    const struct node conversion = {NODE_CONVERT, .type = &(struct type){TYPE_STRING}, .string_size = SHOWN_STRING_SIZE,
                                    .left = (struct node *)node};
    struct evaluated string;
    struct error *error = evaluate(moment, &conversion, &string);
    if (!error && string.number) {
        text_add(text, " ");
        add_string(text, &string.bytes);
    }
    error_free(error);
    text_free(&string.bytes);
}

static void add_value(const struct moment *moment, const struct node *node, const struct evaluated *value)
{
    struct printer *printer = &moment->view->printer;
    const struct type *type = node->type;
    if (type_kind(type) == TYPE_STRING) {
        if (value->number)
            add_string(&printer->text, &value->bytes);
        text_add(&printer->text, value->number ? "\n" : "NULL\n");
        return;
    }
    if (value->address && !type_is_scalar(type))
        text_format(&printer->text, "0x%" PRIx64 " = ", value->address);
    render_value(printer, type, (const uint8_t *)text_string(&value->bytes));
    text_truncate(&printer->text, printer->text.length - 1);
    if (type_is_integer(type) && type_size(type) <= sizeof(uint64_t) && value->number >= SMALLEST_IN_HEXADECIMAL)
        text_format(&printer->text, " (0x%" PRIx64 ")", value->number & UINT64_MAX >> (64 - 8 * type_size(type)));
    else if (type_kind(type) == TYPE_POINTER && type_is_text(type))
        add_pointed_string(moment, node, &printer->text);
    text_add(&printer->text, "\n");
}

struct error *print_value(const struct moment *moment, const struct node *node)
{
    struct evaluated value;
    struct error *error = evaluate(moment, node, &value);
    if (!error)
        add_value(moment, node, &value);
    text_free(&value.bytes);
    return error;
}

#include "output/text/values.h"

#include <float.h>
#include <stdio.h>
#include <stdlib.h>

enum { TRACED_STRING_WIDTH = 33, NAME_WIDTH = 50, BYTES_PER_LINE = 16 };

static bool is_printable(uint8_t byte)
{
    return byte >= ' ' && byte <= '~';
}

static void render_memory_line(struct printer *printer, size_t offset, const uint8_t *bytes, size_t length)
{
    text_format(&printer->text, "%10zx:", offset);
    for (size_t index = 0; index < length; index++) {
        char cell[] = " 00";
        digits_of(bytes[index], 'x', cell + strlen(cell));
        text_add(&printer->text, cell);
    }
    text_repeat(&printer->text, ' ', 3 * (BYTES_PER_LINE - length) + 2);
    for (size_t index = 0; index < length; index++)
        text_append(&printer->text, is_printable(bytes[index]) ? (const char *)&bytes[index] : ".", 1);
    text_add(&printer->text, "\n");
}

void render_memory(struct printer *printer, const uint8_t *bytes, size_t length)
{
    if (length)
        text_add(&printer->text, "\n             0  1  2  3  4  5  6  7  8  9  a  b  c  d  e  f  0123456789abcdef\n");
    for (size_t offset = 0; offset < length; offset += BYTES_PER_LINE)
        render_memory_line(printer, offset, bytes + offset, smaller(length - offset, BYTES_PER_LINE));
}

void render_text(struct printer *printer, const struct value *value, size_t most)
{
    if (!field_is_symbol(value->field)) {
        size_t length = smaller(value->length, most);
        if (value->field->kind != FIELD_STRING)
            length = strnlen((const char *)value->bytes, length);
        printer_add_untrusted(printer, value->bytes, length);
        return;
    }
    SCOPED(text_free) struct text name = {0};
    name_value(&printer->namer, value, &name);
    printer_add_untrusted(printer, name.bytes, smaller(name.length, most));
}

void render_address(struct printer *printer, pid_t process, uint64_t address)
{
    SCOPED(text_free) struct text name = {0};
    name_address(&printer->namer, process, address, &name);
    printer_add_untrusted(printer, name.bytes, name.length);
}

void render_stack(struct printer *printer, const struct value *stack, size_t indent, int width)
{
    text_add(&printer->text, "\n");
    SCOPED(arena_free) struct arena arena = {0};
    struct strings frames = name_stack(&printer->namer, stack, &arena);
    VECTOR_EACH(frame, &frames) {
        text_repeat(&printer->text, ' ', indent);
        size_t start = printer->text.length;
        printer_add_untrusted(printer, *frame, strlen(*frame));
        printer_align(printer, start, width);
        text_add(&printer->text, "\n");
    }
}

static void render_text_column(struct printer *printer, const struct value *value, int width)
{
    text_add(&printer->text, "  ");
    size_t start = printer->text.length;
    render_text(printer, value, SIZE_MAX);
    printer_align(printer, start, -width);
}

/* `widths` are for integers of 1, 2, 4 and 8 bytes. */
static int width_by_size(const struct type *type, const int widths[4])
{
    uint64_t size = type_size(type);
    return widths[(size > 1) + (size > 2) + (size > 4)];
}

static void render_float_column(struct printer *printer, const struct value *value, int width)
{
    SCOPED(text_free) struct text number = {0};
    float_format(value, &number);
    text_format(&printer->text, "%s%*s", width ? " " : "", width, text_string(&number));
}

void render_trace(struct printer *printer, const struct value *value)
{
    static const int widths[] = {3, 5, 10, 19};
    const struct field *field = value->field;
    bool quiet = printer->options->quiet;
    if (field->kind == FIELD_INTEGER) {
        text_repeat(&printer->text, ' ', !quiet);
        printer_add_decimal(printer, value->integer, type_is_signed(field->type),
                            quiet ? 0 : width_by_size(field->type, widths));
    } else if (field_is_stack(value->field)) {
        render_stack(printer, value, printer->options->stackindent, 0);
    } else if (value_is_float(value)) {
        render_float_column(printer, value, quiet ? 0 : widths[3]);
    } else if (field->kind == FIELD_BYTES) {
        render_memory(printer, value->bytes, value->length);
    } else if (field_is_symbol(field)) {
        render_text_column(printer, value, NAME_WIDTH);
    } else if (printer->options->rawbytes) {
        render_memory(printer, value->bytes, value->length + 1);
    } else if (quiet) {
        render_text(printer, value, SIZE_MAX);
    } else {
        render_text_column(printer, value, TRACED_STRING_WIDTH);
    }
}

/* DTrace shows keys that are narrower than an int without a sign. */
static void render_integer_key(struct printer *printer, const struct value *value, int width)
{
    uint64_t size = type_size(value->field->type);
    uint64_t mask = size < sizeof(int) ? (UINT64_C(1) << 8 * size) - 1 : UINT64_MAX;
    printer_add_decimal(printer, value->integer & mask, type_is_signed(value->field->type), width);
}

static bool is_binary(const struct value *value)
{
    return value->field->kind == FIELD_BYTES && !type_is_text(value->field->type);
}

void render_key(struct printer *printer, const struct value *value)
{
    static const int widths[] = {3, 5, 8, 16};
    const struct field *field = value->field;
    if (field->kind == FIELD_INTEGER) {
        text_add(&printer->text, " ");
        render_integer_key(printer, value, width_by_size(field->type, widths));
    } else if (field_is_stack(value->field)) {
        render_stack(printer, value, printer->options->stackindent, 0);
    } else if (value_is_float(value)) {
        render_float_column(printer, value, widths[3]);
    } else if (is_binary(value) || (printer->options->rawbytes && type_is_text(field->type))) {
        render_memory(printer, value->bytes, value->length + (field->kind == FIELD_STRING));
    } else {
        render_text_column(printer, value, NAME_WIDTH);
    }
}

void render_bare_key(struct printer *printer, const struct value *value)
{
    if (value->field->kind == FIELD_INTEGER) {
        render_integer_key(printer, value, 0);
    } else if (field_is_stack(value->field)) {
        SCOPED(arena_free) struct arena arena = {0};
        struct strings frames = name_stack(&printer->namer, value, &arena);
        VECTOR_EACH(frame, &frames) {
            text_add(&printer->text, frame > frames.items ? " < " : "");
            printer_add_untrusted(printer, *frame, strlen(*frame));
        }
    } else if (value_is_float(value)) {
        float_format(value, &printer->text);
    } else if (is_binary(value)) {
        for (size_t index = 0; index < value->length; index++)
            text_format(&printer->text, "%02x", value->bytes[index]);
    } else {
        render_text(printer, value, SIZE_MAX);
    }
}

long double float_from_bytes(const uint8_t *bytes, size_t size)
{
    union {
        float narrow;
        double plain;
        long double wide;
    } number = {.wide = 0};
    memcpy(&number, bytes, smaller(size, sizeof number));
    if (size == sizeof(float))
        return number.narrow;
    return size == sizeof(double) ? number.plain : number.wide;
}

bool value_is_float(const struct value *value)
{
    return value->field->kind == FIELD_BYTES && type_kind(value->field->type) == TYPE_FLOAT;
}

void float_format(const struct value *value, struct text *out)
{
    long double number = float_from_bytes(value->bytes, value->length);
    char text[64];
    for (int digits = FLT_DIG; digits <= LDBL_DECIMAL_DIG; digits++) {
        snprintf(text, sizeof text, "%.*Lg", digits, number);
        long double again = value->length == sizeof(float)    ? strtof(text, NULL)
                            : value->length == sizeof(double) ? strtod(text, NULL)
                                                              : strtold(text, NULL);
        if (again == number)
            break;
    }
    text_add(out, text);
}

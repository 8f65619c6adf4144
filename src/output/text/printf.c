/* Every record of a busy script comes through here, so integers and strings are converted without stdio. */
#include "output/text/printf.h"

#include "base/clock.h"
#include "base/utf8.h"
#include "lang/parsed_format.h"
#include "output/escape.h"
#include "output/text/histogram.h"
#include "output/text/values.h"
#include "probe/buckets.h"

#include <langinfo.h>
#include <locale.h>
#include <netdb.h>
#include <stdio.h>

/* The locale's, for the ' flag. It is loaded only if a script asks. */
static const char *thousands_separator(void)
{
    static bool is_loaded;
    static locale_t locale;
    if (!is_loaded)
        locale = newlocale(LC_NUMERIC_MASK, "", (locale_t)0);
    is_loaded = true;
    return locale ? nl_langinfo_l(THOUSEP, locale) : "";
}

static void add_grouped(struct text *text, const char *digits, size_t count, const char *separator)
{
    for (size_t index = 0; index < count; index++) {
        if (index && (count - index) % 3 == 0)
            text_add(text, separator);
        text_append(text, &digits[index], 1);
    }
}

/* The sign or the 0x that goes before the digits. */
static const char *integer_prefix(const struct conversion *conversion, uint64_t size, bool is_negative)
{
    char letter = conversion->letter;
    if (letter == 'd' || letter == 'i') {
        if (is_negative || conversion->plus)
            return is_negative ? "-" : "+";
        return conversion->space ? " " : "";
    }
    if (!conversion->alternate || !size || letter == 'o' || letter == 'u')
        return "";
    return letter == 'X' ? "0X" : "0x";
}

/* Without a size prefix the argument's own type decides its width, and whether %d shows a sign. With one, C does. */
static uint64_t integer_magnitude(const struct conversion *conversion, const struct value *value, bool *is_negative)
{
    const struct type *type = type_resolve(value->field->type);
    uint64_t size = conversion->size ? conversion->size : type->size;
    unsigned unused = size && size < sizeof(uint64_t) ? 64 - 8 * size : 0;
    uint64_t bits = value->integer << unused;
    bool is_signed = (conversion->letter == 'd' || conversion->letter == 'i') && (conversion->size || type->is_signed);
    *is_negative = is_signed && (int64_t)bits < 0;
    return (*is_negative ? -bits : bits) >> unused;
}

static void add_integer(struct printer *printer, const struct conversion *conversion, const struct value *value)
{
    bool is_negative = false;
    uint64_t number = integer_magnitude(conversion, value, &is_negative);
    char letter = (char)(conversion->letter == 'p' ? 'x' : conversion->letter);
    char room[MOST_DIGITS];
    char *end = room + sizeof room;
    const char *digits = number || conversion->precision != 0 ? digits_of(number, letter, end) : end;
    int count = (int)(end - digits);

    const char *prefix = integer_prefix(conversion, number, is_negative);
    const char *separator = conversion->grouped && strchr("diu", letter) ? thousands_separator() : "";
    int zeroes = conversion->precision - count;
    if (conversion->zeroes && !conversion->left && conversion->precision < 0)
        zeroes = conversion->width - count - (int)strlen(prefix) - (count - 1) / 3 * (int)strlen(separator);
    if (letter == 'o' && conversion->alternate && zeroes < 1 && (number || !count))
        zeroes = 1;

    if (prefix[0])
        text_add(&printer->text, prefix);
    if (zeroes > 0)
        text_repeat(&printer->text, '0', zeroes);
    if (separator[0])
        add_grouped(&printer->text, digits, count, separator);
    else
        text_append(&printer->text, digits, count);
}

static void add_wide_character(struct printer *printer, uint32_t character)
{
    SCOPED(text_free) struct text encoded = {0};
    utf8_encode(&encoded, character);
    printer_add_untrusted(printer, encoded.bytes, encoded.length);
}

static void add_character(struct printer *printer, const struct conversion *conversion, const struct value *value)
{
    uint8_t byte = value->integer;
    if (conversion->letter == 'C')
        escape_as_source(&printer->text, &byte, 1, '\\');
    else if (conversion->size >= sizeof(uint32_t))
        add_wide_character(printer, value->integer);
    else
        printer_add_untrusted(printer, &byte, 1);
}

/* In DTrace, unlike C, a precision of 0 does not cut text short. */
static size_t most_text(const struct conversion *conversion)
{
    return conversion->precision > 0 ? (size_t)conversion->precision : SIZE_MAX;
}

static void add_string(struct printer *printer, const struct conversion *conversion, const struct value *value)
{
    size_t most = most_text(conversion);
    if (conversion->letter != 'S') {
        render_text(printer, value, most);
        return;
    }
    struct printer raw = {.options = printer->options, .namer = printer->namer};
    render_text(&raw, value, most);
    escape_as_source(&printer->text, raw.text.bytes, raw.text.length, '"');
    text_free(&raw.text);
}

static void add_wide_string(struct printer *printer, const struct conversion *conversion, const struct value *value)
{
    struct cursor cursor = cursor_over(value->bytes, value->length);
    for (size_t count = 0; count < most_text(conversion); count++) {
        uint32_t character = cursor_integer(&cursor, sizeof character);
        if (!character)
            break;
        add_wide_character(printer, character);
    }
}

static void add_float(struct printer *printer, const struct conversion *conversion, const struct value *value)
{
    char format[sizeof "%+ #0*.*Lf"];
    snprintf(format, sizeof format, "%%%s%s%s%s*.*L%c", conversion->plus ? "+" : "", conversion->space ? " " : "",
             conversion->alternate ? "#" : "", conversion->zeroes ? "0" : "", conversion->letter);
    text_format(&printer->text, format, conversion->left ? 0 : conversion->width, conversion->precision,
                float_from_bytes(value->bytes, value->length));
}

static void add_time(struct printer *printer, const struct conversion *conversion, const struct value *value)
{
    time_t seconds = (int64_t)value->integer / (int64_t)SECOND;
    struct tm parts = {0};
    localtime_r(&seconds, &parts);
    char words[128];
    const char *format = conversion->letter == 'Y' ? "%Y %b %e %H:%M:%S" : "%a, %d %b %Y %H:%M:%S %Z";
    size_t length = strftime(words, sizeof words, format, &parts);
    text_append(&printer->text, words, smaller(length, most_text(conversion)));
}

static void add_port(struct printer *printer, const struct conversion *conversion, const struct value *value)
{
    uint16_t port = value->integer;
    const struct servent *service = getservbyport(htons(port), NULL);
    if (service)
        printer_add_untrusted(printer, service->s_name, strnlen(service->s_name, most_text(conversion)));
    else
        text_format(&printer->text, "%u", port);
}

static void add_address(struct printer *printer, const struct conversion *conversion, const struct value *value)
{
    if (value->field->kind != FIELD_INTEGER)
        render_text(printer, value, most_text(conversion));
    else
        render_address(printer, conversion->letter == 'a' ? NAMER_KERNEL : NAMER_TARGET, value->integer);
}

/* The width of %-20k is the indentation; that of %20k aligns each frame on the right. */
static void add_stack(struct printer *printer, const struct conversion *conversion, const struct value *value)
{
    if (conversion->left)
        render_stack(printer, value, conversion->width, 0);
    else
        render_stack(printer, value, conversion->width ? 0 : printer->options->stackindent, conversion->width);
}

static void add_value(struct printer *printer, const struct conversion *conversion, const struct value *value)
{
    static void (*const adders[])(struct printer *, const struct conversion *, const struct value *) = {
        [CONVERSION_INTEGER] = add_integer, [CONVERSION_CHARACTER] = add_character,
        [CONVERSION_STRING] = add_string,   [CONVERSION_WIDE_STRING] = add_wide_string,
        [CONVERSION_FLOAT] = add_float,     [CONVERSION_TIME] = add_time,
        [CONVERSION_ADDRESS] = add_address, [CONVERSION_STACK] = add_stack,
        [CONVERSION_PORT] = add_port,
    };
    size_t start = printer->text.length;
    if (value_is_overflow(value))
        text_add(&printer->text, OVERFLOW_LABEL);
    else
        adders[conversion->kind](printer, conversion, value);
    if (conversion->width && conversion->kind != CONVERSION_STACK)
        printer_align(printer, start, conversion->left ? -conversion->width : conversion->width);
}

static void add_cell(struct printer *printer, const struct conversion *conversion,
                     const struct aggregate_column *column, const struct tally *tally)
{
    static const struct field field = {.kind = FIELD_INTEGER, .type = &type_long};
    if (aggregation_is_histogram(column->aggregation)) {
        render_histogram(printer, column, tally);
        return;
    }
    int64_t result = tally_result(tally, column->aggregation->function) / column->divisor;
    add_value(printer, conversion, &(struct value){.field = &field, .integer = result});
}

/* The conversion itself, or if it has a *, a copy in `room` with the arguments that it takes filled in. */
static const struct conversion *settle(const struct conversion *conversion, const struct value **arguments,
                                       struct conversion *room)
{
    if (!conversion->takes_width && !conversion->takes_precision)
        return conversion;
    *room = *conversion;
    if (conversion->takes_width) {
        int64_t width = (int64_t)(*arguments)++->integer;
        room->left |= width < 0;
        room->width = (int)smaller(bucket_magnitude(width), CONVERSION_WIDTH_LIMIT);
    }
    if (conversion->takes_precision) {
        int64_t precision = (int64_t)(*arguments)++->integer;
        room->precision = precision < 0 ? -1 : (int)smaller(precision, CONVERSION_WIDTH_LIMIT);
    }
    return room;
}

void render_printf(struct printer *printer, const struct format *format, const struct value *arguments)
{
    VECTOR_EACH(conversion, format) {
        text_append(&printer->text, conversion->text, conversion->text_length);
        if (conversion->kind == CONVERSION_NONE)
            break;
        struct conversion room;
        const struct conversion *settled = settle(conversion, &arguments, &room);
        add_value(printer, settled, arguments++);
    }
}

static void render_row(struct printer *printer, const struct format *format, const struct aggregate_table *table,
                       const struct aggregate_row *row)
{
    const struct value *keys = row->keys;
    size_t column = 0;
    VECTOR_EACH(conversion, format) {
        text_append(&printer->text, conversion->text, conversion->text_length);
        if (conversion->kind == CONVERSION_NONE)
            break;
        struct conversion room;
        const struct conversion *settled = settle(conversion, &keys, &room);
        if (conversion->takes_aggregate) {
            add_cell(printer, settled, &table->columns[column], row->cells[column].tally);
            column += column + 1 < table->column_count;
        } else {
            add_value(printer, settled, keys++);
        }
    }
}

void render_printa(struct printer *printer, const struct format *format, const struct aggregate_table *table)
{
    for (size_t row = 0; row < table->row_count; row++)
        render_row(printer, format, table, &table->rows[row]);
}

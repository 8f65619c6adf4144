#include "output/text/values.h"

enum { TRACED_STRING_WIDTH = 33, NAME_WIDTH = 50, BYTES_PER_LINE = 16 };

static bool is_printable(uint8_t byte)
{
    return byte >= ' ' && byte <= '~';
}

static void render_memory_line(struct page *page, size_t offset, const uint8_t *bytes, size_t length)
{
    text_format(&page->text, "%10zx:", offset);
    for (size_t index = 0; index < length; index++) {
        char cell[] = " 00";
        digits_of(bytes[index], 'x', cell + strlen(cell));
        text_add(&page->text, cell);
    }
    text_repeat(&page->text, ' ', 3 * (BYTES_PER_LINE - length) + 2);
    for (size_t index = 0; index < length; index++)
        text_append(&page->text, is_printable(bytes[index]) ? (const char *)&bytes[index] : ".", 1);
    text_add(&page->text, "\n");
}

void render_memory(struct page *page, const uint8_t *bytes, size_t length)
{
    if (length)
        text_add(&page->text, "\n             0  1  2  3  4  5  6  7  8  9  a  b  c  d  e  f  0123456789abcdef\n");
    for (size_t offset = 0; offset < length; offset += BYTES_PER_LINE)
        render_memory_line(page, offset, bytes + offset, smaller(length - offset, BYTES_PER_LINE));
}

void render_text(struct page *page, const struct value *value, size_t most)
{
    if (!field_is_symbol(value->field)) {
        size_t length = smaller(value->length, most);
        if (value->field->kind != FIELD_STRING)
            length = strnlen((const char *)value->bytes, length);
        page_add_untrusted(page, value->bytes, length);
        return;
    }
    SCOPED(text_free) struct text name = {0};
    name_value(&page->namer, value, &name);
    page_add_untrusted(page, name.bytes, smaller(name.length, most));
}

void render_address(struct page *page, pid_t process, uint64_t address)
{
    SCOPED(text_free) struct text name = {0};
    name_address(&page->namer, process, address, &name);
    page_add_untrusted(page, name.bytes, name.length);
}

void render_stack(struct page *page, const struct value *stack, size_t indent, int width)
{
    text_add(&page->text, "\n");
    SCOPED(arena_free) struct arena arena = {0};
    struct strings frames = name_stack(&page->namer, stack, &arena);
    VECTOR_EACH(frame, &frames) {
        text_repeat(&page->text, ' ', indent);
        size_t start = page->text.length;
        page_add_untrusted(page, *frame, strlen(*frame));
        page_align(page, start, width);
        text_add(&page->text, "\n");
    }
}

static void render_text_column(struct page *page, const struct value *value, int width)
{
    text_add(&page->text, "  ");
    size_t start = page->text.length;
    render_text(page, value, SIZE_MAX);
    page_align(page, start, -width);
}

/* `widths` are for integers of 1, 2, 4 and 8 bytes. */
static int width_by_size(const struct type *type, const int widths[4])
{
    uint64_t size = type_size(type);
    return widths[(size > 1) + (size > 2) + (size > 4)];
}

void render_trace(struct page *page, const struct value *value)
{
    static const int widths[] = {3, 5, 10, 19};
    const struct field *field = value->field;
    bool quiet = page->options->quiet;
    if (field->kind == FIELD_INTEGER) {
        text_repeat(&page->text, ' ', !quiet);
        page_add_decimal(page, value->integer, type_is_signed(field->type),
                         quiet ? 0 : width_by_size(field->type, widths));
    } else if (field_is_stack(value->field)) {
        render_stack(page, value, page->options->stackindent, 0);
    } else if (field->kind == FIELD_BYTES) {
        render_memory(page, value->bytes, value->length);
    } else if (field_is_symbol(field)) {
        render_text_column(page, value, NAME_WIDTH);
    } else if (page->options->rawbytes) {
        render_memory(page, value->bytes, value->length + 1);
    } else if (quiet) {
        render_text(page, value, SIZE_MAX);
    } else {
        render_text_column(page, value, TRACED_STRING_WIDTH);
    }
}

/* DTrace shows keys that are narrower than an int without a sign. */
static void render_integer_key(struct page *page, const struct value *value, int width)
{
    uint64_t size = type_size(value->field->type);
    uint64_t mask = size < sizeof(int) ? (UINT64_C(1) << 8 * size) - 1 : UINT64_MAX;
    page_add_decimal(page, value->integer & mask, type_is_signed(value->field->type), width);
}

static bool is_binary(const struct value *value)
{
    return value->field->kind == FIELD_BYTES && !type_is_text(value->field->type);
}

void render_key(struct page *page, const struct value *value)
{
    static const int widths[] = {3, 5, 8, 16};
    const struct field *field = value->field;
    if (field->kind == FIELD_INTEGER) {
        text_add(&page->text, " ");
        render_integer_key(page, value, width_by_size(field->type, widths));
    } else if (field_is_stack(value->field)) {
        render_stack(page, value, page->options->stackindent, 0);
    } else if (is_binary(value) || (page->options->rawbytes && type_is_text(field->type))) {
        render_memory(page, value->bytes, value->length + (field->kind == FIELD_STRING));
    } else {
        render_text_column(page, value, NAME_WIDTH);
    }
}

void render_bare_key(struct page *page, const struct value *value)
{
    if (value->field->kind == FIELD_INTEGER) {
        render_integer_key(page, value, 0);
    } else if (field_is_stack(value->field)) {
        SCOPED(arena_free) struct arena arena = {0};
        struct strings frames = name_stack(&page->namer, value, &arena);
        VECTOR_EACH(frame, &frames) {
            text_add(&page->text, frame > frames.items ? " < " : "");
            page_add_untrusted(page, *frame, strlen(*frame));
        }
    } else if (is_binary(value)) {
        for (size_t index = 0; index < value->length; index++)
            text_format(&page->text, "%02x", value->bytes[index]);
    } else {
        render_text(page, value, SIZE_MAX);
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

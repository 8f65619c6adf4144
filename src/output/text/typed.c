#include "output/text/typed.h"

#include "base/cursor.h"
#include "output/escape.h"
#include "output/text/values.h"

#include <inttypes.h>

enum { MARGIN = 44 };

/* A struct's closing brace waits for the next line, so that the dots come straight after the last value shown. */
struct walk {
    struct printer *printer;
    struct arena arena;
    const uint8_t *bytes;
    uint64_t bit_count;
    size_t open_records; /* depths below this have a bracket or a brace to close; the deepest are braces */
    bool is_alone;       /* not within a trace's columns: see render_object() */
    size_t cut_depth;    /* of the first member that was not recorded in full, or 0 */
};

static void indent(struct walk *walk, size_t depth)
{
    text_repeat(&walk->printer->text, ' ', walk->is_alone ? 4 * depth : MARGIN + depth);
}

static void end_item(struct walk *walk, size_t depth)
{
    text_add(&walk->printer->text, depth ? ",\n" : "\n");
}

static void close_down_to(struct walk *walk, size_t depth)
{
    while (walk->open_records > depth) {
        indent(walk, --walk->open_records);
        text_add(&walk->printer->text, "}");
        end_item(walk, walk->open_records);
    }
}

static void begin_item(struct walk *walk, const struct member *item, size_t depth)
{
    close_down_to(walk, depth);
    indent(walk, depth);
    if (item->name[0])
        text_format(&walk->printer->text, ".%s = ", item->name);
    text_format(&walk->printer->text, "(%s)", type_name(&walk->arena, item->type));
}

static uint64_t bits_of(const struct member *item)
{
    return item->bit_width ? item->bit_width : 8 * type_size(item->type);
}

/* As far as it was recorded. */
static bool is_zero(const struct walk *walk, const struct member *item)
{
    uint64_t end = smaller(item->bit_offset + bits_of(item), walk->bit_count);
    for (uint64_t offset = item->bit_offset; offset < end; offset += 64)
        if (bits_read(walk->bytes, offset, smaller(end - offset, 64), false))
            return false;
    return true;
}

static bool is_character(const struct type *type)
{
    type = type_resolve(type);
    return type->kind == TYPE_INTEGER && string_equals(type->name, "char");
}

static void add_integer(struct walk *walk, const struct type *type, const struct member *item)
{
    struct text *text = &walk->printer->text;
    uint64_t number = bits_read(walk->bytes, item->bit_offset, bits_of(item), type->is_signed);
    VECTOR_EACH(enumerator, &type->enumerators) {
        if (type_wrap(type, enumerator->value) == number) {
            text_add(text, enumerator->name);
            return;
        }
    }
    if (type->kind == TYPE_POINTER) {
        text_format(text, "0x%" PRIx64, number);
        const struct namer *namer = &walk->printer->namer;
        if (walk->is_alone && namer->find(namer->context, NAMER_KERNEL, number).symbol) {
            text_add(text, " <");
            name_address(namer, NAMER_KERNEL, number, text);
            text_add(text, ">");
        }
    } else if (is_character(type) && !item->bit_width) {
        text_add(text, "'");
        escape_as_source(text, &number, 1, '\'');
        text_add(text, "'");
    } else {
        printer_add_decimal(walk->printer, number, type->is_signed, 0);
    }
}

static void add_scalar(struct walk *walk, const struct member *item)
{
    const struct type *type = type_resolve(item->type);
    const uint8_t *bytes = walk->bytes + item->bit_offset / 8;
    struct text *text = &walk->printer->text;
    if (type->kind == TYPE_FLOAT) {
        text_format(text, "%Lg", float_from_bytes(bytes, type->size));
    } else if (type->kind == TYPE_STRING || type->kind == TYPE_ARRAY) {
        text_add(text, "\"");
        escape_as_source(text, bytes, strnlen((const char *)bytes, type->size), '"');
        text_add(text, "\"");
    } else if (bits_of(item) > 64) {
        text_add(text, "0x");
        for (uint64_t index = bits_of(item) / 8; index--;)
            text_format(text, "%02x", bytes[index]);
    } else {
        add_integer(walk, type, item);
    }
}

static void add_item(struct walk *walk, const struct member *item, size_t depth);

static void add_members(struct walk *walk, const struct member *record, size_t depth)
{
    text_add(&walk->printer->text, " {\n");
    walk->open_records = depth + 1;
    VECTOR_EACH(member, type_members(record->type)) {
        struct member item = *member;
        item.bit_offset += record->bit_offset;
        if (!is_zero(walk, &item))
            add_item(walk, &item, depth + 1);
        if (item.bit_offset + bits_of(&item) > walk->bit_count) {
            walk->cut_depth = walk->cut_depth ? walk->cut_depth : depth + 1;
            return;
        }
    }
}

/* Elements have no names to place them by, so only those that trail are left out for being zero. */
static void add_elements(struct walk *walk, const struct member *array, size_t depth)
{
    struct member element = {.name = "", .type = type_resolve(array->type)->target};
    uint64_t size = bits_of(&element);
    uint64_t recorded = smaller(bits_of(array), walk->bit_count - array->bit_offset);
    uint64_t count = 0;
    for (uint64_t index = 0; size && index < recorded / size; index++) {
        element.bit_offset = array->bit_offset + index * size;
        if (!is_zero(walk, &element))
            count = index + 1;
        else if (is_character(element.type))
            break;
    }
    text_add(&walk->printer->text, " [\n");
    for (uint64_t index = 0; index < count; index++) {
        walk->open_records = larger(walk->open_records, depth + 1);
        element.bit_offset = array->bit_offset + index * size;
        add_item(walk, &element, depth + 1);
    }
    close_down_to(walk, depth + 1);
    walk->open_records = depth;
    indent(walk, depth);
    text_add(&walk->printer->text, "]");
    end_item(walk, depth);
}

static void add_item(struct walk *walk, const struct member *item, size_t depth)
{
    if (type_is_record(item->type)) {
        begin_item(walk, item, depth);
        add_members(walk, item, depth);
    } else if (type_kind(item->type) == TYPE_ARRAY &&
               !(walk->is_alone && is_character(type_resolve(item->type)->target))) {
        begin_item(walk, item, depth);
        add_elements(walk, item, depth);
    } else if (item->bit_offset + bits_of(item) <= walk->bit_count) {
        begin_item(walk, item, depth);
        add_scalar(walk, item);
        end_item(walk, depth);
    }
}

void render_typed(struct printer *printer, uint64_t address, const struct value *value)
{
    struct walk walk = {
        .printer = printer,
        .bytes = value->bytes,
        .bit_count = 8 * smaller(value->length, printer->options->printsize),
    };
    struct member whole = {.name = "", .type = value->field->type};
    text_format(&printer->text, "0x%" PRIx64 " = *\n", address);
    add_item(&walk, &whole, 0);
    if (bits_of(&whole) > walk.bit_count) {
        indent(&walk, walk.cut_depth);
        text_add(&printer->text, "...\n");
    }
    close_down_to(&walk, 0);
    arena_free(&walk.arena);
}

void render_object(struct printer *printer, uint64_t address, const struct type *type, const uint8_t *bytes)
{
    text_format(&printer->text, "0x%" PRIx64 " = ", address);
    render_value(printer, type, bytes);
}

void render_value(struct printer *printer, const struct type *type, const uint8_t *bytes)
{
    struct walk walk = {.printer = printer, .bytes = bytes, .bit_count = 8 * type_size(type), .is_alone = true};
    add_item(&walk, &(struct member){.name = "", .type = type}, 0);
    close_down_to(&walk, 0);
    arena_free(&walk.arena);
}

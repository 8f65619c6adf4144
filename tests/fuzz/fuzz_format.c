/* A format string, through its parser and its checker, to text. After its NUL come the bytes of the arguments. */
#include "fuzz.h"

#include "lang/parsed_format.h"
#include "output/text/printf.h"

#include <string.h>

static const struct type string_type = {.kind = TYPE_STRING, .name = "string", .size = 257};
static const struct type characters_type = {
    .kind = TYPE_ARRAY, .name = "", .size = 5, .target = &type_char, .count = 5};
static const struct type wide_type = {.kind = TYPE_ARRAY, .name = "", .size = 12, .target = &type_int, .count = 3};

/* The first are those that suit each kind of conversion. */
static const struct field every_field[] = {
    [CONVERSION_NONE] = {FIELD_INTEGER, &type_int, 8},
    [CONVERSION_INTEGER] = {FIELD_INTEGER, &type_long, 8},
    [CONVERSION_CHARACTER] = {FIELD_INTEGER, &type_char, 8},
    [CONVERSION_STRING] = {FIELD_STRING, &string_type, 257},
    [CONVERSION_WIDE_STRING] = {FIELD_BYTES, &wide_type, 12},
    [CONVERSION_FLOAT] = {FIELD_BYTES, &type_double, 8},
    [CONVERSION_TIME] = {FIELD_INTEGER, &type_unsigned_long, 8},
    [CONVERSION_PORT] = {FIELD_INTEGER, &type_unsigned_short, 8},
    [CONVERSION_ADDRESS] = {FIELD_INTEGER, &type_void_pointer, 8},
    [CONVERSION_STACK] = {FIELD_USER_STACK, &type_stack, 176},
    {FIELD_STACK, &type_stack, 168},
    {FIELD_BYTES, &characters_type, 5},
    {FIELD_BYTES, &type_float, 4},
    {FIELD_BYTES, &type_long_double, 16},
    {FIELD_SYMBOL, &type_symbol, 8},
    {FIELD_USER_MODULE, &type_symbol, 24},
    {FIELD_USER_ADDRESS, &type_symbol, 24},
};

/* A byte of `choices` for each argument: 0 gives the field that suits. */
static struct fields choose_fields(const struct format *format, struct cursor *choices, struct arena *arena)
{
    struct fields fields = {0};
    VECTOR_EACH(conversion, format) {
        for (int amount = 0; amount < conversion->takes_width + conversion->takes_precision; amount++)
            VECTOR_PUSH(arena, &fields, every_field[cursor_integer(choices, 1) % COUNT_OF(every_field)]);
        if (conversion->kind != CONVERSION_NONE && !conversion->takes_aggregate)
            VECTOR_PUSH(arena, &fields,
                        every_field[(conversion->kind + cursor_integer(choices, 1)) % COUNT_OF(every_field)]);
    }
    return fields;
}

static void print_as_keys(struct printer *printer, const struct format *format, struct fields keys, struct cursor bytes,
                          struct arena *arena)
{
    struct aggregation aggregation = {.name = "@", .function = AGGREGATE_SUM, .keys = keys};
    const struct aggregations all = {&(struct aggregation *){&aggregation}, 1};
    struct aggregates *store = aggregates_create(&all, printer->namer);
    aggregates_merge(store, &(struct aggregate_delta){&aggregation, bytes.next, bytes.left, .words = {1, INT64_MIN}});
    struct aggregate_table table = aggregates_join(store, &all, printer->options, arena);
    render_printa(printer, format, &table);
    aggregates_destroy(store);
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
    enum { ZEROES = 512 }; /* so that a format alone has arguments too */
    SCOPED(arena_free) struct arena arena = {0};
    struct cursor input = cursor_over(memcpy(arena_allocate(&arena, size + ZEROES, 1), bytes, size), size + ZEROES);
    const char *text = arena_string(&arena, cursor_string(&input));
    struct format *format = NULL;
    if (is_refused(format_parse(&arena, "printf", text, &format)))
        return 0;

    struct fields fields = choose_fields(format, &input, &arena);
    struct value *values = ARENA_ARRAY(&arena, struct value, fields.count);
    struct cursor arguments = input;
    for (size_t index = 0; index < fields.count; index++) {
        format_wants_string(format, index);
        values[index] = value_read(&fields.items[index], &input);
    }
    if (input.failed)
        return 0;
    arguments.left -= input.left;

    const struct options options = options_default();
    struct printer printer = {.options = &options, .namer = {hostile_name}, .reaches_terminal = true};
    size_t culprit = 0;
    if (!is_refused(format_check(format, &fields, 0, &culprit)))
        render_printf(&printer, format, values);
    else if (!is_refused(format_check(format, &fields, 1, &culprit)))
        print_as_keys(&printer, format, fields, arguments, &arena);
    /* Only the script itself may control the terminal. */
    MUST_HOLD(strchr(text, '\033') || !memchr(text_string(&printer.text), '\033', printer.text.length));
    text_free(&printer.text);
    return 0;
}

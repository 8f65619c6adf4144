/* Values and pages for the tests of aggregations and rendering. */
#pragma once

#include "harness/unit.h"

#include "output/printer.h"

static const struct type string_type = {.kind = TYPE_STRING, .name = "string", .size = 257};
static const struct field string_field = {FIELD_STRING, &string_type, 257};
static const struct field int_field = {FIELD_INTEGER, &type_int, 8};
static const struct field long_field = {FIELD_INTEGER, &type_long, 8};

static inline struct value string_value(const char *string)
{
    return (struct value){.field = &string_field, .bytes = (const uint8_t *)string, .length = strlen(string)};
}

static inline struct value integer_value(const struct field *field, int64_t number)
{
    return (struct value){.field = field, .integer = type_wrap(field->type, number)};
}

/* One module at 0x1000 to 0x3fff, with `first` in its first page and `second` in the next. */
static inline struct symbolic_address find_made_up_name(void *context, pid_t process, uint64_t address)
{
    (void)context;
    static const char *const symbols[] = {NULL, "first", "second", NULL};
    if (address < 0x1000 || address >= 0x4000)
        return (struct symbolic_address){.offset = address};
    return (struct symbolic_address){process == NAMER_KERNEL ? "vmlinux" : "app", symbols[address >> 12],
                                     address & 0xfff};
}

static inline struct printer new_printer(const struct options *options)
{
    return (struct printer){.options = options, .namer = {find_made_up_name}};
}

/* Leaves the printer empty. */
#define assert_page(printer, expected)                                                                                 \
    do {                                                                                                               \
        assert_string_equal(text_string(&(printer)->text), expected);                                                  \
        text_free(&(printer)->text);                                                                                   \
    } while (0)

/* The conversions of printf(), and the default layouts of values. */
#include "output/fixtures.h"

#include "base/utf8.h"
#include "output/text/printf.h"

#include <stdio.h>
#include <stdlib.h>

static struct arena arena;

static const char *fill(bool for_terminal, const char *text, const struct value *values)
{
    struct format *format = NULL;
    assert_succeeds(format_parse(&arena, "printf", text, &format));
    struct options options = options_default();
    struct printer printer = new_printer(&options);
    printer.reaches_terminal = for_terminal;
    render_printf(&printer, format, values);
    const char *result = arena_string(&arena, text_string(&printer.text));
    text_free(&printer.text);
    return result;
}

#define FILL(text, ...) fill(false, text, (struct value[]){__VA_ARGS__})

static void compare_with_c(const char *format)
{
    static const int numbers[] = {0, 1, -1, 8, 255, -4096, 123456789, INT32_MAX, INT32_MIN};
    for (size_t index = 0; index < COUNT_OF(numbers); index++) {
        char expected[64];
        snprintf(expected, sizeof expected, format, numbers[index]);
        const char *got = FILL(format, integer_value(&int_field, numbers[index]));
        if (!string_equals(got, expected))
            fail_msg("%s of %d gave \"%s\", not \"%s\"", format, numbers[index], got, expected);
    }
}

TEST(integers_match_the_c_library_under_every_flag)
{
    static const char *const amounts[] = {"", "1", "12", ".0", ".5", "12.5", "3.11", "7h", "hh"};
    for (unsigned flags = 0; flags < 32; flags++) {
        char chosen[8] = {0};
        for (unsigned bit = 0, count = 0; bit < 5; bit++)
            if (flags >> bit & 1)
                chosen[count++] = "-+ #0"[bit];
        for (size_t amount = 0; amount < COUNT_OF(amounts); amount++)
            for (const char *letter = "diouxX"; *letter; letter++)
                compare_with_c(arena_format(&arena, "%%%s%s%c", chosen, amounts[amount], *letter));
    }
}

TEST(the_type_decides_width_and_sign_unless_a_prefix_does)
{
    static const struct field unsigned_long = {FIELD_INTEGER, &type_unsigned_long, 8};
    static const struct field byte = {FIELD_INTEGER, &type_char, 8};
    assert_string_equal(FILL("%d", integer_value(&unsigned_long, -1)), "18446744073709551615");
    assert_string_equal(FILL("%lld", integer_value(&unsigned_long, -1)), "-1");
    assert_string_equal(FILL("%d", integer_value(&long_field, INT64_MIN)), "-9223372036854775808");
    assert_string_equal(FILL("%o", integer_value(&long_field, -1)), "1777777777777777777777");
    assert_string_equal(FILL("%x %d", integer_value(&byte, -2), integer_value(&byte, -2)), "fe -2");
    assert_string_equal(FILL("%?p", integer_value(&long_field, 0xabc)), "             abc");
}

TEST(stars_take_arguments_and_are_bounded)
{
    struct value minus_four = integer_value(&int_field, -4);
    assert_string_equal(FILL("%*s|", minus_four, string_value("a")), "a   |");
    assert_string_equal(FILL("%.*s%%", minus_four, string_value("whole")), "whole%");
    assert_string_equal(FILL("%.0s", string_value("whole")), "whole");
    assert_int_equal(strlen(FILL("%*s", integer_value(&long_field, INT64_MIN), string_value(""))), 65536);
}

TEST(characters_strings_times_addresses_and_floats)
{
    static const struct field real = {FIELD_BYTES, &type_double, 8};
    static const double half = 0.5;
    assert_string_equal(FILL("%c%C%lc", integer_value(&int_field, 'a'), integer_value(&int_field, '\n'),
                             integer_value(&int_field, 0x20ac)),
                        "a\\n\xe2\x82\xac");
    assert_string_equal(FILL("%S", string_value("\"\t\xff")), "\\\"\\t\\377");
    setenv("TZ", "UTC", true);
    struct value leap_day = integer_value(&long_field, INT64_C(951782400000000000));
    assert_string_equal(FILL("%Y, %T", leap_day, leap_day), "2000 Feb 29 00:00:00, Tue, 29 Feb 2000 00:00:00 UTC");
    assert_string_equal(FILL("%a %A %a %a", integer_value(&long_field, 0x1010), integer_value(&long_field, 0x2000),
                             integer_value(&long_field, 0x3001), integer_value(&long_field, 5)),
                        "vmlinux`first+0x10 app`second vmlinux`0x3001 0x5");
    struct value number = {.field = &real, .bytes = (const uint8_t *)&half, .length = 8};
    assert_string_equal(FILL("%+07.2f|%-9.1e|", number, number), "+000.50|5.0e-01  |");
}

TEST(a_terminal_gets_no_traced_control_character)
{
    struct value hostile = string_value("\033]0;x\a\r\x7f\xc2\x9b\x9b\xc0\x9b\xed\xa0\x80\xe2\x80\xae\xe2\x80\xac\xe2");
    assert_string_equal(fill(true, "\033[1m%s", &hostile),
                        "\033[1m\\033]0;x\\a\\r\\177\\302\\233\\233\\300\\233\\355\\240\\200\\342\\200\\256"
                        "\\342\\200\\254\\342");
    struct value fair = string_value("caf\xc3\xa9\t\xf0\x9f\x90\x9f\n");
    assert_string_equal(fill(true, "%s", &fair), (const char *)fair.bytes);
    assert_string_equal(fill(false, "%s", &hostile), (const char *)hostile.bytes);
    struct value escape = integer_value(&int_field, 27);
    assert_string_equal(fill(true, "%c", &escape), "\\033");
}

TEST(utf8_survives_a_round_trip)
{
    static const uint32_t characters[] = {1, 0x7f, 0x80, 0x7ff, 0x800, 0xffff, 0x10000, 0x10ffff};
    for (size_t index = 0; index < COUNT_OF(characters); index++) {
        SCOPED(text_free) struct text text = {0};
        uint32_t decoded = 0;
        utf8_encode(&text, characters[index]);
        assert_int_equal(utf8_decode((const uint8_t *)text.bytes, text.length, &decoded), text.length);
        assert_int_equal(decoded, characters[index]);
    }
}

static void assert_refused(const char *text, size_t aggregations, const char *tag, size_t culprit)
{
    struct field items[] = {int_field, string_field};
    struct format *format = NULL;
    size_t blamed = SIZE_MAX;
    struct error *error = format_parse(&arena, "printf", text, &format);
    if (!error)
        error = format_check(format, &(struct fields){items, COUNT_OF(items)}, aggregations, &blamed);
    assert_string_equal(error ? error->tag : "success", tag);
    assert_int_equal(blamed, culprit);
    error_free(error);
}

TEST(faults_have_tags_and_culprits)
{
    assert_refused("%d %s", 0, "success", SIZE_MAX);
    assert_refused("%d %8@d", 1, "success", SIZE_MAX);
    assert_refused("", 0, "D_PRINTF_FMT_EMPTY", SIZE_MAX);
    assert_refused("100%", 0, "D_SYNTAX", SIZE_MAX);
    assert_refused("%n", 0, "D_SYNTAX", SIZE_MAX);
    assert_refused("%99999999999d", 0, "D_SYNTAX", SIZE_MAX);
    assert_refused("%d %d", 0, "D_PRINTF_ARG_TYPE", 1);
    assert_refused("%d", 0, "D_PRINTF_ARG_EXTRA", 1);
    assert_refused("%d %s %s", 0, "D_PRINTF_ARG_PROTO", SIZE_MAX);
    assert_refused("%d %*d", 0, "D_PRINTF_DYN_TYPE", 1);
    assert_refused("%d %s %.*d", 0, "D_PRINTF_DYN_PROTO", SIZE_MAX);
    assert_refused("%@d", 0, "D_PRINTF_AGG_CONV", SIZE_MAX);
    assert_refused("%@s", 1, "D_PRINTF_ARG_TYPE", SIZE_MAX);
}

TEST(string_arguments_are_found_past_stars)
{
    struct format *format = NULL;
    assert_succeeds(format_parse(&arena, "printf", "%*.*s %% %p %S!", &format));
    for (size_t index = 0; index < 7; index++)
        assert_int_equal(format_wants_string(format, index), index == 2 || index == 4);
}

/* Under LeakSanitizer, this also shows that the locale is kept. */
TEST(a_locale_without_groups_leaves_digits_together)
{
    setenv("LC_ALL", "C.UTF-8", true);
    assert_string_equal(FILL("%'d", integer_value(&int_field, 1234567)), "1234567");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(integers_match_the_c_library_under_every_flag),
        cmocka_unit_test(the_type_decides_width_and_sign_unless_a_prefix_does),
        cmocka_unit_test(stars_take_arguments_and_are_bounded),
        cmocka_unit_test(characters_strings_times_addresses_and_floats),
        cmocka_unit_test(a_terminal_gets_no_traced_control_character),
        cmocka_unit_test(utf8_survives_a_round_trip),
        cmocka_unit_test(faults_have_tags_and_culprits),
        cmocka_unit_test(string_arguments_are_found_past_stars),
        cmocka_unit_test(a_locale_without_groups_leaves_digits_together),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

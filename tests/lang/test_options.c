/* Setting the options of -x and of pragmas. */
#include "harness/unit.h"

#include "base/clock.h"
#include "lang/options.h"

static struct arena arena;

static struct error *set(struct options *options, const char *name, const char *value)
{
    return options_set(options, &arena, name, value, false);
}

TEST(each_kind_of_value_is_stored)
{
    struct options options = options_default();
    assert_succeeds(set(&options, "quiet", NULL));
    assert_succeeds(set(&options, "strsize", "4k"));
    assert_succeeds(set(&options, "switchrate", "4hz"));
    assert_succeeds(set(&options, "bufpolicy", "ring"));
    assert_succeeds(set(&options, "bufresize", "manual"));
    assert_succeeds(set(&options, "cpu", "1"));
    assert_true(options.quiet && !options.bufresize && !options.flowindent);
    assert_int_equal(options.strsize, 4096);
    assert_int_equal(options.switchrate, 250 * MILLISECOND);
    assert_int_equal(options.bufpolicy, BUFFER_RING);
    assert_int_equal(options.cpu, 1);
    assert_succeeds(set(&options, "quiet", "Off"));
    assert_false(options.quiet);
}

TEST(preprocessor_options_keep_their_order)
{
    struct options options = options_default();
    assert_succeeds(set(&options, "define", "A=1"));
    assert_succeeds(set(&options, "undef", "A"));
    assert_succeeds(set(&options, "cpphdrs", NULL));
    assert_succeeds(set(&options, "cppargs", " -C  -P"));
    static const char *const expected[] = {"-DA=1", "-UA", "-H", "-C", "-P"};
    assert_int_equal(options.cpp_arguments.count, COUNT_OF(expected));
    for (size_t index = 0; index < COUNT_OF(expected); index++)
        assert_string_equal(options.cpp_arguments.items[index], expected[index]);
}

TEST(a_wrong_value_is_explained_and_changes_nothing)
{
    struct options options = options_default();
    assert_fails_with(set(&options, "strsize", "33k"), "strsize must be at most 32k, not 33k");
    assert_fails_with(set(&options, "strsize", "1"), "at least 2");
    assert_fails_with(set(&options, "strsize", NULL), "needs a value: a size");
    assert_fails_with(set(&options, "bufpolicy", "rin"), "switch|fill|ring");
    assert_fails_with(set(&options, "quiet", "maybe"), "yes or no");
    assert_fails_with(set(&options, "cleanrate", "often"), "a rate");
    assert_fails_with(set(&options, "flowindnet", NULL), "did you mean flowindent?");
    assert_fails_with(set(&options, "grabanon", NULL), "anonymous tracing");
    assert_int_equal(options.strsize, 256);
}

TEST(huge_buffers_need_automatic_resizing_in_either_order)
{
    struct options options = options_default();
    assert_succeeds(set(&options, "bufsize", "1g"));
    assert_fails_with(set(&options, "bufresize", "manual"), "bufsize must be at most 256m");
    assert_true(options.bufresize);
    options = options_default();
    assert_succeeds(set(&options, "bufresize", "manual"));
    assert_fails_with(set(&options, "aggsize", "257m"), "aggsize must be at most 256m");
    assert_fails_with(set(&options, "dynvarsize", "1g"), "dynvarsize must be at most 256m");
    assert_succeeds(set(&options, "aggsize", "256m"));
}

TEST(options_are_refused_once_it_is_too_late)
{
    struct options options = options_default();
    options.command_line_ended = true;
    assert_fails_with(set(&options, "cpppath", "/bin/sh"), "a script cannot set it");
    assert_fails_with(options_set(&options, &arena, "bufsize", "1m", true), "cannot change while tracing runs");
    assert_succeeds(options_set(&options, &arena, "aggsortrev", NULL, true));
    assert_true(options.aggsortrev);
}

TEST(every_option_copes_with_any_value)
{
    static const char *const values[] = {NULL, "", "0", "1", "-1", "=", "99999999999999999999", "8t"};
    struct option_summary option;
    for (size_t index = 0; options_summarize(index, &option); index++) {
        for (size_t value = 0; value < COUNT_OF(values); value++) {
            struct options options = options_default();
            struct error *error = set(&options, option.name, values[value]);
            if (error)
                assert_fails_with(error, option.name);
        }
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(each_kind_of_value_is_stored),
        cmocka_unit_test(preprocessor_options_keep_their_order),
        cmocka_unit_test(a_wrong_value_is_explained_and_changes_nothing),
        cmocka_unit_test(huge_buffers_need_automatic_resizing_in_either_order),
        cmocka_unit_test(options_are_refused_once_it_is_too_late),
        cmocka_unit_test(every_option_copes_with_any_value),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

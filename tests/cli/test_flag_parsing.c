/* Parsing the flags of dtrace(1), and splitting commands into words. */
#include "harness/unit.h"

#include "cli/dtrace_flags.h"
#include "cli/shell_words.h"

static struct arena arena;
static struct dtrace_flags flags;

static struct error *read_line(const char *line)
{
    struct strings words = {0};
    assert_succeeds(shell_words_split(line, &arena, &words));
    return dtrace_flags_read((int)words.count, (char **)words.items, &arena, &flags);
}

static void assert_words(const struct strings *words, const char *expected)
{
    SCOPED(text_free) struct text joined = {0};
    VECTOR_EACH(word, words)
        text_format(&joined, "<%s>", *word);
    assert_string_equal(text_string(&joined), expected);
}

TEST(words_split_as_in_the_shell_with_no_expansion)
{
    struct strings words = {0};
    assert_succeeds(shell_words_split(" a\t'b \\c'd \"e\\\"\\n'\" '' f\\ g $h*\r\n", &arena, &words));
    assert_words(&words, "<a><b \\cd><e\"\\n'><><f g><$h*>");
    assert_fails_with(shell_words_split("echo 'x", &arena, &words), "a ' is never closed");
}

TEST(flags_bundle_join_their_values_and_follow_operands)
{
    assert_succeeds(read_line("fathom one -qFp12 -p 34 two -c 'ls -l' -xdefine=A=B -fread -s a.d -- -e"));
    assert_words(&flags.request.arguments, "<one><two><-e>");
    assert_false(flags.compiles_only);
    assert_int_equal(flags.request.targets.count, 3);
    assert_int_equal(flags.request.targets.items[0].process, 12);
    assert_int_equal(flags.request.targets.items[1].process, 34);
    assert_string_equal(flags.request.targets.items[2].command[1], "-l");
    assert_null(flags.request.targets.items[2].command[2]);
    assert_int_equal(flags.settings.count, 3);
    assert_string_equal(flags.settings.items[1].name, "flowindent");
    assert_null(flags.settings.items[1].value);
    assert_string_equal(flags.settings.items[2].value, "A=B");
    assert_int_equal(flags.request.scripts.items[0].last_field, FIELD_OF_FUNCTION);
    assert_string_equal(flags.request.scripts.items[1].path, "a.d");
}

TEST(misuse_is_named)
{
    assert_fails_with(read_line("fathom -qY"), "no flag -Y");
    assert_fails_with(read_line("fathom -n x --nonsense"), "no flag --nonsense");
    assert_fails_with(read_line("fathom -65"), "no flag -65");
    assert_fails_with(read_line("fathom -n"), "-n needs a value");
    assert_fails_with(read_line("fathom -n x -p 0"), "process id");
    assert_fails_with(read_line("fathom -n x -p '1 2'"), "one process id");
    assert_fails_with(read_line("fathom -n x -p 4294967297"), "process id");
    assert_fails_with(read_line("fathom -n x -c ' '"), "needs a command");
    assert_fails_with(read_line("fathom -lh"), "only one of");
    assert_fails_with(read_line("fathom -G -n x"), "given with -s");
    assert_fails_with(read_line("fathom -q"), "no probes specified");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(words_split_as_in_the_shell_with_no_expansion),
        cmocka_unit_test(flags_bundle_join_their_values_and_follow_operands),
        cmocka_unit_test(misuse_is_named),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

/* Arenas, containers, errors, files, quantities and spelling. */
#include "harness/unit.h"

#include "base/clock.h"
#include "base/cursor.h"
#include "base/file.h"
#include "base/order.h"
#include "base/quantity.h"
#include "base/spelling.h"
#include "base/table.h"

#include <errno.h>
#include <fcntl.h>
#include <stdalign.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

TEST(arena_blocks_are_zeroed_aligned_and_apart)
{
    SCOPED(arena_free) struct arena arena = {0};
    static const size_t sizes[] = {1, 3, 100000, 17, 8192, 8193, 32768, 5};
    uint8_t *blocks[COUNT_OF(sizes)];
    for (size_t index = 0; index < COUNT_OF(sizes); index++) {
        blocks[index] = arena_allocate(&arena, sizes[index], 1);
        assert_int_equal((uintptr_t)blocks[index] % alignof(max_align_t), 0);
        for (size_t offset = 0; offset < sizes[index]; offset++)
            assert_int_equal(blocks[index][offset], 0);
        memset(blocks[index], (int)index + 1, sizes[index]);
    }
    for (size_t index = 0; index < COUNT_OF(sizes); index++) {
        assert_int_equal(blocks[index][0], index + 1);
        assert_int_equal(blocks[index][sizes[index] - 1], index + 1);
    }
}

TEST(vector_keeps_its_items_as_it_grows)
{
    SCOPED(arena_free) struct arena arena = {0};
    struct {
        VECTOR_OF(int);
    } numbers = {0};
    VECTOR_EACH(number, &numbers)
        fail();
    for (int number = 0; number < 10000; number++)
        VECTOR_PUSH(&arena, &numbers, number);
    int expected = 0;
    VECTOR_EACH(number, &numbers)
        assert_int_equal(*number, expected++);
    assert_int_equal(expected, 10000);
}

TEST(table_finds_and_visits_every_key)
{
    SCOPED(arena_free) struct arena arena = {0};
    struct table table = {0};
    assert_null(table_get(&table, "absent"));
    for (int number = 0; number < 1000; number++) {
        char *name = arena_format(&arena, "key %d", number);
        table_put(&table, &arena, name, name);
    }
    assert_string_equal(table_get(&table, "key 617"), "key 617");
    assert_null(table_get(&table, "key 1000"));

    size_t position = 0;
    size_t visited = 0;
    void *value = NULL;
    for (const char *key; (key = table_next(&table, &position, &value)); visited++)
        assert_string_equal(key, value);
    assert_int_equal(visited, 1000);
}

TEST(table_keys_are_bytes)
{
    SCOPED(arena_free) struct arena arena = {0};
    struct table table = {0};
    *table_slot(&table, &arena, "a\0b", 3) = "long";
    *table_slot(&table, &arena, "a", 1) = "short";
    assert_string_equal(table_find(&table, "a\0b", 3), "long");
    assert_string_equal(*table_slot(&table, &arena, "a", 1), "short");
    assert_null(table_find(&table, "a\0", 2));
    assert_int_equal(table.count, 2);
}

TEST(table_on_the_heap_borrows_its_keys_and_can_be_emptied)
{
    static int numbers[1000];
    SCOPED(table_free) struct table table = {0};
    for (int number = 0; number < 1000; number++) {
        numbers[number] = number;
        table_insert(&table, &numbers[number], sizeof(int), &numbers[number]);
    }
    assert_ptr_equal(table_find(&table, &(int){617}, sizeof(int)), &numbers[617]);
    size_t position = 0;
    void *value = NULL;
    const char *key = table_next(&table, &position, &value);
    assert_ptr_equal(key, value);

    table_free(&table);
    assert_null(table_find(&table, &numbers[617], sizeof(int)));
    table_insert(&table, "", 0, numbers);
    assert_ptr_equal(table_find(&table, "", 0), numbers);
    assert_int_equal(table.count, 1);
    assert_in_range(table.capacity, 2, 16);
}

TEST(text_formats_across_every_growth)
{
    for (int width = 1; width < 300; width++) {
        SCOPED(text_free) struct text text = {0};
        assert_string_equal(text_string(&text), "");
        text_add(&text, "<");
        text_format(&text, "%*d", width, 7);
        text_repeat(&text, '>', 2);
        assert_int_equal(text.length, width + 3);
        assert_string_equal(text_string(&text) + width, "7>>");
        text_truncate(&text, 1);
        assert_string_equal(text_string(&text), "<");
    }
}

TEST(cursor_fails_for_good_at_the_end)
{
    struct cursor cursor = cursor_over("\x01\x02name\0tail", 11);
    assert_int_equal(cursor_integer(&cursor, 2), 0x0201);
    assert_string_equal(cursor_string(&cursor), "name");
    assert_false(cursor.failed);
    assert_string_equal(cursor_string(&cursor), "");
    assert_true(cursor.failed);
    assert_int_equal(cursor_integer(&cursor, 1), 0);
    assert_null(cursor_take(&cursor, 0));
}

TEST(error_gathers_place_cause_and_remedy)
{
    struct error *error =
        error_advise(error_prefix(error_system(ENOENT, "cannot open %s", "x"), "line %d", 3), "retry");
    assert_string_equal(error->message, "line 3: cannot open x: No such file or directory; retry");
    assert_int_equal(error->number, ENOENT);
    assert_fails_with(error_first(error, error_new("later")), "line 3");
    assert_fails_with(error_first(NULL, error_new("later")), "later");
    assert_null(error_advise(error_prefix(NULL, "place"), "remedy"));
}

TEST(file_read_names_the_cause)
{
    SCOPED(text_free) struct text text = {0};
    assert_fails_with(file_read("/dev/zero", 100000, &text), "over the limit of 100000 bytes");
    assert_fails_with(file_read("/", 100, &text), "cannot read /: Is a directory");
    assert_fails_with(file_read("/proc/self/absent", 100, &text), "cannot open /proc/self/absent");
}

TEST(file_write_waits_for_a_full_pipe)
{
    static const char bytes[1 << 20];
    int ends[2];
    assert_int_equal(pipe(ends), 0);
    pid_t writer = fork();
    if (writer == 0)
        _exit(fcntl(ends[1], F_SETFL, O_NONBLOCK) != 0 || file_write(ends[1], "pipe", bytes, sizeof bytes));
    close(ends[1]);

    SCOPED(text_free) struct text text = {0};
    assert_succeeds(file_read_descriptor(ends[0], "pipe", sizeof bytes, &text));
    assert_int_equal(text.length, sizeof bytes);
    int status = -1;
    waitpid(writer, &status, 0);
    assert_int_equal(status, 0);
    close(ends[0]);
}

TEST(quantities_take_their_units)
{
    static const struct {
        bool (*read)(const char *, uint64_t *);
        const char *text;
        uint64_t value;
    } cases[] = {
        {quantity_count, "0x10", 16},
        {quantity_count, "010", 8},
        {quantity_size, "256k", 256 << 10},
        {quantity_size, "2G", UINT64_C(2) << 30},
        {quantity_interval, "100", 10 * MILLISECOND},
        {quantity_interval, "4Hz", 250 * MILLISECOND},
        {quantity_interval, "5usec", 5000},
        {quantity_interval, "2m", 120 * SECOND},
    };
    for (size_t index = 0; index < COUNT_OF(cases); index++) {
        uint64_t value = 0;
        assert_true(cases[index].read(cases[index].text, &value));
        assert_int_equal(value, cases[index].value);
    }
}

TEST(quantities_refuse_nonsense_and_overflow)
{
    static const char *const texts[] = {"",    "-1",          " 1",         "1x",
                                        "1kk", "9999999999t", "999999999d", "9223372036854775808"};
    for (size_t index = 0; index < COUNT_OF(texts); index++) {
        uint64_t value = 0;
        assert_false(quantity_count(texts[index], &value));
        assert_false(quantity_size(texts[index], &value));
        assert_false(quantity_interval(texts[index], &value));
    }
}

TEST(a_multiple_of_a_unit_may_have_a_fraction)
{
    uint64_t value = 0;
    assert_true(quantity_with_fraction(quantity_size, "1.5G", &value));
    assert_int_equal(value, 1536 << 20);
    assert_true(quantity_with_fraction(quantity_interval, "010.025s", &value));
    assert_int_equal(value, 10025 * MILLISECOND);
    assert_true(quantity_with_fraction(quantity_interval, ".3333333333333333333333s", &value));
    assert_int_equal(value, 333333333);
    static const char *const texts[] = {".", ".s", "1.s", "1.5", "1.5hz", "1.2.3s", "1,5s", "-.5s", "106751.999d"};
    for (size_t index = 0; index < COUNT_OF(texts); index++)
        assert_false(quantity_with_fraction(quantity_interval, texts[index], &value));
}

TEST(spelling_suggests_only_a_near_miss)
{
    struct spelling near = {.written = "excename"};
    struct spelling far = {.written = "zzz"};
    static const char *const names[] = {"execargs", "execname", "pid"};
    for (size_t index = 0; index < COUNT_OF(names); index++) {
        spelling_consider(&near, names[index]);
        spelling_consider(&far, names[index]);
    }
    assert_string_equal(near.best, "execname");
    assert_null(far.best);
}

struct ranked {
    uint64_t tie, key;
};

static int compare_ranked(const void *left, const void *right)
{
    const struct ranked *first = left;
    const struct ranked *second = right;
    return compare_numbers(first->key, second->key) ?: compare_numbers(first->tie, second->tie);
}

static void sorting_by_a_key_agrees_with_qsort(__attribute__((unused)) void **state)
{
    static struct ranked ours[5000];
    static struct ranked theirs[5000];
    const uint64_t masks[] = {0, 0x7f0, 0xff00000000ff0000, UINT64_MAX};
    for (size_t round = 0; round < COUNT_OF(masks); round++) {
        for (size_t index = 0; index < COUNT_OF(ours); index++)
            ours[index] = theirs[index] = (struct ranked){-index, index * 0x9e3779b97f4a7c15 & masks[round]};
        SORT_BY(ours, COUNT_OF(ours), key, compare_ranked);
        qsort(theirs, COUNT_OF(theirs), sizeof *theirs, compare_ranked);
        assert_memory_equal(ours, theirs, sizeof ours);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(arena_blocks_are_zeroed_aligned_and_apart),
        cmocka_unit_test(vector_keeps_its_items_as_it_grows),
        cmocka_unit_test(table_finds_and_visits_every_key),
        cmocka_unit_test(table_keys_are_bytes),
        cmocka_unit_test(sorting_by_a_key_agrees_with_qsort),
        cmocka_unit_test(table_on_the_heap_borrows_its_keys_and_can_be_emptied),
        cmocka_unit_test(text_formats_across_every_growth),
        cmocka_unit_test(cursor_fails_for_good_at_the_end),
        cmocka_unit_test(error_gathers_place_cause_and_remedy),
        cmocka_unit_test(file_read_names_the_cause),
        cmocka_unit_test(file_write_waits_for_a_full_pipe),
        cmocka_unit_test(quantities_take_their_units),
        cmocka_unit_test(quantities_refuse_nonsense_and_overflow),
        cmocka_unit_test(a_multiple_of_a_unit_may_have_a_fraction),
        cmocka_unit_test(spelling_suggests_only_a_near_miss),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

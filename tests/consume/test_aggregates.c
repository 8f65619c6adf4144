/* Merging, truncating, sorting and printing aggregations. */
#include "output/fixtures.h"

#include "output/text/aggregation.h"
#include "output/text/printf.h"
#include "probe/buckets.h"

#include <malloc.h>

static struct arena arena;

struct bench {
    struct aggregation first, second;
    struct aggregation *both[2];
    struct aggregates *store;
    struct options options;
};

static void bench_start(struct bench *bench, enum aggregating_function function, const struct field *key)
{
    *bench = (struct bench){.first = {.name = "@", .function = function}, .options = options_default()};
    bench->first.keys = (struct fields){(struct field *)key, key != NULL};
    bench->second = bench->first;
    bench->second.index = 1;
    bench->both[0] = &bench->first;
    bench->both[1] = &bench->second;
    bench->store = aggregates_create(&(struct aggregations){bench->both, 2}, (struct namer){find_made_up_name});
}

static void bench_end(struct bench *bench)
{
    aggregates_destroy(bench->store);
}

static void add(struct bench *bench, const struct aggregation *aggregation, uint64_t key, int64_t value)
{
    unsigned __int128 square = (__int128)value * value;
    struct aggregate_delta delta = {aggregation, (uint8_t *)&key, sizeof key,
                                    .words = {1, value, square, square >> 64}};
    if (aggregation_is_histogram(aggregation)) {
        delta.bucket = histogram_bucket_of(aggregation, value);
        delta.words[1] = 1;
    }
    assert_true(aggregates_merge(bench->store, &delta));
}

/* With a NULL format, in the default layout. */
static const char *show(struct bench *bench, size_t columns, const char *text)
{
    struct aggregate_table table =
        aggregates_join(bench->store, &(struct aggregations){bench->both, columns}, &bench->options, &arena);
    struct printer printer = new_printer(&bench->options);
    struct format *format = NULL;
    if (text) {
        assert_succeeds(format_parse(&arena, "printa", text, &format));
        render_printa(&printer, format, &table);
    } else {
        render_aggregation(&printer, &table);
    }
    const char *result = arena_string(&arena, text_string(&printer.text));
    text_free(&printer.text);
    return result;
}

/* Each bucket's label must fall in that bucket, and its neighbour towards the start of the range in the next one. */
static void assert_inverse(struct aggregation histogram, uint32_t bucket_count)
{
    assert_int_equal(histogram_bucket_count(&histogram), bucket_count);
    assert_int_equal(histogram_bucket_of(&histogram, INT64_MIN), 0);
    assert_int_equal(histogram_bucket_of(&histogram, INT64_MAX), bucket_count - 1);
    for (uint32_t index = 0; index < bucket_count; index++) {
        int64_t value = histogram_bucket_value(&histogram, index);
        assert_int_equal(histogram_bucket_of(&histogram, value), index);
        if (index && (value > 0 || histogram.function == AGGREGATE_LQUANTIZE))
            assert_int_equal(histogram_bucket_of(&histogram, value - 1), index - 1);
        else if (value < 0)
            assert_int_equal(histogram_bucket_of(&histogram, value + 1), index + 1);
    }
}

TEST(labels_are_the_edges_of_their_buckets)
{
    assert_inverse((struct aggregation){.function = AGGREGATE_QUANTIZE}, 127);
    assert_inverse((struct aggregation){.function = AGGREGATE_LQUANTIZE, .parameters = {-10, 20, 5}}, 8);
    assert_inverse((struct aggregation){.function = AGGREGATE_LQUANTIZE, .parameters = {0, 10, 4}}, 4);
    /* 1 to 9, then 18 in each of two magnitudes; twice, with two ends and the middle. */
    assert_inverse((struct aggregation){.function = AGGREGATE_LLQUANTIZE, .parameters = {10, 0, 2, 20}}, 93);
    assert_inverse((struct aggregation){.function = AGGREGATE_LLQUANTIZE, .parameters = {10, 2, 3, 5}}, 23);
    assert_inverse((struct aggregation){.function = AGGREGATE_LLQUANTIZE, .parameters = {2, 0, 61, 2}}, 127);
}

TEST(functions_merge_and_start_afresh_after_clear)
{
    static const char *const expected[][2] = {
        [AGGREGATE_COUNT] = {"3", "1"}, [AGGREGATE_SUM] = {"-10", "7"}, [AGGREGATE_AVG] = {"-3", "7"},
        [AGGREGATE_MIN] = {"-5", "7"},  [AGGREGATE_MAX] = {"-2", "7"},  [AGGREGATE_STDDEV] = {"1", "0"},
    };
    for (size_t function = 0; function < COUNT_OF(expected); function++) {
        SCOPED(bench_end) struct bench bench;
        bench_start(&bench, function, NULL);
        add(&bench, &bench.first, 0, -3);
        add(&bench, &bench.first, 0, -5);
        add(&bench, &bench.first, 0, -2);
        assert_string_equal(show(&bench, 1, "%@d"), expected[function][0]);
        aggregates_clear(bench.store, &bench.first);
        assert_string_equal(show(&bench, 1, "%@d"), "0");
        add(&bench, &bench.first, 0, 7);
        assert_string_equal(show(&bench, 1, "%@d"), expected[function][1]);
    }
}

TEST(deviation_is_exact_beside_a_huge_mean)
{
    SCOPED(bench_end) struct bench bench;
    bench_start(&bench, AGGREGATE_STDDEV, &long_field);
    for (int round = 0; round < 100; round++) {
        add(&bench, &bench.first, 1, INT64_MAX - 1 - round % 2);
        add(&bench, &bench.first, 2, INT64_MAX - 14 * (round % 2));
        add(&bench, &bench.first, 3, round % 2 ? INT64_C(1) << 60 : -(INT64_C(1) << 60));
    }
    assert_string_equal(show(&bench, 1, "%d=%@x "), "1=0 2=7 3=1000000000000000 ");
}

TEST(joined_rows_sort_by_any_column_or_key)
{
    SCOPED(bench_end) struct bench bench;
    bench_start(&bench, AGGREGATE_SUM, &long_field);
    add(&bench, &bench.first, 1, 30);
    add(&bench, &bench.first, 2, 10);
    add(&bench, &bench.second, 2, 5);
    add(&bench, &bench.second, 3, 4);
    assert_string_equal(show(&bench, 2, "%d:%@d,%@d "), "3:0,4 2:10,5 1:30,0 ");
    bench.options.aggsortpos = 1;
    assert_string_equal(show(&bench, 2, "%d"), "132");
    bench.options.aggsortrev = true;
    assert_string_equal(show(&bench, 2, "%d"), "231");
    bench.options.aggsortkey = true;
    aggregates_normalize(bench.store, &bench.first, 10);
    assert_string_equal(show(&bench, 2, "%d:%@d,%@d "), "3:0,4 2:1,5 1:3,0 ");
}

TEST(truncation_keeps_the_extremes_and_frees_the_rest)
{
    SCOPED(bench_end) struct bench bench;
    bench_start(&bench, AGGREGATE_QUANTIZE, &long_field);
    size_t before = mallinfo2().uordblks + mallinfo2().hblkhd;
    for (int key = 0; key < 50000; key++)
        add(&bench, &bench.first, key, key);
    aggregates_truncate(bench.store, &bench.first, 3);
    assert_in_range(mallinfo2().uordblks + mallinfo2().hblkhd, 0, before + 64 * 1024);
    assert_string_equal(show(&bench, 1, "%d "), "49997 49998 49999 ");
    aggregates_truncate(bench.store, &bench.first, -2);
    assert_string_equal(show(&bench, 1, "%d "), "49997 49998 ");
    aggregates_truncate(bench.store, &bench.first, 0);
    add(&bench, &bench.first, 7, 7);
    assert_string_equal(show(&bench, 1, "%d "), "7 ");
}

TEST(symbols_merge_by_name_across_processes)
{
    static const struct field key = {FIELD_USER_SYMBOL, &type_symbol, 24};
    static const uint64_t places[][3] = {{10, 0x1001}, {11, 0x1fff}, {10, 0x2000}, {10, 0x1002}};
    SCOPED(bench_end) struct bench bench;
    bench_start(&bench, AGGREGATE_COUNT, &key);
    for (size_t index = 0; index < COUNT_OF(places); index++)
        aggregates_merge(bench.store,
                         &(struct aggregate_delta){&bench.first, (const uint8_t *)places[index], 24, .words = {1}});
    assert_string_equal(show(&bench, 1, "%A=%@d "), "app`second=1 app`first=3 ");
}

TEST(damaged_deltas_are_refused)
{
    SCOPED(bench_end) struct bench bench;
    bench_start(&bench, AGGREGATE_QUANTIZE, &string_field);
    const uint8_t *unended = (const uint8_t *)"12345678";
    assert_false(aggregates_merge(bench.store, &(struct aggregate_delta){&bench.first, unended, 8, .words = {1}}));
    assert_false(aggregates_merge(
        bench.store, &(struct aggregate_delta){&bench.first, (const uint8_t *)"1234567", 8, QUANTIZE_BUCKETS, {1}}));
    assert_string_equal(show(&bench, 1, NULL), "");

    static const struct field stack = {FIELD_STACK, &type_stack, 64};
    static const uint64_t endless[] = {UINT64_C(1) << 61, 0};
    struct cursor cursor = cursor_over(endless, sizeof endless);
    assert_int_equal(value_read(&stack, &cursor).length, 0);
    assert_true(cursor.failed);
}

TEST(histograms_are_drawn_plain_zoomed_and_packed)
{
    SCOPED(bench_end) struct bench bench;
    bench_start(&bench, AGGREGATE_QUANTIZE, &int_field);
    for (int value = 1; value <= 4; value++)
        add(&bench, &bench.first, 9, value);
    assert_string_equal(show(&bench, 1, NULL),
                        "        9\n"
                        "           value  ------------- Distribution ------------- count    \n"
                        "               0 |                                         0        \n"
                        "               1 |@@@@@@@@@@                               1        \n"
                        "               2 |@@@@@@@@@@@@@@@@@@@@                     2        \n"
                        "               4 |@@@@@@@@@@                               1        \n"
                        "               8 |                                         0        \n\n");
    bench.options.aggzoom = true;
    assert_non_null(strstr(show(&bench, 1, NULL), " 2 |@@@@@@@@@@@@@@@@@@@@@@@@@@@@@@@@@@@@@@   2 "));
    bench.options.aggpack = true;
    assert_string_equal(show(&bench, 1, NULL), "\n      key      min .-----. max      | count\n"
                                               "        9        0 : xXx : 8        | 4\n");
}

TEST(agghist_draws_both_signs_from_one_axis)
{
    SCOPED(bench_end) struct bench bench;
    bench_start(&bench, AGGREGATE_SUM, &int_field);
    add(&bench, &bench.first, 1, 30);
    add(&bench, &bench.first, 2, -10);
    bench.options.agghist = true;
    assert_string_equal(show(&bench, 1, NULL), "\n      key  ------------- Distribution ------------- count    \n"
                                               "        2                @@@@@|                     -10      \n"
                                               "        1                     |@@@@@@@@@@@@@@@      30       \n");
}

TEST(keys_are_bounded_by_default_and_the_total_is_kept)
{
    SCOPED(bench_end) struct bench bench;
    bench_start(&bench, AGGREGATE_SUM, &int_field);
    for (uint64_t key = 0; key < DEFAULT_KEYS + 10; key++)
        add(&bench, &bench.first, key, 2);
    add(&bench, &bench.first, 5, 1);
    assert_int_equal(aggregates_take_overflow(bench.store, &bench.first), 10);
    aggregates_truncate(bench.store, &bench.first, 1);
    add(&bench, &bench.first, 7000000, 1);
    assert_int_equal(aggregates_take_overflow(bench.store, &bench.first), 0);
    assert_string_equal(show(&bench, 1, "%d=%@d "), "7000000=1 5=3 [overflow]=20 ");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(labels_are_the_edges_of_their_buckets),
        cmocka_unit_test(functions_merge_and_start_afresh_after_clear),
        cmocka_unit_test(deviation_is_exact_beside_a_huge_mean),
        cmocka_unit_test(joined_rows_sort_by_any_column_or_key),
        cmocka_unit_test(truncation_keeps_the_extremes_and_frees_the_rest),
        cmocka_unit_test(symbols_merge_by_name_across_processes),
        cmocka_unit_test(keys_are_bounded_by_default_and_the_total_is_kept),
        cmocka_unit_test(damaged_deltas_are_refused),
        cmocka_unit_test(histograms_are_drawn_plain_zoomed_and_packed),
        cmocka_unit_test(agghist_draws_both_signs_from_one_axis),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

#include "output/text/histogram.h"

#include "base/utf8.h"
#include "output/text/values.h"
#include "probe/buckets.h"

#include <inttypes.h>
#include <stdio.h>

enum { BAR_WIDTH = 40, LABEL_WIDTH = 16, COUNT_WIDTH = 9, PACKED_LABEL_WIDTH = 8 };

/* What bars are drawn against. */
struct scale {
    long double total, greatest; /* of the counts, without their signs */
    bool has_positive, has_negative;
};

static void scale_add(struct scale *scale, int64_t count)
{
    long double size = bucket_magnitude(count);
    scale->total += size;
    if (size > scale->greatest)
        scale->greatest = size;
    scale->has_positive |= count > 0;
    scale->has_negative |= count < 0;
}

static struct scale scale_of(const struct tally *tally)
{
    struct scale scale = {0};
    for (uint32_t index = 0; index < tally->bucket_count; index++)
        scale_add(&scale, tally->buckets[index].count);
    return scale;
}

/* How much of `length` a count fills. Under aggzoom the greatest nearly fills it. */
static long double scale_share(const struct printer *printer, const struct scale *scale, int64_t count, size_t length)
{
    long double whole = printer->options->aggzoom ? scale->greatest / 0.95L : scale->total;
    return count ? (long double)bucket_magnitude(count) * length / whole : 0;
}

static void add_half(struct printer *printer, size_t length, int width)
{
    size_t start = printer->text.length;
    text_repeat(&printer->text, '@', length);
    printer_align(printer, start, width);
}

/* Negative counts grow leftwards from the axis, which is at an edge unless there are counts of both signs. */
static void add_bar(struct printer *printer, const struct scale *scale, int64_t count, int64_t divisor)
{
    int left = scale->has_negative ? BAR_WIDTH / (1 + scale->has_positive) : 0;
    int right = BAR_WIDTH - left;
    size_t length = (size_t)(scale_share(printer, scale, count, count < 0 ? left : right) + 0.5L);
    text_add(&printer->text, " ");
    add_half(printer, count < 0 ? length : 0, left);
    text_add(&printer->text, "|");
    add_half(printer, count > 0 ? length : 0, -right);
    text_add(&printer->text, " ");
    printer_add_decimal(printer, count / divisor, true, -COUNT_WIDTH);
    text_add(&printer->text, "\n");
}

static void add_heading(struct printer *printer, const char *label, int width)
{
    text_format(&printer->text, "\n%*s  ------------- Distribution ------------- %-*s\n", width, label, COUNT_WIDTH,
                "count");
}

struct label {
    char text[sizeof "abs() < -" + MOST_DIGITS];
};

static struct label label_of(const struct aggregation *aggregation, uint32_t index)
{
    __int128 value = histogram_bucket_value(aggregation, index);
    const char *relation = "";
    if (aggregation->function != AGGREGATE_QUANTIZE && index + 1 == histogram_bucket_count(aggregation)) {
        relation = ">= ";
    } else if (aggregation->function == AGGREGATE_LQUANTIZE && index == 0) {
        relation = "< ";
        value++;
    } else if (aggregation->function == AGGREGATE_LLQUANTIZE && index == 0) {
        relation = "<= ";
    } else if (aggregation->function == AGGREGATE_LLQUANTIZE && value == 0 && aggregation->parameters[1] > 0) {
        relation = "abs() < ";
        value = histogram_bucket_value(aggregation, index + 1);
    }
    struct label label;
    snprintf(label.text, sizeof label.text, "%s%s%" PRIu64, relation, value < 0 ? "-" : "",
             (uint64_t)(value < 0 ? -value : value));
    return label;
}

/* Buckets to show, both ends included. */
struct span {
    uint32_t first, last;
};

static const struct span no_span = {.first = UINT32_MAX};

static void span_cover(struct span *span, const struct tally *tally)
{
    for (uint32_t index = 0; index < tally->bucket_count; index++) {
        if (tally->buckets[index].count) {
            span->first = smaller(span->first, tally->buckets[index].index);
            span->last = larger(span->last, tally->buckets[index].index);
        }
    }
}

/* Adds an empty bucket at each end. With nothing to show, it gives the three that DTrace shows. */
static struct span span_with_margins(struct span span, const struct aggregation *aggregation)
{
    if (span.first > span.last) {
        uint32_t centre = 1;
        if (aggregation->function != AGGREGATE_LQUANTIZE)
            centre = histogram_bucket_of(aggregation, 0) + (aggregation->function == AGGREGATE_LLQUANTIZE);
        span = (struct span){centre, centre};
    }
    return (struct span){span.first - (span.first > 0),
                         smaller(span.last + 1, histogram_bucket_count(aggregation) - 1)};
}

void render_histogram(struct printer *printer, const struct aggregate_column *column, const struct tally *tally)
{
    struct scale scale = scale_of(tally);
    struct span span = no_span;
    span_cover(&span, tally);
    span = span_with_margins(span, column->aggregation);
    add_heading(printer, "value", LABEL_WIDTH);
    for (uint32_t index = span.first; index <= span.last; index++) {
        struct label label = label_of(column->aggregation, index);
        printer_add_name(printer, label.text, LABEL_WIDTH);
        add_bar(printer, &scale, tally_bucket(tally, index), column->divisor);
    }
}

/* The columns in which the keys line up, on the right. */
struct key_columns {
    int *widths;
    int total;
};

static struct key_columns measure_keys(struct printer *printer, const struct aggregate_table *table,
                                       struct arena *arena)
{
    struct key_columns columns = {.widths = ARENA_ARRAY(arena, int, table->key_count)};
    size_t start = printer->text.length;
    for (size_t key = 0; key < table->key_count; key++) {
        size_t width = table->rows[0].keys[key].field->kind == FIELD_INTEGER ? LABEL_WIDTH / 2 : LABEL_WIDTH;
        for (size_t row = 0; row < table->row_count; row++) {
            render_bare_key(printer, &table->rows[row].keys[key]);
            width = larger(width, printer->text.length - start);
            text_truncate(&printer->text, start);
        }
        columns.widths[key] = (int)width + 1;
        columns.total += columns.widths[key];
    }
    return columns;
}

static void add_keys(struct printer *printer, const struct aggregate_table *table, size_t row,
                     const struct key_columns *columns)
{
    for (size_t key = 0; key < table->key_count; key++) {
        size_t start = printer->text.length;
        render_bare_key(printer, &table->rows[row].keys[key]);
        printer_align(printer, start, columns->widths[key]);
    }
}

void render_bars(struct printer *printer, const struct aggregate_table *table)
{
    SCOPED(arena_free) struct arena arena = {0};
    struct key_columns columns = measure_keys(printer, table, &arena);
    enum aggregating_function function = table->columns[0].aggregation->function;
    struct scale scale = {0};
    for (size_t row = 0; row < table->row_count; row++)
        scale_add(&scale, tally_result(table->rows[row].cells[0].tally, function));
    add_heading(printer, "key", columns.total);
    for (size_t row = 0; row < table->row_count; row++) {
        add_keys(printer, table, row, &columns);
        add_bar(printer, &scale, tally_result(table->rows[row].cells[0].tally, function), table->columns[0].divisor);
    }
}

/* Adds a character for each bucket, and returns the sum of their counts. */
static int64_t add_packed_buckets(struct printer *printer, const struct tally *tally, struct span span)
{
    static const char heights[] = "__xxxxXX";
    enum { LOWEST_BLOCK = 0x2581, TALLEST = sizeof heights - 2 };
    struct scale scale = scale_of(tally);
    uint64_t sum = 0;
    for (uint32_t index = span.first; index <= span.last; index++) {
        int64_t count = tally_bucket(tally, index);
        size_t height = (size_t)(scale_share(printer, &scale, count, TALLEST) + 0.5L);
        sum += count;
        if (count <= 0)
            text_add(&printer->text, count ? "-" : " ");
        else if (printer->options->utf8)
            utf8_encode(&printer->text, LOWEST_BLOCK + height);
        else
            text_append(&printer->text, &heights[height], 1);
    }
    return (int64_t)sum;
}

void render_packed(struct printer *printer, const struct aggregate_table *table)
{
    SCOPED(arena_free) struct arena arena = {0};
    struct key_columns columns = measure_keys(printer, table, &arena);
    const struct aggregation *aggregation = table->columns[0].aggregation;
    struct span span = no_span;
    for (size_t row = 0; row < table->row_count; row++)
        span_cover(&span, table->rows[row].cells[0].tally);
    span = span_with_margins(span, aggregation);
    struct label least = label_of(aggregation, span.first);
    struct label most = label_of(aggregation, span.last);
    int least_width = (int)larger(strlen(least.text), PACKED_LABEL_WIDTH);
    int most_width = (int)larger(strlen(most.text), PACKED_LABEL_WIDTH);

    text_format(&printer->text, "\n%*s %*s .", columns.total, "key", least_width, "min");
    text_repeat(&printer->text, '-', span.last - span.first + 1);
    text_format(&printer->text, ". %-*s | count\n", most_width, "max");
    for (size_t row = 0; row < table->row_count; row++) {
        add_keys(printer, table, row, &columns);
        text_format(&printer->text, " %*s :", least_width, least.text);
        int64_t sum = add_packed_buckets(printer, table->rows[row].cells[0].tally, span);
        text_format(&printer->text, ": %-*s | %" PRId64 "\n", most_width, most.text, sum / table->columns[0].divisor);
    }
}

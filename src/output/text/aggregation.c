#include "output/text/aggregation.h"

#include "output/text/histogram.h"
#include "output/text/values.h"

enum { RESULT_WIDTH = 16 };

static void render_row(struct printer *printer, const struct aggregate_table *table, const struct aggregate_row *row)
{
    for (size_t key = 0; key < table->key_count; key++)
        render_key(printer, &row->keys[key]);
    for (size_t index = 0; index < table->column_count; index++) {
        const struct aggregate_column *column = &table->columns[index];
        const struct tally *tally = row->cells[index].tally;
        if (aggregation_is_histogram(column->aggregation)) {
            render_histogram(printer, column, tally);
        } else {
            text_add(&printer->text, " ");
            printer_add_decimal(printer, tally_result(tally, column->aggregation->function) / column->divisor, true,
                                RESULT_WIDTH);
        }
    }
    text_add(&printer->text, "\n");
}

void render_aggregation(struct printer *printer, const struct aggregate_table *table)
{
    bool can_draw = table->column_count == 1 && table->key_count && table->row_count;
    bool is_histogram = aggregation_is_histogram(table->columns[0].aggregation);
    if (can_draw && is_histogram && printer->options->aggpack) {
        render_packed(printer, table);
    } else if (can_draw && !is_histogram && printer->options->agghist) {
        render_bars(printer, table);
    } else {
        for (size_t row = 0; row < table->row_count; row++)
            render_row(printer, table, &table->rows[row]);
    }
}

#include "output/json/json_lines.h"

#include "lang/parsed_format.h"
#include "output/text/printf.h"
#include "output/text/typed.h"
#include "output/text/values.h"

#include <math.h>
#include <stdlib.h>

enum { FORMAT_VERSION = 1 };

static struct json begin_line(struct text *text, const char *type)
{
    struct json json = {.text = text};
    json_open_object(&json, NULL);
    json_string(&json, "type", type);
    return json;
}

static void end_line(struct json *json)
{
    json_close_object(json);
    text_add(json->text, "\n");
}

/* An empty printer for the very characters that the text format would write to a file. */
static struct printer page_like(const struct printer *printer)
{
    return (struct printer){.options = printer->options, .namer = printer->namer};
}

/* Empties `temporary`. */
static void add_text(struct json *json, const char *key, struct printer *temporary)
{
    json_bytes(json, key, text_string(&temporary->text), temporary->text.length);
    text_free(&temporary->text);
}

static void add_stack(struct json *json, const char *key, const struct printer *printer, const struct value *stack)
{
    struct printer temporary = page_like(printer);
    json_open_array(json, key);
    SCOPED(arena_free) struct arena arena = {0};
    struct strings frames = name_stack(&printer->namer, stack, &arena);
    VECTOR_EACH(frame, &frames) {
        printer_add_untrusted(&temporary, *frame, strlen(*frame));
        add_text(json, NULL, &temporary);
    }
    json_close_array(json);
}

static void add_value(struct json *json, const char *key, const struct printer *printer, const struct value *value)
{
    const struct field *field = value->field;
    if (field->kind == FIELD_INTEGER && type_is_signed(field->type)) {
        json_integer(json, key, (int64_t)value->integer);
    } else if (field->kind == FIELD_INTEGER) {
        json_unsigned(json, key, value->integer);
    } else if (value_is_float(value)) {
        SCOPED(text_free) struct text number = {0};
        float_format(value, &number);
        (isfinite(float_from_bytes(value->bytes, value->length)) ? json_number : json_string)(json, key,
                                                                                              text_string(&number));
    } else if (field_is_stack(field)) {
        add_stack(json, key, printer, value);
    } else {
        struct printer temporary = page_like(printer);
        render_bare_key(&temporary, value);
        add_text(json, key, &temporary);
    }
}

static void add_values(struct json *json, const char *key, const struct printer *printer, const struct value *values,
                       size_t count)
{
    json_open_array(json, key);
    for (size_t index = 0; index < count; index++)
        add_value(json, NULL, printer, &values[index]);
    json_close_array(json);
}

static void add_probe(struct json *json, const struct probe *probe)
{
    json_open_object(json, "probe");
    json_integer(json, "id", probe->id);
    json_string(json, "provider", probe->name.provider);
    json_string(json, "module", probe->name.module);
    json_string(json, "function", probe->name.function);
    json_string(json, "name", probe->name.name);
    json_close_object(json);
}

void json_lines_header(struct printer *printer)
{
    struct json json = begin_line(&printer->text, "header");
    json_integer(&json, "version", FORMAT_VERSION);
    end_line(&json);
}

void json_lines_begin_firing(struct json *line, const struct firing *firing)
{
    *line = begin_line(line->text, "firing");
    json_unsigned(line, "timestamp", firing->timestamp);
    json_integer(line, "cpu", firing->cpu);
    json_integer(line, "tid", firing->thread);
    add_probe(line, firing->probe);
    json_open_array(line, "actions");
}

void json_lines_end_firing(struct json *line, struct printer *printer)
{
    json_close_array(line);
    end_line(line);
    text_append(&printer->text, line->text->bytes, line->text->length);
}

void json_lines_action(struct json *line, const struct printer *printer, const struct performed_action *performed)
{
    const struct action *action = performed->action;
    const struct value *values = performed->values;
    struct printer temporary = page_like(printer);
    json_open_object(line, NULL);
    if (action->kind == ACTION_PRINTF) {
        json_string(line, "action", "printf");
        render_printf(&temporary, action->format, values);
        add_text(line, "text", &temporary);
        add_values(line, "values", printer, values, action->fields.count);
    } else if (action->kind == ACTION_PRINT) {
        json_string(line, "action", "print");
        render_typed(&temporary, values[0].integer, &values[1]);
        add_text(line, "text", &temporary);
    } else if (action->kind == ACTION_TRACEMEM) {
        json_string(line, "action", "tracemem");
        size_t length = smaller(values[0].length, action->fields.count > 1 ? values[1].integer : UINT64_MAX);
        for (size_t index = 0; index < length; index++)
            text_format(&temporary.text, "%02x", values[0].bytes[index]);
        add_text(line, "value", &temporary);
    } else {
        json_string(line, "action", "trace");
        add_value(line, "value", printer, &values[0]);
    }
    json_close_object(line);
}

static void add_buckets(struct json *json, const char *key, const struct aggregate_column *column,
                        const struct tally *tally)
{
    json_open_array(json, key);
    for (uint32_t index = 0; index < tally->bucket_count; index++) {
        if (!tally->buckets[index].count)
            continue;
        __int128 value = histogram_bucket_value(column->aggregation, tally->buckets[index].index);
        json_open_object(json, NULL);
        if (value < 0)
            json_integer(json, "value", value < INT64_MIN ? INT64_MIN : (int64_t)value);
        else
            json_unsigned(json, "value", value > UINT64_MAX ? UINT64_MAX : (uint64_t)value);
        json_integer(json, "count", tally->buckets[index].count / column->divisor);
        json_close_object(json);
    }
    json_close_array(json);
}

static void add_cell(struct json *json, const char *key, const struct aggregate_column *column,
                     const struct tally *tally)
{
    if (aggregation_is_histogram(column->aggregation))
        add_buckets(json, key, column, tally);
    else
        json_integer(json, key, tally_result(tally, column->aggregation->function) / column->divisor);
}

static void add_column(struct json *json, const struct printer *printer, const struct aggregate_table *table,
                       size_t index)
{
    const struct aggregate_column *column = &table->columns[index];
    json_string(json, "name", column->aggregation->name);
    json_string(json, "function", aggregating_function_name(column->aggregation->function));
    json_open_array(json, "rows");
    for (size_t row = 0; row < table->row_count; row++) {
        const struct tally *tally = table->rows[row].cells[index].tally;
        json_open_object(json, NULL);
        add_values(json, "keys", printer, table->rows[row].keys, table->key_count);
        if (&table->rows[row] == table->overflow)
            json_boolean(json, "overflow", true);
        add_cell(json, aggregation_is_histogram(column->aggregation) ? "buckets" : "value", column, tally);
        json_close_object(json);
    }
    json_close_array(json);
}

void json_lines_printa(struct json *line, const struct printer *printer, const struct action *action,
                       const struct aggregate_table *table)
{
    json_open_object(line, NULL);
    json_string(line, "action", "printa");
    if (action->format) {
        struct printer temporary = page_like(printer);
        render_printa(&temporary, action->format, table);
        add_text(line, "text", &temporary);
    }
    json_open_array(line, "aggregations");
    for (size_t index = 0; index < table->column_count; index++) {
        json_open_object(line, NULL);
        add_column(line, printer, table, index);
        json_close_object(line);
    }
    json_close_array(line);
    json_close_object(line);
}

/* A record with the wrong number of names is a mistake in a tool of ours. */
static const struct named_record *find_record(const struct named_records *records, const struct action *action,
                                              size_t count)
{
    VECTOR_EACH(record, records) {
        if (!action->format || !string_equals(record->format, action->format->text))
            continue;
        if (record->members.count != count)
            abort();
        return record;
    }
    return NULL;
}

static struct json begin_record(struct printer *printer, const struct named_record *record, uint64_t timestamp,
                                const struct value *values, size_t count)
{
    struct json json = begin_line(&printer->text, record->type);
    json_unsigned(&json, "timestamp", timestamp);
    for (size_t index = 0; index < count; index++) {
        const struct record_member *member = &record->members.items[index];
        const struct value *value = &values[index];
        bool is_blank = value->field->kind == FIELD_STRING ? value->length == 1 && value->bytes[0] == '-'
                                                           : (int64_t)value->integer < 0;
        if (member->is_optional && is_blank)
            json_string(&json, member->name, NULL);
        else
            add_value(&json, member->name, printer, value);
    }
    return json;
}

void json_lines_named_printf(struct printer *printer, const struct named_records *records, uint64_t timestamp,
                             const struct performed_action *performed)
{
    size_t count = performed->action->fields.count;
    const struct named_record *record = find_record(records, performed->action, count);
    if (!record)
        return;
    struct json json = begin_record(printer, record, timestamp, performed->values, count);
    end_line(&json);
}

void json_lines_named_rows(struct printer *printer, const struct named_records *records, uint64_t timestamp,
                           const struct action *action, const struct aggregate_table *table)
{
    const struct named_record *record = find_record(records, action, table->key_count + table->column_count);
    for (size_t row = 0; record && row < table->row_count; row++) {
        struct json json = begin_record(printer, record, timestamp, table->rows[row].keys, table->key_count);
        for (size_t column = 0; column < table->column_count; column++)
            add_cell(&json, record->members.items[table->key_count + column].name, &table->columns[column],
                     table->rows[row].cells[column].tally);
        end_line(&json);
    }
}

void json_lines_aggregation(struct printer *printer, const struct aggregate_table *table)
{
    struct json json = begin_line(&printer->text, "aggregation");
    add_column(&json, printer, table, 0);
    end_line(&json);
}

void json_lines_drop(struct printer *printer, const char *kind, uint64_t count, int cpu, const char *message)
{
    struct json json = begin_line(&printer->text, "drop");
    json_string(&json, "kind", kind);
    json_unsigned(&json, "count", count);
    if (cpu >= 0)
        json_integer(&json, "cpu", cpu);
    json_string(&json, "message", message);
    end_line(&json);
}

void json_lines_gap(struct printer *printer, const struct record_gap *gap)
{
    struct json json = begin_line(&printer->text, "gap");
    json_unsigned(&json, "timestamp", gap->first);
    json_unsigned(&json, "until", gap->last);
    end_line(&json);
}

void json_lines_error(struct printer *printer, const struct probe *probe, uint64_t timestamp, const char *message)
{
    struct json json = begin_line(&printer->text, "error");
    json_unsigned(&json, "timestamp", timestamp);
    add_probe(&json, probe);
    json_string(&json, "message", message);
    end_line(&json);
}

#include "tools/serve/metric.h"

#include "base/table.h"
#include "base/utf8.h"
#include "output/text/values.h"

#include <ctype.h>

/* Prometheus's names are in lower case, with _ between their words. */
static const char *plain_name(const char *name, struct arena *arena)
{
    SCOPED(text_free) struct text plain = {0};
    for (const unsigned char *letter = (const unsigned char *)name; *letter; letter++) {
        if (isupper(*letter) && plain.length && islower(letter[-1]))
            text_add(&plain, "_");
        text_format(&plain, "%c", isalnum(*letter) ? tolower(*letter) : '_');
    }
    return arena_string(arena, text_string(&plain));
}

/* Names that start with __ are Prometheus's own. One that is taken gets the key's position. */
static void name_labels(const struct aggregation *aggregation, struct arena *arena, struct metric_description *out)
{
    static const char *const reserved[] = {"le", "quantile", "overflow"};
    struct table taken = {0};
    SCOPED(text_free) struct text list = {0};
    for (size_t index = 0; index < COUNT_OF(reserved); index++)
        table_put(&taken, arena, reserved[index], reserved[index]);
    VECTOR_EACH(key, &aggregation->key_names) {
        const char *name = plain_name(*key, arena);
        if (!isalpha((unsigned char)name[strspn(name, "_")]))
            name = arena_format(arena, "key%s", name);
        name += strspn(name, "_");
        while (table_get(&taken, name))
            name = arena_format(arena, "%s_%zu", name, out->labels.count + 1);
        table_put(&taken, arena, name, name);
        VECTOR_PUSH(arena, &out->labels, name);
        text_format(&list, "%s%s", list.length ? "," : "", name);
    }
    out->label_list = arena_string(arena, text_string(&list));
}

static enum metric_type type_of(const struct aggregation *aggregation)
{
    if (aggregation_is_histogram(aggregation))
        return METRIC_HISTOGRAM;
    bool rises =
        aggregation->function == AGGREGATE_COUNT || (aggregation->function == AGGREGATE_SUM && !aggregation->subtracts);
    return rises ? METRIC_COUNTER : METRIC_GAUGE;
}

static struct metric_description describe(const struct aggregation *aggregation, struct arena *arena)
{
    struct metric_description metric = {.shape = {.function = aggregation->function,
                                                  .type = type_of(aggregation),
                                                  .key_count = aggregation->keys.count,
                                                  .sums_values = aggregation->sums_values},
                                        .aggregation = aggregation->name};
    memcpy(metric.shape.parameters, aggregation->parameters, sizeof aggregation->parameters);
    const char *name = aggregation->name[1] ? plain_name(aggregation->name + 1, arena) : "anonymous";
    metric.stem = arena_format(arena, "fathom_%s", name);
    if (metric.shape.type == METRIC_COUNTER && string_ends_with(name, "_total"))
        metric.stem = arena_copy(arena, metric.stem, strlen(metric.stem) - strlen("_total"));
    name_labels(aggregation, arena, &metric);
    return metric;
}

static struct error *claim_names(const struct metric_description *metric, struct table *owners, struct arena *arena)
{
    static const char *const endings[][5] = {
        [METRIC_COUNTER] = {"_total", "_deficit"},
        [METRIC_GAUGE] = {""},
        [METRIC_HISTOGRAM] = {"", "_bucket", "_count", "_sum"},
    };
    for (const char *const *ending = endings[metric->shape.type]; *ending; ending++) {
        const char *name = arena_format(arena, "%s%s", metric->stem, *ending);
        const char *owner = table_get(owners, name);
        if (owner)
            return error_new("%s and %s would both be served as %s; rename one", owner, metric->aggregation, name);
        if (string_starts_with(name, OWN_METRIC))
            return error_new("%s would be served as %s, among Fathom's own metrics; rename it", metric->aggregation,
                             name);
        table_put(owners, arena, name, metric->aggregation);
    }
    return NULL;
}

struct error *metrics_describe(const struct aggregations *aggregations, struct arena *arena,
                               struct metric_description **out)
{
    struct table owners = {0};
    *out = ARENA_ARRAY(arena, struct metric_description, aggregations->count);
    for (size_t index = 0; index < aggregations->count; index++) {
        (*out)[index] = describe(aggregations->items[index], arena);
        TRY(claim_names(&(*out)[index], &owners, arena));
    }
    return NULL;
}

/* A value must be UTF-8, so any other byte is spelt out, as in \377. */
static void add_escaped(struct text *out, const uint8_t *bytes, size_t length)
{
    for (size_t size = 0; length; bytes += size, length -= size) {
        size = utf8_decode(bytes, length, &(uint32_t){0});
        if (!size)
            text_format(out, "\\\\%03o", *bytes);
        else if (*bytes == '\n' || *bytes == '\\' || *bytes == '"')
            text_format(out, "\\%c", *bytes == '\n' ? 'n' : *bytes);
        else
            text_append(out, bytes, size);
        size = size ?: 1;
    }
}

bool metric_add_labels(const struct metric_description *metric, const struct aggregate_delta *delta,
                       struct printer *printer, struct text *out)
{
    struct cursor key = cursor_over(delta->key, delta->key_size);
    for (size_t index = 0; index < metric->labels.count; index++) {
        struct value value = value_read(&delta->aggregation->keys.items[index], &key);
        if (key.failed)
            return false;
        text_truncate(&printer->text, 0);
        render_bare_key(printer, &value);
        text_add(out, index ? "," : "");
        text_add(out, metric->labels.items[index]);
        text_add(out, "=\"");
        add_escaped(out, (const uint8_t *)text_string(&printer->text), printer->text.length);
        text_add(out, "\"");
    }
    return true;
}

/* What has changed between two profiles, function by function. They may differ in length, so shares are compared. */
#include "output/json/json.h"
#include "output/pictures/labels.h"
#include "output/pictures/picture.h"

#include <inttypes.h>
#include <stdlib.h>

struct change {
    struct routine_cost before, after;
    double self, total; /* in percentage points */
};

struct changes {
    VECTOR_OF(struct change);
};

/* A rise is the likelier news, so it goes before a fall that reads the same. */
static int64_t size_of(double change)
{
    return 2 * (int64_t)((change < 0 ? -change : change) * 1000 + 0.5) + (change > 0);
}

static int compare_changes(const void *left, const void *right)
{
    const struct change *first = left;
    const struct change *second = right;
    int64_t order = size_of(second->self) - size_of(first->self) ?: size_of(second->total) - size_of(first->total);
    return order ? (int)order : (int)first->after.routine->index - (int)second->after.routine->index;
}

static struct changes find_changes(const struct picture *picture, struct arena *arena)
{
    const struct profile *profile = picture->profile;
    struct changes changes = {0};
    for (const struct routine_cost *after = profile->costs; after < profile->costs + profile->routines.count; after++) {
        struct routine_cost before = picture_earlier_cost(picture, after->routine);
        if (before.total || after->total)
            VECTOR_PUSH(
                arena, &changes,
                (struct change){before, *after,
                                label_percent(profile, after->self) - label_percent(picture->baseline, before.self),
                                label_percent(profile, after->total) - label_percent(picture->baseline, before.total)});
    }
    if (changes.items)
        qsort(changes.items, changes.count, sizeof *changes.items, compare_changes);
    return changes;
}

static void add_row(const struct picture *picture, const struct change *change, struct text *out)
{
    const struct profile *profile = picture->profile;
    bool is_large = change->self >= 1 || change->self <= -1;
    text_format(out, "%s%+7.1f%s  %5.1f%% %9s  %5.1f%% %9s  %+7.1f  ",
                label_colour(picture->has_colour && is_large, change->self > 0 ? COLOUR_HOT : COLOUR_KERNEL),
                change->self, label_colour(picture->has_colour, COLOUR_NONE),
                label_percent(picture->baseline, change->before.self), label_weight(profile, change->before.self).text,
                label_percent(profile, change->after.self), label_weight(profile, change->after.self).text,
                change->total);
    label_add_routine(out, change->after.routine, "");
    text_add(out, "\n");
}

void render_change_list(const struct picture *picture, struct text *out)
{
    const struct profile *profile = picture->profile;
    SCOPED(arena_free) struct arena arena = {0};
    struct changes changes = find_changes(picture, &arena);
    label_add_name(out, picture->title, "");
    text_format(out, ": %s to %s ", label_weight(profile, picture->baseline->root.total).text,
                label_weight(profile, profile->root.total).text);
    label_add_name(out, profile->unit ?: "in all", "");
    if (picture->losses)
        text_format(out, "; incomplete: %" PRIu64 " drops and errors", picture->losses);
    text_format(out, "\n%s%7s  %16s  %16s  %7s  FUNCTION%s\n", label_colour(picture->has_colour, COLOUR_BOLD), "SELF",
                "SELF BEFORE", "SELF AFTER", "TOTAL", label_colour(picture->has_colour, COLOUR_NONE));
    size_t shown = smaller(changes.count, picture->most_rows ?: changes.count);
    for (size_t index = 0; index < shown; index++)
        add_row(picture, &changes.items[index], out);
    if (shown < changes.count)
        text_format(out, "and %zu more; --top 0 lists all\n", changes.count - shown);
}

static void add_cost(struct json *json, const char *key, const struct routine_cost *cost)
{
    json_open_object(json, key);
    json_unsigned(json, "self", cost->self);
    json_unsigned(json, "total", cost->total);
    json_close_object(json);
}

void render_change_json(const struct picture *picture, struct text *out)
{
    SCOPED(arena_free) struct arena arena = {0};
    struct changes changes = find_changes(picture, &arena);
    struct json json = {.text = out};
    json_open_object(&json, NULL);
    json_integer(&json, "version", 1);
    json_string(&json, "title", picture->title);
    json_string(&json, "unit", profile_unit(picture->profile));
    json_unsigned(&json, "before", picture->baseline->root.total);
    json_unsigned(&json, "after", picture->profile->root.total);
    json_unsigned(&json, "losses", picture->losses);
    json_open_array(&json, "changes");
    VECTOR_EACH(change, &changes) {
        json_open_object(&json, NULL);
        json_string(&json, "name", change->after.routine->name);
        json_string(&json, "module", change->after.routine->module);
        add_cost(&json, "before", &change->before);
        add_cost(&json, "after", &change->after);
        json_close_object(&json);
    }
    json_close_array(&json);
    json_close_object(&json);
    text_add(out, "\n");
}

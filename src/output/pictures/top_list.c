/* A profile as a table of the routines that cost most by themselves. */
#include "output/pictures/labels.h"
#include "output/pictures/picture.h"

#include <inttypes.h>

static void add_row(const struct picture *picture, const struct routine_cost *cost, struct text *out)
{
    const struct profile *profile = picture->profile;
    const char *plain = label_colour(picture->has_colour, COLOUR_NONE);
    double share = label_percent(profile, cost->self);
    text_add(out, label_colour(picture->has_colour && share >= 1, share >= 10 ? COLOUR_HOT : COLOUR_WARM));
    text_format(out, "%5.1f%% %9s%s  %5.1f%% %9s  ", share, label_weight(profile, cost->self).text, plain,
                label_percent(profile, cost->total), label_weight(profile, cost->total).text);
    if (profile->has_calls)
        text_format(out, "%10" PRIu64 "  ", cost->calls);
    text_add(out, label_colour(picture->has_colour && cost->routine->kind != ROUTINE_USER, COLOUR_KERNEL));
    label_add_routine(out, cost->routine, "");
    text_format(out, "%s\n", plain);
}

void render_top_list(const struct picture *picture, struct text *out)
{
    const struct profile *profile = picture->profile;
    SCOPED(arena_free) struct arena arena = {0};
    size_t count = 0;
    const struct routine_cost *ranked = profile_rank(profile, &arena, &count);
    size_t shown = smaller(count, picture->most_rows ?: count);

    label_add_name(out, picture->title, "");
    text_format(out, ": %s %s", label_weight(profile, profile->root.total).text, profile->unit ?: "");
    while (out->bytes[out->length - 1] == ' ')
        text_truncate(out, out->length - 1);
    if (picture->losses)
        text_format(out, "; incomplete: %" PRIu64 " drops and errors", picture->losses);
    text_add(out, "\n");
    text_format(out, "%s%16s  %16s  %sFUNCTION%s\n", label_colour(picture->has_colour, COLOUR_BOLD), "SELF", "TOTAL",
                profile->has_calls ? "     CALLS  " : "", label_colour(picture->has_colour, COLOUR_NONE));
    uint64_t rest = profile->root.total;
    for (size_t index = 0; index < shown; index++) {
        add_row(picture, &ranked[index], out);
        rest -= ranked[index].self;
    }
    if (shown < count)
        text_format(out, "%5.1f%% %9s  in %zu more; --top 0 lists all\n", label_percent(profile, rest),
                    label_weight(profile, rest).text, count - shown);
}

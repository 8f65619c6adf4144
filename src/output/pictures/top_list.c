/* A profile as a table of the routines that cost most by themselves. */
#include "output/pictures/labels.h"
#include "output/pictures/picture.h"

#include <inttypes.h>

static void add_row(const struct picture *picture, const struct routine_cost *cost, struct text *out)
{
    const struct profile *profile = picture->profile;
    const char *plain = wording_colour(picture->has_colour, COLOUR_NONE);
    double share = wording_percent(profile, cost->self);
    text_add(out, wording_colour(picture->has_colour && share >= 1, share >= 10 ? COLOUR_HOT : COLOUR_WARM));
    text_format(out, "%5.1f%% %9s%s  %5.1f%% %9s  ", share, wording_weight(profile, cost->self).text, plain,
                wording_percent(profile, cost->total), wording_weight(profile, cost->total).text);
    if (profile->has_calls)
        text_format(out, "%10" PRIu64 "  ", cost->calls);
    text_add(out, wording_colour(picture->has_colour && cost->routine->kind != ROUTINE_USER, COLOUR_KERNEL));
    wording_add_routine(out, cost->routine, "");
    text_format(out, "%s\n", plain);
}

void render_top_list(const struct picture *picture, struct text *out)
{
    const struct profile *profile = picture->profile;
    SCOPED(arena_free) struct arena arena = {0};
    size_t count = 0;
    const struct routine_cost *ranked = profile_rank(profile, &arena, &count);
    size_t shown = smaller(count, picture->most_rows ?: count);

    wording_add_name(out, picture->title, "");
    text_format(out, ": %s %s", wording_weight(profile, profile->root.total).text, profile->unit ?: "");
    while (out->bytes[out->length - 1] == ' ')
        text_truncate(out, out->length - 1);
    text_add(out, "\n");
    text_format(out, "%s%16s  %16s  %sFUNCTION%s\n", wording_colour(picture->has_colour, COLOUR_BOLD), "SELF", "TOTAL",
                profile->has_calls ? "     CALLS  " : "", wording_colour(picture->has_colour, COLOUR_NONE));
    uint64_t rest = profile->root.total;
    for (size_t index = 0; index < shown; index++) {
        add_row(picture, &ranked[index], out);
        rest -= ranked[index].self;
    }
    if (shown < count)
        text_format(out, "%5.1f%% %9s  in %zu more; --top 0 lists all\n", wording_percent(profile, rest),
                    wording_weight(profile, rest).text, count - shown);
}

/* A flow or a profile, and the formats that it can take. Each format has a file of its own. */
#pragma once

#include "base/text.h"
#include "consume/calls/call_log.h"
#include "consume/calls/profile.h"

struct picture {
    const char *title;             /* not trusted */
    const struct profile *profile; /* finished */
    const struct call_log *log;    /* NULL for a profile alone */
    uint64_t losses;               /* drops and faults: if there were any, the picture is incomplete */
    const char *limits;            /* lines that say what else it lacks, or NULL; not trusted */

    /* NULL; or the earlier profile of a comparison, finished, and with no routine that `profile` lacks. */
    const struct profile *baseline;

    /* A flow can be too long to hold twice. This takes what has been drawn so far, and empties it; or is NULL. */
    void (*write)(void *context, struct text *out);
    void *context;

    /* For text */
    bool has_colour;
    bool keeps_repeats; /* a flow's repeated calls are not folded */
    size_t most_rows;   /* of a top list; 0 for all */
};

static inline void picture_write_if_long(const struct picture *picture, struct text *out)
{
    if (out->length >= 1 << 20 && picture->write)
        picture->write(picture->context, out);
}

static inline const struct routine *picture_routine(const struct picture *picture, const struct logged_call *call)
{
    return picture->profile->routines.items[call->routine];
}

static inline struct routine_cost picture_earlier_cost(const struct picture *picture, const struct routine *routine)
{
    const struct routine *earlier = routines_find(&picture->baseline->routines, routine);
    return earlier ? picture->baseline->costs[earlier->index] : (struct routine_cost){routine};
}

/* Of each format that has one. A picture of one process has nothing of version 2, and stays readable as version 1. */
static inline int picture_version(const struct picture *picture)
{
    return picture->profile->has_processes ? 2 : 1;
}

typedef void picture_format(const struct picture *picture, struct text *out);

/* These need the log. */
picture_format render_flow_text, render_flow_json, render_chrome_trace;
picture_format render_top_list, render_profile_json, render_folded, render_pprof, render_graphviz;
/* These need the baseline. */
picture_format render_change_list, render_change_json;
/* A call tree and a timeline; without a log, a flame graph, which with a baseline is coloured by what has changed. */
picture_format render_html;

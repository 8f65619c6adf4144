#include "output/stack_export.h"

#include "base/file.h"
#include "base/path.h"
#include "consume/calls/stack_keys.h"
#include "output/pictures/formats.h"

#include <errno.h>
#include <stdlib.h>
#include <unistd.h>

struct error *stack_export_open(const char *path, const struct aggregations *aggregations,
                                const struct actions *actions, struct stack_export *out)
{
    picture_format *format = path ? stack_format_of(path) : NULL;
    if (!format)
        return NULL;
    SCOPED(memory_release) bool *takes = memory_allocate(aggregations->count + 1, sizeof *takes);
    VECTOR_EACH(aggregation, aggregations)
        takes[(*aggregation)->index] = aggregation_has_stack(*aggregation);
    VECTOR_EACH(action, actions)
        VECTOR_EACH(aggregation, &(*action)->aggregations)
            takes[(*aggregation)->index] &= (*action)->kind != ACTION_PRINTA;
    if (!memchr(takes, true, aggregations->count))
        return NULL;
    int descriptor = -1;
    TRY(path_open_output(path, 0, &descriptor));
    *out = (struct stack_export){path, format, descriptor, takes};
    takes = NULL;
    return NULL;
}

void stack_export_close(struct stack_export *export)
{
    if (export->format)
        close(export->descriptor);
    free(export->takes);
    *export = (struct stack_export){0};
}

/* Several aggregations stand side by side, each on a frame with its name. */
static void gather(const struct stack_export *export, const struct stack_source *source, struct profile *profile,
                   struct text *title)
{
    size_t count = 0;
    for (size_t index = 0; index < source->aggregations->count; index++)
        count += export->takes[index];
    VECTOR_EACH(aggregation, source->aggregations) {
        if (!export->takes[(*aggregation)->index])
            continue;
        const char *name = (*aggregation)->name;
        text_format(title, "%s%s", title->length ? ", " : "Stacks of ", name);
        struct path *from = &profile->root;
        if (count > 1)
            from = profile_step(profile, from, routines_intern(&profile->routines, ROUTINE_LABEL, "", name));
        SCOPED(arena_free) struct arena arena = {0};
        struct aggregate_table table = aggregates_join(
            source->store, &(struct aggregations){.items = aggregation, .count = 1}, source->options, &arena);
        size_t negative = stack_keys_add(profile, from, &source->namer, &table);
        if (negative)
            warn_user(&source->warner, "%s leaves out %zu of the stacks of %s, since their values are negative",
                      export->path, negative, name);
    }
}

struct error *stack_export_write(const struct stack_export *export, const struct stack_source *source)
{
    if (!export->format)
        return NULL;
    SCOPED(profile_free)
    struct profile profile = {.unit = "units",
                              .wants_sources = export->format == render_html,
                              .wants_addresses = export->format == render_pprof};
    SCOPED(text_free) struct text title = {0};
    SCOPED(text_free) struct text text = {0};
    gather(export, source, &profile, &title);
    stack_keys_find_sources(&profile, &source->namer);
    profile_finish(&profile);
    export->format(&(struct picture){text_string(&title), &profile, .losses = source->losses}, &text);
    if (ftruncate(export->descriptor, 0) != 0 && errno != EINVAL)
        return error_system(errno, "cannot empty %s", export->path);
    return file_write(export->descriptor, export->path, text.bytes, text.length);
}

#include "consume/calls/profile_lines.h"

static const struct routine *routine_of_line(struct routines *routines, const struct routine *whole,
                                             struct source_place place)
{
    SCOPED(text_free) struct text name = {0};
    text_add(&name, place.function);
    if (place.file)
        text_format(&name, " at %s:%d", place.file, place.line);
    const struct routine *routine = routines_intern(routines, whole->kind, whole->module, text_string(&name));
    if (place.file && !routine->place_count) {
        routines_add_source(routines, routine, place.file, place.line);
        routines_set_places(routines, routine, &place, 1);
    }
    return routine;
}

static struct path *step_by_lines(struct profile *out, struct path *path, const struct routine *routine)
{
    if (routine->command)
        return profile_step(out, path, routines_copy(&out->routines, routine));
    struct source_place own =
        routine->place_count ? routine->places[routine->place_count - 1] : (struct source_place){0};
    own.function = routine->name;
    path = profile_step(out, path, routine_of_line(&out->routines, routine, own));
    for (size_t depth = 1; depth < routine->place_count; depth++) {
        struct source_place inlined = routine->places[routine->place_count - 1 - depth];
        inlined.function = inlined.function ?: "?";
        path = profile_step(out, path, routine_of_line(&out->routines, routine, inlined));
    }
    return path;
}

void profile_by_lines(const struct profile *profile, struct profile *out)
{
    *out =
        (struct profile){profile->unit, .has_processes = profile->has_processes, .has_threads = profile->has_threads};
    SCOPED(arena_free) struct arena arena = {0};
    struct {
        VECTOR_OF(struct path *);
    } way = {0}; /* what the last path has become, and those above it */
    VECTOR_PUSH(&arena, &way, &out->root);
    for (const struct path *path = path_next(&profile->root); path; path = path_next(path)) {
        way.count = path->depth;
        VECTOR_PUSH(&arena, &way, step_by_lines(out, way.items[path->depth - 1], path->routine));
        way.items[path->depth]->self += path->self;
    }
    profile_finish(out);
}

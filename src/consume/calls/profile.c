#include "consume/calls/profile.h"

#include <stdlib.h>
#include <string.h>

struct path *profile_step(struct profile *profile, struct path *parent, const struct routine *routine)
{
    if (parent->latest && parent->latest->routine == routine)
        return parent->latest;
    const void *key[] = {parent, routine};
    void **slot = table_slot(&profile->by_parent, &profile->arena, key, sizeof key);
    if (!*slot) {
        struct path path = {.routine = routine, .parent = parent, .sibling = parent->child, .depth = parent->depth + 1};
        *slot = parent->child = arena_copy(&profile->arena, &path, sizeof path);
        VECTOR_PUSH(&profile->arena, &profile->paths, *slot);
    }
    return parent->latest = *slot;
}

const struct path *profile_find_step(const struct profile *profile, const struct path *parent,
                                     const struct routine *routine)
{
    const void *key[] = {parent, routine};
    return table_find(&profile->by_parent, key, sizeof key);
}

struct path *profile_process(struct profile *profile, pid_t process, const char *command)
{
    return profile_step(profile, &profile->root, routines_intern_process(&profile->routines, process, command));
}

struct path *profile_lost_records(struct profile *profile, struct path *root)
{
    return profile_step(profile, root, routines_intern(&profile->routines, ROUTINE_LABEL, "", "[records lost]"));
}

struct path *profile_copy_path(struct profile *profile, const struct path *other)
{
    if (!other->routine)
        return &profile->root;
    struct path *parent = profile_copy_path(profile, other->parent);
    return profile_step(profile, parent, routines_copy(&profile->routines, other->routine));
}

void profile_move(struct profile *profile, struct path *path, struct path *parent)
{
    if (path->parent == parent)
        return;
    struct path *to = profile_step(profile, parent, path->routine);
    to->self += path->self;
    to->calls += path->calls;
    path->self = path->calls = 0;
    for (struct path *child = path->child; child; child = child->sibling)
        profile_move(profile, child, to);
}

const struct path *path_next(const struct path *path)
{
    if (path->child)
        return path->child;
    while (path && !path->sibling)
        path = path->parent;
    return path ? path->sibling : NULL;
}

pid_t path_process(const struct path *path)
{
    while (path->depth > 1)
        path = path->parent;
    return path->routine ? path->routine->process : 0;
}

static int compare_names(const struct routine *first, const struct routine *second)
{
    return strcmp(first->name, second->name) ?: strcmp(first->module, second->module);
}

static int compare_paths(const void *first, const void *second)
{
    return compare_names((*(struct path *const *)first)->routine, (*(struct path *const *)second)->routine);
}

static void link_paths(struct profile *profile)
{
    size_t count = profile->paths.count;
    SCOPED(memory_release) struct path **sorted = memory_allocate(count + 1, sizeof(void *));
    size_t kept = 0;
    profile->root.total = profile->root.self;
    profile->root.child = NULL;
    while (count--) {
        struct path *path = profile->paths.items[count];
        path->child = NULL;
        path->total += path->self;
        path->parent->total += path->total;
        path->is_used |= path->total || path->calls;
        path->parent->is_used |= path->is_used;
        if (path->is_used)
            sorted[kept++] = path;
    }
    qsort(sorted, kept, sizeof(void *), compare_paths);
    while (kept--) {
        sorted[kept]->sibling = sorted[kept]->parent->child;
        sorted[kept]->parent->child = sorted[kept];
    }
}

void profile_finish(struct profile *profile)
{
    link_paths(profile);
    profile->costs = ARENA_ARRAY(&profile->arena, struct routine_cost, profile->routines.count);
    VECTOR_EACH(routine, &profile->routines)
        profile->costs[(*routine)->index].routine = *routine;

    /* How often each routine is on the way from the root to `last`. */
    SCOPED(memory_release) uint32_t *open = memory_allocate(profile->routines.count + 1, sizeof *open);
    const struct path *last = &profile->root;
    for (const struct path *path = path_next(last); path; last = path, path = path_next(path)) {
        for (; last != path->parent; last = last->parent)
            open[last->routine->index]--;
        struct routine_cost *cost = &profile->costs[path->routine->index];
        cost->self += path->self;
        cost->calls += path->calls;
        cost->total += open[path->routine->index]++ ? 0 : path->total;
    }
}

static int compare_costs(const void *left, const void *right)
{
    const struct routine_cost *first = left;
    const struct routine_cost *second = right;
    if (first->self != second->self)
        return first->self > second->self ? -1 : 1;
    if (first->total != second->total)
        return first->total > second->total ? -1 : 1;
    return compare_names(first->routine, second->routine);
}

struct routine_cost *profile_rank(const struct profile *profile, struct arena *arena, size_t *count)
{
    struct routine_cost *ranked = ARENA_ARRAY(arena, struct routine_cost, profile->routines.count);
    *count = 0;
    for (size_t index = 0; index < profile->routines.count; index++)
        if (profile->costs[index].total || profile->costs[index].calls)
            ranked[(*count)++] = profile->costs[index];
    qsort(ranked, *count, sizeof *ranked, compare_costs);
    return ranked;
}

const char *profile_unit(const struct profile *profile)
{
    return profile->unit ?: "nanoseconds";
}

void profile_free(struct profile *profile)
{
    routines_free(&profile->routines);
    arena_free(&profile->arena);
    *profile = (struct profile){0};
}

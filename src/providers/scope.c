#include "providers/scope.h"

#include "providers/pattern.h"

#include <errno.h>
#include <string.h>

bool scope_is_of(const struct scope *scope, const char *provider)
{
    const char *pattern = scope->pattern;
    if (scope->has_id && string_equals(provider, PID_PROVIDER))
        return field_matches(pattern, provider);
    return string_starts_with(pattern, provider) && string_equals(pattern + strlen(provider), scope->has_id ? "" : "*");
}

bool scope_is_ours(const struct scope *scope)
{
    return scope_is_of(scope, PID_PROVIDER) || scope_is_of(scope, ALLOCATOR_PROVIDER) ||
           scope_is_of(scope, PLOCKSTAT_PROVIDER) || scope_is_of(scope, RUNTIME_PROVIDER);
}

bool scope_matches_markers(const struct scope *scope, const struct process_set *set, const char *provider)
{
    SCOPED(text_free) struct text name = {0};
    text_format(&name, scope->has_id ? "%s" : "%s%d", provider, set->root);
    return field_matches(scope->pattern, text_string(&name));
}

const char *scope_provider_name(const struct process_set *set, const char *provider, struct arena *arena)
{
    return arena_format(arena, set->root ? "%s%d" : "%s*", provider, set->root);
}

static struct error *add_rooted(struct process_sets *sets, pid_t root, bool has_descendants, struct arena *arena,
                                struct scope *scope)
{
    struct process_set *set = NULL;
    TRY(process_sets_rooted(sets, root, has_descendants, &set));
    VECTOR_EACH(known, &scope->sets)
        if (*known == set)
            return NULL;
    VECTOR_PUSH(arena, &scope->sets, set);
    return NULL;
}

/* A name such as nfsv3 does not mean the kernel thread 3. */
static struct error *find_by_id(struct process_sets *sets, const char *provider, struct arena *arena, struct scope *out)
{
    pid_t id = -1;
    *out = (struct scope){arena_copy(arena, provider, split_provider_name(NULL, provider, &id)), true, true};
    bool is_ours = scope_is_ours(out);
    if (!is_ours)
        out->pattern = arena_copy(arena, provider, split_provider_name(sets->processes, provider, &id));
    struct error *error = add_rooted(sets, id, *sets->follows, arena, out);
    if (error && is_ours)
        error->tag = id ? "D_PROC_GRAB" : "D_PROC_BADPID";
    if (!error || is_ours || (error->number != ESRCH && error->number != ENOEXEC))
        return error;
    error_free(error);
    return NULL;
}

static struct error *find_known(struct process_sets *sets, struct arena *arena, struct scope *out)
{
    VECTOR_EACH(target, &sets->targets)
        TRY(add_rooted(sets, *target, *sets->follows, arena, out));
    for (size_t index = 0; index < sets->all.count; index++)
        if (sets->all.items[index]->root)
            TRY(add_rooted(sets, sets->all.items[index]->root, *sets->follows, arena, out));
    return NULL;
}

struct error *scope_find(struct process_sets *sets, const char *provider, bool is_for_kernel, struct arena *arena,
                         struct scope *out)
{
    pid_t id = -1;
    if (split_provider_name(NULL, provider, &id) && id >= 0)
        return find_by_id(sets, provider, arena, out);
    *out = (struct scope){provider};
    if (field_is_literal(provider))
        return NULL;
    if (is_for_kernel)
        return find_known(sets, arena, out);
    out->is_open = true;
    VECTOR_EACH(target, &sets->targets)
        TRY(add_rooted(sets, *target, true, arena, out));
    if (sets->targets.count)
        return NULL;
    VECTOR_PUSH(arena, &out->sets, NULL);
    return process_sets_selected(sets, out->sets.items);
}

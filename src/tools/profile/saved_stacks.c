#include "tools/profile/saved_stacks.h"

#include <ctype.h>
#include <string.h>

/* Not every format has a routine's kind, so its names decide. */
const struct routine *saved_routine(struct saved_profile *saved, const char *module, const char *name)
{
    SCOPED(text_free) struct text plain = {0};
    text_add(&plain, name);
    const char *id = module[0] ? NULL : strrchr(name, '(');
    if (id && id > name && string_starts_with(id - 1, " (pid ") && isdigit((unsigned char)id[5]) &&
        string_equals(id + 5 + strspn(id + 5, "0123456789"), ")"))
        text_truncate(&plain, id - 1 - name);
    return routines_intern(&saved->profile.routines, module[0] || name[0] == '[' ? ROUTINE_USER : ROUTINE_LABEL, module,
                           text_string(&plain));
}

struct error *saved_step(struct saved_profile *saved, struct path **path, const struct routine *routine)
{
    *path = profile_step(&saved->profile, *path, routine);
    return saved->profile.paths.count > MOST_SAVED_PATHS ? error_new("it has more than %d frames", MOST_SAVED_PATHS)
                                                         : NULL;
}

struct error *saved_weigh(struct saved_profile *saved, struct path *path, uint64_t weight)
{
    if (weight > INT64_MAX - saved->total)
        return error_new("its weights are negative, or too large");
    if (!path->routine)
        path = profile_step(&saved->profile, path, saved_routine(saved, "", "[no stack]"));
    saved->total += weight;
    path->self += weight;
    return NULL;
}

#include "tools/function_patterns.h"

#include "lang/parse/description.h"
#include "providers/process/module_search.h"

#include <ctype.h>
#include <string.h>

struct pattern {
    const char *module, *function;
    bool is_either; /* both hold the same glob, and one match is enough */
};

/* A character that would end a field of a description, as in a C++ name, is left to a wildcard. */
static char *as_field(const char *glob, struct arena *arena)
{
    char *field = arena_string(arena, glob);
    for (char *character = field; *character; character++)
        if (!isalnum((unsigned char)*character) && !strchr("_.-+*?[]!^", *character))
            *character = '?';
    return field;
}

/* A Go name can stand in a description as it is. */
static const char *as_function(const char *glob, struct arena *arena)
{
    const char *description = arena_format(arena, "pid1::%s:entry", glob);
    bool is_whole = !strpbrk(glob, ":$`") && description_length(description) == strlen(description);
    return is_whole && strchr(glob, '.') ? glob : as_field(glob, arena);
}

static struct pattern read_pattern(const char *written, struct arena *arena)
{
    const char *mark = strchr(written, '`');
    return (struct pattern){arena_copy(arena, written, strcspn(written, "`")), mark ? mark + 1 : written, !mark};
}

const char *pattern_function_fields(const char *function, struct arena *arena)
{
    struct pattern pattern = read_pattern(function, arena);
    return arena_format(arena, "%s:%s", pattern.is_either ? "" : as_field(pattern.module, arena),
                        as_function(pattern.function, arena));
}

const char *patterns_describe(const struct strings *patterns, const char *name, struct arena *arena)
{
    SCOPED(text_free) struct text list = {0};
    VECTOR_EACH(written, patterns) {
        struct pattern pattern = read_pattern(*written, arena);
        text_format(&list, "%spid$target:%s:%s", list.length ? ",\n" : "", pattern_function_fields(*written, arena),
                    name);
        if (pattern.is_either)
            text_format(&list, ",\npid$target:%s::%s", as_field(pattern.module, arena), name);
    }
    return list.length ? arena_string(arena, list.bytes) : arena_format(arena, "pid$target:::%s", name);
}

/* A module has other names than its file's, but those are known only while some process that has it is open. */
static bool names_module(const struct pattern *pattern, const struct modules *modules, const char *name,
                         struct arena *arena)
{
    VECTOR_EACH(module, modules)
        if (string_equals((*module)->name, name) && module_matches(*module, pattern->module, arena))
            return true;
    return *name && module_matches(&(struct module){name, name}, pattern->module, arena);
}

bool pattern_mark(const char *written, const struct modules *modules, const struct probes *probes, bool *is_named)
{
    SCOPED(arena_free) struct arena arena = {0};
    struct pattern pattern = read_pattern(written, &arena);
    bool names_any = false;
    bool names_latest = false;
    const char *latest = NULL;
    VECTOR_EACH(each, probes) {
        const struct probe *probe = *each;
        if (!latest || !string_equals(latest, probe->name.module))
            names_latest = names_module(&pattern, modules, latest = probe->name.module, &arena);
        bool is_system_call = probe->flow == PROBE_FLOW_SYSCALL || probe->flow == PROBE_FLOW_SYSRETURN;
        bool in_module = !is_system_call
                             ? names_latest
                             : probe->flow == PROBE_FLOW_SYSCALL && string_equals(pattern.module, SYSTEM_CALL_MODULE);
        bool by_name = field_matches(pattern.function, probe->name.function);
        bool matches = pattern.is_either ? in_module || by_name : in_module && by_name;
        names_any |= matches;
        if (matches && is_named)
            is_named[probe->id] = true;
    }
    return names_any;
}

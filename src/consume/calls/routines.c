#include "consume/calls/routines.h"

#include "base/text.h"

const struct routine *routines_intern(struct routines *routines, enum routine_kind kind, const char *module,
                                      const char *name)
{
    SCOPED(text_free) struct text key = {0};
    text_format(&key, "%d%s%c%s", kind, module, '\0', name);
    struct arena *arena = &routines->arena;
    void **slot = table_slot(&routines->by_name, arena, key.bytes, key.length);
    if (!*slot) {
        struct routine routine = {routines->count, kind, arena_string(arena, module), arena_string(arena, name)};
        *slot = arena_copy(arena, &routine, sizeof routine);
        VECTOR_PUSH(arena, routines, *slot);
    }
    return *slot;
}

const struct routine *routines_intern_process(struct routines *routines, pid_t process, const char *command)
{
    SCOPED(text_free) struct text name = {0};
    text_format(&name, "%s (pid %d)", command, process);
    /* A thread may give itself such a name, so the key is not that of a plain label. */
    void **slot = table_slot(&routines->by_process, &routines->arena, name.bytes, name.length);
    if (!*slot) {
        struct arena *arena = &routines->arena;
        struct routine routine = {
            routines->count, ROUTINE_LABEL, "", arena_string(arena, name.bytes), process, arena_string(arena, command)};
        *slot = arena_copy(arena, &routine, sizeof routine);
        VECTOR_PUSH(arena, routines, *slot);
    }
    return *slot;
}

void routines_add_source(struct routines *routines, const struct routine *routine, const char *file, int line)
{
    if (!file)
        return;
    SCOPED(text_free) struct text source = {0};
    text_format(&source, line ? "%s:%d" : "%s", file, line);
    struct strings *known = &((struct routine *)routine)->sources;
    VECTOR_EACH(each, known)
        if (string_equals(*each, source.bytes))
            return;
    VECTOR_PUSH(&routines->arena, known, arena_string(&routines->arena, source.bytes));
}

void routines_free(struct routines *routines)
{
    arena_free(&routines->arena);
    *routines = (struct routines){0};
}

const char *routine_kind_name(enum routine_kind kind)
{
    static const char *const names[] = {"user", "kernel", "syscall", "label"};
    return names[kind];
}

void routines_mark_script(const struct routine *routine)
{
    ((struct routine *)routine)->is_in_script = true;
}

#include "consume/calls/routines.h"

#include "base/text.h"

#include <string.h>

static const char *keep_string(struct routines *routines, const char *string)
{
    if (!string)
        return NULL;
    void **slot = table_slot(&routines->strings, &routines->arena, string, strlen(string));
    return *slot = *slot ?: arena_string(&routines->arena, string);
}

static struct text key_of(enum routine_kind kind, const char *module, const char *name, uint64_t address)
{
    struct text key = {0};
    text_append(&key, &address, sizeof address);
    text_format(&key, "%d%s%c%s", kind, module, '\0', name);
    return key;
}

const struct routine *routines_find(const struct routines *routines, const struct routine *like)
{
    SCOPED(text_free) struct text key = key_of(like->kind, like->module, like->name, 0);
    return table_find(&routines->by_name, key.bytes, key.length);
}

const struct routine *routines_intern(struct routines *routines, enum routine_kind kind, const char *module,
                                      const char *name)
{
    return routines_intern_at(routines, kind, module, name, 0);
}

const struct routine *routines_intern_at(struct routines *routines, enum routine_kind kind, const char *module,
                                         const char *name, uint64_t address)
{
    SCOPED(text_free) struct text key = key_of(kind, module, name, address);
    struct arena *arena = &routines->arena;
    void **slot = table_slot(&routines->by_name, arena, key.bytes, key.length);
    if (!*slot) {
        struct routine routine = {routines->count, kind, keep_string(routines, module), keep_string(routines, name),
                                  .address = address};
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

void routines_set_site(struct routines *routines, const struct routine *routine, struct code_site site)
{
    site.mapping.path = keep_string(routines, site.mapping.path);
    site.mapping.build_id = keep_string(routines, site.mapping.build_id);
    ((struct routine *)routine)->site = site;
}

void routines_set_places(struct routines *routines, const struct routine *routine, const struct source_place *places,
                         size_t count)
{
    struct source_place *copies = ARENA_ARRAY(&routines->arena, struct source_place, count);
    for (size_t index = 0; index < count; index++)
        copies[index] = (struct source_place){keep_string(routines, places[index].function),
                                              keep_string(routines, places[index].file), places[index].line};
    ((struct routine *)routine)->places = copies;
    ((struct routine *)routine)->place_count = count;
}

void routines_add_source(struct routines *routines, const struct routine *routine, const char *file, int line)
{
    if (!file)
        return;
    if (!routine->definition.file)
        ((struct routine *)routine)->definition =
            (struct source_place){routine->name, keep_string(routines, file), line};
    SCOPED(text_free) struct text source = {0};
    text_format(&source, line ? "%s:%d" : "%s", file, line);
    struct strings *known = &((struct routine *)routine)->sources;
    VECTOR_EACH(each, known)
        if (string_equals(*each, source.bytes))
            return;
    VECTOR_PUSH(&routines->arena, known, arena_string(&routines->arena, source.bytes));
}

const struct routine *routines_copy(struct routines *routines, const struct routine *other)
{
    if (other->command)
        return routines_intern_process(routines, other->process, other->command);
    size_t known = routines->count;
    const struct routine *copy = routines_intern_at(routines, other->kind, other->module, other->name, other->address);
    if (routines->count == known)
        return copy;
    ((struct routine *)copy)->is_in_script = other->is_in_script;
    routines_add_source(routines, copy, other->definition.file, other->definition.line);
    routines_set_site(routines, copy, other->site);
    routines_set_places(routines, copy, other->places, other->place_count);
    return copy;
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

#include "image/source/source_index.h"

#include "base/text.h"
#include "image/go/go_source.h"

#include <fnmatch.h>
#include <stdlib.h>
#include <string.h>

/* Overloads share their written name, and are told apart by the other. */
static struct source_name *name_for(struct source_index *index, struct function_name name)
{
    const char *key = name.linked ?: name.written;
    struct source_name *known = table_get(&index->by_name, key);
    if (!known) {
        known = arena_copy(index->arena, &(struct source_name){name}, sizeof *known);
        table_put(&index->by_name, index->arena, key, known);
        VECTOR_PUSH(index->arena, &index->names, known);
    }
    return known;
}

static struct source_host *add_host(struct source_index *index, struct source_host host, struct function_name name)
{
    struct source_host *added = arena_copy(index->arena, &host, sizeof host);
    added->name = name_for(index, name);
    VECTOR_PUSH(index->arena, &added->name->own, added);
    VECTOR_PUSH(index->arena, &index->hosts, added);
    return added;
}

static void add_copy(struct source_index *index, struct source_host *host, struct function_name name)
{
    struct source_hosts *callers = &name_for(index, name)->callers;
    if (!callers->count || callers->items[callers->count - 1] != host)
        VECTOR_PUSH(index->arena, callers, host);
}

static void add_go(struct source_index *index, const struct go_function *function)
{
    SCOPED(arena_free) struct arena temporary = {0};
    struct source_host *host = add_host(index, (struct source_host){function->entry, .in_go = function},
                                        (struct function_name){function->name});
    struct strings names = go_names_inlined_in(function, &temporary);
    VECTOR_EACH(name, &names)
        add_copy(index, host, (struct function_name){*name});
}

static void add_dwarf(struct source_index *index, const struct dwarf_function *function)
{
    Dwarf_Die entry = function->entry;
    struct source_host *host = add_host(index, (struct source_host){function->address, .in_dwarf = function},
                                        dwarf_function_name(index->debug, &entry));
    VECTOR_EACH(inlined, &function->inlined)
        add_copy(index, host, dwarf_function_name(index->debug, inlined));
}

static int compare_hosts(const void *first, const void *second)
{
    return compare_numbers((*(struct source_host *const *)first)->address,
                           (*(struct source_host *const *)second)->address);
}

/* Go's linker writes DWARF for C only if the C has been linked by another, which brings its own start. */
static bool may_have_other_code(struct elf_image *image)
{
    const struct go_function *start = go_function_at(image, elf_image_entry(image));
    return !start || start->is_foreign;
}

static void fill_index(struct source_index *index)
{
    VECTOR_EACH(function, go_functions_of(index->image))
        if (!function->is_foreign)
            add_go(index, function);
    if (may_have_other_code(index->image)) {
        VECTOR_EACH(function, dwarf_functions_of(index->debug)) {
            const struct go_function *in_go = go_function_at(index->image, function->address);
            const struct segment *segment = elf_image_segment_at(index->image, function->address);
            if ((!in_go || in_go->is_foreign) && segment && segment->executable)
                add_dwarf(index, function);
        }
    }
    if (index->hosts.count)
        qsort(index->hosts.items, index->hosts.count, sizeof(void *), compare_hosts);
}

static void *begin_index(struct elf_image *image, struct arena *arena)
{
    return arena_copy(arena, &(struct source_index){.image = image, .arena = arena}, sizeof(struct source_index));
}

struct source_index *source_index_of(struct elf_image *image, struct debug_file *debug)
{
    static const struct elf_table kind = {begin_index};
    struct source_index *index = elf_image_table(image, &kind);
    if (!index->debug) {
        index->debug = debug;
        fill_index(index);
    }
    return index;
}

struct source_host *source_host_at(const struct source_index *index, uint64_t address)
{
    const struct source_host *key = &(struct source_host){address};
    struct source_host **found =
        index->hosts.count ? bsearch(&key, index->hosts.items, index->hosts.count, sizeof(void *), compare_hosts)
                           : NULL;
    return found ? *found : NULL;
}

static void link_scopes(struct source_function *function)
{
    VECTOR_EACH(scope, &function->scopes) {
        if (!scope->depth)
            continue;
        scope->parent = scope - 1;
        while (scope->parent->depth >= scope->depth)
            scope->parent = scope->parent->parent;
    }
}

const struct source_function *source_function_of(struct source_index *index, struct source_host *host)
{
    if (host->function)
        return host->function;
    struct source_function *function = host->function = ARENA_NEW(index->arena, struct source_function);
    function->address = host->address;
    if (host->in_go)
        source_function_from_go(function, host->in_go, index->arena);
    else
        source_function_from_dwarf(function, host->in_dwarf, index->debug, index->arena);
    link_scopes(function);
    function->graph = control_graph_make(index->image, host->address, index->arena);
    return function;
}

bool source_scope_is_of(const struct source_scope *scope, const struct source_name *name)
{
    return string_equals(scope->linked_name ?: scope->name, name->name.linked ?: name->name.written);
}

bool source_file_matches(const char *pattern, const char *path)
{
    for (const char *part = path; part; part = strchr(part, '/') ? strchr(part, '/') + 1 : NULL)
        if (fnmatch(pattern, part, FNM_PATHNAME) == 0)
            return true;
    return false;
}

static bool accepts_file(void *pattern, const char *path)
{
    return source_file_matches(pattern, path);
}

static bool unit_has_file(const struct dwarf_unit *unit, const char *pattern)
{
    Dwarf_Die skeleton = unit->skeleton;
    Dwarf_Files *files = NULL;
    size_t count = 0;
    for (size_t index = 0; dwarf_getsrcfiles(&skeleton, &files, &count) == 0 && index < count; index++)
        if (source_file_matches(pattern, dwarf_filesrc(files, index, NULL, NULL)))
            return true;
    return false;
}

struct source_hosts source_hosts_with_file(const struct source_index *index, const char *pattern, struct arena *arena)
{
    struct source_hosts hosts = {0};
    struct table units = {0}; /* to `hosts` or `units`, for yes or no */
    VECTOR_EACH(host, &index->hosts) {
        if (!(*host)->in_dwarf)
            continue;
        void **slot = table_slot(&units, arena, &(*host)->in_dwarf->unit, sizeof(void *));
        *slot = *slot ?: unit_has_file((*host)->in_dwarf->unit, pattern) ? (void *)&hosts : &units;
        if (*slot == &hosts)
            VECTOR_PUSH(arena, &hosts, *host);
    }
    struct go_function_list in_go =
        go_functions_with_file(index->image, (struct go_filter){accepts_file, (void *)pattern}, arena);
    VECTOR_EACH(function, &in_go)
        if (source_host_at(index, (*function)->entry))
            VECTOR_PUSH(arena, &hosts, source_host_at(index, (*function)->entry));
    return hosts;
}

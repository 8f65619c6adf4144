#include "providers/process/module_search.h"

#include "base/spelling.h"
#include "image/elf/elf_image.h"

#include <string.h>
#include <sys/stat.h>

/* The name, and each that is left when it is cut at a dot, from the dot of .so onward. */
static void add_names(const char *name, struct arena *arena, struct strings *out)
{
    VECTOR_PUSH(arena, out, name);
    for (const char *dot = strstr(name, ".so"); dot; dot = strchr(dot + 1, '.'))
        VECTOR_PUSH(arena, out, arena_copy(arena, name, dot - name));
}

static struct strings names_of(const struct module *module, struct arena *arena)
{
    struct strings names = {0};
    add_names(module->name, arena, &names);
    const char *soname = module->image ? elf_image_soname(module->image) : NULL;
    if (soname)
        add_names(soname, arena, &names);
    return names;
}

static bool is_at_path(const struct module *module, const char *path)
{
    struct stat named;
    struct stat mapped;
    return module->image && stat(path, &named) == 0 && fstat(elf_image_descriptor(module->image), &mapped) == 0 &&
           named.st_dev == mapped.st_dev && named.st_ino == mapped.st_ino;
}

bool module_matches(const struct module *module, const char *pattern, struct arena *arena)
{
    if (!*pattern || (module->is_program && string_equals(pattern, "a.out")))
        return true;
    if (strchr(pattern, '/'))
        return field_matches(pattern, module->path) || is_at_path(module, pattern);
    struct strings names = names_of(module, arena);
    VECTOR_EACH(name, &names)
        if (field_matches(pattern, *name))
            return true;
    return false;
}

struct set_files search_modules(const struct search *search, struct arena *arena)
{
    struct set_files found = {0};
    VECTOR_EACH(file, &search->files)
        if (module_matches(file->module, search->pattern.module, arena))
            VECTOR_PUSH(arena, &found, *file);
    return found;
}

const struct probes *module_probes_of(struct provider_context *context, const struct set_file *file,
                                      module_probe_lister *list)
{
    const void *const key[] = {file->set, file->module, (const void *)list};
    context->state = context->state ?: ARENA_NEW(context->arena, struct table);
    struct probes **probes = (struct probes **)table_slot(context->state, context->arena, key, sizeof key);
    if (!*probes) {
        *probes = ARENA_NEW(context->arena, struct probes);
        if (file->module->image)
            list(context, file, *probes);
    }
    return *probes;
}

void module_probes_match(struct provider_context *context, struct search *search, const char *provider,
                         module_probe_lister *list)
{
    if (!scope_is_of(&search->scope, provider) || !field_matches(search->pattern.function, ""))
        return;
    SCOPED(arena_free) struct arena temporary = {0};
    struct set_files files = search_modules(search, &temporary);
    VECTOR_EACH(file, &files)
        VECTOR_EACH(probe, module_probes_of(context, file, list))
            if (field_matches(search->pattern.name, (*probe)->name.name))
                search_add(search, *probe);
}

const char *advise_on_module(struct provider_context *context, const struct search *search)
{
    struct spelling spelling = {.written = search->pattern.module};
    spelling_consider(&spelling, "a.out");
    VECTOR_EACH(file, &search->files) {
        struct strings names = names_of(file->module, context->arena);
        VECTOR_EACH(name, &names)
            spelling_consider(&spelling, *name);
    }
    if (spelling.best)
        return provider_suggest(context, spelling.best);
    pid_t root = search->scope.sets.items[0]->root;
    return root ? arena_format(context->arena, "process %d has no such module loaded", root) : NULL;
}

static const struct site_file *file_for(struct provider_context *context, const struct set_file *file)
{
    const struct module *module = file->module;
    const void *const key[] = {file->set, module->image};
    void **slot = table_slot(context->shared, context->arena, key, sizeof key);
    if (!*slot) {
        const char *path = arena_format(context->arena, "/proc/self/fd/%d", elf_image_descriptor(module->image));
        *slot = arena_copy(context->arena, &(struct site_file){file->set, module, path, module->name},
                           sizeof(struct site_file));
    }
    return *slot;
}

struct site instruction_site_at(struct provider_context *context, const struct set_file *file, uint64_t address)
{
    struct site site = {SITE_INSTRUCTION};
    site.instruction = (struct instruction_site){
        .file = file_for(context, file),
        .address = address,
        .file_offset = segment_file_offset(elf_image_segment_at(file->module->image, address), address),
    };
    return site;
}

#include "providers/process/module_search.h"

#include "base/spelling.h"
#include "image/elf/elf_image.h"

#include <string.h>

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

static bool module_matches(const struct module *module, const char *pattern, struct arena *arena)
{
    if (!*pattern || (module->is_program && string_equals(pattern, "a.out")))
        return true;
    struct strings names = names_of(module, arena);
    VECTOR_EACH(name, &names)
        if (field_matches(pattern, *name))
            return true;
    return false;
}

static bool has_image(const struct modules *modules, const struct elf_image *image)
{
    VECTOR_EACH(module, modules)
        if (image && (*module)->image == image)
            return true;
    return false;
}

void find_modules(struct process *process, const char *pattern, struct arena *arena, struct modules *out)
{
    VECTOR_EACH(module, space_modules(process_space(process)))
        if (!(*module)->is_vdso && module_matches(*module, pattern, arena) && !has_image(out, (*module)->image))
            VECTOR_PUSH(arena, out, *module);
}

void search_modules(const struct provider_context *context, struct process *process, const char *pattern,
                    struct arena *arena, struct modules *out)
{
    if (!context->only_module)
        find_modules(process, pattern, arena, out);
    else if (module_matches(context->only_module, pattern, arena))
        VECTOR_PUSH(arena, out, context->only_module);
}

const char *advise_on_module(struct provider_context *context, struct process *process, const char *pattern)
{
    struct spelling spelling = {.written = pattern};
    spelling_consider(&spelling, "a.out");
    VECTOR_EACH(module, space_modules(process_space(process))) {
        struct strings names = names_of(*module, context->arena);
        VECTOR_EACH(name, &names)
            spelling_consider(&spelling, *name);
    }
    if (spelling.best)
        return provider_suggest(context, spelling.best);
    return arena_format(context->arena, "process %d has no such module loaded", process_id(process));
}

static const struct site_file *file_for(struct provider_context *context, pid_t process, const struct module *module)
{
    const uintptr_t key[] = {process, (uintptr_t)module->image};
    void **slot = table_slot(context->shared, context->arena, key, sizeof key);
    if (!*slot) {
        const char *path = arena_format(context->arena, "/proc/self/fd/%d", elf_image_descriptor(module->image));
        *slot = arena_copy(context->arena, &(struct site_file){process, module, path, module->name},
                           sizeof(struct site_file));
    }
    return *slot;
}

struct site instruction_site_at(struct provider_context *context, const struct process *process,
                                const struct module *module, uint64_t address)
{
    struct site site = {SITE_INSTRUCTION};
    site.instruction = (struct instruction_site){
        .file = file_for(context, process_id(process), module),
        .address = address,
        .file_offset = segment_file_offset(elf_image_segment_at(module->image, address), address),
    };
    return site;
}

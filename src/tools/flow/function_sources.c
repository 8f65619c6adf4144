#include "tools/flow/function_sources.h"

#include "target/symbols/code_files.h"
#include "target/symbols/module_names.h"

/* Each takes a descriptor, and a run may meet any number of files. */
enum { MOST_FILES = 512 };

struct probed_function {
    const struct probe *probe;
    struct code_file *file;
    uint64_t address;
};

void function_sources_add(struct function_sources *sources, const struct probe *probe, const struct module *module,
                          uint64_t address)
{
    if (probe->flow != PROBE_FLOW_CALL || !module || !module->image)
        return;
    sources->files = sources->files ?: code_files_create();
    if (code_files_at(sources->files, MOST_FILES - 1) && !code_files_find(sources->files, (uintptr_t)module->image))
        return;
    struct probed_function function = {probe, code_files_add_module(sources->files, (uintptr_t)module->image, module),
                                       address};
    void **slot = table_slot(&sources->functions, &sources->arena, &function, sizeof function);
    *slot = *slot ?: arena_copy(&sources->arena, &function, sizeof function);
}

void function_sources_find(struct function_sources *sources, struct routines *routines,
                           const struct routine *(*routine_of)(void *context, const struct probe *probe), void *context,
                           const struct warner *warner)
{
    void *each = NULL;
    for (size_t position = 0; table_next(&sources->functions, &position, &each);) {
        const struct probed_function *function = each;
        const struct routine *routine = routine_of(context, function->probe);
        if (!routine || !code_file_read(function->file) || code_file_has_changed(function->file))
            continue;
        struct source_place place =
            module_definition_at(&function->file->module, function->address, warner, &sources->arena);
        routines_add_source(routines, routine, place.file, place.line);
        routines_set_site(routines, routine, module_site_at(&function->file->module, function->address));
    }
}

void function_sources_free(struct function_sources *sources)
{
    if (sources->files)
        code_files_destroy(sources->files);
    arena_free(&sources->arena);
}

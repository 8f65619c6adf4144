#include "target/module_names.h"

#include "image/mini_debug.h"

#include <dwarf.h>

struct progress {
    bool has_symbols, has_dwarf, is_damage_told;
    const char *told; /* the debug file's problem */
};

static void *begin(__attribute__((unused)) struct elf_image *image, struct arena *arena)
{
    return ARENA_NEW(arena, struct progress);
}

static struct progress *progress_of(const struct module *module)
{
    static const struct elf_table kind = {begin};
    return elf_image_table(module->image, &kind);
}

struct debug_file *module_find_debug_file(const struct module *module)
{
    return module->image ? debug_file_find(module->image, module->path, module->viewpoint) : NULL;
}

static void tell_problem(const struct module *module, const struct debug_file *debug, const struct warner *warner)
{
    struct progress *progress = progress_of(module);
    if (debug->problem && debug->problem != progress->told)
        warn_user(warner, "%s: %s", module->path, debug->problem);
    progress->told = debug->problem;
}

static void add_symbols(const struct module *module, const struct warner *warner)
{
    struct debug_file *debug = module_find_debug_file(module);
    tell_problem(module, debug, warner);
    if (debug->image && debug->image != module->image)
        elf_symbols_add(module->image, debug->image);
    struct error *error = elf_symbols_of(module->image)->is_stripped ? mini_debug_add_symbols(module->image) : NULL;
    if (error)
        warn_user(warner, "%s: %s, so some functions have no names", module->path, error->message);
    error_free(error);
}

const struct elf_symbols *module_symbols(const struct module *module, const struct warner *warner)
{
    struct progress *progress = progress_of(module);
    const struct elf_symbols *symbols = elf_symbols_of(module->image);
    if (progress->has_symbols)
        return symbols;
    progress->has_symbols = true;
    if (symbols->is_stripped && !module->is_vdso)
        add_symbols(module, warner);
    if (symbols->is_damaged)
        warn_user(warner, "%s: its symbols, or its debug file's, are damaged, so some functions have no names",
                  module->path);
    return symbols;
}

static bool has_sound_units(Dwarf *dwarf)
{
    Dwarf_CU *unit = NULL;
    Dwarf_Die entry;
    int result = 0;
    while ((result = dwarf_get_units(dwarf, unit, &unit, NULL, NULL, &entry, NULL)) == 0)
        if (!entry.addr || dwarf_tag(&entry) == 0)
            return false;
    return result > 0;
}

static void tell_damage(const struct module *module, const struct warner *warner)
{
    struct progress *progress = progress_of(module);
    if (!progress->is_damage_told)
        warn_user(warner, "%s: its DWARF is damaged, so some lines and types are missing", module->path);
    progress->is_damage_told = true;
}

struct debug_file *module_debug_file(const struct module *module, const struct warner *warner)
{
    module_symbols(module, warner);
    struct debug_file *debug = module_find_debug_file(module);
    struct progress *progress = progress_of(module);
    if (progress->has_dwarf)
        return debug;
    progress->has_dwarf = true;
    Dwarf *dwarf = debug_file_dwarf(debug);
    tell_problem(module, debug, warner);
    if (dwarf && !has_sound_units(dwarf))
        tell_damage(module, warner);
    return debug;
}

static bool has_damaged_lines(Dwarf_Die *scope)
{
    Dwarf_Die unit;
    Dwarf_Lines *lines = NULL;
    size_t count = 0;
    return dwarf_diecu(scope, &unit, NULL, NULL) && dwarf_hasattr(&unit, DW_AT_stmt_list) &&
           dwarf_getsrclines(&unit, &lines, &count) != 0;
}

const struct source_frames *module_source(const struct module *module, uint64_t address, const struct warner *warner)
{
    const struct source_frames *frames = source_frames_at(module->image, module_debug_file(module, warner), address);
    struct source_frame *innermost = &frames->items[0];
    if (innermost->has_scope && !innermost->file && has_damaged_lines(&innermost->scope))
        tell_damage(module, warner);
    return frames;
}

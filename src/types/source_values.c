#include "types/source_values.h"

#include "image/dwarf/die.h"
#include "providers/process/module_search.h"
#include "providers/process/values/location_steps.h"
#include "providers/process/values/site_value.h"
#include "target/process/processes.h"
#include "target/symbols/module_debug_info.h"

#include <dwarf.h>

static const char *keep(struct dwarf_types *types, const char *text)
{
    return text ? arena_string(types->arena, text) : NULL;
}

static bool describe(struct dwarf_types *types, const struct probe *probe, const char *label,
                     struct argument_types *out)
{
    SCOPED(arena_free) struct arena temporary = {0};
    bool is_anywhere = false;
    *out = (struct argument_types){.loss = probe->sites.count ? NULL : "the end of the inlined copy cannot be told"};
    VECTOR_EACH(site, &probe->sites) {
        struct site_value value = site_value_find(&site->instruction, label, types->warner, &temporary);
        out->problem = keep(types, value.problem);
        out->loss = out->loss ?: keep(types, value.loss);
        if (!value.debug)
            return false;
        is_anywhere |= !value.loss;
        out->is_located |= value.slot < 0 || (out->type && out->slot != (unsigned)value.slot);
        out->type = out->type ?: dwarf_types_import(types, value.debug, &value.type);
        out->slot = value.slot;
    }
    if (!out->type)
        return false;
    out->native = type_name(types->arena, out->type);
    out->loss = is_anywhere ? NULL : out->loss;
    out->is_located |= !type_is_scalar(out->type) || type_size(out->type) > sizeof(uint64_t);
    if (type_kind(out->type) == TYPE_VOID || !type_is_complete(out->type))
        out->problem = type_kind(out->type) == TYPE_ARRAY ? NULL : "it has a type that D lacks";
    return true;
}

bool source_argument_describe(struct dwarf_types *types, const struct probe *probe, size_t index,
                              struct argument_types *out)
{
    if (probe->flow != PROBE_FLOW_RETURN || index)
        return describe(types, probe, arena_format(types->arena, "args[%zu]", index), out);
    *out = (struct argument_types){"int", .type = &type_int};
    return true;
}

bool source_local_describe(struct dwarf_types *types, const struct probe *probe, const char *name,
                           struct argument_types *out)
{
    bool exists = describe(types, probe, arena_format(types->arena, "locals.%s", name), out);
    out->is_located = true;
    return exists;
}

/* One global, and the modules that have anything of it. */
struct global_search {
    struct dwarf_types *types;
    const struct probe *probe; /* the first, if it is in a process; or NULL */
    const char *module, *name;
    const struct module *described, *defining;
    Dwarf_Die entry;
    const struct elf_symbol *symbol;
    const char *problem;
};

/* A library's DWARF is read only if there is some sign that it has the variable. */
static void search_module(struct global_search *search, const struct module *module)
{
    const struct warner *warner = search->types->warner;
    if (!module->image || search->problem ||
        (search->module && !module_matches(module, search->module, search->types->arena)))
        return;
    bool is_probed = search->probe && search->probe->module->image == module->image;
    module_symbols(module, warner);
    const struct elf_symbol *symbol = elf_symbol_named(module->image, search->name);
    if (symbol && symbol->kind == ELF_SYMBOL_VARIABLE && !search->symbol) {
        search->symbol = symbol;
        search->defining = module;
    }
    if (!search->described && (symbol || is_probed || module->is_program || search->module) &&
        site_value_global(module, is_probed ? search->probe->function_address : 0, search->name, warner, &search->entry,
                          &search->problem))
        search->described = module;
}

/* A program that uses a library's variable has the copy that both use. */
static void prefer_copy(struct global_search *search, const struct module *program)
{
    const struct elf_symbol *copy = program->image ? elf_symbol_named(program->image, search->name) : NULL;
    const struct elf_symbol *original = search->symbol;
    if (copy && copy->kind == ELF_SYMBOL_VARIABLE && copy->binding != ELF_BINDING_LOCAL && original &&
        original->binding != ELF_BINDING_LOCAL && !original->is_hidden) {
        search->symbol = copy;
        search->defining = program;
    }
}

static void search_modules_of(struct global_search *search, struct process *process)
{
    const struct modules *modules = space_modules(process_space(process));
    if (search->probe)
        search_module(search, search->probe->module);
    VECTOR_EACH(module, modules)
        if ((*module)->is_program)
            search_module(search, *module);
    VECTOR_EACH(module, modules)
        search_module(search, *module);
    VECTOR_EACH(module, modules)
        if ((*module)->is_program)
            prefer_copy(search, *module);
}

static struct process *process_of(const struct probe *probe, const struct processes *processes)
{
    struct process *process = NULL;
    for (size_t index = 0; probe && (process = processes_at(processes, index)); index++)
        VECTOR_EACH(module, space_modules(process_space(process)))
            if (*module == probe->module)
                return process;
    return probe ? NULL : processes_at(processes, 0);
}

static bool fires_outside_threads(const struct probe *probe)
{
    const struct site *site = probe->sites.items;
    return site && (site->kind <= SITE_ERROR || (site->kind == SITE_SAMPLE && !site->sample.every_cpu));
}

/* The place of the section headers tells one file from another. */
static void place_global(const struct global_search *search, struct program_global *out)
{
    const struct module *module = search->described ?: search->defining;
    Dwarf_Die entry = search->entry;
    uint64_t address = search->described ? location_in_file(&entry) : 0;
    if (search->symbol && (!search->described || search->defining->image != module->image)) {
        module = search->defining;
        address = search->symbol->address;
    }
    const struct segment *first = elf_image_segments(module->image)->items;
    uint64_t mark = first->address - first->offset + offsetof(GElf_Ehdr, e_shoff);
    out->address = module->bias + address;
    out->mark_address = module->bias + mark;
    if (!address || !elf_image_read(module->image, mark, &out->mark, sizeof out->mark))
        out->problem = "it has no fixed address, so only a probe in its own file can read it";
}

/* Without DWARF, a variable is so many bytes. */
struct program_global source_global_find(struct dwarf_types *types, const struct processes *processes,
                                         const struct probe_handles *probes, const char *module, const char *name)
{
    const struct probe *probe = probes->count && probes->items[0]->module ? probes->items[0] : NULL;
    struct process *process = process_of(probe, processes);
    struct global_search search = {types, probe, module, name};
    if (process)
        search_modules_of(&search, process);
    else if (probe)
        search_module(&search, probe->module);
    if (search.problem || (!search.described && !search.symbol))
        return (struct program_global){.problem = search.problem
                                                      ?: process || probe
                                                         ? "neither the program nor a library has such a variable"
                                                         : "it needs a process, from -p or -c"};
    Dwarf_Die type;
    struct program_global global = {
        .is_located = search.described && (!search.symbol || search.defining->image == search.described->image)};
    if (search.described && die_referent(&search.entry, DW_AT_type, &type))
        global.type = dwarf_types_import(types, module_find_debug_file(search.described), &type);
    else
        global.type = type_array_of(types->arena, &type_unsigned_char,
                                    search.symbol ? smaller(search.symbol->size, INT32_MAX) : 0);
    VECTOR_EACH(each, probes) {
        global.is_located = global.is_located && (*each)->module && (*each)->module->image == search.described->image;
        if (fires_outside_threads(*each))
            global.problem = "only a probe that fires in a thread of the process can read its variables";
    }
    if (!global.is_located && !global.problem)
        place_global(&search, &global);
    if (type_kind(global.type) == TYPE_VOID)
        global.problem = "it has a type that D lacks";
    return global;
}

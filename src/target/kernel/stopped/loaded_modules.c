#include "target/kernel/stopped/loaded_modules.h"

#include <elf.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>

/* Of enum module_state. */
enum { STATE_UNFORMED = 3 };
enum { MOST_MODULES = 1 << 14, MOST_RANGES = 16, LONGEST_NAME = 512, MOST_NAME_BYTES = 256 << 20 };

static void module_free(struct loaded_module *module)
{
    if (module)
        arena_free(&module->arena);
    free(module);
}

static void add_range(struct loaded_module *module, uint64_t start, uint64_t size)
{
    if (start && size)
        VECTOR_PUSH(&module->arena, &module->ranges, (struct module_range){start, size});
}

/* Since Linux 6.4 there is a range for each kind of memory. Before, there is one for init and one for the rest. */
static void read_ranges(struct kernel_reader *reader, struct loaded_module *module)
{
    if (!kernel_member(reader, "module.mem").exists) {
        static const char *const layouts[] = {"module.core_layout", "module.init_layout"};
        for (size_t index = 0; index < COUNT_OF(layouts); index++) {
            uint64_t layout = module->address + kernel_offset(reader, layouts[index]);
            add_range(module, kernel_field(reader, layout, "module_layout.base"),
                      kernel_field(reader, layout, "module_layout.size"));
        }
        return;
    }
    uint64_t size = kernel_size(reader, "module_memory");
    for (size_t index = 0; index < MOST_RANGES && index * size < kernel_size(reader, "module.mem"); index++) {
        uint64_t memory = module->address + kernel_offset(reader, "module.mem") + index * size;
        add_range(module, kernel_field(reader, memory, "module_memory.base"),
                  kernel_field(reader, memory, "module_memory.size"));
    }
}

static const struct module_range *range_at(const struct loaded_module *module, uint64_t address)
{
    VECTOR_EACH(range, &module->ranges)
        if (address - range->start < range->size)
            return range;
    return NULL;
}

/* `*room` is how many more bytes the names of all modules may have. */
static struct error *read_symbols(struct kernel_reader *reader, struct loaded_module *module, uint64_t *room)
{
    uint64_t count = (uint32_t)kernel_field(reader, module->symbol_table, "mod_kallsyms.num_symtab");
    uint64_t symbols_at = kernel_field(reader, module->symbol_table, "mod_kallsyms.symtab");
    uint64_t names_at = kernel_field(reader, module->symbol_table, "mod_kallsyms.strtab");
    uint64_t types_at = kernel_field(reader, module->symbol_table, "mod_kallsyms.typetab");
    TRY(kernel_reader_outcome(reader));
    SCOPED(text_free) struct text table = {0};
    SCOPED(text_free) struct text types = {0};
    SCOPED(text_free) struct text names = {0};
    TRY(kernel_space_copy(&reader->space, symbols_at, count * sizeof(Elf64_Sym), &table));
    TRY(kernel_space_copy(&reader->space, types_at, count, &types));

    /* Nothing records the size of the names. */
    const Elf64_Sym *symbols = (const Elf64_Sym *)table.bytes;
    const struct module_range *range = range_at(module, names_at);
    uint64_t size = 0;
    for (size_t index = 0; range && index < count; index++)
        size = smaller(larger(size, (uint64_t)symbols[index].st_name + LONGEST_NAME),
                       range->start + range->size - names_at);
    TRY(kernel_space_copy(&reader->space, names_at, size, &names));
    for (size_t index = 0; index < count; index++) {
        const Elf64_Sym *symbol = &symbols[index];
        size_t length = symbol->st_name < size ? strnlen(names.bytes + symbol->st_name, LONGEST_NAME) : 0;
        if (!length || !symbol->st_value || symbol->st_shndx == SHN_UNDEF || symbol->st_shndx == SHN_ABS)
            continue;
        if (length >= *room)
            return error_numbered(EFAULT, error_new("there are too many symbols"));
        *room -= length + 1;
        char *name = arena_copy(&module->arena, names.bytes + symbol->st_name, length);
        kallsyms_clean_name(name);
        VECTOR_PUSH(&module->arena, &module->symbols,
                    (struct module_symbol){name, symbol->st_value, types.bytes[index]});
    }
    return NULL;
}

static struct error *read_contents(struct kernel_reader *reader, struct loaded_module *module, uint64_t *room)
{
    read_ranges(reader, module);
    if (kernel_member(reader, "module.arch.num_orcs").exists)
        module->orc = (struct orc_table){kernel_field(reader, module->address, "module.arch.orc_unwind_ip"),
                                         kernel_field(reader, module->address, "module.arch.orc_unwind"),
                                         kernel_field(reader, module->address, "module.arch.num_orcs")};
    return error_prefix(read_symbols(reader, module, room), "cannot read the symbols of the module %s", module->name);
}

/* Takes it out of the old list. */
static struct loaded_module *take_same(struct loaded_modules *modules, const struct loaded_module *module)
{
    for (size_t index = 0; index < modules->count; index++) {
        struct loaded_module *old = modules->items[index];
        if (old && old->address == module->address && old->state == module->state &&
            old->symbol_table == module->symbol_table && string_equals(old->name, module->name)) {
            modules->items[index] = NULL;
            return old;
        }
    }
    return NULL;
}

static void publish_symbols(const struct loaded_modules *modules)
{
    kallsyms_drop_modules(modules->symbols);
    for (size_t index = 0; index < modules->count; index++) {
        const struct loaded_module *module = modules->items[index];
        VECTOR_EACH(symbol, &module->symbols)
            kallsyms_add(modules->symbols, module->name, symbol->name, symbol->type, symbol->address);
        VECTOR_EACH(range, &module->ranges)
            kallsyms_add(modules->symbols, module->name, "", '?', range->start + range->size);
    }
}

/* Gives NULL for one that is not ready to be read, or cannot be. */
static struct loaded_module *read_heading(struct kernel_reader *reader, uint64_t address)
{
    struct loaded_module *module = memory_allocate(1, sizeof *module);
    module->address = address;
    module->name = kernel_name_field(reader, address, "module.name", &module->arena);
    module->state = kernel_field(reader, address, "module.state");
    module->symbol_table = kernel_field(reader, address, "module.kallsyms");
    if (!reader->error && module->state != STATE_UNFORMED)
        return module;
    module_free(module);
    return NULL;
}

struct error *loaded_modules_update(struct loaded_modules *modules, uint64_t newcomer)
{
    struct kernel_reader *reader = modules->reader;
    SCOPED(arena_free) struct arena arena = {0};
    struct kernel_addresses list = {0};
    if (kernel_member(reader, "module.kallsyms").exists)
        kernel_list(reader, kernel_symbol(reader, "modules"), kernel_offset(reader, "module.list"), &arena, &list);
    struct error *error = error_prefix(kernel_reader_outcome(reader), "cannot read the list of modules");

    uint64_t generation = modules->generation;
    uint64_t room = MOST_NAME_BYTES;
    struct loaded_module **items = memory_allocate(list.count + 1, sizeof *items);
    size_t count = 0;
    for (size_t index = 0; index < smaller(list.count, MOST_MODULES); index++) {
        struct loaded_module *module = read_heading(reader, list.items[index]);
        error = error_first(error, kernel_reader_outcome(reader));
        if (!module)
            continue;
        bool is_newcomer = module->address + kernel_offset(reader, "module.name") == newcomer;
        struct loaded_module *same = is_newcomer ? NULL : take_same(modules, module);
        items[count] = same ?: module;
        items[count++]->is_newcomer = is_newcomer;
        if (same) {
            module_free(module);
            continue;
        }
        module->serial = ++modules->generation;
        error = error_first(error, read_contents(reader, module, &room));
    }
    for (size_t index = 0; index < modules->count; index++) {
        if (modules->items[index]) {
            kernel_image_forget_module(reader->image, modules->items[index]->name);
            modules->generation++;
        }
    }
    loaded_modules_free(modules);
    modules->items = items;
    modules->count = count;
    if (generation != modules->generation)
        publish_symbols(modules);
    return error;
}

void loaded_modules_free(struct loaded_modules *modules)
{
    for (size_t index = 0; index < modules->count; index++)
        module_free(modules->items[index]);
    free(modules->items);
}

const struct loaded_module *loaded_module_at(const struct loaded_modules *modules, uint64_t address)
{
    for (size_t index = 0; index < modules->count; index++)
        if (range_at(modules->items[index], address))
            return modules->items[index];
    return NULL;
}

const struct loaded_module *loaded_module_named(const struct loaded_modules *modules, const char *name)
{
    for (size_t index = 0; index < modules->count; index++)
        if (string_equals(modules->items[index]->name, name))
            return modules->items[index];
    return NULL;
}

static void list_names(void *context, struct arena *arena, struct strings *out)
{
    const struct loaded_modules *modules = context;
    for (size_t index = 0; index < modules->count; index++)
        VECTOR_PUSH(arena, out, modules->items[index]->name);
}

/* The module's own pointer to its BTF is cleared once it has loaded. This copy is the one that /sys shows. */
static struct error *read_types(void *context, const char *name, struct text *out)
{
    struct kernel_reader *reader = ((struct loaded_modules *)context)->reader;
    const struct loaded_module *module = loaded_module_named(context, name);
    uint64_t head = kernel_optional_symbol(reader, "btf_modules");
    SCOPED(arena_free) struct arena arena = {0};
    struct kernel_addresses list = {0};
    if (module && head)
        kernel_list(reader, head, kernel_offset(reader, "btf_module.list"), &arena, &list);
    VECTOR_EACH(entry, &list) {
        if (kernel_field(reader, *entry, "btf_module.module") != module->address)
            continue;
        uint64_t types = kernel_field(reader, *entry, "btf_module.btf");
        uint64_t start = kernel_field(reader, types, "btf.data");
        uint64_t size = kernel_field(reader, types, "btf.data_size");
        return kernel_reader_outcome(reader) ?: kernel_space_copy(&reader->space, start, size, out);
    }
    return kernel_reader_outcome(reader)
               ?: error_new("the kernel module %s %s", name, module ? "was built without BTF" : "is not loaded");
}

struct module_type_source loaded_modules_type_source(struct loaded_modules *modules)
{
    return (struct module_type_source){modules, list_names, read_types};
}

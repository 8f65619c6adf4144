#include "image/kernel/kernel_image.h"

#include "base/arena.h"
#include "base/file.h"
#include "image/kernel/btf_check.h"
#include "image/kernel/kallsyms.h"

#include <bpf/btf.h>
#include <dirent.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

struct module_types {
    const char *name;
    struct btf *types;
};

struct kernel_image {
    struct btf *types;
    struct {
        VECTOR_OF(struct module_types);
    } modules;
    struct kallsyms *symbols;
    struct error *symbols_error;      /* kept, since each attempt costs a tenth of a second */
    struct module_type_source source; /* zeroed for the running kernel */
    struct arena arena;
};

struct kernel_image *kernel_image_create(void)
{
    return memory_allocate(1, sizeof(struct kernel_image));
}

struct kernel_image *kernel_image_create_from(struct kallsyms *symbols, struct btf *types,
                                              struct module_type_source source)
{
    struct kernel_image *kernel = kernel_image_create();
    *kernel = (struct kernel_image){.types = types, .symbols = symbols, .source = source};
    return kernel;
}

void kernel_image_destroy(struct kernel_image *kernel)
{
    if (!kernel)
        return;
    VECTOR_EACH(module, &kernel->modules)
        btf__free(module->types);
    btf__free(kernel->types);
    kallsyms_destroy(kernel->symbols);
    error_free(kernel->symbols_error);
    arena_free(&kernel->arena);
    free(kernel);
}

/* libbpf reads the types of a module only from a file. */
static struct error *parse_module_types(struct kernel_image *kernel, const char *module, const void *bytes, size_t size,
                                        struct btf **out)
{
    SCOPED(descriptor_close) int file = memfd_create("types", MFD_CLOEXEC);
    TRY(file_write(file, "a temporary file", bytes, size));
    struct btf *types = btf__parse_raw_split(arena_format(&kernel->arena, "/proc/self/fd/%d", file), kernel->types);
    struct error *error = types ? btf_check(types) : error_bare(errno);
    if (error) {
        btf__free(types);
        return error_advise(error_prefix(error, "cannot read the types of the module %s", module),
                            "was it built for this kernel?");
    }
    VECTOR_PUSH(&kernel->arena, &kernel->modules, (struct module_types){arena_string(&kernel->arena, module), types});
    *out = types;
    return NULL;
}

static struct error *module_types(struct kernel_image *kernel, const char *name, struct btf **out)
{
    VECTOR_EACH(module, &kernel->modules) {
        if (string_equals(module->name, name)) {
            *out = module->types;
            return NULL;
        }
    }
    if (kernel->source.read) {
        SCOPED(text_free) struct text bytes = {0};
        TRY(kernel->source.read(kernel->source.context, name, &bytes));
        return parse_module_types(kernel, name, text_string(&bytes), bytes.length, out);
    }
    SCOPED(text_free) struct text path = {0};
    text_format(&path, "/sys/kernel/btf/%s", name);
    errno = ENOENT;
    *out = strchr(name, '/') ? NULL : btf__parse_raw_split(text_string(&path), kernel->types);
    if (!*out)
        return error_advise(error_system(errno, "cannot read the types of the kernel module %s", name),
                            "it must be loaded, and built with BTF");
    VECTOR_PUSH(&kernel->arena, &kernel->modules, (struct module_types){arena_string(&kernel->arena, name), *out});
    return NULL;
}

struct error *kernel_image_types(struct kernel_image *kernel, const char *module, struct btf **out)
{
    static const char path[] = "/sys/kernel/btf/vmlinux";
    if (!kernel->types)
        kernel->types = btf__parse_raw(path);
    if (!kernel->types)
        return error_advise(error_system(errno, "cannot read the kernel's types from %s", path),
                            "the kernel needs CONFIG_DEBUG_INFO_BTF, and /sys must be mounted");
    if (module && !string_equals(module, "vmlinux"))
        return module_types(kernel, module, out);
    *out = kernel->types;
    return NULL;
}

struct error *kernel_image_add_types(struct kernel_image *kernel, const char *module, const void *bytes, size_t size)
{
    struct btf *types = NULL;
    TRY(kernel_image_types(kernel, NULL, &types));
    return parse_module_types(kernel, module, bytes, size, &types);
}

void kernel_image_forget_module(struct kernel_image *kernel, const char *module)
{
    VECTOR_EACH(known, &kernel->modules)
        if (string_equals(known->name, module))
            known->name = "/";
}

struct strings kernel_image_typed_modules(struct kernel_image *kernel, struct arena *arena)
{
    struct strings names = {0};
    if (kernel->source.list) {
        kernel->source.list(kernel->source.context, arena, &names);
        return names;
    }
    DIR *folder = opendir("/sys/kernel/btf");
    for (const struct dirent *entry; folder && (entry = readdir(folder));)
        if (entry->d_name[0] != '.' && !string_equals(entry->d_name, KERNEL_ITSELF))
            VECTOR_PUSH(arena, &names, arena_string(arena, entry->d_name));
    if (folder)
        closedir(folder);
    return names;
}

static bool load_symbols(struct kernel_image *kernel)
{
    if (!kernel->symbols && !kernel->symbols_error)
        kernel->symbols_error = kallsyms_read("/proc/kallsyms", &kernel->symbols);
    return !kernel->symbols_error;
}

struct error *kernel_image_symbols(struct kernel_image *kernel, const struct kallsyms **out)
{
    if (!load_symbols(kernel))
        return error_numbered(kernel->symbols_error->number, error_new("%s", kernel->symbols_error->message));
    *out = kernel->symbols;
    return NULL;
}

struct error *kernel_image_find_symbol(struct kernel_image *kernel, const char *module, const char *name,
                                       uint64_t *address)
{
    const struct kallsyms *symbols = NULL;
    TRY(kernel_image_symbols(kernel, &symbols));
    if (kallsyms_find(symbols, module, name, address))
        return NULL;
    return error_numbered(ENOENT, error_new("%s has no symbol %s", module ? module : "the kernel", name));
}

struct symbolic_address kernel_image_symbolize(struct kernel_image *kernel, uint64_t address)
{
    if (address <= INT64_MAX || !load_symbols(kernel))
        return (struct symbolic_address){.offset = address};
    return kallsyms_symbolize(kernel->symbols, address);
}

struct symbol_bounds kernel_image_bounds(struct kernel_image *kernel, bool (*is_chosen)(const char *name),
                                         struct arena *arena)
{
    return load_symbols(kernel) ? kallsyms_bounds(kernel->symbols, is_chosen, arena) : (struct symbol_bounds){0};
}

bool kernel_has_kprobes(void)
{
    return access("/sys/bus/event_source/devices/kprobe", F_OK) == 0;
}

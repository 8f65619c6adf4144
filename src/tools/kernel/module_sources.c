#include "tools/kernel/module_sources.h"

#include "base/file.h"
#include "base/path.h"
#include "image/elf/build_id.h"
#include "image/kernel/module_file.h"

#include <elfutils/libdwelf.h>
#include <fcntl.h>
#include <string.h>

enum { LARGEST_SOURCE = 64 << 20 };

struct known_module {
    uint64_t serial;
    struct module_lines *lines;
    bool has_warned;
};

void module_sources_free(struct module_sources *sources)
{
    void *known = NULL;
    for (size_t position = 0; table_next(&sources->by_name, &position, &known);)
        module_lines_close(((struct known_module *)known)->lines);
    arena_free(&sources->arena);
}

static uint64_t find_function(const void *context, const char *name)
{
    const struct loaded_module *module = context;
    uint64_t address = 0;
    size_t count = 0;
    VECTOR_EACH(symbol, &module->symbols) {
        if (string_equals(symbol->name, name)) {
            address = symbol->address;
            count++;
        }
    }
    return count == 1 ? address : 0;
}

/* The note with the build id is loaded with the rest, but few kernels record where. */
static struct error *check_build(const struct stopped_kernel *kernel, const struct loaded_module *module,
                                 const struct elf_image *image)
{
    const void *id = NULL;
    ssize_t size = dwelf_elf_gnu_build_id(elf_image_handle(image), &id);
    if (size <= 0)
        return error_new("it has no build id, and so may not be the one that is loaded");
    VECTOR_EACH(range, &module->ranges) {
        SCOPED(text_free) struct text bytes = {0};
        error_free(kernel_space_copy(&kernel->reader.space, range->start, range->size, &bytes));
        if (memmem(text_string(&bytes), bytes.length, id, size))
            return NULL;
    }
    return error_new("it is another build than the one that is loaded");
}

static struct error *read_lines(const struct module_sources *sources, const struct loaded_module *module,
                                const char *path, struct module_lines **out)
{
    int descriptor = -1;
    struct elf_pool pool = {0};
    struct elf_image *image = NULL;
    TRY(path_open(path, PATH_OURS, O_RDONLY | O_NONBLOCK, &descriptor));
    TRY(elf_image_open(&pool, descriptor, path, &image));
    struct error *error = check_build(sources->kernel, module, image)
                              ?: module_lines_open(image, (struct function_finder){find_function, module}, out);
    elf_image_close(image);
    return error_prefix(error, "%s gives no source lines", path);
}

struct module_lines *module_sources_lines(struct module_sources *sources, const struct loaded_module *module)
{
    struct known_module *known = table_get(&sources->by_name, module->name);
    if (!known) {
        known = ARENA_NEW(&sources->arena, struct known_module);
        table_put(&sources->by_name, &sources->arena, module->name, known);
    }
    if (known->serial == module->serial)
        return known->lines;
    module_lines_close(known->lines);
    *known = (struct known_module){module->serial, NULL, known->has_warned};
    SCOPED(arena_free) struct arena arena = {0};
    for (size_t index = 0; index <= sources->folders.count && !known->lines; index++) {
        const char *folder = index < sources->folders.count ? sources->folders.items[index] : NULL;
        const char *path = module_file_find(folder, module->name, &arena);
        struct error *error = path ? read_lines(sources, module, path, &known->lines) : NULL;
        if (error && !known->has_warned)
            warn_user(&sources->warner, "%s", error->message);
        known->has_warned |= error != NULL;
        error_free(error);
    }
    return known->lines;
}

struct source_position module_sources_at(struct module_sources *sources, uint64_t address, struct arena *arena)
{
    const struct loaded_module *module = loaded_module_at(&sources->kernel->modules, address);
    struct module_lines *lines = module ? module_sources_lines(sources, module) : NULL;
    return lines ? module_lines_at(lines, address, arena) : (struct source_position){0};
}

/* The path comes from a module's file, which no stranger owns. */
const char *module_sources_text(const struct source_place *place, struct arena *arena)
{
    SCOPED(descriptor_close) int file = file_open_regular(AT_FDCWD, place->file, 0);
    SCOPED(text_free) struct text text = {0};
    if (file >= 0)
        error_free(file_read_descriptor(file, place->file, LARGEST_SOURCE, &text));
    const char *line = place->line > 0 ? text.bytes : NULL;
    for (int number = 1; line && number < place->line; number++) {
        line = strchr(line, '\n');
        line = line ? line + 1 : NULL;
    }
    return line && *line ? arena_copy(arena, line, strcspn(line, "\r\n")) : NULL;
}

#include "managed/dotnet/coreclr.h"

#include "base/target_fs.h"
#include "base/text.h"
#include "managed/dotnet/helper/protocol.h"
#include "target/symbols/module_debug_info.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { OLDEST_KNOWN = 8, NEWEST_KNOWN = 10, LARGEST_DATA = 16 << 20, LONGEST_BUILD = 128 };

/* Each of the runtime's libraries has such a string among its variables. */
static void *read_build(struct elf_image *image, struct arena *arena)
{
    static const char mark[] = "@(#)Version ";
    VECTOR_EACH(segment, elf_image_segments(image)) {
        size_t size = segment->writable ? smaller(segment->file_size, LARGEST_DATA) : 0;
        SCOPED(memory_release) char *bytes = memory_allocate(size + 1, 1);
        const char *found = memmem(bytes, elf_image_read(image, segment->address, bytes, size), mark, strlen(mark));
        if (found)
            return arena_format(arena, "%.*s", LONGEST_BUILD, found + strlen(mark));
    }
    return "";
}

static const char *build_of(struct elf_image *image)
{
    static const struct elf_table table = {read_build};
    return elf_image_table(image, &table);
}

static struct error *examine(const struct module *module, struct coreclr *out)
{
    if (!module->image)
        return error_new("%s is not at hand", module->name);
    const struct elf_symbol *globals = elf_symbol_named(module_bare_image(module), "g_dacTable");
    const char *build = build_of(module->image);
    *out = (struct coreclr){module, build, strtoul(build, NULL, 10), globals ? globals->address + module->bias : 0};
    if (!out->major)
        return error_new("%s does not say which version it is", module->name);
    if (out->major < OLDEST_KNOWN || out->major > NEWEST_KNOWN || !globals)
        return error_new("the layout of .NET %u is not known", out->major);
    return NULL;
}

struct error *coreclr_find(struct space *space, struct coreclr *out)
{
    VECTOR_EACH(module, space_modules(space))
        if (string_equals((*module)->name, "libcoreclr.so"))
            return examine(*module, out);
    return error_new("its runtime is published inside a single file, and comes without " DAC_LIBRARY);
}

struct error *coreclr_open_dac(const struct coreclr *coreclr, int *out)
{
    const struct target_fs *target_fs = coreclr->module->target_fs;
    const char *runtime = target_fs_path_inside(target_fs, coreclr->module->path);
    SCOPED(text_free) struct text path = {0};
    text_format(&path, "%.*s" DAC_LIBRARY, (int)(basename(runtime) - runtime), runtime);
    *out = target_fs_open(target_fs, SIDE_TARGET, path.bytes, 0);
    if (*out < 0 && target_fs->root_kind == ROOT_SYSROOT)
        *out = target_fs_open(target_fs, SIDE_TARGET, DAC_LIBRARY, 0);
    if (*out < 0 && target_fs->root_kind == ROOT_SYSROOT)
        *out = target_fs_open(target_fs, SIDE_MACHINE, path.bytes, 0);
    if (*out < 0)
        return error_system(errno, "cannot open %s", path.bytes);
    struct elf_pool pool = {0};
    struct elf_image *image = NULL;
    TRY(elf_image_open(&pool, dup(*out), path.bytes, &image));
    bool matches = string_equals(build_of(image), coreclr->build);
    elf_image_close(image);
    return matches ? NULL : error_new("%s is of another build than the runtime that the process has", path.bytes);
}

struct error *coreclr_plan_helper(const struct space *space, struct arena *arena, struct confinement_plan *plan)
{
    plan->loader = -1;
    VECTOR_EACH(each, space_modules(space)) {
        const struct module *module = *each;
        if (!module->image || module->is_vdso || module->is_program)
            continue;
        struct library_file file = {elf_image_soname(module->image) ?: module->name,
                                    elf_image_descriptor(module->image)};
        if (module_is_loader(module))
            plan->loader = file.descriptor;
        VECTOR_PUSH(arena, &plan->libraries, file);
    }
    return plan->loader < 0 ? error_new("the process's loader is not at hand") : NULL;
}

#include "target/space.h"

#include "base/file.h"
#include "base/target_fs.h"
#include "image/elf/elf_symbols.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

struct space {
    const struct space_source *source;
    void *context;
    struct target_fs target_fs;
    struct modules current, with_views;
    struct arena current_arena;
    struct modules former; /* those that have been unmapped, the latest last */
    struct arena arena;
};

struct space *space_create(const struct space_source *source, void *context)
{
    struct space *space = memory_allocate(1, sizeof *space);
    space->source = source;
    space->context = context;
    space->target_fs = (struct target_fs){.user = USER_NOBODY, .group = USER_NOBODY};
    return space;
}

void space_destroy(struct space *space)
{
    if (!space)
        return;
    space->source->destroy(space->context);
    target_fs_close(&space->target_fs);
    arena_free(&space->current_arena);
    arena_free(&space->arena);
    free(space);
}

struct target_fs *space_target_fs(struct space *space)
{
    return &space->target_fs;
}

static bool is_among(const struct modules *modules, const struct module *module)
{
    VECTOR_EACH(each, modules)
        if (*each == module)
            return true;
    return false;
}

static void retire(struct space *space, const struct module *module)
{
    size_t kept = 0;
    VECTOR_EACH(each, &space->former)
        if (*each != module)
            space->former.items[kept++] = *each;
    space->former.count = kept;
    VECTOR_PUSH(&space->arena, &space->former, module);
}

void *space_context(const struct space *space)
{
    return space->context;
}

struct error *space_refresh(struct space *space)
{
    struct arena arena = {0};
    struct modules listed = {0};
    struct error *error = space->source->list(space->context, &arena, &listed);
    if (error) {
        arena_free(&arena);
        return error;
    }
    VECTOR_EACH(module, &space->current)
        if (!is_among(&listed, *module))
            retire(space, *module);
    space->current = (struct modules){0};
    VECTOR_EACH(module, &listed)
        if (!(*module)->is_view)
            VECTOR_PUSH(&arena, &space->current, *module);
    arena_free(&space->current_arena);
    space->current_arena = arena;
    space->with_views = listed;
    return NULL;
}

const struct modules *space_modules_and_views(const struct space *space)
{
    return &space->with_views;
}

const struct modules *space_modules(const struct space *space)
{
    return &space->current;
}

static const struct module *last_holder(const struct modules *modules, uint64_t address)
{
    for (size_t index = modules->count; index-- > 0;)
        if (address >= modules->items[index]->start && address < modules->items[index]->end)
            return modules->items[index];
    return NULL;
}

const struct module *space_module_at(const struct space *space, uint64_t address)
{
    const struct module *module = last_holder(&space->with_views, address);
    return module ? module : last_holder(&space->former, address);
}

bool module_is_loader(const struct module *module)
{
    return module->image && !elf_image_is_program(module->image) && elf_symbol_named(module->image, "_dl_debug_state");
}

bool module_is_program(const struct module *module, uint64_t entry, uint64_t loader_base)
{
    if (entry >= module->start && entry < module->end)
        return loader_base || !module_is_loader(module);
    return !loader_base && module->image && elf_image_is_program(module->image);
}

bool space_module_is_successor(const struct space *space, const struct module *module)
{
    VECTOR_EACH(each, &space->former)
        if (*each != module && (*each)->start < module->end && module->start < (*each)->end)
            return true;
    return false;
}

struct error *space_read(struct space *space, uint64_t address, void *bytes, size_t length)
{
    return space->source->read(space->context, address, bytes, length);
}

size_t modules_read_constant(const struct modules *modules, uint64_t address, uint8_t *bytes, size_t length)
{
    VECTOR_EACH(each, modules) {
        const struct module *module = *each;
        if (!module->image || address < module->start || address >= module->end)
            continue;
        VECTOR_EACH(segment, elf_image_segments(module->image)) {
            /* Whole pages are mapped, even where a segment starts or ends within one. */
            uint64_t place = address - module->bias;
            uint64_t end = align_up(segment->address + segment->file_size, PAGE_BYTES);
            if (segment->writable || place < segment->address / PAGE_BYTES * PAGE_BYTES || place >= end)
                continue;
            length = smaller(length, end - place);
            memset(bytes, 0, length);
            off_t offset = (off_t)segment_file_offset(segment, place);
            return pread(elf_image_descriptor(module->image), bytes, length, offset) > 0 ? length : 0;
        }
    }
    return 0;
}

struct error *space_copy_image(struct space *space, uint64_t start, uint64_t end, struct elf_pool *pool,
                               struct elf_image **out)
{
    enum { LARGEST_VDSO = 1 << 20 };
    size_t size = smaller(end - start, LARGEST_VDSO);
    SCOPED(memory_release) void *bytes = memory_allocate(size, 1);
    TRY(space_read(space, start, bytes, size));
    SCOPED(descriptor_close) int copy = memfd_create("vdso", MFD_CLOEXEC);
    if (copy < 0)
        return error_system(errno, "cannot copy the vDSO");
    TRY(file_write(copy, "a copy of the vDSO", bytes, size));
    int given = copy;
    copy = -1;
    return elf_image_open(pool, given, "the vDSO", out);
}

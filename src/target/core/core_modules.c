/* A core holds the first page of each mapped ELF file. That page has the program headers, which say where the module
 * lies even if its file is gone, and nearly always the build id. */
#include "target/core/core_modules.h"

#include "base/order.h"
#include "base/target_fs.h"
#include "base/text.h"
#include "image/elf/build_id.h"
#include "machine/page.h"

#include <errno.h>
#include <stdlib.h>
#include <unistd.h>

struct finder {
    struct snapshot *snapshot;
    const struct core_facts *facts;
    struct elf_pool *pool;
    struct arena *arena;
    struct modules *out;
    struct regions code; /* the executable segments of the modules */
};

struct first_page {
    bool is_saved;
    union {
        uint8_t bytes[PAGE_BYTES];
        Elf64_Ehdr header;
    };
};

static bool segment_of(const struct first_page *page, size_t index, Elf64_Phdr *out)
{
    uint64_t offset = smaller(page->header.e_phoff, PAGE_BYTES) + index * sizeof *out;
    if (index >= page->header.e_phnum || offset + sizeof *out > PAGE_BYTES)
        return false;
    memcpy(out, page->bytes + offset, sizeof *out);
    return true;
}

static bool is_blank(struct cursor bytes)
{
    while (bytes.left)
        if (cursor_integer(&bytes, 1))
            return false;
    return true;
}

static const char *saved_build_id(const struct first_page *page, struct arena *arena)
{
    Elf64_Phdr segment;
    for (size_t index = 0; page->is_saved && segment_of(page, index, &segment); index++) {
        if (segment.p_type != PT_NOTE || segment.p_offset >= PAGE_BYTES)
            continue;
        struct cursor notes =
            cursor_over(page->bytes + segment.p_offset, smaller(segment.p_filesz, PAGE_BYTES - segment.p_offset));
        for (struct note note; note_next(&notes, &note);)
            if (note.type == NT_GNU_BUILD_ID && string_equals(note.owner, "GNU") && !is_blank(note.contents))
                return build_id_format(arena, note.contents.next, note.contents.left);
    }
    return NULL;
}

static bool is_mapped_from(const struct finder *finder, const char *path, uint64_t address, uint64_t offset)
{
    VECTOR_EACH(file, &finder->facts->files)
        if (address >= file->start && address < file->end)
            return address - file->start + file->offset == offset && string_equals(file->path, path);
    return false;
}

/* False for an ELF file that was mapped as mere data. */
static bool place_module(struct finder *finder, const struct region *first, const struct first_page *page,
                         struct module *module)
{
    if (memcmp(page->bytes, ELFMAG, SELFMAG) != 0)
        return false;
    const struct region *saved = snapshot_region_at(finder->snapshot, first->start);
    size_t known_code = finder->code.count;
    bool is_loaded = true;
    bool has_bias = false;
    Elf64_Phdr segment;
    for (size_t index = 0; segment_of(page, index, &segment); index++) {
        if (segment.p_type != PT_LOAD)
            continue;
        if (!has_bias)
            module->bias = first->start - (segment.p_vaddr - segment.p_offset);
        has_bias = true;
        uint64_t start = segment.p_vaddr + module->bias;
        module->end = larger(module->end, start + segment.p_memsz);
        if (segment.p_filesz && !module->is_vdso)
            is_loaded &= is_mapped_from(finder, first->path, start, segment.p_offset);
        if (segment.p_flags & PF_X)
            VECTOR_PUSH(finder->arena, &finder->code, (struct region){start, start + segment.p_memsz});
    }
    /* Code may since have been moved to other memory, such as huge pages. */
    is_loaded |= saved && first->end - first->start < (module->end - first->start) / 2;
    if (!is_loaded)
        finder->code.count = known_code;
    return finder->code.count > known_code;
}

/* How much of the first page the process had just as the file has it: the first segment, unless that can be changed,
 * by the loader or by a breakpoint. Then only the headers. */
static size_t unchanging_size(const struct first_page *page)
{
    Elf64_Phdr segment;
    for (size_t index = 0; segment_of(page, index, &segment); index++)
        if (segment.p_type == PT_LOAD && !segment.p_offset && !(segment.p_flags & (PF_W | PF_X)))
            return smaller(segment.p_filesz, PAGE_BYTES);
    return smaller(page->header.e_phoff + page->header.e_phnum * sizeof segment, PAGE_BYTES);
}

/* Without a build id, only what was loaded can show that the file is another. Stripping moves the table of sections,
 * and some cores have zeros in place of all but the headers. */
static enum file_match compare_file(struct elf_image *image, const struct first_page *page, const char *build_id)
{
    if (build_id)
        return build_id_of(image) && string_equals(build_id, build_id_of(image)) ? FILE_MATCHES : FILE_DIFFERS;
    struct first_page file = {0};
    if (!page->is_saved || pread(elf_image_descriptor(image), file.bytes, PAGE_BYTES, 0) <= 0)
        return FILE_UNVERIFIED;
    file.header.e_shoff = page->header.e_shoff;
    file.header.e_shentsize = page->header.e_shentsize;
    file.header.e_shnum = page->header.e_shnum;
    file.header.e_shstrndx = page->header.e_shstrndx;
    size_t size = unchanging_size(page);
    while (size && !page->bytes[size - 1])
        size--;
    return memcmp(file.bytes, page->bytes, size) == 0 ? FILE_UNVERIFIED : FILE_DIFFERS;
}

static struct error *explain_failure(const struct target_fs *target_fs, const char *path)
{
    if (errno == EACCES && geteuid() == 0)
        return error_new("user %u, whose core it is, may not read %s", target_fs->user, path);
    return error_system(errno, "cannot open %s%s", path, target_fs->root_kind == ROOT_SYSROOT ? " in the sysroot" : "");
}

static void try_file(struct finder *finder, enum target_fs_side side, const char *path, const struct first_page *page,
                     struct module *module, struct module_identity *identity)
{
    struct elf_image *image = NULL;
    int descriptor = target_fs_open(module->target_fs, side, path, 0);
    struct error *error = descriptor < 0 ? explain_failure(module->target_fs, path)
                                         : elf_image_open(finder->pool, descriptor, path, &image);
    if (error) {
        if (!module->problem)
            module->problem = arena_string(finder->arena, error->message);
        error_free(error);
        return;
    }
    identity->match = compare_file(image, page, identity->build_id);
    if (identity->match == FILE_DIFFERS) {
        module->problem = arena_format(finder->arena, "%s is not the file that the process had loaded", path);
        elf_image_close(image);
        return;
    }
    module->image = image;
    module->problem = NULL;
}

static void find_file(struct finder *finder, struct first_page *page, struct module *module,
                      struct module_identity *identity)
{
    bool has_root = module->target_fs->root_kind == ROOT_SYSROOT;
    try_file(finder, SIDE_TARGET, module->path, page, module, identity);
    if (!module->image && has_root)
        try_file(finder, SIDE_TARGET, module->name, page, module, identity);
    /* A build id makes it safe to use this machine's copy of what the root lacks. */
    if (!module->image && has_root && identity->match == FILE_MISSING && identity->build_id)
        try_file(finder, SIDE_MACHINE, module->path, page, module, identity);
    if (module->image && !page->is_saved && pread(elf_image_descriptor(module->image), page->bytes, PAGE_BYTES, 0) < 0)
        memset(page->bytes, 0, PAGE_BYTES);
}

static void copy_vdso(struct finder *finder, const struct region *region, struct module *module,
                      struct module_identity *identity)
{
    struct error *error =
        space_copy_image(finder->snapshot->space, region->start, region->end, finder->pool, &module->image);
    module->problem = error ? arena_string(finder->arena, error->message) : NULL;
    identity->match = error ? FILE_MISSING : FILE_MATCHES;
    error_free(error);
}

static void add_module(struct finder *finder, const struct region *first)
{
    struct first_page page = {0};
    struct error *error = space_read(finder->snapshot->space, first->start, page.bytes, PAGE_BYTES);
    page.is_saved = !error && page.bytes[0];
    error_free(error);
    if (page.is_saved && memcmp(page.bytes, ELFMAG, SELFMAG) != 0)
        return;

    struct module *module = ARENA_NEW(finder->arena, struct module);
    *module = (struct module){.path = region_plain_path(first, finder->arena), .start = first->start};
    module->name = basename(module->path);
    module->target_fs = space_target_fs(finder->snapshot->space);
    module->is_vdso = !first->is_file;
    struct module_identity identity = {module, saved_build_id(&page, finder->arena), FILE_MISSING};
    if (module->is_vdso)
        copy_vdso(finder, first, module, &identity);
    else
        find_file(finder, &page, module, &identity);
    if (!place_module(finder, first, &page, module)) {
        elf_image_close(module->image);
        return;
    }
    module->is_program = module_is_program(module, finder->facts->entry, finder->facts->loader_base);
    VECTOR_PUSH(finder->arena, finder->out, module);
    VECTOR_PUSH(&finder->snapshot->arena, &finder->snapshot->identities, identity);
}

/* Moves the start of `rest` up to `end`, and adds what that leaves behind to `out`, unless that is NULL. */
static void take_unlisted(struct finder *finder, struct region *rest, uint64_t end, struct regions *out)
{
    if (end <= rest->start)
        return;
    struct region part = *rest;
    part.end = end;
    if (out)
        VECTOR_PUSH(finder->arena, out, part);
    rest->offset += end - rest->start;
    rest->start = end;
}

/* gcore writes no segment for a mapping that a file can supply, and .NET's createdump only some pages of one. */
static void merge_files(struct finder *finder)
{
    struct snapshot *snapshot = finder->snapshot;
    struct regions unlisted = {0};
    VECTOR_EACH(file, &finder->facts->files) {
        struct region rest = *file;
        size_t index = COUNT_UP_TO(snapshot->regions.items, snapshot->regions.count, end, file->start);
        for (; index < snapshot->regions.count && snapshot->regions.items[index].start < file->end; index++) {
            struct region *region = &snapshot->regions.items[index];
            region->path = file->path;
            take_unlisted(finder, &rest, region->start, &unlisted);
            take_unlisted(finder, &rest, region->end, NULL);
        }
        take_unlisted(finder, &rest, file->end, &unlisted);
    }
    VECTOR_EACH(file, &unlisted) {
        file->readable = true;
        VECTOR_EACH(code, &finder->code)
            file->executable |= code->start < file->end && file->start < code->end;
        VECTOR_PUSH(&snapshot->arena, &snapshot->regions, *file);
    }
    regions_sort(&snapshot->regions);
}

/* Where the first page was moved with the code, only the file's later mappings are listed. The copy lies before them.
 */
static void add_moved_first(struct finder *finder, const struct region *file, struct regions *firsts)
{
    const struct region *before = NULL;
    VECTOR_EACH(region, &finder->snapshot->regions)
        before = region->end <= file->start ? region : before;
    if (before && before->executable)
        VECTOR_PUSH(finder->arena, firsts,
                    (struct region){before->start, before->start + PAGE_BYTES, .path = file->path, .is_file = true});
}

static void add_view(struct finder *finder, const struct region *file)
{
    const char *path = region_plain_path(file, finder->arena);
    VECTOR_EACH(module, finder->out) {
        if (!(*module)->image || !string_equals((*module)->path, path))
            continue;
        VECTOR_EACH(segment, elf_image_segments((*module)->image)) {
            if (!segment->executable || file->offset - segment->offset >= segment->file_size)
                continue;
            struct module *view = arena_copy(finder->arena, *module, sizeof *view);
            view->start = file->start;
            view->end = file->end;
            view->bias = file->start - file->offset + segment->offset - segment->address;
            view->is_program = false;
            view->is_view = true;
            view->image = elf_image_share(view->image);
            VECTOR_PUSH(finder->arena, &finder->code, *file);
            VECTOR_PUSH(finder->arena, finder->out, view);
            return;
        }
    }
}

static int compare_starts(const void *first, const void *second)
{
    return compare_numbers((*(const struct module *const *)first)->start,
                           (*(const struct module *const *)second)->start);
}

void core_modules_find(struct snapshot *snapshot, const struct core_facts *facts, struct elf_pool *pool,
                       struct arena *arena, struct modules *out)
{
    struct finder finder = {snapshot, facts, pool, arena, out};
    regions_sort(&snapshot->regions);
    struct regions firsts = {0};
    struct regions views = {0};
    VECTOR_EACH(file, &facts->files) {
        const struct region *region = snapshot_region_at(snapshot, file->start);
        if (file->offset == 0)
            VECTOR_PUSH(arena, &firsts, *file);
        else if ((!region || region->executable) && region_is_view(&facts->files, file))
            VECTOR_PUSH(arena, &views, *file);
        else if (file == facts->files.items || !string_equals(file[-1].path, file->path))
            add_moved_first(&finder, file, &firsts);
    }
    const struct region *vdso = snapshot_region_at(snapshot, facts->vdso);
    if (vdso)
        VECTOR_PUSH(arena, &firsts, (struct region){facts->vdso, vdso->end, .path = "[vdso]"});
    regions_sort(&firsts);
    /* In a small file, several segments can start in the first page. */
    VECTOR_EACH(first, &firsts)
        if (!out->count || first->start >= out->items[out->count - 1]->end)
            add_module(&finder, first);
    VECTOR_EACH(file, &views)
        add_view(&finder, file);
    if (out->count)
        qsort(out->items, out->count, sizeof *out->items, compare_starts);
    merge_files(&finder);
}

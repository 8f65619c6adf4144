#include "target/process/live_space.h"

#include "base/table.h"
#include "image/elf/elf_image.h"
#include "target/process/procfs.h"
#include "target/process/region.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

static const char vdso_name[] = "[vdso]";

/* What a file was like when a module was made of it. */
struct version {
    off_t size;
    struct timespec modified;
    uint64_t head; /* a hash of the first page, which has the layout and the build id */
};

struct known_mapping {
    uint64_t key[4];
    const struct module *module;
    struct version version;
    uint64_t last_seen; /* the last refresh that found it */
};

struct live_space {
    struct space *space;
    int directory;
    int memory; /* opened when first needed; a refresh closes it, since it does not follow an exec */
    struct elf_pool *pool;
    struct table by_mapping;
    uint64_t refreshes;
    uint64_t entry, loader;          /* as the auxiliary vector has them; read in each refresh when first needed */
    const struct live_space *parent; /* during the first refresh, if it has run no program since the fork */
    bool is_newborn;                 /* then, and it has mapped nothing either */
    struct modules all;
    struct arena arena;
};

static struct error *read_memory(void *context, uint64_t address, void *bytes, size_t length)
{
    struct live_space *live = context;
    if (live->memory < 0) {
        SCOPED(procfs_release_living) struct living living = procfs_find_living(live->directory);
        live->memory = openat(living.directory, "mem", O_RDONLY | O_CLOEXEC);
        if (live->memory < 0)
            return error_system(errno, "cannot open the process's memory");
    }
    ssize_t done = pread(live->memory, bytes, length, (off_t)address);
    if (done != (ssize_t)length)
        return error_system(done == 0 ? ESRCH : EFAULT, "cannot read %zu bytes at %#" PRIx64, length, address);
    return NULL;
}

static struct error *open_mapped_file(const struct live_space *live, const struct region *mapping, int *out)
{
    SCOPED(procfs_release_living) struct living living = procfs_find_living(live->directory);
    return region_open(mapping, living.directory, space_target_fs(live->space), out);
}

/* Segments can share a page of the file. The one that starts in a mapping's first page is then the likelier. */
static const struct segment *mapped_segment(const struct elf_image *image, const struct region *mapping)
{
    const struct segment *found = NULL;
    VECTOR_EACH(segment, elf_image_segments(image)) {
        if (segment->executable != mapping->executable || mapping->offset >= segment->offset + segment->file_size ||
            segment->offset >= mapping->offset + (mapping->end - mapping->start))
            continue;
        if (segment->offset / PAGE_BYTES * PAGE_BYTES == mapping->offset)
            return segment;
        found = found ?: segment;
    }
    return found;
}

/* Works out the whole module's place from one of its mappings. */
static bool place_module(struct module *module, const struct region *mapping)
{
    const struct segment *mapped = mapped_segment(module->image, mapping);
    if (!mapped)
        return false;
    uint64_t lowest = UINT64_MAX;
    uint64_t highest = 0;
    VECTOR_EACH(segment, elf_image_segments(module->image)) {
        lowest = smaller(lowest, segment->address / PAGE_BYTES * PAGE_BYTES);
        highest = larger(highest, segment->address + segment->memory_size);
    }
    module->bias = mapping->start - mapping->offset + mapped->offset - mapped->address;
    module->start = lowest + module->bias;
    module->end = highest + module->bias;
    return true;
}

/* False for a mapping that is no module, such as a JIT compiler's shared memory. */
static bool load_module(struct live_space *live, const struct region *mapping, bool is_view, struct module *out)
{
    *out = (struct module){.start = mapping->start, .end = mapping->end, .is_vdso = !mapping->inode};
    out->is_view = is_view;
    out->bias = mapping->start - mapping->offset;
    int descriptor = -1;
    struct error *error = out->is_vdso
                              ? space_copy_image(live->space, mapping->start, mapping->end, live->pool, &out->image)
                              : open_mapped_file(live, mapping, &descriptor);
    if (!error && !out->is_vdso)
        error = elf_image_open(live->pool, descriptor, mapping->path, &out->image);
    if (error) {
        out->problem = error->number == ENOEXEC ? NULL : arena_string(&live->arena, error->message);
        error_free(error);
        return out->problem != NULL;
    }
    if (place_module(out, mapping)) {
        out->start = is_view ? mapping->start : out->start;
        out->end = is_view ? mapping->end : out->end;
        return true;
    }
    elf_image_close(out->image);
    return false;
}

static const struct module *keep_module(struct live_space *live, const struct region *mapping, struct module *module)
{
    VECTOR_EACH(known, &live->all) {
        if (module->image && (*known)->image == module->image && (*known)->bias == module->bias &&
            (*known)->is_view == module->is_view) {
            elf_image_close(module->image);
            return *known;
        }
    }
    module->path = arena_string(&live->arena, mapping->path);
    module->target_fs = space_target_fs(live->space);
    const char *slash = strrchr(module->path, '/');
    module->name = slash ? slash + 1 : module->path;
    module->inode = mapping->inode;
    if (!live->entry) {
        live->entry = procfs_auxiliary_value(live->directory, AT_ENTRY);
        live->loader = procfs_auxiliary_value(live->directory, AT_BASE);
    }
    module->is_program = !module->is_view && module_is_program(module, live->entry, live->loader);
    const struct module *kept = arena_copy(&live->arena, module, sizeof *module);
    VECTOR_PUSH(&live->arena, &live->all, kept);
    return kept;
}

static struct stat status_of(const struct elf_image *image)
{
    struct stat status = {0};
    fstat(elf_image_descriptor(image), &status);
    return status;
}

static uint64_t hash_head(const struct elf_image *image)
{
    uint8_t head[PAGE_BYTES];
    ssize_t length = pread(elf_image_descriptor(image), head, sizeof head, 0);
    return hash_bytes(head, length < 0 ? 0 : length);
}

static struct version version_of(const struct elf_image *image)
{
    struct stat status = status_of(image);
    return (struct version){status.st_size, status.st_mtim, hash_head(image)};
}

/* A file that is written over keeps its inode, and is often loaded at the same place again. But a new time alone does
 * not count while the file stays mapped: after a mere touch, the module must keep its probes. */
static bool is_outdated(const struct live_space *live, const struct known_mapping *known)
{
    const struct elf_image *image = known->module->image;
    if (!image)
        return false;
    struct stat now = status_of(image);
    const struct version *then = &known->version;
    if (now.st_size == then->size && now.st_mtim.tv_sec == then->modified.tv_sec &&
        now.st_mtim.tv_nsec == then->modified.tv_nsec)
        return false;
    return known->last_seen + 1 < live->refreshes || hash_head(image) != then->head;
}

static const struct module *module_for(struct live_space *live, const struct region *mapping, bool is_view)
{
    const uint64_t key[] = {mapping->device, mapping->inode, mapping->start - mapping->offset,
                            is_view ? mapping->end : mapping->executable};
    struct known_mapping *known = table_find(&live->by_mapping, key, sizeof key);
    if (!known || is_outdated(live, known)) {
        const struct known_mapping *inherited =
            live->parent ? table_find(&live->parent->by_mapping, key, sizeof key) : NULL;
        if (inherited && (!inherited->module->image || is_outdated(live->parent, inherited)))
            inherited = NULL;
        struct module module = inherited ? *inherited->module : (struct module){0};
        if (inherited)
            elf_image_share(module.image);
        else if (!load_module(live, mapping, is_view, &module))
            return NULL;
        if (!known)
            known = *table_slot(&live->by_mapping, &live->arena, key, sizeof key) =
                ARENA_NEW(&live->arena, struct known_mapping);
        memcpy(known->key, key, sizeof key);
        known->module = keep_module(live, mapping, &module);
        if (known->module->image)
            known->version = inherited ? inherited->version : version_of(known->module->image);
    }
    known->last_seen = live->refreshes;
    return known->module;
}

/* Whether it is code in a memory file, such as our own or a JIT compiler's. Only root can open such a file. */
static bool is_bare_code(struct live_space *live, const struct regions *regions, const struct region *mapping)
{
    if (!string_starts_with(mapping->path, "/memfd:"))
        return false;
    VECTOR_EACH(region, regions) {
        char magic[SELFMAG] = "";
        if (region->inode == mapping->inode && region->offset == 0)
            error_free(read_memory(live, region->start, magic, sizeof magic));
        if (memcmp(magic, ELFMAG, SELFMAG) == 0)
            return false;
    }
    return true;
}

static bool has_code_in(const struct module *module, const struct region *region)
{
    if (!module || !module->image)
        return false;
    VECTOR_EACH(segment, elf_image_segments(module->image))
        if (segment->executable && region->start < module->bias + segment->address + segment->memory_size &&
            module->bias + segment->address < region->end)
            return true;
    return false;
}

static const struct module *module_of(struct live_space *live, struct region mapping, bool is_view)
{
    SCOPED(arena_free) struct arena arena = {0};
    mapping.path = region_plain_path(&mapping, &arena);
    return module_for(live, &mapping, is_view);
}

/* A program can copy its code to other memory, such as huge pages, and put that at the same addresses. What is left of
 * its file on either side still says whose code it is. */
static const struct module *owner_of_copy(struct live_space *live, const struct regions *regions,
                                          const struct region *copy)
{
    enum { MOST_STEPS = 4, WIDEST_GAP = 4 << 20 };
    for (int direction = -1; direction <= 1; direction += 2) {
        const struct region *last = copy;
        for (size_t step = 0, index = copy - regions->items + direction; step < MOST_STEPS && index < regions->count;
             step++, index += direction) {
            const struct region *next = &regions->items[index];
            if ((direction < 0 ? last->start - next->end : next->start - last->end) > WIDEST_GAP)
                break;
            bool is_clue = next->inode && next->inode != copy->inode && next->readable && !next->is_shared &&
                           !region_is_view(regions, next);
            const struct module *module = is_clue ? module_of(live, *next, false) : NULL;
            if (has_code_in(module, copy))
                return module;
            if (module)
                break;
            last = next;
        }
    }
    return NULL;
}

static const struct module *owner_of_code(struct live_space *live, const struct regions *regions,
                                          const struct region *code)
{
    if (string_equals(code->path, vdso_name))
        return module_of(live, *code, false);
    const struct module *owner = !code->inode || region_is_deleted(code) ? owner_of_copy(live, regions, code) : NULL;
    if (owner || !code->inode || is_bare_code(live, regions, code))
        return owner;
    return module_of(live, *code, region_is_view(regions, code));
}

static void inherit_modules(struct live_space *live, struct arena *arena, struct modules *out)
{
    const struct live_space *parent = live->parent;
    SCOPED(arena_free) struct arena temporary = {0};
    struct table copies = {0};
    live->refreshes++;
    procfs_follow_target_fs(live->directory, space_target_fs(live->space));
    VECTOR_EACH(theirs, space_modules_and_views(parent->space)) {
        struct module **copy = (struct module **)table_slot(&copies, &temporary, theirs, sizeof(void *));
        if (!*copy) {
            *copy = arena_copy(&live->arena, *theirs, sizeof **copy);
            (*copy)->image = (*theirs)->image ? elf_image_share((*theirs)->image) : NULL;
            (*copy)->path = arena_string(&live->arena, (*theirs)->path);
            (*copy)->name = (*copy)->path + ((*theirs)->name - (*theirs)->path);
            (*copy)->problem = (*theirs)->problem ? arena_string(&live->arena, (*theirs)->problem) : NULL;
            (*copy)->target_fs = space_target_fs(live->space);
            VECTOR_PUSH(&live->arena, &live->all, *copy);
        }
        VECTOR_PUSH(arena, out, *copy);
    }
    void *each = NULL;
    for (size_t position = 0; table_next(&parent->by_mapping, &position, &each);) {
        struct known_mapping known = *(const struct known_mapping *)each;
        known.module = table_find(&copies, &known.module, sizeof(void *));
        known.last_seen = live->refreshes;
        if (known.module)
            *table_slot(&live->by_mapping, &live->arena, known.key, sizeof known.key) =
                arena_copy(&live->arena, &known, sizeof known);
    }
}

static struct error *list_modules(void *context, struct arena *arena, struct modules *out)
{
    struct live_space *live = context;
    if (live->parent && live->is_newborn) {
        inherit_modules(live, arena, out);
        return NULL;
    }
    SCOPED(arena_free) struct arena temporary = {0};
    struct regions regions = {0};
    SCOPED(procfs_release_living) struct living living = procfs_find_living(live->directory);
    TRY(regions_read(live->directory, false, &temporary, &regions));
    if (!regions.count)
        return error_system(ESRCH, "it has no memory");
    live->refreshes++;
    live->entry = 0;
    descriptor_close(&live->memory);
    procfs_follow_target_fs(living.directory, space_target_fs(live->space));

    VECTOR_EACH(mapping, &regions) {
        const struct module *module = mapping->executable ? owner_of_code(live, &regions, mapping) : NULL;
        if (module && (!out->count || out->items[out->count - 1] != module))
            VECTOR_PUSH(arena, out, module);
    }
    return NULL;
}

static void destroy(void *context)
{
    struct live_space *live = context;
    VECTOR_EACH(module, &live->all)
        elf_image_close((*module)->image);
    descriptor_close(&live->memory);
    arena_free(&live->arena);
    free(live);
}

struct space *live_space_create(int directory, struct elf_pool *pool)
{
    static const struct space_source source = {list_modules, read_memory, destroy};
    struct live_space *live = memory_allocate(1, sizeof *live);
    *live = (struct live_space){.directory = directory, .memory = -1, .pool = pool};
    live->space = space_create(&source, live);
    return live->space;
}

/* The place of the random bytes changes at each exec. */
struct error *live_space_start_from(struct space *space, const struct space *parent, bool is_newborn)
{
    struct live_space *live = space_context(space);
    const struct live_space *theirs = space_context(parent);
    uint64_t random = procfs_auxiliary_value(live->directory, AT_RANDOM);
    live->parent = random && random == procfs_auxiliary_value(theirs->directory, AT_RANDOM) ? theirs : NULL;
    live->is_newborn = is_newborn;
    struct error *error = space_refresh(space);
    live->parent = NULL;
    return error;
}

const struct module *live_space_loader(const struct space *space, int directory)
{
    uint64_t base = procfs_auxiliary_value(directory, AT_BASE);
    const struct module *module = space_module_at(space, base ?: procfs_auxiliary_value(directory, AT_ENTRY));
    return base || (module && module_is_loader(module)) ? module : NULL;
}

#include "target/symbols/code_files.h"

#include "base/file.h"
#include "base/order.h"
#include "base/table.h"
#include "image/elf/build_id.h"
#include "image/elf/elf_symbols.h"
#include "image/unwind/eh_frame.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <linux/magic.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/statfs.h>
#include <unistd.h>

enum {
    MOST_FILES = 1024,
    REVIEWS_OF_GRACE = 10, /* for the records that still have a withdrawn file's key */
};

struct code_files {
    VECTOR_OF(struct code_file *);
    struct table by_key;
    uint64_t reviews;
    struct arena arena;
};

struct code_files *code_files_create(void)
{
    return memory_allocate(1, sizeof(struct code_files));
}

static void close_file(struct code_file *file)
{
    elf_image_close(file->module.image);
    target_fs_close(&file->target_fs);
    free(file);
}

void code_files_destroy(struct code_files *files)
{
    VECTOR_EACH(file, files)
        close_file(*file);
    table_free(&files->by_key);
    arena_free(&files->arena);
    free(files);
}

struct code_file *code_files_find(struct code_files *files, uint64_t key)
{
    struct code_file *file = table_find(&files->by_key, &key, sizeof key);
    if (file)
        file->used = files->reviews;
    return file;
}

struct code_file *code_files_at(const struct code_files *files, size_t index)
{
    return index < files->count ? files->items[index] : NULL;
}

static struct code_file *add_file(struct code_files *files, uint64_t key, const char *path)
{
    struct code_file *file = memory_allocate(1, sizeof *file + strlen(path) + 1);
    const char *copy = memcpy(file + 1, path, strlen(path) + 1);
    const char *slash = strrchr(copy, '/');
    *file = (struct code_file){key, key, {copy, slash ? slash + 1 : copy, &file->target_fs}, .used = files->reviews};
    VECTOR_PUSH(&files->arena, files, file);
    table_insert(&files->by_key, &file->key, sizeof key, file);
    return file;
}

/* The first page has the layout and the build id. */
static uint64_t hash_head(const struct elf_image *image)
{
    uint8_t head[PAGE_BYTES];
    ssize_t length = pread(elf_image_descriptor(image), head, sizeof head, 0);
    return hash_bytes(head, length < 0 ? 0 : length);
}

static void note_contents(struct code_file *file)
{
    if (!file->module.image)
        return;
    fstat(elf_image_descriptor(file->module.image), &file->status);
    file->head = hash_head(file->module.image);
    build_id_of(file->module.image);
    const struct stat *status = &file->status;
    const uint64_t parts[] = {status->st_dev, status->st_ino, nanoseconds_of(status->st_mtim), file->head};
    file->identity = file->module.is_vdso ? file->head : hash_bytes(parts, sizeof parts);
}

/* A mere touch changes nothing, but only a build id can show that. */
bool code_file_has_changed(const struct code_file *file)
{
    struct elf_image *image = file->module.image;
    struct stat now = {0};
    fstat(elf_image_descriptor(image), &now);
    if (now.st_size != file->status.st_size ||
        (nanoseconds_of(now.st_mtim) != nanoseconds_of(file->status.st_mtim) && !build_id_of(image)))
        return true;
    return nanoseconds_of(now.st_ctim) != nanoseconds_of(file->status.st_ctim) && hash_head(image) != file->head;
}

static struct target_fs copy_target_fs(const struct target_fs *target_fs)
{
    struct target_fs copy = *target_fs;
    if (copy.root_kind != ROOT_OURS)
        copy.root = fcntl(copy.root, F_DUPFD_CLOEXEC, 0);
    return copy;
}

struct code_file *code_files_add_module(struct code_files *files, uint64_t key, const struct module *module)
{
    struct code_file *file = code_files_find(files, key);
    if (file)
        return file;
    file = add_file(files, key, module->path);
    file->target_fs = copy_target_fs(module->target_fs);
    file->module.is_program = module->is_program;
    file->module.is_vdso = module->is_vdso;
    file->module.image = module->image ? elf_image_share(module->image) : NULL;
    note_contents(file);
    return file;
}

struct code_file *code_files_add_vdso(struct code_files *files, uint64_t key, const void *bytes, size_t size)
{
    struct code_file *file = add_file(files, key, "[vdso]");
    file->module.is_vdso = true;
    int copy = memfd_create("vdso", MFD_CLOEXEC);
    error_free(file_write(copy, file->module.name, bytes, size));
    error_free(elf_image_open(&file->pool, copy, file->module.name, &file->module.image));
    note_contents(file);
    return file;
}

/* An overlay may show another inode number than that of the file that is mapped. A file that is still mapped may have
 * been deleted since, which changes its status. */
static bool is_observed(int descriptor, const struct observed_file *observation, bool is_mapped)
{
    struct stat status;
    struct statfs system;
    return fstat(descriptor, &status) == 0 && (uint64_t)status.st_size == observation->size &&
           nanoseconds_of(status.st_mtim) == observation->modified &&
           (nanoseconds_of(status.st_ctim) == observation->changed || is_mapped) &&
           (status.st_ino == observation->inode ||
            (fstatfs(descriptor, &system) == 0 && system.f_type == OVERLAYFS_SUPER_MAGIC));
}

static int keep_if_observed(int descriptor, const struct observed_file *observation, bool is_mapped)
{
    if (descriptor >= 0 && !is_observed(descriptor, observation, is_mapped))
        descriptor_close(&descriptor);
    return descriptor;
}

static int open_observed(const struct observed_file *observation, const struct observed_process *process)
{
    SCOPED(arena_free) struct arena arena = {0};
    const char *mapped = observation->is_moved ? "exe"
                                               : arena_format(&arena, "map_files/%" PRIx64 "-%" PRIx64,
                                                              observation->start, observation->end);
    int descriptor = keep_if_observed(file_open_regular(process->directory, mapped, 0), observation, true);
    for (enum target_fs_side side = SIDE_TARGET; descriptor < 0 && side <= SIDE_MACHINE; side++)
        descriptor =
            keep_if_observed(target_fs_open(&process->target_fs, side, observation->path, 0), observation, false);
    return descriptor;
}

/* A file gets a new key when it is renamed or deleted. */
static int reopen_held(const struct code_files *files, const struct observed_file *observation)
{
    VECTOR_EACH(each, files) {
        const struct elf_image *image = (*each)->module.image;
        if (image && (*each)->status.st_ino == observation->inode &&
            is_observed(elf_image_descriptor(image), observation, false))
            return fcntl(elf_image_descriptor(image), F_DUPFD_CLOEXEC, 0);
    }
    return -1;
}

static uint64_t first_page_of_code(const struct elf_image *image)
{
    VECTOR_EACH(segment, elf_image_segments(image))
        if (segment->executable)
            return segment->offset / PAGE_BYTES * PAGE_BYTES;
    return 0;
}

struct code_file *code_files_add_observed(struct code_files *files, uint64_t key,
                                          const struct observed_file *observation)
{
    struct code_file *file = code_files_find(files, key) ?: add_file(files, key, observation->path);
    if (file->module.image || file->is_not_elf)
        return file;
    SCOPED(observed_process_close) struct observed_process process = observed_process_open(&observation->process);
    int descriptor = open_observed(observation, &process);
    if (descriptor < 0 && (descriptor = reopen_held(files, observation)) < 0)
        return file;
    struct error *error = elf_image_open(&file->pool, descriptor, file->module.path, &file->module.image);
    file->is_not_elf = error && error->number == ENOEXEC;
    error_free(error);
    file->module.is_program = observation->is_program;
    target_fs_close(&file->target_fs);
    file->target_fs = copy_target_fs(&process.target_fs);
    file->base = file->module.image && observation->is_moved ? first_page_of_code(file->module.image) : 0;
    note_contents(file);
    return file;
}

static int compare_uses(const void *first, const void *second)
{
    return compare_numbers((*(struct code_file *const *)second)->used, (*(struct code_file *const *)first)->used);
}

bool code_files_review(struct code_files *files)
{
    bool is_any_closing = false;
    files->reviews++;
    if (files->count > MOST_FILES)
        qsort(files->items, files->count, sizeof(void *), compare_uses);
    for (size_t index = 0; index < files->count; index++) {
        struct code_file *file = files->items[index];
        bool is_spare = index >= MOST_FILES && !file->is_pinned;
        if (!file->is_withdrawn && (is_spare || (!file->module.image && !file->is_not_elf))) {
            file->is_withdrawn = true;
            file->withdrawn = files->reviews;
        }
        file->is_closing = is_spare && files->reviews - larger(file->used, file->withdrawn) > REVIEWS_OF_GRACE;
        is_any_closing |= file->is_closing;
    }
    return is_any_closing;
}

void code_files_close_some(struct code_files *files)
{
    size_t kept = 0;
    table_free(&files->by_key);
    VECTOR_EACH(file, files) {
        if ((*file)->is_closing) {
            close_file(*file);
        } else {
            table_insert(&files->by_key, &(*file)->key, sizeof(uint64_t), *file);
            files->items[kept++] = *file;
        }
    }
    files->count = kept;
}

struct elf_image *code_file_read(struct code_file *file)
{
    struct elf_image *image = file->module.image;
    if (image && !file->is_read) {
        file->is_read = true;
        elf_symbols_of(image);
        frame_ranges_of(image);
        file->is_lost = code_file_has_changed(file);
    }
    return file->is_lost ? NULL : image;
}

/* What lies beyond a segment's part of the file may be its zeroed variables. */
bool code_file_address(const struct code_file *file, uint64_t offset, uint64_t *out)
{
    const struct segment *found = NULL;
    offset += file->base;
    VECTOR_EACH(segment, elf_image_segments(file->module.image))
        if (offset - segment->offset < (found ? segment->file_size : segment->memory_size))
            found = segment;
    *out = found ? offset - found->offset + found->address : 0;
    return found;
}

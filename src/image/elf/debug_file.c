#include "image/elf/debug_file.h"

#include "base/text.h"
#include "image/elf/build_id.h"
#include "image/elf/debuginfod.h"

#include <elfutils/libdwelf.h>
#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>
#include <zlib.h>

#define DEBUG_DIRECTORY "/usr/lib/debug"

struct search {
    struct debug_file found; /* first, so that a pointer to it is one to the search */
    bool is_done, is_read;
    struct target_fs target_fs; /* a copy, since processes share images and may go first */
    uid_t owner;                /* of the file whose DWARF is sought */
    struct elf_pool pool;
    struct elf_image *separate, *supplement;
    Dwarf *dwarf, *supplement_dwarf;
    struct arena *arena;
};

/* What a debug file must have: this build id, or where there is none, this checksum. */
struct file_identity {
    const char *build_id;
    uint32_t checksum;
};

static uint32_t checksum_of(const struct elf_image *image)
{
    uint8_t block[1 << 14];
    uLong sum = 0;
    ssize_t done = 0;
    for (off_t at = 0; (done = pread(elf_image_descriptor(image), block, sizeof block, at)) > 0; at += done)
        sum = crc32(sum, block, done);
    return sum;
}

static bool has_dwarf(const struct elf_image *image)
{
    GElf_Shdr header;
    return elf_image_named_section(image, ".debug_info", &header) ||
           elf_image_named_section(image, ".zdebug_info", &header);
}

static uid_t owner_of(int descriptor)
{
    struct stat status;
    return fstat(descriptor, &status) == 0 ? status.st_uid : (uid_t)-1;
}

/* Takes over `descriptor`. */
static struct elf_image *keep_matching(struct search *search, int descriptor, const char *path,
                                       struct file_identity expected)
{
    struct elf_image *image = NULL;
    error_free(elf_image_open(&search->pool, descriptor, path, &image));
    const char *id = image ? build_id_of(image) : NULL;
    if (image &&
        (expected.build_id ? id && string_equals(id, expected.build_id) : checksum_of(image) == expected.checksum))
        return image;
    search->found.problem =
        arena_format(search->arena, "%s %s, and is not used", path, image ? "does not match" : "is damaged");
    elf_image_close(image);
    return NULL;
}

/* A third user could have put a file of their own beside the program. */
static struct elf_image *open_matching(struct search *search, enum target_fs_side side, const char *path,
                                       struct file_identity expected)
{
    int descriptor = target_fs_open(&search->target_fs, side, path, 0);
    if (descriptor < 0 && errno == EACCES && side == SIDE_TARGET && geteuid() == 0 && !search->found.problem)
        search->found.problem =
            arena_format(search->arena, "user %u may not read %s, so it is not used", search->target_fs.user, path);
    if (descriptor < 0)
        return NULL;
    bool is_here = side == SIDE_MACHINE || search->target_fs.root_kind == ROOT_OURS;
    bool is_installed = is_here && string_starts_with(path, DEBUG_DIRECTORY "/") && !strstr(path, "/../");
    if (is_installed || geteuid() != 0 || owner_of(descriptor) == search->owner)
        return keep_matching(search, descriptor, path, expected);
    descriptor_close(&descriptor);
    search->found.problem = arena_format(search->arena, "%s has another owner, and is not used", path);
    return NULL;
}

static struct elf_image *fetch_matching(struct search *search, struct file_identity expected, const char **found_path)
{
    int descriptor = -1;
    struct error *error = expected.build_id ? debuginfod_fetch(expected.build_id, &descriptor) : NULL;
    if (error)
        search->found.problem = arena_string(search->arena, error->message);
    error_free(error);
    if (descriptor < 0)
        return NULL;
    const char *name = arena_format(search->arena, "debuginfod's file for %s", expected.build_id);
    struct elf_image *image = keep_matching(search, descriptor, name, expected);
    if (image) {
        search->found.problem = NULL;
        *found_path = name;
    }
    return image;
}

/* Tries each path under the root, then each as it is, and then debuginfod. */
static struct elf_image *open_first(struct search *search, const struct strings *paths, struct file_identity expected,
                                    const char **found_path)
{
    enum target_fs_side last = search->target_fs.root_kind == ROOT_OURS ? SIDE_TARGET : SIDE_MACHINE;
    for (enum target_fs_side side = SIDE_TARGET; side <= last; side++) {
        VECTOR_EACH(path, paths) {
            struct elf_image *image = open_matching(search, side, *path, expected);
            if (image) {
                search->found.problem = NULL;
                *found_path = *path;
                return image;
            }
        }
    }
    return fetch_matching(search, expected, found_path);
}

static void add_build_id_path(struct arena *arena, struct strings *paths, const char *id)
{
    if (id)
        VECTOR_PUSH(arena, paths, arena_format(arena, DEBUG_DIRECTORY "/.build-id/%.2s/%s.debug", id, id + 2));
}

static const char *directory_of(struct arena *arena, const char *path)
{
    const char *slash = strrchr(path, '/');
    return slash ? arena_copy(arena, path, slash - path) : ".";
}

static void find_separate(struct search *search, struct elf_image *image, const char *path)
{
    struct arena *arena = search->arena;
    struct file_identity expected = {build_id_of(image)};
    struct strings paths = {0};
    add_build_id_path(arena, &paths, expected.build_id);
    const char *link = dwelf_elf_gnu_debuglink(elf_image_handle(image), &expected.checksum);
    if (link && !strchr(link, '/')) {
        const char *directory = directory_of(arena, path);
        if (!string_equals(link, basename(path)))
            VECTOR_PUSH(arena, &paths, arena_format(arena, "%s/%s", directory, link));
        VECTOR_PUSH(arena, &paths, arena_format(arena, "%s/.debug/%s", directory, link));
        VECTOR_PUSH(arena, &paths, arena_format(arena, DEBUG_DIRECTORY "%s/%s", directory, link));
        VECTOR_PUSH(arena, &paths, arena_format(arena, "/%s", link));
    }
    search->found.image = search->separate = open_first(search, &paths, expected, &search->found.path);
}

static void *begin_search(struct elf_image *image, struct arena *arena)
{
    struct search *search = ARENA_NEW(arena, struct search);
    search->arena = arena;
    search->owner = owner_of(elf_image_descriptor(image));
    search->found.image = has_dwarf(image) ? image : NULL;
    return search;
}

static void end_search(void *table)
{
    struct search *search = table;
    dwarf_end(search->dwarf);
    dwarf_end(search->supplement_dwarf);
    elf_image_close(search->supplement);
    elf_image_close(search->separate);
    target_fs_close(&search->target_fs);
}

struct debug_file *debug_file_find(struct elf_image *image, const char *path, const struct target_fs *target_fs)
{
    static const struct elf_table kind = {begin_search, end_search};
    struct search *search = elf_image_table(image, &kind);
    if (!search->is_done) {
        search->is_done = true;
        search->target_fs = *target_fs;
        if (target_fs->root_kind != ROOT_OURS)
            search->target_fs.root = fcntl(target_fs->root, F_DUPFD_CLOEXEC, 0);
        if (!search->found.image)
            find_separate(search, image, path);
    }
    return &search->found;
}

/* By default libdw exits with its own message when it runs out of memory. */
static Dwarf *begin_dwarf(struct elf_image *image)
{
    Dwarf *dwarf = dwarf_begin_elf(elf_image_handle(image), DWARF_C_READ, NULL);
    if (dwarf)
        dwarf_new_oom_handler(dwarf, (Dwarf_OOM)memory_exhausted);
    return dwarf;
}

/* dwz moves what several debug files share into a supplement. By default libdw would open it without any check. */
static bool attach_supplement(struct search *search)
{
    const char *name = NULL;
    const void *id = NULL;
    ssize_t length = dwelf_dwarf_gnu_debugaltlink(search->dwarf, &name, &id);
    if (length <= 0)
        return length == 0;
    struct arena *arena = search->arena;
    struct file_identity expected = {build_id_format(arena, id, length)};
    struct strings paths = {0};
    add_build_id_path(arena, &paths, expected.build_id);
    if (*name != '/' && search->found.path)
        name = arena_format(arena, "%s/%s", directory_of(arena, search->found.path), name);
    VECTOR_PUSH(arena, &paths, name);
    search->supplement = open_first(search, &paths, expected, &name);
    if (search->supplement)
        search->supplement_dwarf = begin_dwarf(search->supplement);
    if (search->supplement_dwarf)
        dwarf_setalt(search->dwarf, search->supplement_dwarf);
    else
        search->found.problem = arena_format(arena, "its DWARF needs %s, which is missing or does not match", name);
    return search->supplement_dwarf != NULL;
}

Dwarf *debug_file_dwarf(struct debug_file *file)
{
    struct search *search = (struct search *)file;
    if (search->is_read || !file->image)
        return search->dwarf;
    search->is_read = true;
    search->dwarf = begin_dwarf(file->image);
    if (search->dwarf && attach_supplement(search))
        return search->dwarf;
    if (!file->problem)
        file->problem = arena_format(search->arena, "its DWARF cannot be read: %s", dwarf_errmsg(-1));
    dwarf_end(search->dwarf);
    search->dwarf = NULL;
    return NULL;
}

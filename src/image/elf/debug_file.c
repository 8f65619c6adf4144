#include "image/elf/debug_file.h"

#include "base/cursor.h"
#include "base/text.h"
#include "image/dwarf/repairs.h"
#include "image/elf/build_id.h"
#include "image/elf/debuginfod.h"

#include <elfutils/libdwelf.h>
#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>
#include <zlib.h>

struct search {
    struct debug_file found; /* first, so that a pointer to it is one to the search */
    bool has_looked, has_asked, is_read;
    const char *awaited_supplement; /* the id of one that belongs to debuginfod's file, until debuginfod has answered */
    struct target_fs target_fs;     /* a copy, since processes share images and may go first */
    uid_t owner;                    /* of the file whose DWARF is sought */
    struct elf_pool pool;
    struct elf_image *separate, *supplement;
    struct dwarf_sections sections;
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

static uid_t owner_of(int descriptor)
{
    struct stat status;
    return fstat(descriptor, &status) == 0 ? status.st_uid : (uid_t)-1;
}

/* dwz moves what several debug files share into a supplement. */
struct supplement_link {
    const char *name, *id;
    bool is_standard;   /* it is in DWARF 5's section, and not in GNU's */
    bool is_supplement; /* the file is the supplement, and the id is its own */
};

/* Leaves the id NULL if there is no link. */
static struct error *read_supplement_link(struct elf_image *image, struct arena *arena, struct supplement_link *out)
{
    struct section_bytes standard;
    TRY(debug_section_read(image, "sup", arena, &standard));
    const Elf_Data *gnu = elf_section_data(elf_image_named_section(image, ".gnu_debugaltlink", &(GElf_Shdr){0}));
    if (!standard.size && (!gnu || !gnu->d_buf))
        return NULL;
    out->is_standard = standard.size;
    struct cursor link =
        standard.size ? cursor_over(standard.bytes, standard.size) : cursor_over(gnu->d_buf, gnu->d_size);
    if (out->is_standard) {
        cursor_take(&link, 2); /* the version */
        out->is_supplement = cursor_integer(&link, 1);
    }
    out->name = cursor_string(&link);
    size_t length = out->is_standard ? cursor_leb128(&link) : link.left;
    const void *id = cursor_take(&link, length);
    if (link.failed || !length)
        return error_new("the link to its supplement is damaged");
    out->id = build_id_format(arena, id, length);
    return NULL;
}

static bool matches(struct search *search, struct elf_image *image, struct file_identity expected)
{
    if (!expected.build_id)
        return checksum_of(image) == expected.checksum;
    struct supplement_link link = {0};
    error_free(read_supplement_link(image, search->arena, &link));
    return string_equals((link.is_supplement ? link.id : build_id_of(image)) ?: "", expected.build_id);
}

/* Takes over `descriptor`. */
static struct elf_image *open_image(struct search *search, int descriptor, struct debug_candidates *candidates)
{
    struct elf_image *image = NULL;
    error_free(elf_image_open(&search->pool, descriptor, candidates->path, &image));
    if (!image)
        candidates->problem = arena_format(search->arena, "%s is damaged, and is not used", candidates->path);
    return image;
}

/* A third user could have put a file of their own beside the program. */
static struct elf_image *open_allowed(struct search *search, enum target_fs_side side,
                                      struct debug_candidates *candidates)
{
    const char *path = candidates->path;
    int descriptor = target_fs_open(&search->target_fs, side, path, 0);
    if (descriptor < 0 && errno == EACCES && side == SIDE_TARGET && !candidates->problem)
        candidates->problem = arena_format(search->arena, "user %u may not read %s, so it is not used",
                                           geteuid() ?: search->target_fs.user, path);
    if (descriptor < 0)
        return NULL;
    bool is_here = side == SIDE_MACHINE || search->target_fs.root_kind == ROOT_OURS;
    bool is_installed = is_here && string_starts_with(path, DEBUG_DIRECTORY "/") && !strstr(path, "/../");
    if (is_installed || geteuid() != 0 || owner_of(descriptor) == search->owner)
        return open_image(search, descriptor, candidates);
    descriptor_close(&descriptor);
    candidates->problem = arena_format(search->arena, "%s has another owner, and is not used", path);
    return NULL;
}

struct elf_image *debug_file_open_next(struct debug_file *file, struct debug_candidates *candidates)
{
    struct search *search = (struct search *)file;
    size_t count = candidates->paths.count;
    size_t sides = search->target_fs.root_kind == ROOT_OURS ? 1 : 2;
    struct elf_image *image = NULL;
    for (; !image && candidates->next < sides * count; candidates->next++) {
        candidates->path = candidates->paths.items[candidates->next % count];
        image = open_allowed(search, candidates->next < count ? SIDE_TARGET : SIDE_MACHINE, candidates);
    }
    return image;
}

/* Closes an image that does not match. */
static struct elf_image *keep_matching(struct search *search, struct elf_image *image, struct file_identity expected,
                                       struct debug_candidates *candidates)
{
    if (!image)
        return NULL;
    if (matches(search, image, expected)) {
        candidates->problem = NULL;
        return image;
    }
    candidates->problem = arena_format(search->arena, "%s does not match, and is not used", candidates->path);
    elf_image_close(image);
    return NULL;
}

static struct elf_image *open_matching(struct search *search, struct file_identity expected,
                                       struct debug_candidates *candidates)
{
    for (struct elf_image *image = NULL; (image = debug_file_open_next(&search->found, candidates));)
        if (keep_matching(search, image, expected, candidates))
            return image;
    return NULL;
}

static struct elf_image *fetch_matching(struct search *search, const char *build_id,
                                        struct debug_candidates *candidates)
{
    int descriptor = -1;
    struct error *error = build_id ? debuginfod_fetch(build_id, &descriptor) : NULL;
    if (error)
        candidates->problem = arena_string(search->arena, error->message);
    error_free(error);
    if (descriptor < 0)
        return NULL;
    candidates->path = arena_format(search->arena, "debuginfod's file for %s", build_id);
    return keep_matching(search, open_image(search, descriptor, candidates), (struct file_identity){build_id},
                         candidates);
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

static void take_separate(struct search *search, struct elf_image *image, const struct debug_candidates *candidates)
{
    search->found.image = search->separate = image;
    search->found.path = image ? candidates->path : NULL;
    search->found.problem = candidates->problem;
}

static void find_separate(struct search *search, struct elf_image *image)
{
    struct arena *arena = search->arena;
    struct file_identity expected = {build_id_of(image)};
    struct debug_candidates candidates = {0};
    struct strings *paths = &candidates.paths;
    add_build_id_path(arena, paths, expected.build_id);
    const char *link = dwelf_elf_gnu_debuglink(elf_image_handle(image), &expected.checksum);
    if (link && !strchr(link, '/')) {
        const char *directory = search->found.directory;
        if (!string_equals(link, search->found.name))
            VECTOR_PUSH(arena, paths, arena_format(arena, "%s/%s", directory, link));
        VECTOR_PUSH(arena, paths, arena_format(arena, "%s/.debug/%s", directory, link));
        VECTOR_PUSH(arena, paths, arena_format(arena, DEBUG_DIRECTORY "%s/%s", directory, link));
        VECTOR_PUSH(arena, paths, arena_format(arena, "/%s", link));
    }
    take_separate(search, open_matching(search, expected, &candidates), &candidates);
    if (search->separate)
        search->found.dwarf_directory = directory_of(arena, candidates.path);
}

static void *begin_search(struct elf_image *image, struct arena *arena)
{
    struct search *search = ARENA_NEW(arena, struct search);
    search->arena = arena;
    search->owner = owner_of(elf_image_descriptor(image));
    search->found.image = debug_section_exists(image, "info") ? image : NULL;
    return search;
}

static void end_search(void *table)
{
    struct search *search = table;
    dwarf_sections_end(search->dwarf);
    dwarf_sections_end(search->supplement_dwarf);
    elf_image_close(search->supplement);
    elf_image_close(search->separate);
    target_fs_close(&search->target_fs);
}

struct debug_file *debug_file_find_local(struct elf_image *image, const char *path, const struct target_fs *target_fs)
{
    static const struct elf_table kind = {begin_search, end_search};
    struct search *search = elf_image_table(image, &kind);
    if (!search->has_looked) {
        search->has_looked = true;
        search->target_fs = *target_fs;
        if (target_fs->root_kind != ROOT_OURS)
            search->target_fs.root = fcntl(target_fs->root, F_DUPFD_CLOEXEC, 0);
        path = target_fs_path_inside(target_fs, path);
        search->found.directory = search->found.dwarf_directory = directory_of(search->arena, path);
        search->found.name = arena_string(search->arena, basename(path));
        if (!search->found.image)
            find_separate(search, image);
    }
    return &search->found;
}

struct debug_file *debug_file_find(struct elf_image *image, const char *path, const struct target_fs *target_fs)
{
    struct search *search = (struct search *)debug_file_find_local(image, path, target_fs);
    if (!search->found.image && !search->has_asked) {
        search->has_asked = true;
        struct debug_candidates candidates = {.problem = search->found.problem};
        take_separate(search, fetch_matching(search, build_id_of(image), &candidates), &candidates);
    }
    return &search->found;
}

bool debug_file_is_awaited(struct elf_image *image, const char *path, const struct target_fs *target_fs)
{
    if (!debuginfod_is_in_background())
        return false;
    struct search *search = (struct search *)debug_file_find_local(image, path, target_fs);
    if (!search->found.image && !search->has_asked && build_id_of(image)) {
        if (!debuginfod_has_answered(build_id_of(image)))
            return true;
        struct supplement_link link = {0};
        if (debug_file_find(image, path, target_fs)->image)
            error_free(read_supplement_link(search->found.image, search->arena, &link));
        search->awaited_supplement = link.id;
    }
    if (search->awaited_supplement && debuginfod_has_answered(search->awaited_supplement))
        search->awaited_supplement = NULL;
    return search->awaited_supplement;
}

static struct error *read_supplement(struct search *search, const struct supplement_link *link)
{
    struct arena *arena = search->arena;
    const char *path = link->name;
    if (*path != '/')
        path = arena_format(arena, "%s/%s", search->found.dwarf_directory, path);
    struct debug_candidates candidates = {0};
    add_build_id_path(arena, &candidates.paths, link->id);
    VECTOR_PUSH(arena, &candidates.paths, path);
    search->supplement = open_matching(search, (struct file_identity){link->id}, &candidates)
                             ?: fetch_matching(search, link->id, &candidates);
    if (!search->supplement)
        return candidates.problem ? error_new("it needs a supplement: %s", candidates.problem)
                                  : error_new("its supplement %s is missing", path);
    struct dwarf_sections sections;
    struct error *error = dwarf_sections_read(search->supplement, false, arena, &sections);
    /* A supplement may have nothing but strings, and libdw wants one of the sections that can stand alone. */
    static uint8_t no_entries[4];
    sections.of[SECTION_FRAME] = (struct section_bytes){no_entries, sizeof no_entries};
    return error_prefix(error ?: dwarf_sections_begin(&sections, arena, &search->supplement_dwarf), "in %s",
                        candidates.path);
}

static struct error *read_dwarf(struct search *search)
{
    struct supplement_link link = {0};
    TRY(read_supplement_link(search->found.image, search->arena, &link));
    if (link.id)
        TRY(read_supplement(search, &link));
    TRY(dwarf_sections_read(search->found.image, false, search->arena, &search->sections));
    if (link.is_standard)
        TRY(repair_forms(&search->sections, search->arena));
    repair_dropped_lines(&search->sections);
    TRY(dwarf_sections_begin(&search->sections, search->arena, &search->dwarf));
    if (search->supplement_dwarf)
        dwarf_setalt(search->dwarf, search->supplement_dwarf);
    return NULL;
}

Dwarf *debug_file_dwarf(struct debug_file *file)
{
    struct search *search = (struct search *)file;
    if (search->is_read || !file->image)
        return search->dwarf;
    search->is_read = true;
    struct error *error = debug_section_exists(file->image, "info") ? read_dwarf(search) : NULL;
    if (error)
        file->problem = arena_format(search->arena, "its DWARF cannot be read: %s", error->message);
    error_free(error);
    return search->dwarf;
}

const struct dwarf_sections *debug_file_sections(const struct debug_file *file)
{
    return &((const struct search *)file)->sections;
}

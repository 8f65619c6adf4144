#include "target/kernel/stopped/table_cache.h"

#include "base/file.h"
#include "base/path.h"
#include "base/pending_file.h"

#include <dirent.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>
#include <zlib.h>

enum { PARTS = 5, LARGEST_PART = 256 << 20, LONGEST_ID = 64 };

static const char magic[16] = "fathom tables 1";
static const char suffix[] = ".tables";

/* The parts follow it. */
struct header {
    char magic[sizeof magic];
    uint64_t pointer_offset;
    uint32_t sizes[PARTS];
    uint32_t checksum; /* of the parts */
};

static struct text *part_of(struct kernel_tables *tables, size_t index)
{
    struct packed_symbols *symbols = &tables->symbols;
    struct text *const parts[PARTS] = {&symbols->offsets, &symbols->names, &symbols->tokens, &symbols->token_index,
                                       &tables->types};
    return parts[index];
}

void kernel_tables_free(struct kernel_tables *tables)
{
    for (size_t index = 0; index < PARTS; index++)
        text_free(part_of(tables, index));
}

static uint32_t checksum_of(struct kernel_tables *tables)
{
    uLong sum = 0;
    for (size_t index = 0; index < PARTS; index++)
        sum = crc32(sum, (const Bytef *)text_string(part_of(tables, index)), part_of(tables, index)->length);
    return sum;
}

/* NULL if the user has no place for it. */
static const char *cache_folder(struct arena *arena)
{
    const char *chosen = getenv("XDG_CACHE_HOME");
    const char *home = getenv("HOME");
    return chosen && *chosen == '/' ? arena_format(arena, "%s/fathom", chosen)
           : home && *home          ? arena_format(arena, "%s/.cache/fathom", home)
                                    : NULL;
}

/* The id comes from the guest. A kernel that has none gives zeroes. */
static const char *cache_path(const char *build_id, struct arena *arena)
{
    const char *folder = cache_folder(arena);
    size_t length = strspn(build_id, "0123456789abcdef");
    bool is_usable = !build_id[length] && length <= LONGEST_ID && strspn(build_id, "0") < length;
    return folder && is_usable ? arena_format(arena, "%s/%s%s", folder, build_id, suffix) : NULL;
}

static bool open_file(const char *path, int *file, struct header *header)
{
    error_free(path_open(path, PATH_OURS, O_RDONLY | O_NONBLOCK, file));
    return *file >= 0 && read(*file, header, sizeof *header) == sizeof *header &&
           memcmp(header->magic, magic, sizeof magic) == 0;
}

struct image_offsets table_cache_hints(struct arena *arena)
{
    struct image_offsets hints = {0};
    const char *folder = cache_folder(arena);
    DIR *listing = folder ? opendir(folder) : NULL;
    for (const struct dirent *entry; listing && (entry = readdir(listing));) {
        SCOPED(descriptor_close) int file = -1;
        struct header header;
        if (string_ends_with(entry->d_name, suffix) &&
            open_file(arena_format(arena, "%s/%s", folder, entry->d_name), &file, &header))
            VECTOR_PUSH(arena, &hints, header.pointer_offset);
    }
    if (listing)
        closedir(listing);
    return hints;
}

bool table_cache_load(const char *build_id, struct kernel_tables *out)
{
    SCOPED(arena_free) struct arena arena = {0};
    SCOPED(descriptor_close) int file = -1;
    const char *path = cache_path(build_id, &arena);
    struct header header;
    bool is_sound = path && open_file(path, &file, &header);
    for (size_t index = 0; is_sound && index < PARTS; index++) {
        struct text *part = part_of(out, index);
        text_repeat(part, '\0', smaller(header.sizes[index], LARGEST_PART));
        is_sound = read(file, part->bytes, part->length) == header.sizes[index];
    }
    if (is_sound && header.checksum == checksum_of(out))
        return true;
    kernel_tables_free(out);
    return false;
}

/* A failure shows when the file is created. */
static void make_folders(char *path)
{
    for (char *slash = strchr(path + 1, '/'); slash; slash = strchr(slash + 1, '/')) {
        SCOPED(descriptor_close) int parent = -1;
        *slash = '\0';
        if (access(path, F_OK) < 0)
            error_free(path_open_folder(path, &parent));
        if (parent >= 0)
            mkdirat(parent, basename(path), S_IRWXU);
        *slash = '/';
    }
}

struct error *table_cache_store(const char *build_id, uint64_t pointer_offset, struct kernel_tables *tables)
{
    SCOPED(arena_free) struct arena arena = {0};
    const char *path = cache_path(build_id, &arena);
    if (!path)
        return NULL;
    make_folders(arena_string(&arena, path));
    struct header header = {.pointer_offset = pointer_offset, .checksum = checksum_of(tables)};
    memcpy(header.magic, magic, sizeof magic);
    for (size_t index = 0; index < PARTS; index++)
        header.sizes[index] = part_of(tables, index)->length;
    SCOPED(pending_file_close) struct pending_file file = {0};
    TRY(pending_file_open(path, S_IRUSR | S_IWUSR, &file));
    TRY(file_write(file.descriptor, path, &header, sizeof header));
    for (size_t index = 0; index < PARTS; index++)
        TRY(file_write(file.descriptor, path, part_of(tables, index)->bytes, header.sizes[index]));
    return pending_file_publish(&file);
}

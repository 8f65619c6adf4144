#include "tools/dump/readable_spans.h"

#include "base/file.h"
#include "machine/page.h"
#include "target/process/procfs.h"

#include <errno.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>
#include <unistd.h>

/* Where holes cannot be found, a mapping up to this size is read anyway: filling its holes is better than losing
 * what other processes have written. */
enum { LARGEST_READ_BLINDLY = 1 << 20 };

struct search {
    const struct snapshot *snapshot;
    int directory;
    dev_t nameless; /* the device of memfd, System V and anonymous shared memory */
    struct text mounts;
    struct ids descriptors;
    struct arena *arena;
    struct spans spans;
};

static dev_t device_of(const struct region *region)
{
    return makedev(region->device >> 32, (uint32_t)region->device);
}

static dev_t find_nameless_device(void)
{
    SCOPED(descriptor_close) int sample = memfd_create("sample", MFD_CLOEXEC);
    struct stat status;
    return sample >= 0 && fstat(sample, &status) == 0 ? status.st_dev : 0;
}

/* A line of mountinfo is such as "31 25 0:26 / /dev/shm rw - tmpfs tmpfs rw". */
static bool is_in_tmpfs(const struct search *search, const struct region *region)
{
    dev_t device = device_of(region);
    if (!device)
        return false;
    if (device == search->nameless)
        return true;
    const char *number = arena_format(search->arena, " %u:%u ", major(device), minor(device));
    const char *line = strstr(text_string(&search->mounts), number);
    const char *type = line ? strstr(line, " - ") : NULL;
    return type && string_starts_with(type, " - tmpfs ");
}

/* Without root, a file with no name can be opened only through one of the process's descriptors. */
static int open_by_descriptor(struct search *search, const struct region *region)
{
    if (!search->descriptors.count)
        error_free(procfs_list(search->directory, "fd", search->arena, &search->descriptors));
    SCOPED(arena_free) struct arena arena = {0};
    size_t length = strlen(region->path);
    char *path = arena_allocate(&arena, length + 1, 1);
    VECTOR_EACH(descriptor, &search->descriptors) {
        const char *link = arena_format(&arena, "fd/%d", *descriptor);
        if (readlinkat(search->directory, link, path, length + 1) != (ssize_t)length ||
            memcmp(path, region->path, length) != 0)
            continue;
        int file = file_open_regular(search->directory, link, region->inode);
        if (file >= 0)
            return file;
    }
    return -1;
}

static void add_span(struct search *search, const struct piece *piece, uint64_t start, uint64_t end,
                     enum span_kind kind)
{
    if (start < end)
        VECTOR_PUSH(search->arena, &search->spans,
                    (struct span){start, end, piece->offset + start - piece->start, kind});
}

/* A page that is swapped out counts as data. Over a hole, a private mapping can have pages of its own. */
static void add_extents(struct search *search, const struct piece *piece, int file)
{
    uint64_t origin = piece->region->start - piece->region->offset;
    for (uint64_t next = piece->start; next < piece->end;) {
        off_t data = lseek(file, (off_t)(next - origin), SEEK_DATA);
        if (data < 0) {
            add_span(search, piece, next, piece->end, errno == ENXIO ? SPAN_SPARSE : SPAN_UNKNOWN);
            return;
        }
        uint64_t limit = piece->end - origin;
        uint64_t first = smaller((uint64_t)data / PAGE_BYTES * PAGE_BYTES, limit);
        off_t hole = first < limit ? lseek(file, data, SEEK_HOLE) : -1;
        uint64_t end = hole < 0 ? limit : smaller(align_up(larger((uint64_t)hole, first + 1), PAGE_BYTES), limit);
        add_span(search, piece, next, origin + first, SPAN_SPARSE);
        add_span(search, piece, origin + first, origin + end, SPAN_FULL);
        next = origin + end;
    }
}

static void add_shared_memory(struct search *search, const struct piece *piece)
{
    SCOPED(descriptor_close) int file = -1;
    struct error *error =
        region_open(piece->region, search->directory, space_target_fs(search->snapshot->space), &file);
    bool is_device = error && (error->number == ENOEXEC || string_equals(piece->region->path, "/dev/zero"));
    error_free(error);
    bool is_harmless = is_device || piece->end - piece->start <= LARGEST_READ_BLINDLY;
    if (file < 0 && !is_harmless)
        file = open_by_descriptor(search, piece->region);
    if (file >= 0)
        add_extents(search, piece, file);
    else
        add_span(search, piece, piece->start, piece->end, is_harmless ? SPAN_FULL : SPAN_UNKNOWN);
}

struct spans readable_spans(const struct snapshot *snapshot, int directory, const struct pieces *pieces,
                            struct arena *arena)
{
    struct search search = {snapshot, directory, find_nameless_device(), .arena = arena};
    error_free(procfs_read(directory, "mountinfo", &search.mounts));
    VECTOR_EACH(piece, pieces) {
        if (!piece->is_kept)
            continue;
        bool is_backed =
            piece->region->is_file || piece->region->is_shared || string_equals(piece->region->path, "[vdso]");
        /* hugetlbfs does not tell of its holes, and a huge page that we filled might be the pool's last. */
        if (piece->region->is_huge)
            add_span(&search, piece, piece->start, piece->end, piece->region->is_shared ? SPAN_UNKNOWN : SPAN_SPARSE);
        else if (is_backed && is_in_tmpfs(&search, piece->region))
            add_shared_memory(&search, piece);
        else
            add_span(&search, piece, piece->start, piece->end, is_backed ? SPAN_FULL : SPAN_SPARSE);
    }
    text_free(&search.mounts);
    return search.spans;
}

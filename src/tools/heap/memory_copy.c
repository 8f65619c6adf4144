#include "tools/heap/memory_copy.h"

#include "base/blocking.h"
#include "base/clock.h"
#include "base/order.h"
#include "base/path.h"
#include "target/core/core_assemblies.h"
#include "target/live_snapshot.h"
#include "target/process/procfs.h"
#include "target/ptrace/helper_process.h"
#include "tools/dump/core_copy.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdlib.h>
#include <sys/statvfs.h>
#include <unistd.h>

#define FIRST_DELAY (5 * MILLISECOND)
#define LONGEST_DELAY (200 * MILLISECOND)

struct copy {
    int descriptor;
    struct pieces pieces;
    struct modules modules;
    struct space *live;
};

/* What was not copied is constant, or has never been touched. */
static size_t read_some(const struct copy *copy, uint64_t address, uint8_t *bytes, size_t length)
{
    size_t count = COUNT_UP_TO(copy->pieces.items, copy->pieces.count, start, address);
    const struct piece *piece = count ? &copy->pieces.items[count - 1] : NULL;
    if (!piece || address >= piece->end)
        return 0;
    length = smaller(length, piece->end - address);
    if (piece->is_kept) {
        ssize_t done = pread(copy->descriptor, bytes, length, (off_t)(piece->offset + address - piece->start));
        return done < 0 ? 0 : done;
    }
    const struct region *region = piece->region;
    size_t done = modules_read_constant(&copy->modules, address, bytes, length);
    if (done || !region->readable || region->is_withheld || (region->is_shared && !region_is_of_assembly(region)))
        return done;
    memset(bytes, 0, length);
    struct error *error = region->is_file ? space_read(copy->live, address, bytes, length) : NULL;
    done = error ? 0 : length;
    error_free(error);
    return done;
}

static struct error *read_memory(void *context, uint64_t address, void *bytes, size_t length)
{
    for (size_t done = 0, part = 0; done < length; done += part) {
        part = read_some(context, address + done, (uint8_t *)bytes + done, length - done);
        if (!part)
            return error_new("the memory at %#" PRIx64 " cannot be read", address + done);
    }
    return NULL;
}

static struct error *list_modules(void *context, struct arena *arena, struct modules *out)
{
    VECTOR_EACH(module, &((struct copy *)context)->modules)
        VECTOR_PUSH(arena, out, *module);
    return NULL;
}

static void destroy(void *context)
{
    descriptor_close(&((struct copy *)context)->descriptor);
}

/* From here on the snapshot owns the descriptor. */
static struct error *read_from_copy(struct snapshot *snapshot, struct pieces pieces, int descriptor)
{
    static const struct space_source source = {list_modules, read_memory, destroy};
    struct copy *copy = ARENA_NEW(&snapshot->arena, struct copy);
    *copy = (struct copy){descriptor, pieces, .live = snapshot->space};
    VECTOR_EACH(module, space_modules(copy->live))
        VECTOR_PUSH(&snapshot->arena, &copy->modules, *module);
    snapshot->space = space_create(&source, copy);
    snapshot->process = NULL;
    struct target_fs *target_fs = space_target_fs(snapshot->space);
    *target_fs = *space_target_fs(copy->live);
    if (target_fs->root_kind != ROOT_OURS)
        target_fs->root = fcntl(target_fs->root, F_DUPFD_CLOEXEC, 0);
    return space_refresh(snapshot->space);
}

struct attempt {
    struct process *process;
    const struct heap_reader *reader;
    const char *folder;
    int descriptor;
    struct snapshot *running, *snapshot;
    const char *unsettled; /* in the snapshot's arena */
    struct pieces rehearsed, pieces;
    struct core_gaps gaps;
    uint64_t pause;
};

/* Memory keeps the place in the file that it had in `earlier`, and the rest follows that. Gives the file's size. */
static uint64_t place_pieces(struct snapshot *snapshot, const struct pieces *earlier, struct pieces *out)
{
    struct pieces planned = core_plan(snapshot, false);
    uint64_t size = 0;
    VECTOR_EACH(old, earlier)
        size += old->is_kept ? old->end - old->start : 0;
    size_t next = 0;
    *out = (struct pieces){0};
    VECTOR_EACH(whole, &planned) {
        for (struct piece piece = *whole; piece.start < whole->end; piece.start = piece.end) {
            while (next < earlier->count && (earlier->items[next].end <= piece.start || !earlier->items[next].is_kept))
                next++;
            const struct piece *old = piece.is_kept && next < earlier->count ? &earlier->items[next] : NULL;
            bool has_place = old && old->start <= piece.start;
            piece.end = old ? smaller(has_place ? old->end : old->start, whole->end) : whole->end;
            piece.offset = has_place ? old->offset + piece.start - old->start : size;
            size += piece.is_kept && !has_place ? piece.end - piece.start : 0;
            VECTOR_PUSH(&snapshot->arena, out, piece);
        }
    }
    return size;
}

static struct error *copy_frozen(struct attempt *attempt, const struct freeze *freeze)
{
    const struct heap_reader *reader = attempt->reader;
    TRY(live_snapshot_take(attempt->process, freeze, SNAPSHOT_FOR_DUMP, &attempt->snapshot));
    attempt->unsettled = reader->why_unsettled ? reader->why_unsettled(attempt->snapshot) : NULL;
    if (attempt->unsettled)
        return NULL;
    uint64_t size = place_pieces(attempt->snapshot, &attempt->rehearsed, &attempt->pieces);
    struct error *error = ftruncate(attempt->descriptor, (off_t)size) < 0
                              ? error_bare(errno)
                              : core_copy(attempt->snapshot, &attempt->pieces, attempt->descriptor,
                                          (struct meanwhile){0}, &attempt->gaps);
    return error_prefix(error, "cannot copy its memory to %s", attempt->folder);
}

static struct error *stop_and_copy(void *context)
{
    struct attempt *attempt = context;
    struct freeze *freeze = NULL;
    uint64_t began = clock_now();
    TRY(freeze_process(attempt->process, SECOND, &freeze));
    struct error *error = copy_frozen(attempt, freeze);
    error = error_first(freeze_check_alive(freeze), error);
    freeze_destroy(freeze);
    attempt->pause += clock_now() - began;
    return error;
}

/* The process may need that disk too, so the copy must leave room. */
static struct error *open_file(struct attempt *attempt)
{
    SCOPED(text_free) struct text inside = {0};
    SCOPED(text_free) struct text status = {0};
    SCOPED(descriptor_close) int folder = -1;
    text_format(&inside, "%s/", attempt->folder);
    TRY(path_open_folder(inside.bytes, &folder));
    TRY(procfs_read_living(process_directory(attempt->process), "status", &status));
    uint64_t kibibytes = procfs_number(&status, "\nRssAnon:") + procfs_number(&status, "\nRssShmem:") +
                         procfs_number(&status, "\nVmSwap:");
    struct statvfs disk;
    if (fstatvfs(folder, &disk) == 0 && disk.f_blocks && disk.f_bavail * disk.f_frsize / 1024 < kibibytes / 4 * 5)
        return error_new("%s has too little room for a copy of its %" PRIu64 " MiB", attempt->folder, kibibytes / 1024);
    attempt->descriptor = openat(folder, ".", O_TMPFILE | O_EXCL | O_RDWR | O_CLOEXEC, S_IRUSR | S_IWUSR);
    return attempt->descriptor < 0 ? error_system(errno, "cannot make a nameless file in %s", attempt->folder) : NULL;
}

static void rehearse(void *context)
{
    struct attempt *attempt = context;
    uint64_t size = place_pieces(attempt->running, &(struct pieces){0}, &attempt->rehearsed);
    if (ftruncate(attempt->descriptor, (off_t)size) == 0)
        core_copy_rehearse(attempt->running, &attempt->rehearsed, attempt->descriptor);
}

/* The first look opens files and reads their symbols, which need not happen during the stop. */
static void prepare(struct attempt *attempt)
{
    error_free(live_snapshot_take(attempt->process, NULL, SNAPSHOT_FOR_DUMP, &attempt->running));
    if (!attempt->running)
        return;
    if (attempt->reader->why_unsettled)
        attempt->reader->why_unsettled(attempt->running);
    blocking_run(rehearse, attempt);
}

static struct error *copy_when_settled(struct attempt *attempt, uint64_t deadline)
{
    TRY(error_advise(open_file(attempt), "set TMPDIR to another folder"));
    prepare(attempt);
    for (uint64_t delay = FIRST_DELAY;; delay = smaller(2 * delay, LONGEST_DELAY)) {
        TRY(helper_process_run(stop_and_copy, attempt));
        if (!attempt->unsettled)
            return NULL;
        if (clock_now() > deadline)
            return error_numbered(EAGAIN, error_new("%s, and was at each of several looks", attempt->unsettled));
        snapshot_release(&attempt->snapshot);
        blocking_sleep(delay);
    }
}

struct error *memory_copy_take(struct process *process, const struct heap_reader *reader, uint64_t deadline,
                               struct snapshot **out, uint64_t *pause)
{
    const char *folder = getenv("TMPDIR");
    struct attempt attempt = {process, reader, folder && *folder ? folder : "/var/tmp", -1};
    struct error *error = copy_when_settled(&attempt, deadline);
    *pause += attempt.pause;
    snapshot_release(&attempt.running);
    if (error)
        descriptor_close(&attempt.descriptor);
    else
        error = read_from_copy(attempt.snapshot, attempt.pieces, attempt.descriptor);
    if (error)
        snapshot_release(&attempt.snapshot);
    *out = attempt.snapshot;
    return error;
}

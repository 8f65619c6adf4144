#include "engine/process/eviction.h"

#include "base/clock.h"
#include "engine/process/mappings.h"
#include "engine/process/resumption.h"
#include "target/procfs.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/syscall.h>
#include <unistd.h>

#define MOVING_TIME (10 * SECOND)
#define LINGERING_TIME (2 * SECOND)

enum { ATTEMPTS = 8, SIZE_LIMIT = 1 << 30 };

/* The shelter of a tracer that was killed keeps the lock until it has finished its step. */
static struct error *take_lock(const struct process *process, int kind, int *lock)
{
    *lock = openat(process_directory(process), ".", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    for (uint64_t deadline = clock_now() + LINGERING_TIME; *lock >= 0; usleep(10000)) {
        if (flock(*lock, kind | LOCK_NB) == 0)
            return NULL;
        if (errno != EWOULDBLOCK || clock_now() > deadline)
            break;
    }
    descriptor_close(lock);
    if (errno != EWOULDBLOCK)
        return error_system(errno, "cannot lock process %d", process_id(process));
    return error_numbered(
        EBUSY, error_new("another fathom has probes in process %d; end that one first, or give both -x engine=kernel",
                         process_id(process)));
}

struct error *eviction_lock(const struct process *process, int *lock)
{
    return take_lock(process, LOCK_EX, lock);
}

/* Any user can take the lock, so one that is held with nothing to show for it is not obeyed for long. */
struct error *eviction_keep_out(const struct process *process, int *lock)
{
    for (uint64_t deadline = clock_now() + MOVING_TIME;;) {
        struct error *error = take_lock(process, LOCK_SH, lock);
        if (!error || error->number != EBUSY || eviction_is_needed(process))
            return error;
        error_free(error);
        if (clock_now() > deadline)
            return NULL;
    }
}

static bool is_ours(const struct mapping *mapping)
{
    return mapping->kind == MAPPING_OUR_CODE || mapping->kind == MAPPING_OUR_DATA;
}

bool eviction_is_needed(const struct process *process)
{
    SCOPED(arena_free) struct arena arena = {0};
    struct mappings mappings = {0};
    struct error *error = mappings_read(process_directory(process), &arena, &mappings);
    bool is_unknown = error && !procfs_means_gone(error);
    error_free(error);
    VECTOR_EACH(mapping, &mappings)
        if (is_ours(mapping))
            return true;
    return is_unknown;
}

/* A thread that is about to take one of the jumps is sent on its way, since the jump may lie in padding. */
static void take_jump(void *context, uint64_t *address)
{
    VECTOR_EACH(patch, (const struct patches *)context) {
        int32_t distance = 0;
        memcpy(&distance, patch->patched + 1, sizeof distance);
        if (patch->address == *address && patch->length == JUMP_SIZE)
            *address += JUMP_SIZE + distance;
    }
}

/* A patch that is not there was never made, or its library has been unloaded. The journal is the process's to forge,
 * which gains it nothing: only its own memory is written. */
static struct error *undo_journal(struct process *process, const struct injector *injector, struct mapping *mapping)
{
    struct journal journal;
    if (mapping->kind != MAPPING_OUR_CODE || !injector_read(injector, mapping->start, &journal, sizeof journal))
        return NULL;
    if (journal.magic != JOURNAL_MAGIC || journal.version != JOURNAL_VERSION || journal.size > SIZE_LIMIT ||
        journal.patch_count > journal.size / sizeof(struct patch))
        return error_new("the process holds patches that this version of fathom cannot undo");
    mapping->end = mapping->start + journal.size;
    SCOPED(memory_release) struct patch *patches = memory_allocate(journal.patch_count, sizeof *patches);
    if (!injector_read(injector, mapping->start + sizeof journal, patches, journal.patch_count * sizeof *patches))
        return error_new("cannot read the list of patches in the process");
    struct patches present = {patches};
    for (const struct patch *patch = patches; patch < patches + journal.patch_count; patch++) {
        uint8_t now[JUMP_SIZE];
        if (patch->length <= JUMP_SIZE && injector_read(injector, patch->address, now, patch->length) &&
            memcmp(now, patch->patched, patch->length) == 0)
            patches[present.count++] = *patch;
    }
    /* The first to be made is a whole jump. Without one, two bytes that match are another's, by chance. */
    if (!present.count || patches->length != JUMP_SIZE)
        return NULL;
    TRY(resumptions_visit(process, injector, take_jump, &present));
    for (const struct patch *patch = patches + present.count; patch-- > patches;)
        if (!injector_write(injector, patch->address, patch->original, patch->length))
            return error_system(errno, "cannot take the patch at 0x%llx away", (unsigned long long)patch->address);
    return NULL;
}

struct occupancy {
    struct mappings mappings;
    bool is_occupied;
};

static void note_occupant(void *context, uint64_t *address)
{
    struct occupancy *occupancy = context;
    VECTOR_EACH(mapping, &occupancy->mappings)
        occupancy->is_occupied |= *address >= mapping->start && *address < mapping->end;
}

struct attempt {
    struct process *process;
    uint64_t wing; /* unless 0, only the mapping that starts here is to go */
    bool is_done;
};

static struct error *try_to_evict(struct injector *injector, void *context)
{
    struct attempt *attempt = context;
    struct process *process = attempt->process;
    SCOPED(arena_free) struct arena arena = {0};
    struct mappings all;
    struct occupancy occupancy = {0};
    TRY(mappings_read(process_directory(process), &arena, &all));
    VECTOR_EACH(mapping, &all) {
        if (!is_ours(mapping) || (attempt->wing && mapping->start != attempt->wing))
            continue;
        TRY(undo_journal(process, injector, mapping));
        VECTOR_PUSH(&arena, &occupancy.mappings, *mapping);
    }
    TRY(resumptions_visit(process, injector, note_occupant, &occupancy));
    attempt->is_done = !occupancy.is_occupied || !occupancy.mappings.count;
    /* Under a seccomp filter even munmap() may be fatal. */
    struct error *danger = injector_check(process);
    bool unmaps = attempt->is_done && !danger;
    error_free(danger);
    if (unmaps)
        VECTOR_EACH(mapping, &occupancy.mappings)
            TRY(INJECT(injector, munmap, NULL, mapping->start, mapping->end - mapping->start));
    return NULL;
}

struct error *evict_wing(struct process *process, uint64_t start)
{
    return injector_run(process, try_to_evict, &(struct attempt){process, start});
}

struct error *evict(struct process *process)
{
    struct attempt attempt = {process, .is_done = !eviction_is_needed(process)};
    for (unsigned count = 0; count < ATTEMPTS && !attempt.is_done; count++) {
        struct timespec pause = clock_span(count ? MILLISECOND << count : 0);
        nanosleep(&pause, NULL);
        TRY(injector_run(process, try_to_evict, &attempt));
    }
    return NULL;
}

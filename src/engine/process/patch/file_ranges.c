#include "engine/process/patch/file_ranges.h"

#include "target/process/region.h"

#include <unistd.h>

/* A module does not count, since truncating it would kill the process anyway. Nor does shared memory that has no file.
 */
static bool can_be_truncated(const struct regions *regions, const struct region *region)
{
    if (!region->is_file || !region->readable || string_equals(region->path, "/dev/zero (deleted)"))
        return false;
    enum { SEGMENTS_OF_MODULE = 6 };
    size_t index = region - regions->items;
    for (size_t other = index - smaller(index, SEGMENTS_OF_MODULE);
         !region->is_shared && other < smaller(index + SEGMENTS_OF_MODULE, regions->count); other++)
        if (regions->items[other].executable && regions->items[other].inode == region->inode &&
            regions->items[other].device == region->device)
            return false;
    return true;
}

/* Where there is no room for more, the last range takes in the rest. */
static uint64_t list_files(const struct regions *regions, struct rt_range *ranges)
{
    uint64_t count = 0;
    VECTOR_EACH(region, regions) {
        if (!can_be_truncated(regions, region))
            continue;
        if (!count || (count < RT_FILE_RANGES && ranges[count - 1].end != region->start))
            ranges[count++].start = region->start;
        ranges[count - 1].end = region->end;
    }
    return count;
}

/* The epoch is read first. A call that comes later changes it, and one that came before is listed or has ended. */
void file_ranges_list(const struct tracee *tracee)
{
    SCOPED(arena_free) struct arena arena = {0};
    struct rt_gate *gate = &(struct rt_gate){0}; /* an arena would not align it */
    struct regions regions = {0};
    int memory = tracee->memory;
    if (pread(memory, gate, offsetof(struct rt_gate, changes), IN_GATE(tracee, state)) <= 0 ||
        gate->files_known == gate->file_epoch + 1 ||
        pread(memory, gate->changes, sizeof gate->changes, IN_GATE(tracee, changes)) != sizeof gate->changes)
        return;
    for (size_t index = 0; index < RT_CHANGES; index++)
        if (gate->changes[index].stack_pointer && gate->changes[index].kinds & RT_MOVES_FILE)
            return;
    struct error *error = regions_read(process_directory(tracee->process), false, &arena, &regions);
    error_free(error);
    gate->file_count = list_files(&regions, gate->files);
    size_t size = sizeof gate->file_count + sizeof gate->files;
    if (regions.count && pwrite(memory, (char *)gate + offsetof(struct rt_gate, file_count), size,
                                IN_GATE(tracee, file_count)) == (ssize_t)size)
        (void)!pwrite(memory, &(uint64_t){gate->file_epoch + 1}, sizeof(uint64_t), IN_GATE(tracee, files_known));
}

/* Reading a process's mappings holds up those of its threads that change them, so it gets a tenth of the time. */
void file_ranges_serve(struct process_engine *engine)
{
    uint64_t start = clock_now();
    if (!engine->reads_memory || start < engine->file_lists_due)
        return;
    for (uint32_t *wish = engine->mailbox->file_wishes; wish < engine->mailbox->file_wishes + RT_FILE_WISHES; wish++) {
        const struct tracee *tracee =
            *wish ? tracee_find(&engine->tracees, (pid_t)__atomic_exchange_n(wish, 0, __ATOMIC_RELAXED)) : NULL;
        if (tracee && tracee->memory >= 0)
            file_ranges_list(tracee);
    }
    engine->file_lists_due = start + 10 * (clock_now() - start);
}

#include "engine/patched/journal.h"

#include "base/order.h"
#include "base/text.h"
#include "target/process/process.h"
#include "target/space.h"

#include <stdlib.h>
#include <string.h>

enum { SIZE_LIMIT = 1 << 30 };

static bool read_bytes(struct process *process, uint64_t address, void *bytes, size_t length)
{
    struct error *error = length ? space_read(process_space(process), address, bytes, length) : NULL;
    error_free(error);
    return !error;
}

static int compare_ranks(const void *first, const void *second)
{
    return compare_numbers(((const struct layer_part *)second)->head.journal.rank,
                           ((const struct layer_part *)first)->head.journal.rank);
}

static struct error *complete(struct layer_part *part)
{
    struct journal *journal = &part->head.journal;
    size_t size = journal->version == 1 ? offsetof(struct journal, runtime) : sizeof *journal;
    if (journal->version == 1)
        memset((char *)&part->head + size, 0, sizeof part->head - size);
    if (journal->magic != JOURNAL_MAGIC || !journal->version || journal->version > JOURNAL_VERSION ||
        journal->size > SIZE_LIMIT || journal->patch_count > journal->size / sizeof(struct patch) ||
        journal->hook_count > journal->size / sizeof(struct journal_hook))
        return error_new("the process holds patches that this version of fathom cannot undo");
    part->hooks = part->region.start + size;
    part->patches = part->hooks + journal->hook_count * sizeof(struct journal_hook);
    return NULL;
}

struct error *journal_read_parts(struct process *process, const struct regions *regions, struct arena *arena,
                                 struct layer_parts *out)
{
    *out = (struct layer_parts){0};
    VECTOR_EACH(region, regions) {
        struct layer_part part = {*region};
        if (!string_equals(region->path, CODE_MAPPING_NAME) ||
            !read_bytes(process, region->start, &part.head, sizeof part.head))
            continue;
        TRY(complete(&part));
        VECTOR_PUSH(arena, out, part);
    }
    if (out->count)
        qsort(out->items, out->count, sizeof *out->items, compare_ranks);
    return NULL;
}

/* The last jump is the last to be written, and the first to be taken away. One that lies on a hook is never covered. */
static bool is_in_force(struct process *process, const struct layer_part *area)
{
    struct patch patch = {.is_semaphore = true};
    for (uint64_t index = area->head.journal.patch_count; patch.is_semaphore;)
        if (!index-- || !read_bytes(process, area->patches + index * sizeof patch, &patch, sizeof patch))
            return false;
    uint8_t now[JUMP_SIZE];
    return patch.length <= JUMP_SIZE && read_bytes(process, patch.address, now, patch.length) &&
           memcmp(now, patch.patched, patch.length) == 0;
}

static struct journal_hooks read_hooks(struct process *process, const struct layer_part *area, struct arena *arena)
{
    size_t count = area->head.journal.hook_count;
    struct journal_hook *items = ARENA_ARRAY(arena, struct journal_hook, count);
    return (struct journal_hooks){items, read_bytes(process, area->hooks, items, count * sizeof *items) ? count : 0};
}

/* All zeroes if it cannot be read. */
static const uint8_t *read_area(struct process *process, const struct layer_part *area, struct arena *arena)
{
    uint64_t size = area->region.end - area->region.start;
    uint8_t *bytes = arena_allocate(arena, size, 1);
    read_bytes(process, area->region.start, bytes, size);
    return bytes;
}

static bool has_uprobe(const struct layer_part *area, const uint8_t *bytes, const struct journal_hook *hook)
{
    return hook->place < area->region.end - area->region.start && bytes[hook->place] == BREAKPOINT_BYTE;
}

struct hooks journal_find_hooks(struct process *process, const struct layer_parts *parts, const struct module *module,
                                struct arena *arena)
{
    struct hooks hooks = {0};
    VECTOR_EACH(area, parts) {
        if (area->head.journal.module != module->start || layer_part_is_runtime(area) || !is_in_force(process, area))
            continue;
        uint64_t start = area->region.start;
        SCOPED(arena_free) struct arena temporary = {0};
        struct journal_hooks listed = read_hooks(process, area, &temporary);
        const uint8_t *bytes = read_area(process, area, &temporary);
        VECTOR_EACH(each, &listed) {
            uint64_t address = start + each->original - module->bias;
            struct hook **hook = (struct hook **)table_slot(&hooks.by_address, arena, &address, sizeof address);
            if (!*hook) {
                *hook = ARENA_NEW(arena, struct hook);
                **hook = (struct hook){address,
                                       0,
                                       start + each->place,
                                       smaller(each->length, LONGEST_INSTRUCTION),
                                       has_uprobe(area, bytes, each),
                                       &area->region};
                VECTOR_PUSH(arena, &hooks, *hook);
            }
            (*hook)->copy = start + each->copy;
        }
    }
    return hooks;
}

bool journal_has_uprobes(struct process *process, const struct layer_part *area)
{
    SCOPED(arena_free) struct arena arena = {0};
    struct journal_hooks hooks = read_hooks(process, area, &arena);
    const uint8_t *bytes = read_area(process, area, &arena);
    VECTOR_EACH(hook, &hooks)
        if (has_uprobe(area, bytes, hook))
            return true;
    return false;
}

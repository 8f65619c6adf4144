#include "engine/patched/layers.h"

#include "base/text.h"
#include "probe/gate.h"
#include "target/process/process.h"
#include "target/space.h"

#include <linux/futex.h>

/* The kernel clears the owner when the tracer's thread ends, however that happens. */
static bool lives(struct process *process, const struct layer_part *runtime)
{
    uint32_t owner = 0;
    uint32_t imposed = RT_DETACHED;
    struct space *space = process_space(process);
    error_free(space_read(space, runtime->head.owner, &owner, sizeof owner)
                   ?: space_read(space, runtime->region.end + offsetof(struct rt_gate, lasting.imposed), &imposed,
                                 sizeof imposed));
    return owner & FUTEX_TID_MASK && !(imposed & RT_DETACHED);
}

static void raise_fate(struct layer_survey *survey, uint64_t runtime, enum layer_fate fate)
{
    for (size_t index = 0; index < survey->parts.count; index++)
        if (survey->parts.items[index].head.journal.runtime == runtime && survey->fates[index] < fate)
            survey->fates[index] = fate;
}

static bool bears_another(const struct layer_survey *survey, size_t index)
{
    const struct journal *lower = &survey->parts.items[index].head.journal;
    for (size_t above = 0; above < index; above++) {
        const struct journal *upper = &survey->parts.items[above].head.journal;
        if (survey->fates[above] != LAYER_GOES && upper->rests_on_others && upper->module == lower->module)
            return true;
    }
    return false;
}

bool layers_use_data(const struct layer_survey *survey, uint64_t address, uint64_t inode)
{
    VECTOR_EACH(own, &survey->own_files)
        if (*own == inode)
            return true;
    VECTOR_EACH(part, &survey->parts)
        if (survey->fates[part - survey->parts.items] == LAYER_LIVES && layer_part_is_runtime(part) &&
            address - part->head.data < part->head.data_size)
            return true;
    return false;
}

struct error *layers_survey(struct process *process, uint64_t ending, struct arena *arena, struct layer_survey *out)
{
    struct regions regions = {0};
    *out = (struct layer_survey){0};
    TRY(regions_read(process_directory(process), false, arena, &regions));
    TRY(journal_read_parts(process, &regions, arena, &out->parts));
    out->fates = ARENA_ARRAY(arena, enum layer_fate, out->parts.count);
    VECTOR_EACH(part, &out->parts)
        if (layer_part_is_runtime(part) && part->region.start != ending && lives(process, part))
            raise_fate(out, part->region.start, LAYER_LIVES);
    VECTOR_EACH(part, &out->parts)
        if (out->fates[part - out->parts.items] == LAYER_GOES && part->head.journal.hook_count &&
            journal_has_uprobes(process, part))
            raise_fate(out, part->head.journal.runtime, LAYER_STAYS_INERT);
    for (size_t index = 0; index < out->parts.count; index++) {
        if (out->fates[index] == LAYER_GOES && out->parts.items[index].head.journal.runtime &&
            bears_another(out, index)) {
            raise_fate(out, out->parts.items[index].head.journal.runtime, LAYER_STAYS_INERT);
            index = 0; /* the top one bears none */
        }
    }
    VECTOR_EACH(region, &regions)
        if (string_equals(region->path, DATA_MAPPING_NAME) && !region->readable)
            VECTOR_PUSH(arena, &out->own_files, region->inode);
    VECTOR_EACH(region, &regions)
        out->has_dead_data |=
            string_equals(region->path, DATA_MAPPING_NAME) && !layers_use_data(out, region->start, region->inode);
    return NULL;
}

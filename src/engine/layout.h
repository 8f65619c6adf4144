/* The sizes and offsets of one engine's memory, which probe/abi.h draws. The runtime names those that it needs
 * as constants. */
#pragma once

#include "engine/plan.h"
#include "probe/abi.h"

enum { LATE_PROBES_ROOM = 16 << 20 }; /* after the tables, for the rows of probes that are enabled during the run */

struct layout {
    /* Linear memory */
    uint64_t memory_size, memory_mask, word_mask, size_mask;
    uint64_t globals_end, tables_end;
    uint64_t speculations, speculation_count, speculation_size;
    uint64_t lanes, lane_count, lane_size, levels;

    /* A scratch area */
    uint64_t scratch_size, locals_end;
    uint64_t work_offset, stack_copy_offset, tokens_offset;
    uint64_t alloca_offset, alloca_size;
    uint64_t slots_offset, slots_size;

    /* Each lane's buffer, and each of its two aggregation tables. The strides add room for a record after the end. */
    uint64_t buffer_policy, buffer_size, buffer_stride, record_mask;
    uint64_t table_size, table_stride, chain_mask;

    uint64_t string_size, most_frames, stacks;
    uint64_t probe_count, error_probe, virtual_time_variable;
};

/* For an engine that serves `probes`, once it has added all that it needs to the compilation's data. */
MUST_CHECK struct error *layout_plan(const struct plan *plan, const struct enabled_probes *probes, uint64_t lane_count,
                                     uint64_t levels, struct layout *out);
void layout_set_buffers(struct layout *layout, uint64_t size);
void layout_set_tables(struct layout *layout, uint64_t size);

/* How many values a table of dynamic variables is to hold, at `cost` bytes each. */
MUST_CHECK struct error *layout_table_capacity(const struct compilation *compilation,
                                               const struct variable_table *table, uint64_t cost, uint64_t *count);

/* False if there is no constant of that name. */
bool layout_constant(const struct layout *layout, const char *name, uint64_t *value);

/* Fills a zeroed linear memory. */
void layout_initialize(const struct layout *layout, const struct plan *plan, uint8_t *memory);

static inline uint64_t layout_lane(const struct layout *layout, uint64_t lane)
{
    return layout->lanes + lane * layout->lane_size;
}

static inline uint64_t layout_scratch(const struct layout *layout, uint64_t lane, uint64_t level)
{
    return layout_lane(layout, lane) + sizeof(struct rt_lane) + level * layout->scratch_size;
}

/* Where a table's entries start. */
static inline uint64_t layout_entries(const struct layout *layout)
{
    return sizeof(struct rt_table) + sizeof(uint32_t) * (layout->chain_mask + 1);
}

/* The sizes and offsets of one engine's memory, which probe/abi.h draws. The runtime names those that it needs
 * as constants. */
#pragma once

#include "engine/plan.h"
#include "probe/abi.h"

struct layout {
    /* Linear memory */
    uint64_t memory_size, memory_mask, word_mask, size_mask;
    uint64_t globals_end, tables_end, lock_calls;
    uint64_t published; /* how much of the compilation's data is in it */
    uint64_t speculations, speculation_count, speculation_size;
    uint64_t cpus, cpu_count;
    uint64_t lanes, lane_count, lane_size, levels;

    /* A scratch area */
    uint64_t scratch_size, locals_end;
    uint64_t work_offset, stack_copy_offset, tokens_offset;
    uint64_t alloca_offset, alloca_size, alloca_room; /* the size is a clause's, and the room a firing's */
    uint64_t slots_offset, slots_size;

    /* Each lane's buffer, and each of its two aggregation tables. The strides add room for a record after the end. */
    uint64_t buffer_policy, buffer_size, buffer_stride, record_mask;
    uint64_t common_room; /* what a buffer holds before it takes only commands */
    uint64_t table_size, table_stride, chain_mask, shares_entries;
    bool has_commands;

    uint64_t string_size, most_frames, stacks, managed;
    uint64_t probe_count, error_probe, virtual_time_variable;
};

struct layout_request {
    uint64_t lane_count;
    uint64_t buffer_size;                   /* in the place of bufsize; or 0 */
    uint64_t late_room;                     /* after the tables, for the rows of probes that are awaited */
    uint64_t cpu_count;                     /* how many struct rt_cpu */
    uint64_t scratch_areas, scratch_budget; /* in all; the second is in bytes. A lane has RT_LEVELS at least. */
    bool shares_entries;                    /* see RT_PRIVATE_LEVELS */
    bool is_alone;                          /* the run has no other engine, so this one has the whole budget */
};

/* How many lanes suit the CPUs that are online now. Any others share those. */
uint64_t layout_count_lanes(void);

/* For an engine that serves `probes`, once it has added all that it needs to the compilation's data. */
MUST_CHECK struct error *layout_plan(const struct plan *plan, const struct enabled_probes *probes,
                                     const struct layout_request *request, struct layout *out);
void layout_set_buffers(struct layout *layout, uint64_t size);
void layout_set_tables(struct layout *layout, uint64_t size);

/* Of a value in the kernel's table: see probe/kernel/global_array_values.c. */
static inline uint64_t layout_entry_size(const struct variable_table *table)
{
    return table->value_size + (table->holds_objects ? 2 * sizeof(uint64_t) : 0);
}

/* How many values a table of dynamic variables is to hold, at `cost` bytes each. */
MUST_CHECK struct error *layout_table_capacity(const struct compilation *compilation,
                                               const struct variable_table *table, uint64_t cost, uint64_t *count);

/* False if there is no constant of that name. */
bool layout_constant(const struct layout *layout, const char *name, uint64_t *value);

/* Fills a zeroed linear memory. */
void layout_initialize(struct layout *layout, const struct plan *plan, uint8_t *memory);
/* Copies the rows that have been added to the compilation's data since. Fails if there was no room for those of the
 * instructions. */
MUST_CHECK struct error *layout_publish(struct layout *layout, const struct plan *plan, uint8_t *memory,
                                        const struct probed_instructions *instructions);

static inline uint64_t layout_lane(const struct layout *layout, uint64_t lane)
{
    return layout->lanes + lane * layout->lane_size;
}

static inline uint64_t layout_scratch(const struct layout *layout, uint64_t lane, uint64_t level)
{
    return layout_lane(layout, lane) + sizeof(struct rt_lane) + level * layout->scratch_size;
}

/* How many of a lane's scratch areas may have been used. Looking at the others would allocate their pages. */
static inline uint64_t layout_levels_used(const struct layout *layout, const uint8_t *memory, uint64_t lane)
{
    const struct rt_lane *state = (const struct rt_lane *)(memory + layout_lane(layout, lane));
    return smaller(__atomic_load_n(&state->level_bits, __ATOMIC_ACQUIRE), layout->levels - 1) + 1;
}

/* Where a table's entries start. */
static inline uint64_t layout_entries(const struct layout *layout)
{
    return sizeof(struct rt_table) + sizeof(uint32_t) * (layout->chain_mask + 1);
}

/* Dynamic variables and speculations that both engines use.
 *
 * They lie in a BPF map of their own, in the process engine's form (probe/slots/). The traced processes map it, and so
 * can read and write all of it: the kernel's side takes nothing in it on trust. trace/sharing_check.h decides whether a
 * script may do this. */
#pragma once

#include "engine/plan.h"

/* A zeroed one shares nothing. */
struct sharing {
    const bool *variables; /* by index */
    uint32_t tables;       /* a bit for each that holds one of those */
    bool has_speculations;
    bool is_trusted; /* the processes may know whatever the script does */
};

static inline bool sharing_is_on(const struct sharing *sharing)
{
    return sharing->tables || sharing->has_speculations;
}

/* A table of dynamic variables: see probe/slots/slots.h. */
struct slot_table {
    uint64_t start; /* of its first slot, in the area */
    uint64_t count, slot_size;
    uint64_t homes, window, near_mask;
    uint64_t key_size, value_size;
    uint64_t shares_words, keeps_slots;
    uint64_t cells, cell_count, cell_size; /* see probe/slots/global_array_values.c; the first is in the area too */
};

/*     | shared speculations | shared tables | the process engine's other tables |
 *     0                                     shared_size                         size */
struct slot_area {
    struct slot_table *tables;
    uint64_t shared_size, size; /* whole pages */
};

/* Each engine works this out for itself, and they agree. */
MUST_CHECK struct error *slot_area_plan(const struct compilation *compilation, const struct sharing *sharing,
                                        struct arena *arena, struct slot_area *out);

/* The runtime's constants for one table. False if there is none of that name. */
bool slot_table_constant(const struct slot_table *table, const char *name, uint64_t *value);

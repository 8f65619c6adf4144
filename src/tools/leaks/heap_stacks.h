/* The stacks that have allocated, by the numbers that the script gives them. Start from one with only
 * `trace`, `warner` and `most_frames` set. */
#pragma once

#include "consume/event.h"
#include "tools/leaks/heap_snapshot.h"

struct return_address {
    const struct module *module; /* or NULL */
    uint64_t address;            /* the module's own */
};

struct heap_stacks {
    const struct trace *trace;
    const struct warner *warner;
    uint64_t most_frames;
    struct table by_number, by_frames, by_source;
    struct arena arena;
};

/* A second time changes nothing. */
void heap_stacks_add(struct heap_stacks *stacks, uint64_t number, const struct value *stack);
/* From the allocator's caller outwards, inlined calls included; none for a number that was not added. Only this reads
 * DWARF. The frames live as long as the arena and the trace. */
struct heap_frames heap_stacks_describe(struct heap_stacks *stacks, uint64_t number);

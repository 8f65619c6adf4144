/* Unwinds goroutines, and groups them by stack. Only one of each group is unwound in full. */
#pragma once

#include "managed/go/process.h"
#include "managed/go/slice.h"

/* Set the first three members, and zero the rest. */
struct go_grouping {
    struct managed_tasks *process;
    struct page_cache *memory;
    const struct stack *thread_stacks; /* or NULL */
    struct table by_stack, by_frame_pointers;
    size_t frames;
};

/* The goroutine's group, which has no members if it is new. Also notes the goroutine's thread. */
struct task_group *go_grouping_find(struct go_grouping *grouping, struct managed_task *goroutine);

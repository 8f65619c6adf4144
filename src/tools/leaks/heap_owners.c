#include "tools/leaks/heap_owners.h"

#include "tools/targets.h"

void heap_owners_free(struct heap_owners *owners)
{
    VECTOR_EACH(owner, owners)
        allocator_regions_free(&(*owner)->arenas);
    arena_free(&owners->arena);
}

struct heap_owner *heap_owners_find(struct heap_owners *owners, uint64_t key)
{
    key &= ~(uint64_t)HEAP_KEY_MASK;
    void **slot = table_slot(&owners->by_key, &owners->arena, &key, sizeof key);
    if (*slot)
        return *slot;
    pid_t id = (pid_t)(key >> HEAP_KEY_SHIFT & HEAP_KEY_MASK);
    SCOPED(descriptor_close) int directory = procfs_open_thread(id);
    struct heap_owner *owner = *slot = ARENA_NEW(&owners->arena, struct heap_owner);
    *owner = (struct heap_owner){key, {id, (int64_t)(key >> 2 * HEAP_KEY_SHIFT), ""}, procfs_start_time(directory)};
    VECTOR_PUSH(&owners->arena, owners, owner);
    return owner;
}

void heap_owners_meet(struct heap_owners *owners, uint64_t key, pid_t thread, const char *thread_name)
{
    struct heap_process *process = &heap_owners_find(owners, key)->process;
    if (thread == process->id)
        process->name = arena_string(&owners->arena, thread_name);
    else if (!*process->name)
        process->name = targets_name_of(process->id, thread_name, &owners->arena);
}

/* A main thread that has ended is counted until the rest have. */
static bool has_ended(const struct heap_owners *owners, const struct heap_owner *owner)
{
    uint64_t next = owner->key + (UINT64_C(1) << 2 * HEAP_KEY_SHIFT);
    SCOPED(descriptor_close) int directory = procfs_open_thread(owner->process.id);
    SCOPED(text_free) struct text status = {0};
    error_free(procfs_read(directory, "status", &status));
    return procfs_number(&status, "\nThreads:") <= procfs_shows_death(&status) ||
           procfs_start_time(directory) != owner->start_time || table_find(&owners->by_key, &next, sizeof next);
}

void heap_owners_review(struct heap_owners *owners)
{
    VECTOR_EACH(each, owners) {
        struct heap_process *process = &(*each)->process;
        if (!process->id || process->has_ended || (*each)->is_replaced)
            continue;
        SCOPED(arena_free) struct arena arena = {0};
        const char *name = targets_name_of(process->id, process->name, &arena);
        process->has_ended = has_ended(owners, *each);
        if (!process->has_ended && !string_equals(name, process->name))
            process->name = arena_string(&owners->arena, name);
    }
}

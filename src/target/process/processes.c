#include "target/process/processes.h"

#include "base/clock.h"
#include "image/elf/elf_image.h"
#include "target/process/procfs.h"
#include "target/ptrace/freeze.h"

#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <unistd.h>

#define LONGEST_REFRESH (10 * MILLISECOND)
enum { MOST_RETIRED = 128 };

struct processes {
    VECTOR_OF(struct process *);
    size_t retired_count, next_to_refresh;
    struct elf_pool own_pool, *pool;
    struct rlimit original_limit;
    struct arena arena;
};

struct processes *processes_create(void)
{
    struct processes *processes = memory_allocate(1, sizeof *processes);
    processes->pool = &processes->own_pool;
    getrlimit(RLIMIT_NOFILE, &processes->original_limit);
    rlim_t most = processes->original_limit.rlim_max;
    setrlimit(RLIMIT_NOFILE, &(struct rlimit){most, most});
    return processes;
}

struct processes *processes_create_beside(struct processes *first)
{
    struct processes *processes = processes_create();
    processes->pool = first->pool;
    return processes;
}

/* A process cannot be reaped while any of its threads is still under ptrace. */
static void destroy_member(struct process *process)
{
    if (process_kill(process))
        while (!freeze_release_stragglers(process))
            usleep(1000);
    freeze_forget_stragglers(process);
    process_destroy(process);
}

void processes_destroy(struct processes *processes)
{
    if (!processes)
        return;
    VECTOR_EACH(process, processes)
        destroy_member(*process);
    setrlimit(RLIMIT_NOFILE, &processes->original_limit);
    arena_free(&processes->arena);
    free(processes);
}

struct error *processes_adopt(struct processes *processes, pid_t id, struct process **out)
{
    SCOPED(descriptor_close) int directory = processes->count ? procfs_open_thread(id) : -1;
    const struct process *parent =
        directory < 0 ? NULL : processes_find(processes, procfs_parent_of_program(directory));
    TRY(process_open(id, 0, (struct lineage){parent}, processes->pool, out));
    VECTOR_PUSH(&processes->arena, processes, *out);
    return NULL;
}

struct error *processes_adopt_newborn(struct processes *processes, pid_t id, const struct process *parent,
                                      struct process **out)
{
    TRY(process_open(id, 0, (struct lineage){parent, true}, processes->pool, out));
    VECTOR_PUSH(&processes->arena, processes, *out);
    return NULL;
}

struct error *processes_open(struct processes *processes, pid_t id, struct process **out)
{
    *out = processes_find(processes, id);
    return *out ? NULL : processes_adopt(processes, id, out);
}

struct error *processes_examine(struct processes *processes, pid_t id, pid_t thread, struct process **out)
{
    *out = processes_find(processes, id);
    if (*out)
        return NULL;
    TRY(process_open(id, thread, (struct lineage){0}, processes->pool, out));
    VECTOR_PUSH(&processes->arena, processes, *out);
    return NULL;
}

struct error *processes_launch(struct processes *processes, char *const *arguments, struct process **out)
{
    TRY(process_launch(arguments, true, &processes->original_limit, processes->pool, out));
    VECTOR_PUSH(&processes->arena, processes, *out);
    return NULL;
}

struct error *processes_launch_unloaded(struct processes *processes, char *const *arguments, struct process **out)
{
    TRY(process_launch(arguments, false, &processes->original_limit, processes->pool, out));
    VECTOR_PUSH(&processes->arena, processes, *out);
    return NULL;
}

void processes_retire(struct processes *processes, struct process *process)
{
    process_retire(process);
    if (++processes->retired_count <= MOST_RETIRED)
        return;
    struct process **oldest = processes->items;
    while (!process_is_retired(*oldest))
        oldest++;
    processes_close(processes, *oldest);
    processes->retired_count--;
}

void processes_close(struct processes *processes, struct process *process)
{
    struct process **place = processes->items;
    while (*place != process)
        place++;
    destroy_member(process);
    memmove(place, place + 1, (processes->items + --processes->count - place) * sizeof(void *));
}

struct elf_pool *processes_pool(struct processes *processes)
{
    return processes->pool;
}

struct process *processes_at(const struct processes *processes, size_t index)
{
    return index < processes->count ? processes->items[index] : NULL;
}

struct process *processes_find(const struct processes *processes, pid_t id)
{
    for (size_t index = processes->count; index-- > 0;)
        if (process_id(processes->items[index]) == id)
            return processes->items[index];
    return NULL;
}

void processes_refresh(struct processes *processes)
{
    uint64_t deadline = clock_now() + LONGEST_REFRESH;
    for (size_t done = 0; done < processes->count && clock_now() < deadline; done++) {
        struct process *process = processes->items[processes->next_to_refresh++ % processes->count];
        if (!process_is_retired(process))
            process_refresh(process);
    }
}

void processes_release_stragglers(struct processes *processes)
{
    VECTOR_EACH(process, processes)
        freeze_release_stragglers(*process);
}

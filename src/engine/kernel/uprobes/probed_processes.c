/* The processes that have uprobes of their own. One can run another program, and the kernel does not tell of that. */
#include "engine/kernel/uprobes/uprobe_links.h"

#include <elf.h>
#include <linux/perf_event.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <unistd.h>

enum { MOST_THREADS_WATCHED = 256 };

struct probed_process *probed_processes_find(struct kernel_engine *engine, struct process *process)
{
    VECTOR_EACH(probed, &engine->probed_processes)
        if ((*probed)->process == process)
            return *probed;
    struct probed_process *probed = memory_allocate(1, sizeof *probed);
    probed->process = process;
    VECTOR_PUSH(&engine->arena, &engine->probed_processes, probed);
    return probed;
}

/* An event that counts nothing, and is enabled by an exec in its thread or in one that descends from it. Its age shows
 * that, even once the process has ended. */
static void watch_for_exec(struct probed_process *probed)
{
    struct perf_event_attr attributes = {
        .type = PERF_TYPE_SOFTWARE,
        .size = sizeof attributes,
        .config = PERF_COUNT_SW_DUMMY,
        .read_format = PERF_FORMAT_TOTAL_TIME_ENABLED,
        .disabled = true,
        .enable_on_exec = true,
        .inherit = true,
        .inherit_thread = true,
    };
    probed->random_bytes = procfs_auxiliary_value(process_directory(probed->process), AT_RANDOM);
    struct ids threads = {0};
    struct error *foreign_ids = procfs_check_ids();
    if (foreign_ids)
        VECTOR_PUSH(&probed->arena, &threads, process_id(probed->process));
    error_free(foreign_ids ?: procfs_list(process_directory(probed->process), "task", &probed->arena, &threads));
    for (size_t index = 0; index < smaller(threads.count, MOST_THREADS_WATCHED); index++) {
        int event = (int)syscall(SYS_perf_event_open, &attributes, threads.items[index], -1, -1, PERF_FLAG_FD_CLOEXEC);
        if (event >= 0)
            VECTOR_PUSH(&probed->arena, &probed->exec_events, event);
    }
}

void probed_processes_watch(struct kernel_engine *engine)
{
    VECTOR_EACH(set, &engine->sets) {
        if (!process_set_is_single(*set))
            continue;
        struct probed_process *probed =
            probed_processes_find(engine, processes_find(engine->setup.sets->processes, (*set)->root));
        probed->set = *set;
        watch_for_exec(probed);
    }
}

/* The exec of a set-uid program takes the events away instead. */
static bool has_run_another_program(const struct probed_process *probed)
{
    uint64_t random_bytes = procfs_auxiliary_value(process_directory(probed->process), AT_RANDOM);
    if (random_bytes && probed->random_bytes && random_bytes != probed->random_bytes)
        return true;
    VECTOR_EACH(event, &probed->exec_events) {
        uint64_t count_and_age[2] = {0};
        if (read(*event, count_and_age, sizeof count_and_age) > 0 && count_and_age[1])
            return true;
    }
    return false;
}

bool probed_process_has_left(struct kernel_engine *engine, struct probed_process *probed)
{
    if (probed->has_left || !has_run_another_program(probed))
        return probed->has_left;
    warn_user(&engine->setup.warner,
              "process %d has run another program, where its probes may not fire; trace that program itself",
              process_id(probed->process));
    probed->attached.count = probed->semaphores.count = 0;
    return probed->has_left = true;
}

static void lower_semaphores(const struct probed_process *probed)
{
    SCOPED(descriptor_close) int memory = -1;
    error_free(probed->semaphores.count ? process_open_memory(probed->process, &memory) : NULL);
    VECTOR_EACH(address, &probed->semaphores) {
        uint16_t count = 0;
        if (pread(memory, &count, sizeof count, (off_t)*address) == sizeof count && count)
            (void)!pwrite(memory, &(uint16_t){count - 1}, sizeof count, (off_t)*address);
    }
}

static void forget(struct probed_process *probed)
{
    links_close(&probed->links);
    lower_semaphores(probed);
    VECTOR_EACH(event, &probed->exec_events)
        close(*event);
    arena_free(&probed->arena);
    free(probed);
}

void probed_processes_review(struct kernel_engine *engine)
{
    size_t kept = 0;
    VECTOR_EACH(each, &engine->probed_processes) {
        struct process *process = (*each)->process;
        if ((*each)->set && !probed_process_has_left(engine, *each))
            code_copies_repair(engine, process);
        if ((*each)->set || !process_has_ended(process, NULL)) {
            engine->probed_processes.items[kept++] = *each;
            continue;
        }
        forget(*each);
        processes_close(engine->setup.sets->processes, process);
    }
    engine->probed_processes.count = kept;
}

void probed_processes_forget(struct kernel_engine *engine)
{
    VECTOR_EACH(probed, &engine->probed_processes)
        forget(*probed);
    engine->probed_processes.count = 0;
}

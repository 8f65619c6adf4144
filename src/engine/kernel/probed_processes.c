/* What a process can do that takes its uprobes away: run another program, or move its code. The kernel tells of
 * neither.
 *
 * Moving code also copies the breakpoints in it, which would kill the process. So a hidden probe on system calls stops
 * a process that does so, until they have been taken out of the copy. */
#include "engine/kernel/state.h"

#include "engine/kernel/moved_code.h"
#include "engine/refusals.h"
#include "probe/remapping.h"
#include "target/process/processes.h"
#include "target/process/procfs.h"
#include "target/space.h"

#include <elf.h>
#include <linux/perf_event.h>
#include <signal.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

enum { MOST_THREADS_WATCHED = 256 };

struct probed_process *probed_processes_find(struct kernel_engine *engine, pid_t id)
{
    VECTOR_EACH(probed, &engine->probed_processes)
        if (process_id((*probed)->process) == id)
            return *probed;
    struct probed_process *probed = ARENA_NEW(&engine->arena, struct probed_process);
    probed->process = processes_find(engine->setup.processes, id);
    VECTOR_PUSH(&engine->arena, &engine->probed_processes, probed);
    return probed;
}

static struct rt_probed_range start_range(struct kernel_engine *engine, const struct instruction_site *site)
{
    const struct site_file *file = site->file;
    int directory = process_directory(probed_processes_find(engine, file->process)->process);
    SCOPED(procfs_release_living) struct living living = procfs_find_living(directory);
    struct stat namespace = {0};
    fstatat(living.directory, "ns/pid", &namespace, 0);
    SCOPED(text_free) struct text status = {0};
    error_free(procfs_read(directory, "status", &status));
    return (struct rt_probed_range){
        .start = file->module->bias + site->address,
        .module_end = file->module->end,
        .namespace_device = namespace.st_dev,
        .namespace_inode = namespace.st_ino,
        .inner_id = procfs_inner_id(&status),
        .process = file->process,
    };
}

void probed_processes_add_tables(struct kernel_engine *engine, const struct probed_instructions *instructions)
{
    struct rt_probed_range ranges[RT_PROBED_RANGES] = {0};
    size_t count = 0;
    VECTOR_EACH(instruction, instructions) {
        const struct instruction_site *site = instruction->site;
        if (!count || site->file != instruction[-1].site->file) {
            if (count == RT_PROBED_RANGES)
                break;
            ranges[count++] = start_range(engine, site);
        }
        ranges[count - 1].end = site->file->module->bias + site->address + 1;
    }
    if (count)
        engine->remapping = storage_add(&engine->setup.plan->compilation->storage, ranges, sizeof ranges);
}

/* An event that counts nothing, and is enabled by an exec in its thread or in one that descends from it. Its age shows
 * that, even once the process has ended. */
static void watch_for_exec(struct kernel_engine *engine, struct probed_process *probed)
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
        VECTOR_PUSH(&engine->arena, &threads, process_id(probed->process));
    error_free(foreign_ids ?: procfs_list(process_directory(probed->process), "task", &engine->arena, &threads));
    for (size_t index = 0; index < smaller(threads.count, MOST_THREADS_WATCHED); index++) {
        int event = (int)syscall(SYS_perf_event_open, &attributes, threads.items[index], -1, -1, PERF_FLAG_FD_CLOEXEC);
        if (event >= 0)
            VECTOR_PUSH(&engine->arena, &probed->exec_events, event);
    }
}

struct error *probed_processes_watch(struct kernel_engine *engine)
{
    VECTOR_EACH(process, &engine->late_modules.processes)
        probed_processes_find(engine, process_id(*process));
    VECTOR_EACH(probed, &engine->probed_processes)
        watch_for_exec(engine, *probed);
    const struct program_request request = {.entry = "rt_on_remapping", .dispatch = engine->remapping};
    return engine->remapping ? tracepoint_attach(engine, request, "sys_enter") : NULL;
}

static void forget(struct probed_process *probed)
{
    VECTOR_EACH(event, &probed->exec_events)
        close(*event);
    probed->exec_events.count = probed->attached.count = probed->moved.count = 0;
    probed->random_bytes = 0;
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

static bool is_loaded(const struct probed_process *probed, const struct module *module)
{
    VECTOR_EACH(each, space_modules(process_space(probed->process)))
        if (*each == module)
            return true;
    return false;
}

static void find_moved_code(struct kernel_engine *engine, struct probed_process *probed)
{
    SCOPED(arena_free) struct arena arena = {0};
    struct regions regions = {0};
    struct refusals refusals = {.arena = &arena};
    error_free(regions_read(process_directory(probed->process), false, &arena, &regions));
    size_t kept = 0;
    VECTOR_EACH(instruction, &probed->attached) {
        if (moved_code_includes(&regions, instruction->site) && is_loaded(probed, instruction->site->file->module)) {
            refusals_add_instruction(&refusals, instruction, moved_code_obstacle(&regions, instruction->site));
            VECTOR_PUSH(&engine->arena, &probed->moved, *instruction);
        } else {
            probed->attached.items[kept++] = *instruction;
        }
    }
    probed->attached.count = kept;
    struct error *error =
        probed->moved.count && regions.count ? moved_code_repair(probed->process, &probed->moved) : NULL;
    refusals_report(&refusals, &engine->setup.warner);
    if (error && !process_has_ended(probed->process, NULL))
        warn_user(&engine->setup.warner, "process %d has copied breakpoints, which may kill it: %s",
                  process_id(probed->process), error->message);
    error_free(error);
}

/* The first, for NULL. */
static struct rt_probed_range *next_range(const struct kernel_engine *engine, struct rt_probed_range *range)
{
    if (!engine->remapping || !engine->engine.memory)
        return NULL;
    struct rt_probed_range *ranges = (struct rt_probed_range *)(engine->engine.memory + engine->remapping);
    range = range ? range + 1 : ranges;
    return range < ranges + RT_PROBED_RANGES && range->process ? range : NULL;
}

static void review(struct kernel_engine *engine, struct probed_process *probed)
{
    if (has_run_another_program(probed)) {
        warn_user(&engine->setup.warner,
                  "process %d has run another program, where its probes may not fire; trace that program itself",
                  process_id(probed->process));
        forget(probed);
        for (struct rt_probed_range *range = next_range(engine, NULL); range; range = next_range(engine, range))
            range->end = (pid_t)range->process == process_id(probed->process) ? 0 : range->end;
    }
    if (probed->attached.count || probed->moved.count)
        find_moved_code(engine, probed);
}

void probed_processes_review(struct kernel_engine *engine)
{
    VECTOR_EACH(probed, &engine->probed_processes)
        review(engine, *probed);
}

static bool is_stopped(const struct process *process)
{
    SCOPED(text_free) struct text status = {0};
    error_free(procfs_read_living(process_directory(process), "status", &status));
    return strstr(text_string(&status), "\nState:\tT");
}

/* The signal is sent as the call begins, so the call has ended only once the process has stopped. */
static void serve_stopped(struct kernel_engine *engine, struct probed_process *probed)
{
    enum { MOST_NAPS = 2000, NAP_MICROSECONDS = 500 };
    struct process *process = probed->process;
    for (unsigned naps = 0; naps < MOST_NAPS && !is_stopped(process) && !process_has_ended(process, NULL); naps++)
        usleep(NAP_MICROSECONDS);
    process_refresh(process);
    review(engine, probed);
    syscall(SYS_pidfd_send_signal, process_descriptor(process), SIGCONT, NULL, 0);
}

void probed_processes_serve(struct kernel_engine *engine)
{
    for (struct rt_probed_range *range = next_range(engine, NULL); range; range = next_range(engine, range))
        if (__atomic_exchange_n(&range->has_stopped, 0, __ATOMIC_ACQUIRE))
            serve_stopped(engine, probed_processes_find(engine, (pid_t)range->process));
}

void probed_processes_forget(struct kernel_engine *engine)
{
    VECTOR_EACH(probed, &engine->probed_processes)
        forget(*probed);
}

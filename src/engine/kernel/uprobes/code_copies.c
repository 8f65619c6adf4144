/* A process that moves its code to other memory, such as huge pages, copies the breakpoints in it too. The kernel does
 * not know those, and the first to be reached would kill the process. So a hidden probe on system calls stops any
 * process that does so, until they have been taken out of the copy. */
#include "engine/kernel/uprobes/moved_code.h"
#include "engine/kernel/uprobes/patched_processes.h"
#include "engine/refusals.h"
#include "probe/remapping.h"

#include <signal.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

static struct rt_remapping *remapping_of(const struct kernel_engine *engine)
{
    return (struct rt_remapping *)(engine->engine.memory + engine->remapping);
}

void code_copies_add_tables(struct kernel_engine *engine)
{
    SCOPED(memory_release) struct rt_remapping *empty = memory_allocate(1, sizeof *empty);
    engine->remapping = storage_add(&engine->setup.plan->compilation->storage, empty, sizeof *empty);
}

struct error *code_copies_watch(struct kernel_engine *engine)
{
    const struct program_request request = {
        .entry = "rt_on_remapping", .dispatch = engine->remapping, .is_hidden = true};
    return tracepoint_attach(engine, request, "sys_enter");
}

struct error *code_copies_guard(struct kernel_engine *engine, struct probed_file *file)
{
    struct rt_remapping *remapping = remapping_of(engine);
    struct uprobed_file *state = file->state;
    const struct process_set *set = file->site_file.set;
    if (state->guard)
        return NULL;
    size_t index = 0;
    while (index < remapping->file_count && remapping->files[index].size)
        index++;
    if (index == RT_GUARDED_FILES)
        return error_new("cannot put probes in %s: the limit is %d files", file->site_file.name, RT_GUARDED_FILES);
    struct rt_guarded_file row = {0, UINT64_MAX, 0, state->status.st_ino, process_set_is_single(set) ? set->root : 0};
    VECTOR_EACH(instruction, &state->instructions) {
        row.first = smaller(row.first, instruction->site->file_offset);
        row.last = larger(row.last, instruction->site->file_offset);
    }
    state->guard = &remapping->files[index];
    *state->guard = row;
    __atomic_store_n(&state->guard->size, state->status.st_size, __ATOMIC_RELEASE);
    remapping->file_count = larger(remapping->file_count, index + 1);
    return NULL;
}

static void repair_file(struct kernel_engine *engine, struct process *process, const struct regions *regions,
                        const struct probed_file *file)
{
    SCOPED(arena_free) struct arena arena = {0};
    const struct uprobed_file *state = file->state;
    const struct module *module = state && state->guard ? module_of_file(process, file) : NULL;
    struct probed_instructions moved = {0};
    struct refusals refusals = {.arena = &arena};
    for (size_t index = 0; module && index < state->instructions.count; index++) {
        const struct probed_instruction *instruction = &state->instructions.items[index];
        if (!moved_code_includes(regions, module, instruction->site))
            continue;
        VECTOR_PUSH(&arena, &moved, *instruction);
        refusals_add_instruction(&refusals, instruction, moved_code_obstacle(regions, module, instruction->site));
    }
    struct error *error = moved.count ? moved_code_repair(process, module, &moved) : NULL;
    if (moved.count && targets_include(engine, file->site_file.set, process_id(process)))
        refusals_report(&refusals, &engine->setup.matcher->warner);
    if (error && !process_has_ended(process, NULL))
        warn_user(&engine->setup.warner, "process %d has copied breakpoints, which may kill it: %s",
                  process_id(process), error->message);
    error_free(error);
}

void code_copies_repair(struct kernel_engine *engine, struct process *process)
{
    SCOPED(arena_free) struct arena arena = {0};
    struct regions regions = {0};
    error_free(regions_read(process_directory(process), false, &arena, &regions));
    if (regions.count)
        VECTOR_EACH(file, &engine->files)
            repair_file(engine, process, &regions, *file);
}

static bool is_stopped(const struct process *process)
{
    SCOPED(text_free) struct text status = {0};
    error_free(procfs_read_living(process_directory(process), "status", &status));
    return strstr(text_string(&status), "\nState:\tT");
}

/* The signal is sent as the call begins, so the call has ended only once the process has stopped. */
static void serve_stopped(struct kernel_engine *engine, pid_t id)
{
    enum { MOST_NAPS = 2000, NAP_MICROSECONDS = 500 };
    struct processes *processes = engine->setup.sets->processes;
    struct process *known = processes_find(processes, id);
    struct process *process = known && !process_has_ended(known, NULL) ? known : NULL;
    if (!process)
        error_free(processes_adopt(processes, id, &process));
    if (!process) {
        kill(id, SIGCONT);
        return;
    }
    for (unsigned naps = 0; naps < MOST_NAPS && !is_stopped(process) && !process_has_ended(process, NULL); naps++)
        usleep(NAP_MICROSECONDS);
    process_refresh(process);
    code_copies_repair(engine, process);
    syscall(SYS_pidfd_send_signal, process_descriptor(process), SIGCONT, NULL, 0);
    if (process != known)
        processes_close(processes, process);
}

void code_copies_serve(struct kernel_engine *engine)
{
    if (!engine->remapping || !engine->engine.memory)
        return;
    struct rt_remapping *remapping = remapping_of(engine);
    for (struct rt_copier *copier = remapping->copiers; copier < remapping->copiers + RT_COPIERS; copier++) {
        pid_t id = copier->stopped ? (pid_t)__atomic_exchange_n(&copier->stopped, 0, __ATOMIC_ACQUIRE) : 0;
        if (id)
            serve_stopped(engine, id);
        if (copier->stops_left && kill((pid_t)copier->process, 0) != 0)
            copier->stops_left = 0;
    }
}

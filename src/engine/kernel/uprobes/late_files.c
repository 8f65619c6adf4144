/* The files that processes map once the run has begun.
 *
 * A member's loader is held each time that it has loaded something, so a new file has its probes before its first call.
 * That cannot be done for a program without a loader, or with one that is new itself, and is not done to every process
 * of the machine. Those files are learned of from the kernel's records, and the user is told what was missed. */
#include "base/clock.h"
#include "engine/kernel/state.h"
#include "engine/kernel/uprobes/late_gaps.h"
#include "engine/kernel/uprobes/mapping_events.h"
#include "image/elf/elf_image.h"
#include "machine/elf_abi.h"
#include "target/process/live_space.h"

#include <bpf/bpf.h>
#include <bpf/libbpf.h>
#include <dlfcn.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/auxv.h>
#include <unistd.h>

/* For a loader to finish with a file, and to be held if it is going to be. */
#define SETTLING_TIME (20 * MILLISECOND)

enum { MOST_PENDING = 1 << 16 };

struct pending_file {
    struct mapping_event event; /* its path is on the heap, and its process 0 once that has been held */
    uint64_t time;
};

struct late_files {
    struct process_set_list sets; /* that await probes */
    struct ring_buffer *holds;
    struct mapping_events *events; /* or NULL, if each set is of one process */
    struct {
        VECTOR_OF(struct pending_file);
    } pending;
    struct late_gaps gaps;
    bool owes_search; /* some of the records have been lost */
};

static void keep_event(void *context, const struct mapping_event *event)
{
    struct kernel_engine *engine = context;
    struct late_files *late = engine->late_files;
    size_t size = strlen(event->path) + 1;
    late->owes_search |= late->pending.count == MOST_PENDING;
    if (late->pending.count < MOST_PENDING)
        VECTOR_PUSH(
            &engine->arena, &late->pending,
            (struct pending_file){{event->process, event->inode, memcpy(memory_allocate(size, 1), event->path, size)},
                                  clock_now()});
}

static void take_events(struct kernel_engine *engine)
{
    struct late_files *late = engine->late_files;
    if (late->events && !mapping_events_take(late->events, keep_event, engine))
        late->owes_search = true;
}

static void note_gap(struct kernel_engine *engine, const struct probed_file *file, pid_t id, bool has_probed_loader)
{
    if (file->instructions.count)
        late_gaps_note(&engine->late_files->gaps, file->site_file.name, id,
                       has_probed_loader && !process_set_is_all(file->site_file.set));
}

/* `missed_in` is a process that has been running them without their probes; or 0. */
static void attach_new(struct kernel_engine *engine, const struct probed_files *added, pid_t missed_in,
                       bool has_probed_loader)
{
    const struct warner *warner = &engine->setup.matcher->warner;
    SCOPED(arena_free) struct arena arena = {0};
    struct probed_files with_probes = {0};
    VECTOR_EACH(file, added) {
        engine->setup.sets->has_matched |= !(*file)->site_file.set->root && (*file)->instructions.count;
        if (missed_in && (*file)->instructions.count)
            VECTOR_PUSH(&arena, &with_probes, *file);
    }
    struct error *error = added->count ? uprobes_attach(engine, added, warner) : NULL;
    if (error && error->number != ESRCH)
        warn_user(warner, "left out probes that came after the start: %s", error->message);
    error_free(error);
    VECTOR_EACH(file, &engine->files)
        VECTOR_EACH(late, &with_probes)
            if (*file == *late)
                note_gap(engine, *file, missed_in, has_probed_loader);
    take_events(engine);
    VECTOR_EACH(file, &engine->files) {
        struct uprobed_file *state = (*file)->state;
        if (state && !state->attached_at)
            state->attached_at = clock_now();
    }
}

static void add_modules(struct kernel_engine *engine, const struct process_set *set, struct process *process,
                        bool is_in_time)
{
    SCOPED(arena_free) struct arena arena = {0};
    struct modules modules = {0};
    struct probed_files added = {0};
    const struct module *loader = live_space_loader(process_space(process), process_directory(process));
    bool has_probed_loader = loader && probed_files_find(&engine->files, set, loader->image);
    VECTOR_EACH(module, space_modules(process_space(process)))
        VECTOR_PUSH(&arena, &modules, *module);
    VECTOR_EACH(module, &modules)
        if ((*module)->image && !(*module)->is_vdso && !probed_files_find(&engine->files, set, (*module)->image))
            VECTOR_PUSH(
                &arena, &added,
                probed_files_add(&engine->files, engine->setup.matcher, (struct set_file){set, process, *module}));
    attach_new(engine, &added, is_in_time ? 0 : process_id(process), has_probed_loader);
}

static void look_at_single(struct kernel_engine *engine, const struct process_set *set, bool is_in_time)
{
    VECTOR_EACH(each, &engine->probed_processes) {
        struct probed_process *probed = *each;
        if (probed->set != set || probed_process_has_left(engine, probed))
            continue;
        process_refresh(probed->process);
        add_modules(engine, set, probed->process, is_in_time);
        return;
    }
}

/* False if the process has gone. */
static bool look_at(struct kernel_engine *engine, const struct process_set *set, pid_t id, bool is_in_time)
{
    struct process_sets *sets = engine->setup.sets;
    if (process_set_is_single(set)) {
        look_at_single(engine, set, is_in_time);
        return true;
    }
    SCOPED(descriptor_close) int pidfd = -1;
    SCOPED(descriptor_close) int directory = -1;
    struct process *process = NULL;
    error_free(procfs_open(id, &pidfd, &directory));
    if (!process_sets_have_new_files(sets, set, directory))
        return directory >= 0;
    process_sets_pass_over(sets, id, processes_adopt(sets->processes, id, &process));
    if (!process)
        return false;
    process_sets_note_files(sets, set, process);
    add_modules(engine, set, process, is_in_time);
    processes_close(sets->processes, process);
    return true;
}

static void search_members(struct kernel_engine *engine, bool is_in_time)
{
    VECTOR_EACH(set, &engine->late_files->sets) {
        SCOPED(arena_free) struct arena arena = {0};
        struct ids members = process_set_members(*set, &arena);
        VECTOR_EACH(id, &members)
            look_at(engine, *set, *id, is_in_time);
    }
}

static void add_file_at(struct kernel_engine *engine, const struct process_set *set, const char *path, pid_t missed_in)
{
    SCOPED(arena_free) struct arena arena = {0};
    const struct module *module = process_sets_open_file(engine->setup.sets, path, &arena);
    if (module && !probed_files_find(&engine->files, set, module->image)) {
        struct probed_file *file =
            probed_files_add(&engine->files, engine->setup.matcher, (struct set_file){set, NULL, module});
        attach_new(engine, &(struct probed_files){&file, 1}, missed_in, false);
    }
    if (module)
        elf_image_close(module->image);
}

static void settle(struct kernel_engine *engine, const struct process_set *set, const struct pending_file *pending)
{
    struct process_sets *sets = engine->setup.sets;
    const struct mapping_event *event = &pending->event;
    struct stat status;
    bool is_here = stat(event->path, &status) == 0 && status.st_ino == event->inode;
    const struct probed_file *late = NULL;
    VECTOR_EACH(file, &engine->files)
        if ((*file)->site_file.set == set && (*file)->module.inode == event->inode && (*file)->state &&
            ((struct uprobed_file *)(*file)->state)->attached_at > pending->time)
            late = *file;
    if ((!late && is_here && process_sets_have_seen(sets, set, &status)) ||
        !targets_include(engine, set, event->process))
        return;
    if (late) {
        note_gap(engine, late, event->process, true);
        return;
    }
    look_at(engine, set, event->process, false);
    if (is_here && !process_sets_have_seen(sets, set, &status)) {
        process_sets_note_file(sets, set, &status);
        add_file_at(engine, set, event->path, event->process);
    } else if (!is_here && set->root && !process_sets_have_seen_inode(sets, set, event->inode)) {
        warn_user(&engine->setup.matcher->warner, "missed any probes in %s, which process %d had too briefly",
                  event->path, event->process);
    }
}

static void settle_pending(struct kernel_engine *engine, uint64_t until)
{
    struct late_files *late = engine->late_files;
    size_t done = 0;
    take_events(engine);
    for (; done < late->pending.count && late->pending.items[done].time <= until; done++) {
        const struct pending_file pending = late->pending.items[done];
        VECTOR_EACH(set, &late->sets)
            if (pending.event.process && !process_set_is_single(*set))
                settle(engine, *set, &pending);
        free((char *)pending.event.path);
    }
    late->pending.count -= done;
    if (done)
        memmove(late->pending.items, late->pending.items + done, late->pending.count * sizeof *late->pending.items);
}

static void serve_hold(struct kernel_engine *engine, pid_t id)
{
    struct late_files *late = engine->late_files;
    bool is_in_time = late_gaps_trust_holds(&late->gaps);
    take_events(engine);
    VECTOR_EACH(set, &late->sets)
        if (targets_include(engine, *set, id))
            look_at(engine, *set, id, is_in_time);
    if (!is_in_time)
        return;
    late_gaps_note_hold(&late->gaps, id);
    VECTOR_EACH(pending, &late->pending)
        pending->event.process = pending->event.process == id ? 0 : pending->event.process;
}

void late_files_serve(struct kernel_engine *engine)
{
    if (!engine->late_files || !engine->late_files->holds)
        return;
    struct rt_targets *targets = targets_row(engine);
    ring_buffer__consume(engine->late_files->holds);
    __atomic_store_n(&targets->is_busy, true, __ATOMIC_SEQ_CST);
    for (uint64_t *place = targets->holds; place < targets->holds + RT_HOLDS; place++) {
        uint64_t hold = __atomic_load_n(place, __ATOMIC_ACQUIRE);
        if (__atomic_load_n(&targets->has_skipped, __ATOMIC_ACQUIRE) &&
            __atomic_exchange_n(&targets->has_skipped, false, __ATOMIC_SEQ_CST))
            late_gaps_note_skip(&engine->late_files->gaps);
        if (!hold)
            continue;
        serve_hold(engine, (pid_t)(uint32_t)hold);
        __atomic_compare_exchange_n(place, &hold, 0, false, __ATOMIC_SEQ_CST, __ATOMIC_RELAXED);
    }
    __atomic_store_n(&targets->is_busy, false, __ATOMIC_SEQ_CST);
    __atomic_store_n(&targets->is_away, false, __ATOMIC_SEQ_CST);
}

void late_files_poll(struct kernel_engine *engine)
{
    if (!engine->late_files)
        return;
    late_files_serve(engine);
    settle_pending(engine, clock_now() - SETTLING_TIME);
    late_gaps_tell(&engine->late_files->gaps, false);
}

static bool has_unheard_loads(struct kernel_engine *engine, const struct process_set *set)
{
    struct process *process = processes_find(engine->setup.sets->processes, set->root);
    VECTOR_EACH(module, space_modules(process_space(process)))
        if ((*module)->image && !(*module)->is_vdso && !probed_files_find(&engine->files, set, (*module)->image))
            return true;
    return false;
}

void late_files_review(struct kernel_engine *engine)
{
    struct late_files *late = engine->late_files;
    if (!late)
        return;
    late_files_serve(engine);
    if (!engine->engine.control->running)
        settle_pending(engine, UINT64_MAX);
    if ((late->events && mapping_events_follow_cpus(late->events)) || late->owes_search)
        search_members(engine, false);
    late->owes_search = false;
    VECTOR_EACH(set, &late->sets)
        if (process_set_is_single(*set) && has_unheard_loads(engine, *set))
            look_at_single(engine, *set, false);
    late_gaps_tell(&late->gaps, !engine->engine.control->running);
}

static int ignore(__attribute__((unused)) void *context, __attribute__((unused)) void *bytes,
                  __attribute__((unused)) size_t size)
{
    return 0;
}

struct error *late_files_create(struct kernel_engine *engine)
{
    struct late_files late = {0};
    bool has_many = false;
    VECTOR_EACH(set, &engine->sets) {
        if (!plan_awaits(engine->setup.plan, *set))
            continue;
        VECTOR_PUSH(&engine->arena, &late.sets, *set);
        has_many |= !process_set_is_single(*set);
    }
    if (!late.sets.count)
        return NULL;
    late.gaps.warner = &engine->setup.matcher->warner;
    engine->late_files = arena_copy(&engine->arena, &late, sizeof late);
    if (has_many)
        TRY(mapping_events_open(&engine->late_files->events));
    if (!engine->targets.holds_loaders)
        return NULL;
    engine->late_files->holds = ring_buffer__new(engine->targets.calls_map, ignore, NULL, NULL);
    if (!engine->late_files->holds)
        return error_system(errno, "cannot map a BPF ring buffer");
    engine->engine.calls = ring_buffer__epoll_fd(engine->late_files->holds);
    return NULL;
}

/* Most programs that a selector will choose have the tracer's own loader, or if it is static, the usual one. */
static void add_own_loader(struct kernel_engine *engine, const struct process_set *set)
{
    Dl_info loader;
    if (dladdr((void *)getauxval(AT_BASE), &loader)) {
        add_file_at(engine, set, loader.dli_fname, 0);
    } else {
        add_file_at(engine, set, GLIBC_LOADER_PATH, 0);
        add_file_at(engine, set, MUSL_LOADER_PATH, 0);
    }
}

/* The processes have run since their files were listed. */
struct error *late_files_start(struct kernel_engine *engine)
{
    struct late_files *late = engine->late_files;
    if (!late)
        return NULL;
    VECTOR_EACH(file, &engine->files)
        ((struct uprobed_file *)(*file)->state)->attached_at = 1;
    VECTOR_EACH(set, &late->sets)
        if (!(*set)->root && !process_set_is_all(*set))
            add_own_loader(engine, *set);
    if (late->holds) {
        const struct program_request request = {"rt_on_attendance", BPF_PROG_TYPE_RAW_TRACEPOINT, .is_hidden = true};
        int program = -1;
        TRY(load_program(engine, &request, &program));
        if (bpf_prog_test_run_opts(program, &(struct bpf_test_run_opts){sizeof(struct bpf_test_run_opts)}) != 0)
            return kernel_refusal(errno, "cannot run a BPF program");
    }
    search_members(engine, true);
    take_events(engine);
    VECTOR_EACH(pending, &late->pending)
        pending->time = clock_now();
    return NULL;
}

void late_files_destroy(struct kernel_engine *engine)
{
    struct late_files *late = engine->late_files;
    if (!late)
        return;
    __atomic_store_n(&targets_row(engine)->tracer_task, 0, __ATOMIC_SEQ_CST);
    engine->engine.calls = -1;
    ring_buffer__free(late->holds);
    arena_free(&late->gaps.arena);
    mapping_events_close(late->events);
    VECTOR_EACH(pending, &late->pending)
        free((char *)pending->event.path);
    engine->late_files = NULL;
}

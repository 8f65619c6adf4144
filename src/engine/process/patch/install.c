#include "engine/process/patch/install.h"

#include "base/clock.h"
#include "engine/process/assemble.h"
#include "engine/process/gate.h"
#include "engine/process/identity.h"
#include "engine/process/patch/mappings.h"
#include "engine/process/patch/page_reader.h"
#include "engine/process/patch/parked_contexts.h"
#include "engine/process/patch/patch_writer.h"
#include "engine/process/patch/uninstall.h"
#include "engine/process/storage/shared_memory.h"
#include "target/process/procfs.h"

#include <errno.h>
#include <linux/capability.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

enum { ROOM_FOR_AREAS = 4 << 20, PATCH_ATTEMPTS = 4 };
/* What one stop does at least: each takes a few milliseconds. The second is about what a page costs to patch. */
enum { PAGES_IN_STOP = 400, NANOSECONDS_FOR_PAGE = 8000, POPULATED_IN_STOP = 16 << 20 };
enum { CODE, DATA, OVERLAYS, FILES = OVERLAYS + 2 };

struct new_area {
    struct module_plan *plan;
    uint64_t offset; /* in the file */
    uint64_t start, size, journal_size;
    struct patches patches;
    struct journal_hooks hooks; /* as the journal has them */
    bool rests_on_others;
    struct patch_share done, next;
};

struct installation {
    struct process_engine *engine;
    struct tracee *tracee;
    struct arena *arena;
    int code_file;
    struct mappings mappings;
    uint64_t code_size, private_size; /* 0 if the runtime mapping is there already */
    struct {
        VECTOR_OF(struct new_area);
    } areas;
    struct counterparts counterparts; /* by `original` */
    enum parked_outlook outlook;
    uint64_t populated; /* how much of the buffers */
    size_t pages;       /* that the next stop may patch */
    uint64_t writing;   /* how long the last spent on that */
    bool is_last_stop;
    bool is_blocked; /* by a parked context that may be in a window, and cannot be moved out */
};

static struct error *write_code(const struct installation *job, uint64_t offset, const void *bytes, size_t length)
{
    if (pwrite(job->code_file, bytes, length, (off_t)offset) != (ssize_t)length)
        return error_system(errno, "cannot write the code for process %d", process_id(job->tracee->process));
    return NULL;
}

static struct error *write_journal(const struct installation *job, const struct new_area *area)
{
    const struct layer_parts *below = &job->tracee->patch_plan.parts;
    const struct journal journal = {
        JOURNAL_MAGIC,
        JOURNAL_VERSION,
        area->size,
        area->patches.count,
        tracee_runtime(job->tracee),
        below->count ? below->items->head.journal.rank + 1 : 1,
        area->plan->module->start,
        area->hooks.count,
        area->rests_on_others,
    };
    uint64_t hooks_size = area->hooks.count * sizeof(struct journal_hook);
    TRY(write_code(job, area->offset + sizeof journal, area->hooks.items, hooks_size));
    TRY(write_code(job, area->offset + sizeof journal + hooks_size, area->patches.items,
                   area->patches.count * sizeof(struct patch)));
    return write_code(job, area->offset, &journal, sizeof journal);
}

static struct error *write_runtime_journal(const struct installation *job)
{
    uint64_t data = job->tracee->addresses.data;
    const struct runtime_mapping_journal journal = {
        {JOURNAL_MAGIC, JOURNAL_VERSION, job->code_size + job->private_size, .runtime = tracee_runtime(job->tracee)},
        job->engine->stack_count,
        data,
        job->engine->data_size,
        data ? data + RT_CONTROL + offsetof(struct rt_control, owner) : 0,
    };
    return write_code(job, 0, &journal, sizeof journal);
}

static struct error *create_code_file(struct installation *job)
{
    const struct tracee *tracee = job->tracee;
    if (!tracee->addresses.code) {
        job->code_size = align_up(JOURNAL_ROOM + job->engine->code_size_limit, PAGE_BYTES);
        job->private_size = assemble_private_size(job->engine, tracee->patch_plan.is_go);
    }
    uint64_t end = job->code_size;
    VECTOR_EACH(plan, &tracee->patch_plan.modules) {
        size_t patch_count = 2 * (*plan)->windows.count + (*plan)->semaphores.count;
        struct new_area area = {*plan, end + PAGE_BYTES};
        area.journal_size =
            align_up(sizeof(struct journal) + trampolines_count_hooks(*plan) * sizeof(struct journal_hook) +
                         patch_count * sizeof(struct patch),
                     64);
        area.size = align_up(area.journal_size + trampolines_size(*plan), PAGE_BYTES);
        end = area.offset + area.size;
        if ((*plan)->windows.count)
            VECTOR_PUSH(job->arena, &job->areas, area);
    }
    job->code_file = memfd_create(CODE_FILE_NAME, MFD_CLOEXEC);
    if (job->code_file < 0 || ftruncate(job->code_file, (off_t)end) != 0)
        return error_system(errno, "cannot allocate memory for the code");
    VECTOR_EACH(area, &job->areas)
        TRY(write_journal(job, area));
    if (!job->code_size)
        return NULL;
    struct stat file = {0};
    fstat(job->code_file, &file);
    VECTOR_PUSH(&job->engine->group->arena, &job->engine->group->code_inodes, file.st_ino);
    return write_runtime_journal(job);
}

static struct error *map_area(struct installation *job, struct injector *injector, int file, struct new_area *area)
{
    const struct module *module = area->plan->module;
    uint64_t end = module->end;
    VECTOR_EACH(segment, elf_image_segments(module->image))
        end = larger(end, module->bias + segment->address + segment->memory_size);
    uint64_t room = mappings_find_room(&job->mappings, module->start, end, area->size);
    if (!room)
        return error_new("process %d has no free addresses near %s", process_id(job->tracee->process), module->name);
    TRY(INJECT(injector, mmap, &area->start, room, area->size, PROT_READ | PROT_EXEC, MAP_PRIVATE | MAP_FIXED_NOREPLACE,
               file, area->offset));
    mappings_add(&job->mappings, job->arena, area->start, area->size);
    area->plan->area = area->start + area->journal_size;
    return NULL;
}

static uint64_t size_to_populate(const struct installation *job)
{
    const struct process_engine *engine = job->engine;
    return job->code_size && engine->are_buffers_resident && !job->tracee->is_adopted
               ? engine->tables_offset - engine->buffers_offset - job->populated
               : 0;
}

/* A part of them, so that probes take no page faults there. Where processes are many, that would cost more than it
 * saves. */
static struct error *populate_buffers(struct injector *injector, void *context)
{
    struct installation *job = context;
    uint64_t start = job->tracee->addresses.data + job->engine->buffers_offset + job->populated;
    uint64_t size = smaller(size_to_populate(job), POPULATED_IN_STOP);
    job->populated += size;
    return size ? INJECT(injector, madvise, NULL, start, size, MADV_POPULATE_READ) : NULL;
}

/* The journal counts the private pages as the runtime mapping's, so they are reserved with it. The gate is closed until
 * all the patches are in, and so is that of a child that is born meanwhile. */
static struct error *map_runtime_mapping(struct installation *job, struct injector *injector, const int *files)
{
    const struct process_engine *engine = job->engine;
    struct tracee *tracee = job->tracee;
    struct addresses *addresses = &tracee->addresses;
    uint64_t size = job->code_size + job->private_size;
    TRY(limits_check_mappings(tracee->process, job->mappings.count, job->areas.count + FILES + 3));
    uint64_t room = mappings_find_distant_room(&job->mappings, size + PAGE_BYTES + engine->data_size);
    uint64_t start = 0;
    TRY(INJECT(injector, mmap, &start, room, size, PROT_READ | PROT_EXEC, MAP_PRIVATE, files[CODE], 0));
    tracee->own_size = size;
    *addresses = (struct addresses){
        .code = start + JOURNAL_ROOM, .clock = assemble_find_clock(tracee->process), .is_go = tracee->patch_plan.is_go};
    TRY(INJECT(injector, mmap, &addresses->gate, start + job->code_size, job->private_size, PROT_READ | PROT_WRITE,
               MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED | MAP_NORESERVE, -1, 0));
    TRY(INJECT(injector, madvise, NULL, addresses->gate, PAGE_BYTES, MADV_WIPEONFORK));
    injector_write(injector, addresses->gate, &(uint32_t){RT_GATE_CLOSED}, sizeof(uint32_t));
    injector_write(injector, IN_GATE(tracee, lasting.imposed), &(uint32_t){RT_DETACHED}, sizeof(uint32_t));
    TRY(INJECT(injector, mmap, &addresses->data, room ? room + size + PAGE_BYTES : 0, engine->data_size,
               PROT_READ | PROT_WRITE, MAP_SHARED, files[DATA], 0));
    mappings_add(&job->mappings, job->arena, start, size);
    mappings_add(&job->mappings, job->arena, addresses->data, engine->data_size);
    /* After mlockall(), ours would count against what it may lock. */
    if (limits_has_locked_memory(tracee->process)) {
        TRY(INJECT(injector, munlock, NULL, start, size));
        TRY(INJECT(injector, munlock, NULL, addresses->data, engine->data_size));
    }
    TRY(INJECT(injector, madvise, NULL, addresses->data, engine->data_size, MADV_DONTDUMP));
    error_free(populate_buffers(injector, job));
    for (size_t index = 0; index < engine->overlay_count; index++)
        TRY(INJECT(injector, mmap, NULL, addresses->data + engine->overlays[index].offset, engine->overlays[index].size,
                   PROT_READ | PROT_WRITE, MAP_SHARED | MAP_FIXED, files[OVERLAYS + index], 0));
    return NULL;
}

static struct error *map_memory(struct injector *injector, void *context)
{
    struct installation *job = context;
    const int ours[FILES] = {job->code_file, job->engine->data_file, job->engine->overlays[0].map,
                             job->engine->overlays[1].map};
    int theirs[FILES] = {0};
    size_t count = job->code_size ? OVERLAYS + job->engine->overlay_count : DATA;
    TRY(injector_check_call(injector, "munmap", SYS_munmap));
    if (job->code_size && job->engine->setup.has_alternative && gate_judge_filters(job->tracee->process, injector))
        return error_new("process %d is under a seccomp filter that forbids what its probes would need",
                         process_id(job->tracee->process));
    TRY(injector_pass(injector, ours, count, theirs));
    if (job->tracee->state == TRACEE_UNPATCHED)
        job->tracee->state = TRACEE_INSTALLED;
    struct error *error = mappings_read(process_directory(job->tracee->process), job->arena, &job->mappings);
    if (!error && job->code_size)
        error = map_runtime_mapping(job, injector, theirs);
    VECTOR_EACH(area, &job->areas)
        error = error ? error : map_area(job, injector, theirs[CODE], area);
    for (size_t index = 0; index < count; index++)
        error = error_first(error, INJECT(injector, close, NULL, theirs[index]));
    return error;
}

static int compare_originals(const void *first, const void *second)
{
    uint64_t mine = ((const struct counterpart *)first)->original;
    uint64_t theirs = ((const struct counterpart *)second)->original;
    return (mine > theirs) - (mine < theirs);
}

static struct error *fill_code_file(struct installation *job)
{
    const struct addresses *addresses = &job->tracee->addresses;
    SCOPED(text_free) struct text code = {0};
    if (job->code_size) {
        const struct text *translation = NULL;
        TRY(assemble_for_process(job->engine, addresses, &translation));
        if (JOURNAL_ROOM + translation->length > job->code_size)
            return error_new("the code outgrew its room");
        TRY(write_code(job, JOURNAL_ROOM, translation->bytes, translation->length));
        TRY(write_runtime_journal(job));
    }
    VECTOR_EACH(area, &job->areas) {
        text_truncate(&code, 0);
        struct trampolines made = trampolines_emit(area->plan, addresses->code, job->arena, &code, &job->counterparts);
        VECTOR_EACH(hook, &made.hooks)
            *hook = (struct journal_hook){hook->original + (int32_t)area->journal_size, hook->copy + area->journal_size,
                                          hook->place + area->journal_size, hook->length};
        area->patches = made.patches;
        area->hooks = made.hooks;
        area->rests_on_others = made.rest_on_others;
        if (area->journal_size + code.length > area->size)
            return error_new("the trampolines for %s outgrew their room", area->plan->module->name);
        TRY(write_code(job, area->offset + area->journal_size, code.bytes, code.length));
        TRY(write_journal(job, area));
    }
    if (job->counterparts.count)
        qsort(job->counterparts.items, job->counterparts.count, sizeof(struct counterpart), compare_originals);
    return NULL;
}

static const struct counterpart *find_counterpart(const struct installation *job, uint64_t address)
{
    const struct counterparts *all = &job->counterparts;
    if (!all->count || address < all->items[0].original || address > all->items[all->count - 1].original)
        return NULL;
    return bsearch(&(struct counterpart){address}, all->items, all->count, sizeof *all->items, compare_originals);
}

static bool is_in_window(void *context, uint64_t address)
{
    return find_counterpart(context, address);
}

static void move_out_of_window(void *context, uint64_t *address, bool can_change)
{
    struct installation *job = context;
    *address = can_change ? find_counterpart(job, *address)->copy : *address;
    job->is_blocked |= !can_change;
}

static bool is_still_loaded(const struct injector *injector, const struct new_area *area)
{
    const struct patch *first = area->patches.items;
    return !first || page_reader_finds(&(struct page_reader){injector}, first->address,
                                       area->done.end_patch ? first->patched : first->original, first->length);
}

/* The process has run since it was last looked at, and may have called exec() or dlclose(). */
static struct error *check_unchanged(const struct installation *job, const struct injector *injector)
{
    uint64_t magic = 0;
    bool is_same = injector_read(injector, job->tracee->addresses.code - JOURNAL_ROOM, &magic, sizeof magic) &&
                   magic == JOURNAL_MAGIC;
    VECTOR_EACH(area, &job->areas)
        is_same = is_same && is_still_loaded(injector, area) && patches_still_fit(injector, area->plan, area->next);
    return is_same ? NULL
                   : error_numbered(EAGAIN,
                                    error_new("the code of process %d changed while it was being prepared; try again",
                                              process_id(job->tracee->process)));
}

static struct error *write_patches(struct installation *job, const struct injector *injector, struct new_area *area)
{
    size_t end = area->next.end_patch;
    if (job->is_last_stop && area->plan->semaphores.count) {
        patches_add_semaphores(injector, area->plan, job->arena, &area->patches);
        TRY(write_journal(job, area));
        end = area->patches.count;
    }
    if (end > area->next.first_patch &&
        !patches_write(injector, area->plan, area->patches.items + area->next.first_patch,
                       end - area->next.first_patch))
        return error_system(errno, "cannot patch process %d", process_id(job->tracee->process));
    area->done = area->next;
    return NULL;
}

/* In this order the process is sound after every step, should the tracer be killed there. */
static struct error *patch_process(struct injector *injector, void *context)
{
    struct installation *job = context;
    struct process *process = job->tracee->process;
    const struct resume_point_visitor visitor = {is_in_window, move_out_of_window, job};
    TRY(check_unchanged(job, injector));
    job->is_blocked = false;
    if (job->outlook == PARKED_SEARCHED)
        TRY(parked_contexts_visit(process, injector, &visitor));
    if (job->is_blocked)
        return NULL;
    if (job->counterparts.count)
        TRY(resume_points_visit(process, injector, &visitor));
    if (job->tracee->memory < 0)
        TRY(process_open_memory(process, &job->tracee->memory));
    if (job->is_last_stop && !gate_open(job->engine, job->tracee, injector, job->code_size))
        return error_system(errno, "cannot patch process %d", process_id(process));
    uint64_t start = clock_now();
    VECTOR_EACH(area, &job->areas)
        TRY(write_patches(job, injector, area));
    job->writing = clock_now() - start;
    return job->is_last_stop ? gate_examine(job->engine, job->tracee, injector) : NULL;
}

static void note_areas(const struct installation *job)
{
    VECTOR_EACH(added, &job->areas)
        VECTOR_EACH(area, &job->tracee->areas)
            if (area->module == added->plan->module && added->patches.count)
                *area = (struct trampoline_area){area->module, added->start, added->size, added->patches.items[0],
                                                 added->patches.count};
}

static bool may_lock_anything(const struct process *process)
{
    SCOPED(text_free) struct text status = {0};
    error_free(procfs_read_living(process_directory(process), "status", &status));
    const char *line = strstr(text_string(&status), "\nCapEff:");
    return line && strtoull(line + strlen("\nCapEff:"), NULL, 16) >> CAP_IPC_LOCK & 1;
}

struct error *install_make_room(const struct process_engine *engine, struct tracee *tracee, bool locks_all)
{
    const struct process *process = tracee->process;
    uint64_t private_size = assemble_private_size(engine, tracee->addresses.is_go || tracee->patch_plan.is_go);
    uint64_t size = engine->data_size + engine->code_size_limit + private_size + ROOM_FOR_AREAS;
    TRY(limits_raise(process, &tracee->limits, LIMIT_ADDRESS_SPACE, size));
    TRY(limits_raise(process, &tracee->limits, LIMIT_DATA, private_size));
    return locks_all && !may_lock_anything(process) ? limits_raise(process, &tracee->limits, LIMIT_LOCKED, size) : NULL;
}

static struct error *prepare(struct installation *job, bool is_fresh)
{
    struct tracee *tracee = job->tracee;
    TRY(create_code_file(job));
    struct error *shortage = job->code_size ? install_make_room(job->engine, tracee, false) : NULL;
    if (shortage && !job->engine->setup.is_forced)
        return shortage;
    if (shortage)
        warn_user(&job->engine->setup.warner, "%s", shortage->message);
    error_free(shortage);
    job->outlook = is_fresh || !job->areas.count ? PARKED_NONE : parked_contexts_foresee(tracee->process, false);
    if (job->outlook == PARKED_UNKNOWN)
        return error_new("process %d seems to switch between contexts of its own on a signal, and has too much memory "
                         "to be searched for them",
                         process_id(tracee->process));
    if (job->code_size || job->areas.count)
        TRY(injector_run(tracee->process, map_memory, job));
    while (size_to_populate(job)) {
        uint64_t before = job->populated;
        let_process_run(tracee->process);
        error_free(injector_run(tracee->process, populate_buffers, job));
        if (job->populated == before)
            break;
    }
    return fill_code_file(job);
}

static struct error *patch_share(struct installation *job)
{
    struct tracee *tracee = job->tracee;
    for (unsigned count = 0; count < PATCH_ATTEMPTS; count++) {
        if (count)
            usleep(count * 20000);
        TRY(injector_run(tracee->process, patch_process, job));
        if (!job->is_blocked)
            return NULL;
    }
    return error_new("process %d may have put a context of its own aside where a jump would go",
                     process_id(tracee->process));
}

/* A process that is running when it gets its first probes is stopped again and again, each time briefly. Where a stop
 * itself takes long, as with many threads, it does more. */
static struct error *patch(struct installation *job, bool is_fresh)
{
    job->pages = job->code_size && !is_fresh && !process_is_held(job->tracee->process) ? PAGES_IN_STOP : SIZE_MAX;
    for (;; let_process_run(job->tracee->process)) {
        job->is_last_stop = true;
        VECTOR_EACH(area, &job->areas) {
            area->next = patches_next_share(area->plan, area->done, &job->pages);
            job->is_last_stop &= area->next.end_window == area->plan->windows.count;
        }
        uint64_t start = clock_now();
        TRY(patch_share(job));
        if (job->is_last_stop)
            return NULL;
        job->pages = larger(PAGES_IN_STOP, (clock_now() - start - job->writing) / NANOSECONDS_FOR_PAGE / 2);
    }
}

struct error *install(struct process_engine *engine, struct tracee *tracee, bool is_fresh)
{
    struct installation job = {engine, tracee, &tracee->patch_plan.arena, .code_file = -1};
    shared_memory_make_resident(engine);
    struct error *error = prepare(&job, is_fresh);
    if (!error) {
        const struct addresses *addresses = &tracee->addresses;
        query_clients_add(
            &engine->tracees.query_clients,
            (struct query_client){process_id(tracee->process), addresses->code - JOURNAL_ROOM, addresses->gate});
        error = patch(&job, is_fresh);
    }
    if (!error)
        identity_let_remember(engine, tracee);
    if (tracee->state == TRACEE_NEWBORN)
        tracee->state = TRACEE_INSTALLED;
    note_areas(&job);
    descriptor_close(&job.code_file);
    return error;
}

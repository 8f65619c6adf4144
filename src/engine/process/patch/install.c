/* Carries out a patch plan. The process is stopped twice, briefly: to map our memory, and to patch. Between the two it
 * runs, while the code is written for the addresses that it has got.
 *
 *     the runtime mapping, once:                  | journal | arch/x86_64/jit/support.S and the programs | gate | locks
 * | probe stacks | a trampoline area, near each module:        | journal | trampolines |
 *
 * One file holds all that one move brings. Its parts lie a page apart, so that their mappings never merge. */
#include "engine/process/state.h"

#include "arch/x86_64/code/decode.h"
#include "engine/process/patch/mappings.h"
#include "engine/process/patch/parked_contexts.h"
#include "engine/process/patch/uninstall.h"

#include <errno.h>
#include <linux/capability.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

enum { RUNTIME_MAPPING_JOURNAL_SIZE = 64, ROOM_FOR_AREAS = 4 << 20, PATCH_ATTEMPTS = 4 };
enum { CODE, DATA, GLOBALS, FILES };

struct new_area {
    struct module_plan *plan;
    uint64_t offset; /* in the file */
    uint64_t start, size, journal_size;
    struct patches patches;
};

struct installation {
    struct process_engine *engine;
    struct tracee *tracee;
    struct arena *arena;
    int code_file;
    uint64_t runtime_mapping_size, private_size; /* 0 if the runtime mapping is there already */
    struct {
        VECTOR_OF(struct new_area);
    } areas;
    struct counterparts counterparts; /* by `original` */
    enum parked_outlook outlook;
    bool is_blocked; /* by a parked context that may be in a window, and cannot be moved out */
};

static struct error *write_code(const struct installation *installation, uint64_t offset, const void *bytes,
                                size_t length)
{
    if (pwrite(installation->code_file, bytes, length, (off_t)offset) != (ssize_t)length)
        return error_system(errno, "cannot write the code for process %d", process_id(installation->tracee->process));
    return NULL;
}

static struct error *write_journal(const struct installation *installation, uint64_t offset, uint64_t size,
                                   struct patches patches)
{
    const struct journal journal = {JOURNAL_MAGIC, JOURNAL_VERSION, size, patches.count};
    TRY(write_code(installation, offset + sizeof journal, patches.items, patches.count * sizeof(struct patch)));
    return write_code(installation, offset, &journal, sizeof journal);
}

static struct error *create_code_file(struct installation *installation)
{
    const struct tracee *tracee = installation->tracee;
    if (!tracee->addresses.code) {
        installation->runtime_mapping_size =
            align_up(RUNTIME_MAPPING_JOURNAL_SIZE + installation->engine->code_size_limit, PAGE_BYTES);
        installation->private_size = assemble_private_size(installation->engine, tracee->patch_plan.is_go);
    }
    uint64_t end = installation->runtime_mapping_size;
    VECTOR_EACH(plan, &tracee->patch_plan.modules) {
        size_t patch_count = 2 * (*plan)->windows.count + (*plan)->semaphores.count;
        struct new_area area = {*plan, end + PAGE_BYTES};
        area.journal_size = align_up(sizeof(struct journal) + patch_count * sizeof(struct patch), 64);
        area.size = align_up(area.journal_size + trampolines_size(*plan), PAGE_BYTES);
        end = area.offset + area.size;
        if ((*plan)->windows.count)
            VECTOR_PUSH(installation->arena, &installation->areas, area);
    }
    installation->code_file = memfd_create(CODE_FILE_NAME, MFD_CLOEXEC);
    if (installation->code_file < 0 || ftruncate(installation->code_file, (off_t)end) != 0)
        return error_system(errno, "cannot allocate memory for the code");
    VECTOR_EACH(area, &installation->areas)
        TRY(write_journal(installation, area->offset, area->size, area->patches));
    if (!installation->runtime_mapping_size)
        return NULL;
    struct stat file = {0};
    fstat(installation->code_file, &file);
    VECTOR_PUSH(&installation->engine->arena, &installation->engine->runtime_mappings, file.st_ino);
    const struct runtime_mapping_journal journal = {
        {JOURNAL_MAGIC, JOURNAL_VERSION, installation->runtime_mapping_size + installation->private_size},
        installation->engine->stack_count};
    return write_code(installation, 0, &journal, sizeof journal);
}

static bool has_locked_memory(const struct process *process)
{
    SCOPED(text_free) struct text status = {0};
    error_free(procfs_read_living(process_directory(process), "status", &status));
    return procfs_number(&status, "\nVmLck:");
}

static struct error *map_area(struct installation *installation, struct injector *injector, int file,
                              struct new_area *area)
{
    const struct module *module = area->plan->module;
    struct mappings mappings;
    uint64_t end = module->end;
    VECTOR_EACH(segment, elf_image_segments(module->image))
        end = larger(end, module->bias + segment->address + segment->memory_size);
    TRY(mappings_read(process_directory(installation->tracee->process), installation->arena, &mappings));
    uint64_t room = mappings_find_room(&mappings, module->start, end, area->size);
    if (!room)
        return error_new("process %d has no free addresses near %s", process_id(installation->tracee->process),
                         module->name);
    TRY(INJECT(injector, mmap, &area->start, room, area->size, PROT_READ | PROT_EXEC, MAP_PRIVATE | MAP_FIXED_NOREPLACE,
               file, area->offset));
    area->plan->area = area->start + area->journal_size;
    return NULL;
}

/* The journal counts the private pages as the runtime mapping's, so they are reserved with it. The gate is closed until
 * the code is there. */
static struct error *map_runtime_mapping(struct installation *installation, struct injector *injector, const int *files)
{
    const struct process_engine *engine = installation->engine;
    struct tracee *tracee = installation->tracee;
    struct addresses *addresses = &tracee->addresses;
    struct mappings mappings;
    uint64_t size = installation->runtime_mapping_size + installation->private_size;
    TRY(mappings_read(process_directory(tracee->process), installation->arena, &mappings));
    TRY(limits_check_mappings(tracee->process, mappings.count, installation->areas.count + FILES + 2));
    uint64_t room = mappings_find_distant_room(&mappings, size + PAGE_BYTES + engine->data_size);
    uint64_t start = 0;
    TRY(INJECT(injector, mmap, &start, room, size, PROT_READ | PROT_EXEC, MAP_PRIVATE, files[CODE], 0));
    tracee->own_size = size;
    *addresses = (struct addresses){.code = start + RUNTIME_MAPPING_JOURNAL_SIZE,
                                    .clock = find_clock(tracee->process),
                                    .is_go = tracee->patch_plan.is_go};
    TRY(INJECT(injector, mmap, &addresses->gate, start + installation->runtime_mapping_size, installation->private_size,
               PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED | MAP_NORESERVE, -1, 0));
    TRY(INJECT(injector, madvise, NULL, addresses->gate, PAGE_BYTES, MADV_WIPEONFORK));
    injector_write(injector, addresses->gate, &(uint32_t){RT_GATE_CLOSED}, sizeof(uint32_t));
    TRY(INJECT(injector, mmap, &addresses->data, room ? room + size + PAGE_BYTES : 0, engine->data_size,
               PROT_READ | PROT_WRITE, MAP_SHARED, files[DATA], 0));
    /* After mlockall(), ours would count against what it may lock. */
    if (has_locked_memory(tracee->process)) {
        TRY(INJECT(injector, munlock, NULL, start, size));
        TRY(INJECT(injector, munlock, NULL, addresses->data, engine->data_size));
    }
    TRY(INJECT(injector, madvise, NULL, addresses->data, engine->data_size, MADV_DONTDUMP));
    if (engine->are_buffers_resident)
        error_free(INJECT(injector, madvise, NULL, addresses->data + engine->buffers_offset,
                          engine->tables_offset - engine->buffers_offset, MADV_POPULATE_READ));
    if (engine->globals_map >= 0)
        TRY(INJECT(injector, mmap, NULL, addresses->data, engine->globals_size, PROT_READ | PROT_WRITE,
                   MAP_SHARED | MAP_FIXED, files[GLOBALS], 0));
    return NULL;
}

static struct error *map_memory(struct injector *injector, void *context)
{
    struct installation *installation = context;
    const int ours[FILES] = {installation->code_file, installation->engine->data_file,
                             installation->engine->globals_map};
    int theirs[FILES] = {0};
    size_t count = !installation->runtime_mapping_size ? DATA : installation->engine->globals_map < 0 ? GLOBALS : FILES;
    TRY(injector_check_call(injector, "munmap", SYS_munmap));
    if (installation->runtime_mapping_size && installation->engine->setup.has_alternative &&
        gate_judge_filters(installation->tracee->process, injector))
        return error_new("process %d is under a seccomp filter that forbids what its probes would need",
                         process_id(installation->tracee->process));
    TRY(injector_pass(injector, ours, count, theirs));
    installation->tracee->is_installed = true;
    struct error *error =
        installation->runtime_mapping_size ? map_runtime_mapping(installation, injector, theirs) : NULL;
    VECTOR_EACH(area, &installation->areas)
        error = error ? error : map_area(installation, injector, theirs[CODE], area);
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

static struct error *fill_code_file(struct installation *installation)
{
    const struct addresses *addresses = &installation->tracee->addresses;
    SCOPED(text_free) struct text code = {0};
    if (installation->runtime_mapping_size) {
        TRY(assemble_program(installation->engine, false, addresses, &code));
        if (RUNTIME_MAPPING_JOURNAL_SIZE + code.length > installation->runtime_mapping_size)
            return error_new("the code outgrew its room");
        TRY(write_code(installation, RUNTIME_MAPPING_JOURNAL_SIZE, code.bytes, code.length));
    }
    VECTOR_EACH(area, &installation->areas) {
        text_truncate(&code, 0);
        trampolines_emit(area->plan, addresses->code + (support_fire - support_start), installation->arena, &code,
                         &installation->counterparts, &area->patches);
        if (area->journal_size + code.length > area->size)
            return error_new("the trampolines for %s outgrew their room", area->plan->module->name);
        TRY(write_code(installation, area->offset + area->journal_size, code.bytes, code.length));
    }
    if (installation->counterparts.count)
        qsort(installation->counterparts.items, installation->counterparts.count, sizeof(struct counterpart),
              compare_originals);
    return NULL;
}

/* A marker's semaphore counts the tracers that want it. Several markers may share one. */
static void add_semaphores(struct installation *installation, const struct injector *injector, struct new_area *area)
{
    const struct module *module = area->plan->module;
    struct table seen = {0};
    VECTOR_EACH(offset, &area->plan->semaphores) {
        VECTOR_EACH(segment, elf_image_segments(module->image)) {
            struct patch patch = {module->bias + segment->address + (*offset - segment->offset), sizeof(uint16_t)};
            uint16_t count = 0;
            if (!segment->writable || *offset - segment->offset >= segment->file_size ||
                !injector_read(injector, patch.address, &count, sizeof count))
                continue;
            memcpy(patch.original, &count, sizeof count);
            memcpy(patch.patched, &(uint16_t){count + 1}, sizeof count);
            void **slot = table_slot(&seen, installation->arena, &patch.address, sizeof patch.address);
            if (!*slot)
                VECTOR_PUSH(installation->arena, &area->patches, patch);
            *slot = installation;
        }
    }
}

static const struct counterpart *find_counterpart(const struct installation *installation, uint64_t address)
{
    const struct counterparts *all = &installation->counterparts;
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
    struct installation *installation = context;
    *address = can_change ? find_counterpart(installation, *address)->copy : *address;
    installation->is_blocked |= !can_change;
}

/* The process has run since it was last looked at, and may have called exec() or dlclose(). */
static struct error *check_unchanged(const struct installation *installation, const struct injector *injector)
{
    uint64_t magic = 0;
    bool is_same = injector_read(injector, installation->tracee->addresses.code - RUNTIME_MAPPING_JOURNAL_SIZE, &magic,
                                 sizeof magic) &&
                   magic == JOURNAL_MAGIC;
    VECTOR_EACH(area, &installation->areas) {
        const struct module_plan *plan = area->plan;
        const struct code_map *map = &plan->map;
        SCOPED(memory_release) uint8_t *live = memory_allocate(map->end - map->start, 1);
        VECTOR_EACH(segment, elf_image_segments(plan->module->image))
            if (segment->executable)
                injector_read(injector, plan->module->bias + segment->address, live + (segment->address - map->start),
                              segment->file_size);
        VECTOR_EACH(window, &plan->windows)
            is_same &= !memcmp(live + (window->start - map->start), map->bytes + (window->start - map->start),
                               window->reach - window->start);
    }
    return is_same ? NULL
                   : error_numbered(EAGAIN,
                                    error_new("the code of process %d changed while it was being prepared; try again",
                                              process_id(installation->tracee->process)));
}

/* Reads a page of the module's code, unless it has a breakpoint that the file lacks. That may be another tool's uprobe,
 * and were it written back just after that tool took it away, it would kill the process. */
static bool read_plain_code(const struct injector *injector, const struct module_plan *plan, uint64_t start,
                            uint8_t page[PAGE_BYTES])
{
    uint64_t offset = start - plan->module->bias - plan->map.start;
    uint64_t size = plan->map.end - plan->map.start;
    if (offset >= size || size - offset < PAGE_BYTES || !injector_read(injector, start, page, PAGE_BYTES))
        return false;
    for (const uint8_t *at = page; (at = memchr(at, X86_INT3, page + PAGE_BYTES - at)); at++)
        if (plan->map.bytes[offset + (at - page)] != X86_INT3)
            return false;
    return true;
}

static bool lies_in_page(const struct patch *patch, uint64_t start)
{
    return patch->address - start <= (uint64_t)PAGE_BYTES - patch->length;
}

/* A call for each patch would be most of the pause, so those that follow one another in a page go in with one. */
static bool write_patches(const struct injector *injector, const struct new_area *area)
{
    const struct patch *end = area->patches.items + area->patches.count;
    for (const struct patch *next = area->patches.items; next < end;) {
        uint8_t page[PAGE_BYTES];
        uint64_t start = next->address & -(uint64_t)PAGE_BYTES;
        bool is_together = lies_in_page(next, start) && read_plain_code(injector, area->plan, start, page);
        do {
            if (is_together)
                memcpy(page + (next->address - start), next->patched, next->length);
            else if (!injector_write(injector, next->address, next->patched, next->length))
                return false;
        } while (++next < end && lies_in_page(next, start));
        if (is_together && !injector_write(injector, start, page, PAGE_BYTES))
            return false;
    }
    return true;
}

/* In this order the process is sound after every step, should the tracer be killed there. */
static struct error *patch_process(struct injector *injector, void *context)
{
    struct installation *installation = context;
    struct process *process = installation->tracee->process;
    const struct resume_point_visitor visitor = {is_in_window, move_out_of_window, installation};
    TRY(check_unchanged(installation, injector));
    installation->is_blocked = false;
    if (installation->outlook == PARKED_SEARCHED)
        TRY(parked_contexts_visit(process, injector, &visitor));
    if (installation->is_blocked)
        return NULL;
    if (installation->counterparts.count)
        TRY(resume_points_visit(process, injector, &visitor));
    VECTOR_EACH(area, &installation->areas) {
        add_semaphores(installation, injector, area);
        TRY(write_journal(installation, area->offset, area->size, area->patches));
    }
    if (installation->tracee->memory < 0)
        TRY(process_open_memory(process, &installation->tracee->memory));
    bool is_written = gate_open(installation->engine, installation->tracee, injector);
    VECTOR_EACH(area, &installation->areas)
        is_written = is_written && (!area->patches.count || write_patches(injector, area));
    if (!is_written)
        return error_system(errno, "cannot patch process %d", process_id(process));
    return gate_examine(installation->engine, installation->tracee, injector);
}

static void note_areas(const struct installation *installation)
{
    VECTOR_EACH(added, &installation->areas)
        VECTOR_EACH(area, &installation->tracee->areas)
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

static struct error *prepare(struct installation *installation, bool is_fresh)
{
    struct tracee *tracee = installation->tracee;
    TRY(create_code_file(installation));
    struct error *shortage =
        installation->runtime_mapping_size ? install_make_room(installation->engine, tracee, false) : NULL;
    if (shortage && !installation->engine->setup.is_forced)
        return shortage;
    if (shortage)
        warn_user(&installation->engine->setup.warner, "%s", shortage->message);
    error_free(shortage);
    installation->outlook =
        is_fresh || !installation->areas.count ? PARKED_NONE : parked_contexts_foresee(tracee->process, false);
    if (installation->outlook == PARKED_UNKNOWN)
        return error_new("process %d seems to switch between contexts of its own on a signal, and has too much memory "
                         "to be searched for them",
                         process_id(tracee->process));
    if (installation->runtime_mapping_size || installation->areas.count)
        TRY(injector_run(tracee->process, map_memory, installation));
    return fill_code_file(installation);
}

static struct error *patch(struct installation *installation)
{
    struct tracee *tracee = installation->tracee;
    for (unsigned count = 0; count < PATCH_ATTEMPTS; count++) {
        if (count)
            usleep(count * 20000);
        TRY(injector_run(tracee->process, patch_process, installation));
        if (!installation->is_blocked)
            return NULL;
    }
    return error_new("process %d may have put a context of its own aside where a jump would go",
                     process_id(tracee->process));
}

struct error *install(struct process_engine *engine, struct tracee *tracee, bool is_fresh)
{
    struct installation installation = {engine, tracee, &tracee->patch_plan.arena, .code_file = -1};
    struct error *error = prepare(&installation, is_fresh);
    if (!error) {
        const struct addresses *addresses = &tracee->addresses;
        askers_add(&engine->askers, (struct asker){process_id(tracee->process),
                                                   addresses->code - RUNTIME_MAPPING_JOURNAL_SIZE, addresses->gate});
        error = patch(&installation);
    }
    note_areas(&installation);
    descriptor_close(&installation.code_file);
    return error;
}

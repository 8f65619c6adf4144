/* Carries out a draft. The process is stopped twice, briefly: to map our memory, and to patch. Between the two it runs,
 * while the code is written for the addresses that it has got.
 *
 *     the hall, once:                  | journal | support.S and the programs | gate | locks | probe stacks |
 *     a wing, near each module:        | journal | trampolines |
 *
 * One file holds all that one move brings. Its parts lie a page apart, so that their mappings never merge. */
#include "engine/process/state.h"

#include "engine/process/eviction.h"
#include "engine/process/mappings.h"
#include "engine/process/parked.h"
#include "image/x86.h"

#include <errno.h>
#include <linux/capability.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

enum { HALL_JOURNAL_SIZE = 64, ROOM_FOR_WINGS = 4 << 20, PATCH_ATTEMPTS = 4 };
enum { CODE, DATA, GLOBALS, FILES };

struct new_wing {
    struct module_plan *plan;
    uint64_t offset; /* in the file */
    uint64_t start, size, journal_size;
    struct patches patches;
};

struct move {
    struct process_engine *engine;
    struct residence *residence;
    struct arena *arena;
    int code_file;
    uint64_t hall_size, private_size; /* 0 if the hall is there already */
    struct {
        VECTOR_OF(struct new_wing);
    } wings;
    struct counterparts counterparts; /* by `original` */
    enum parked_outlook outlook;
    bool is_blocked; /* by a parked context that may be in a window, and cannot be moved out */
};

static struct error *write_code(const struct move *move, uint64_t offset, const void *bytes, size_t length)
{
    if (pwrite(move->code_file, bytes, length, (off_t)offset) != (ssize_t)length)
        return error_system(errno, "cannot write the code for process %d", process_id(move->residence->process));
    return NULL;
}

static struct error *write_journal(const struct move *move, uint64_t offset, uint64_t size, struct patches patches)
{
    const struct journal journal = {JOURNAL_MAGIC, JOURNAL_VERSION, size, patches.count};
    TRY(write_code(move, offset + sizeof journal, patches.items, patches.count * sizeof(struct patch)));
    return write_code(move, offset, &journal, sizeof journal);
}

static struct error *create_code_file(struct move *move)
{
    const struct residence *residence = move->residence;
    if (!residence->setting.code) {
        move->hall_size = align_up(HALL_JOURNAL_SIZE + move->engine->code_size_limit, PAGE_BYTES);
        move->private_size = assemble_private_size(move->engine, residence->draft.is_go);
    }
    uint64_t end = move->hall_size;
    VECTOR_EACH(plan, &residence->draft.modules) {
        size_t patch_count = 2 * (*plan)->windows.count + (*plan)->semaphores.count;
        struct new_wing wing = {*plan, end + PAGE_BYTES};
        wing.journal_size = align_up(sizeof(struct journal) + patch_count * sizeof(struct patch), 64);
        wing.size = align_up(wing.journal_size + trampolines_size(*plan), PAGE_BYTES);
        end = wing.offset + wing.size;
        if ((*plan)->windows.count)
            VECTOR_PUSH(move->arena, &move->wings, wing);
    }
    move->code_file = memfd_create(CODE_FILE_NAME, MFD_CLOEXEC);
    if (move->code_file < 0 || ftruncate(move->code_file, (off_t)end) != 0)
        return error_system(errno, "cannot allocate memory for the code");
    VECTOR_EACH(wing, &move->wings)
        TRY(write_journal(move, wing->offset, wing->size, wing->patches));
    if (!move->hall_size)
        return NULL;
    struct stat file = {0};
    fstat(move->code_file, &file);
    VECTOR_PUSH(&move->engine->arena, &move->engine->halls, file.st_ino);
    const struct hall_journal journal = {{JOURNAL_MAGIC, JOURNAL_VERSION, move->hall_size + move->private_size},
                                         move->engine->stack_count};
    return write_code(move, 0, &journal, sizeof journal);
}

static bool has_locked_memory(const struct process *process)
{
    SCOPED(text_free) struct text status = {0};
    error_free(procfs_read_living(process_directory(process), "status", &status));
    return procfs_number(&status, "\nVmLck:");
}

static struct error *map_wing(struct move *move, struct injector *injector, int file, struct new_wing *wing)
{
    const struct module *module = wing->plan->module;
    struct mappings mappings;
    uint64_t end = module->end;
    VECTOR_EACH(segment, elf_image_segments(module->image))
        end = larger(end, module->bias + segment->address + segment->memory_size);
    TRY(mappings_read(process_directory(move->residence->process), move->arena, &mappings));
    uint64_t room = mappings_find_room(&mappings, module->start, end, wing->size);
    if (!room)
        return error_new("process %d has no free addresses near %s", process_id(move->residence->process),
                         module->name);
    TRY(INJECT(injector, mmap, &wing->start, room, wing->size, PROT_READ | PROT_EXEC, MAP_PRIVATE | MAP_FIXED_NOREPLACE,
               file, wing->offset));
    wing->plan->area = wing->start + wing->journal_size;
    return NULL;
}

/* The journal counts the private pages as the hall's, so they are reserved with it. The gate is closed until the code
 * is there. */
static struct error *map_hall(struct move *move, struct injector *injector, const int *files)
{
    const struct process_engine *engine = move->engine;
    struct residence *residence = move->residence;
    struct setting *setting = &residence->setting;
    struct mappings mappings;
    uint64_t size = move->hall_size + move->private_size;
    TRY(mappings_read(process_directory(residence->process), move->arena, &mappings));
    TRY(limits_check_mappings(residence->process, mappings.count, move->wings.count + FILES + 2));
    uint64_t room = mappings_find_distant_room(&mappings, size + PAGE_BYTES + engine->data_size);
    uint64_t start = 0;
    TRY(INJECT(injector, mmap, &start, room, size, PROT_READ | PROT_EXEC, MAP_PRIVATE, files[CODE], 0));
    residence->own_size = size;
    *setting = (struct setting){
        .code = start + HALL_JOURNAL_SIZE, .clock = find_clock(residence->process), .is_go = residence->draft.is_go};
    TRY(INJECT(injector, mmap, &setting->gate, start + move->hall_size, move->private_size, PROT_READ | PROT_WRITE,
               MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED | MAP_NORESERVE, -1, 0));
    TRY(INJECT(injector, madvise, NULL, setting->gate, PAGE_BYTES, MADV_WIPEONFORK));
    injector_write(injector, setting->gate, &(uint32_t){RT_GATE_CLOSED}, sizeof(uint32_t));
    TRY(INJECT(injector, mmap, &setting->data, room ? room + size + PAGE_BYTES : 0, engine->data_size,
               PROT_READ | PROT_WRITE, MAP_SHARED, files[DATA], 0));
    /* After mlockall(), ours would count against what it may lock. */
    if (has_locked_memory(residence->process)) {
        TRY(INJECT(injector, munlock, NULL, start, size));
        TRY(INJECT(injector, munlock, NULL, setting->data, engine->data_size));
    }
    TRY(INJECT(injector, madvise, NULL, setting->data, engine->data_size, MADV_DONTDUMP));
    if (engine->are_buffers_resident)
        error_free(INJECT(injector, madvise, NULL, setting->data + engine->buffers_offset,
                          engine->tables_offset - engine->buffers_offset, MADV_POPULATE_READ));
    if (engine->globals_map >= 0)
        TRY(INJECT(injector, mmap, NULL, setting->data, engine->globals_size, PROT_READ | PROT_WRITE,
                   MAP_SHARED | MAP_FIXED, files[GLOBALS], 0));
    return NULL;
}

static struct error *map_memory(struct injector *injector, void *context)
{
    struct move *move = context;
    const int ours[FILES] = {move->code_file, move->engine->data_file, move->engine->globals_map};
    int theirs[FILES] = {0};
    size_t count = !move->hall_size ? DATA : move->engine->globals_map < 0 ? GLOBALS : FILES;
    TRY(injector_check_call(injector, "munmap", SYS_munmap));
    if (move->hall_size && move->engine->setup.has_alternative &&
        gate_judge_filters(move->residence->process, injector))
        return error_new("process %d is under a seccomp filter that forbids what its probes would need",
                         process_id(move->residence->process));
    TRY(injector_pass(injector, ours, count, theirs));
    move->residence->has_moved_in = true;
    struct error *error = move->hall_size ? map_hall(move, injector, theirs) : NULL;
    VECTOR_EACH(wing, &move->wings)
        error = error ? error : map_wing(move, injector, theirs[CODE], wing);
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

static struct error *fill_code_file(struct move *move)
{
    const struct setting *setting = &move->residence->setting;
    SCOPED(text_free) struct text code = {0};
    if (move->hall_size) {
        TRY(assemble_program(move->engine, false, setting, &code));
        if (HALL_JOURNAL_SIZE + code.length > move->hall_size)
            return error_new("the code outgrew its room");
        TRY(write_code(move, HALL_JOURNAL_SIZE, code.bytes, code.length));
    }
    VECTOR_EACH(wing, &move->wings) {
        text_truncate(&code, 0);
        trampolines_emit(wing->plan, setting->code + (support_fire - support_start), move->arena, &code,
                         &move->counterparts, &wing->patches);
        if (wing->journal_size + code.length > wing->size)
            return error_new("the trampolines for %s outgrew their room", wing->plan->module->name);
        TRY(write_code(move, wing->offset + wing->journal_size, code.bytes, code.length));
    }
    if (move->counterparts.count)
        qsort(move->counterparts.items, move->counterparts.count, sizeof(struct counterpart), compare_originals);
    return NULL;
}

/* A marker's semaphore counts the tracers that want it. Several markers may share one. */
static void add_semaphores(struct move *move, const struct injector *injector, struct new_wing *wing)
{
    const struct module *module = wing->plan->module;
    struct table seen = {0};
    VECTOR_EACH(offset, &wing->plan->semaphores) {
        VECTOR_EACH(segment, elf_image_segments(module->image)) {
            struct patch patch = {module->bias + segment->address + (*offset - segment->offset), sizeof(uint16_t)};
            uint16_t count = 0;
            if (!segment->writable || *offset - segment->offset >= segment->file_size ||
                !injector_read(injector, patch.address, &count, sizeof count))
                continue;
            memcpy(patch.original, &count, sizeof count);
            memcpy(patch.patched, &(uint16_t){count + 1}, sizeof count);
            void **slot = table_slot(&seen, move->arena, &patch.address, sizeof patch.address);
            if (!*slot)
                VECTOR_PUSH(move->arena, &wing->patches, patch);
            *slot = move;
        }
    }
}

static const struct counterpart *find_counterpart(const struct move *move, uint64_t address)
{
    const struct counterparts *all = &move->counterparts;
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
    struct move *move = context;
    *address = can_change ? find_counterpart(move, *address)->copy : *address;
    move->is_blocked |= !can_change;
}

/* The process has run since it was last looked at, and may have called exec() or dlclose(). */
static struct error *check_unchanged(const struct move *move, const struct injector *injector)
{
    uint64_t magic = 0;
    bool is_same = injector_read(injector, move->residence->setting.code - HALL_JOURNAL_SIZE, &magic, sizeof magic) &&
                   magic == JOURNAL_MAGIC;
    VECTOR_EACH(wing, &move->wings) {
        const struct module_plan *plan = wing->plan;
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
                                              process_id(move->residence->process)));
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
static bool write_patches(const struct injector *injector, const struct new_wing *wing)
{
    const struct patch *end = wing->patches.items + wing->patches.count;
    for (const struct patch *next = wing->patches.items; next < end;) {
        uint8_t page[PAGE_BYTES];
        uint64_t start = next->address & -(uint64_t)PAGE_BYTES;
        bool is_together = lies_in_page(next, start) && read_plain_code(injector, wing->plan, start, page);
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
    struct move *move = context;
    struct process *process = move->residence->process;
    const struct resumption_visitor visitor = {is_in_window, move_out_of_window, move};
    TRY(check_unchanged(move, injector));
    move->is_blocked = false;
    if (move->outlook == PARKED_SEARCHED)
        TRY(parked_contexts_visit(process, injector, &visitor));
    if (move->is_blocked)
        return NULL;
    if (move->counterparts.count)
        TRY(resumptions_visit(process, injector, &visitor));
    VECTOR_EACH(wing, &move->wings) {
        add_semaphores(move, injector, wing);
        TRY(write_journal(move, wing->offset, wing->size, wing->patches));
    }
    if (move->residence->memory < 0)
        TRY(process_open_memory(process, &move->residence->memory));
    bool is_written = gate_open(move->engine, move->residence, injector);
    VECTOR_EACH(wing, &move->wings)
        is_written = is_written && (!wing->patches.count || write_patches(injector, wing));
    if (!is_written)
        return error_system(errno, "cannot patch process %d", process_id(process));
    return gate_examine(move->engine, move->residence, injector);
}

static void note_wings(const struct move *move)
{
    VECTOR_EACH(added, &move->wings)
        VECTOR_EACH(wing, &move->residence->wings)
            if (wing->module == added->plan->module && added->patches.count)
                *wing = (struct wing){wing->module, added->start, added->size, added->patches.items[0],
                                      added->patches.count};
}

static bool may_lock_anything(const struct process *process)
{
    SCOPED(text_free) struct text status = {0};
    error_free(procfs_read_living(process_directory(process), "status", &status));
    const char *line = strstr(text_string(&status), "\nCapEff:");
    return line && strtoull(line + strlen("\nCapEff:"), NULL, 16) >> CAP_IPC_LOCK & 1;
}

struct error *move_make_room(const struct process_engine *engine, struct residence *residence, bool locks_all)
{
    const struct process *process = residence->process;
    uint64_t private_size = assemble_private_size(engine, residence->setting.is_go || residence->draft.is_go);
    uint64_t size = engine->data_size + engine->code_size_limit + private_size + ROOM_FOR_WINGS;
    TRY(limits_raise(process, &residence->limits, LIMIT_ADDRESS_SPACE, size));
    TRY(limits_raise(process, &residence->limits, LIMIT_DATA, private_size));
    return locks_all && !may_lock_anything(process) ? limits_raise(process, &residence->limits, LIMIT_LOCKED, size)
                                                    : NULL;
}

static struct error *prepare(struct move *move, bool is_fresh)
{
    struct residence *residence = move->residence;
    TRY(create_code_file(move));
    struct error *shortage = move->hall_size ? move_make_room(move->engine, residence, false) : NULL;
    if (shortage && !move->engine->setup.is_forced)
        return shortage;
    if (shortage)
        warn_user(&move->engine->setup.warner, "%s", shortage->message);
    error_free(shortage);
    move->outlook = is_fresh || !move->wings.count ? PARKED_NONE : parked_contexts_foresee(residence->process, false);
    if (move->outlook == PARKED_UNKNOWN)
        return error_new("process %d seems to switch between contexts of its own on a signal, and has too much memory "
                         "to be searched for them",
                         process_id(residence->process));
    if (move->hall_size || move->wings.count)
        TRY(injector_run(residence->process, map_memory, move));
    return fill_code_file(move);
}

static struct error *patch(struct move *move)
{
    struct residence *residence = move->residence;
    for (unsigned count = 0; count < PATCH_ATTEMPTS; count++) {
        if (count)
            usleep(count * 20000);
        TRY(injector_run(residence->process, patch_process, move));
        if (!move->is_blocked)
            return NULL;
    }
    return error_new("process %d may have put a context of its own aside where a jump would go",
                     process_id(residence->process));
}

struct error *move_in(struct process_engine *engine, struct residence *residence, bool is_fresh)
{
    struct move move = {engine, residence, &residence->draft.arena, .code_file = -1};
    struct error *error = prepare(&move, is_fresh);
    if (!error) {
        const struct setting *setting = &residence->setting;
        askers_add(&engine->askers,
                   (struct asker){process_id(residence->process), setting->code - HALL_JOURNAL_SIZE, setting->gate});
        error = patch(&move);
    }
    note_wings(&move);
    descriptor_close(&move.code_file);
    return error;
}

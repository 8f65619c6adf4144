/* Moving into a process. It is stopped twice, briefly: to map our memory, and to patch. Between the two it runs, while
 * the code is written for the addresses that it has got.
 *
 *     the code file:   | journal | support.S and the program | module 1's trampolines | module 2's | ...
 *     in the process:  | journal | support.S and the program | gate | stacks |    and each module's near that module */
#include "engine/process/state.h"

#include "engine/process/eviction.h"
#include "engine/process/mappings.h"
#include "engine/process/resumption.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

enum { GLIBC_THREAD_OFFSET = 0x2d0 };
enum { DATA, CODE, GLOBALS, FILES };

struct move {
    struct process_engine *engine;
    struct residence *residence;
    struct arena arena;
    int code_file;
    uint64_t journal_size, code_size, private_size;
    uint64_t start; /* of the journal, in the process */
    struct setting setting;
    struct counterparts counterparts;
    struct patches patches;
};

static struct error *write_code(const struct move *move, uint64_t offset, const void *bytes, size_t length)
{
    if (pwrite(move->code_file, bytes, length, (off_t)offset) != (ssize_t)length)
        return error_system(errno, "cannot write the code for process %d", move->setting.process);
    return NULL;
}

static struct error *write_journal(const struct move *move)
{
    const struct journal journal = {JOURNAL_MAGIC, JOURNAL_VERSION,
                                    move->journal_size + move->code_size + move->private_size, move->patches.count};
    TRY(write_code(move, sizeof journal, move->patches.items, move->patches.count * sizeof(struct patch)));
    return write_code(move, 0, &journal, sizeof journal);
}

static struct error *create_code_file(struct move *move)
{
    const struct layout *layout = &move->engine->engine.layout;
    uint64_t patch_count = move->residence->markers.count;
    uint64_t areas_size = 0;
    VECTOR_EACH(plan, &move->residence->modules) {
        (*plan)->area_size = align_up(trampolines_size(*plan), PAGE_BYTES);
        areas_size += (*plan)->area_size;
        patch_count += 2 * (*plan)->windows.count;
    }
    move->journal_size = align_up(sizeof(struct journal) + patch_count * sizeof(struct patch), PAGE_BYTES);
    move->code_size = align_up(move->engine->code_size_limit, PAGE_BYTES);
    move->private_size =
        PAGE_BYTES + (move->residence->needs_own_stacks ? layout->lane_count * layout->levels << OWN_STACK_SHIFT : 0);
    move->code_file = memfd_create(CODE_FILE_NAME, MFD_CLOEXEC);
    if (move->code_file < 0 ||
        ftruncate(move->code_file, (off_t)(move->journal_size + move->code_size + areas_size)) != 0)
        return error_system(errno, "cannot allocate memory for the code");
    return write_journal(move);
}

static struct error *map_areas(struct move *move, struct injector *injector, int file)
{
    uint64_t offset = move->journal_size + move->code_size;
    VECTOR_EACH(each, &move->residence->modules) {
        struct module_plan *plan = *each;
        struct mappings mappings;
        uint64_t end = plan->module->end;
        VECTOR_EACH(segment, elf_image_segments(plan->module->image))
            end = larger(end, plan->module->bias + segment->address + segment->memory_size);
        TRY(mappings_read(move->residence->process, &move->arena, &mappings));
        uint64_t room = mappings_find_room(&mappings, plan->module->start, end, plan->area_size);
        if (!room)
            return error_new("process %d has no free addresses near %s", move->setting.process, plan->module->name);
        TRY(INJECT(injector, mmap, &plan->area, room, plan->area_size, PROT_READ | PROT_EXEC,
                   MAP_PRIVATE | MAP_FIXED_NOREPLACE, file, offset));
        offset += plan->area_size;
    }
    return NULL;
}

static struct error *map_files(struct move *move, struct injector *injector, const int *files)
{
    const struct process_engine *engine = move->engine;
    struct setting *setting = &move->setting;
    uint64_t public_size = move->journal_size + move->code_size;
    TRY(INJECT(injector, mmap, &move->start, 0, public_size + move->private_size, PROT_READ | PROT_EXEC, MAP_PRIVATE,
               files[CODE], 0));
    setting->code = move->start + move->journal_size;
    TRY(INJECT(injector, mmap, &setting->gate, move->start + public_size, move->private_size, PROT_READ | PROT_WRITE,
               MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1, 0));
    TRY(INJECT(injector, madvise, NULL, setting->gate, PAGE_BYTES, MADV_WIPEONFORK));
    setting->stacks = move->residence->needs_own_stacks ? setting->gate + PAGE_BYTES : 0;
    TRY(INJECT(injector, mmap, &setting->data, 0, engine->data_size, PROT_READ | PROT_WRITE, MAP_SHARED, files[DATA],
               0));
    TRY(INJECT(injector, madvise, NULL, setting->data, engine->data_size, MADV_DONTDUMP));
    if (engine->globals_map >= 0)
        TRY(INJECT(injector, mmap, NULL, setting->data, engine->globals_size, PROT_READ | PROT_WRITE,
                   MAP_SHARED | MAP_FIXED, files[GLOBALS], 0));
    return map_areas(move, injector, files[CODE]);
}

/* glibc keeps each thread's id in its control block. That is believed only if it holds for every thread. */
static uint64_t find_thread_offset(const struct injector *injector)
{
    VECTOR_EACH(thread, injector_threads(injector)) {
        struct user_regs_struct registers = {0};
        pid_t id = 0;
        error_free(freeze_get_registers(thread->id, &registers));
        if (!injector_read(injector, registers.fs_base + GLIBC_THREAD_OFFSET, &id, sizeof id) || id != thread->id)
            return 0;
    }
    return GLIBC_THREAD_OFFSET;
}

static struct error *map_memory(struct move *move)
{
    SCOPED(injector_close) struct injector *injector = NULL;
    TRY(injector_open(move->residence->process, &injector));
    move->setting.thread_offset = find_thread_offset(injector);
    const int ours[FILES] = {move->engine->data_file, move->code_file, move->engine->globals_map};
    int theirs[FILES] = {0};
    size_t count = move->engine->globals_map >= 0 ? FILES : GLOBALS;
    TRY(injector_pass(injector, ours, count, theirs));
    move->residence->has_moved_in = true;
    struct error *error = map_files(move, injector, theirs);
    for (size_t index = 0; index < count; index++)
        error = error_first(error, INJECT(injector, close, NULL, theirs[index]));
    return error;
}

static struct error *fill_code_file(struct move *move)
{
    SCOPED(text_free) struct text code = {0};
    TRY(assemble_program(move->engine, false, &move->setting, &code, &(size_t){0}));
    TRY(write_code(move, move->journal_size, code.bytes, code.length));
    uint64_t offset = move->journal_size + move->code_size;
    VECTOR_EACH(plan, &move->residence->modules) {
        text_truncate(&code, 0);
        trampolines_emit(*plan, move->setting.code + (support_fire - support_start), &move->arena, &code,
                         &move->counterparts, &move->patches);
        if (code.length > (*plan)->area_size)
            return error_new("the trampolines for %s outgrew their room", (*plan)->module->name);
        TRY(write_code(move, offset, code.bytes, code.length));
        offset += (*plan)->area_size;
    }
    return NULL;
}

/* A marker's semaphore counts the tracers that want it. Several markers may share one. */
static void add_semaphores(struct move *move, const struct injector *injector)
{
    struct table seen = {0};
    VECTOR_EACH(marker, &move->residence->markers) {
        const struct module *module = marker->site->file->module;
        uint64_t offset = marker->site->semaphore_offset;
        VECTOR_EACH(segment, elf_image_segments(module->image)) {
            struct patch patch = {module->bias + segment->address + (offset - segment->offset), sizeof(uint16_t)};
            uint16_t count = 0;
            if (!segment->writable || offset - segment->offset >= segment->file_size ||
                !injector_read(injector, patch.address, &count, sizeof count))
                continue;
            memcpy(patch.original, &count, sizeof count);
            memcpy(patch.patched, &(uint16_t){count + 1}, sizeof count);
            void **slot = table_slot(&seen, &move->arena, &patch.address, sizeof patch.address);
            if (!*slot)
                VECTOR_PUSH(&move->arena, &move->patches, patch);
            *slot = move;
        }
    }
}

static void move_out_of_windows(void *context, uint64_t *address)
{
    VECTOR_EACH(counterpart, (const struct counterparts *)context)
        if (counterpart->is_covered && counterpart->original == *address)
            *address = counterpart->copy;
}

/* The process has run since it was last looked at, and may have called exec() or dlclose(). */
static struct error *check_unchanged(const struct move *move, const struct injector *injector)
{
    uint64_t magic = 0;
    bool is_same = injector_read(injector, move->start, &magic, sizeof magic) && magic == JOURNAL_MAGIC;
    VECTOR_EACH(plan, &move->residence->modules) {
        const struct code_map *map = &(*plan)->map;
        SCOPED(memory_release) uint8_t *live = memory_allocate(map->end - map->start, 1);
        VECTOR_EACH(segment, elf_image_segments((*plan)->module->image))
            if (segment->executable)
                injector_read(injector, (*plan)->module->bias + segment->address,
                              live + (segment->address - map->start), segment->file_size);
        VECTOR_EACH(window, &(*plan)->windows)
            is_same &= !memcmp(live + (window->start - map->start), map->bytes + (window->start - map->start),
                               window->reach - window->start);
    }
    return is_same ? NULL
                   : error_new("the code of process %d changed while it was being prepared; try again",
                               move->setting.process);
}

/* In this order the process is sound after every step, should the tracer be killed there. */
static struct error *patch_process(struct move *move)
{
    SCOPED(injector_close) struct injector *injector = NULL;
    TRY(injector_open(move->residence->process, &injector));
    TRY(check_unchanged(move, injector));
    add_semaphores(move, injector);
    TRY(write_journal(move));
    TRY(resumptions_visit(move->residence->process, injector, move_out_of_windows, &move->counterparts));
    bool is_written =
        injector_write(injector, move->setting.gate, &(struct gate){.is_open = true}, sizeof(struct gate));
    VECTOR_EACH(patch, &move->patches)
        is_written = is_written && injector_write(injector, patch->address, patch->patched, patch->length);
    return is_written ? NULL : error_system(errno, "cannot patch process %d", move->setting.process);
}

struct error *residence_move_in(struct process_engine *engine, struct residence *residence)
{
    struct move move = {engine, residence, .code_file = -1,
                        .setting = {process_id(residence->process), .clock = find_clock(residence->process)}};
    struct error *error = create_code_file(&move);
    if (!error)
        error = map_memory(&move);
    if (!error)
        error = fill_code_file(&move);
    if (!error)
        error = patch_process(&move);
    descriptor_close(&move.code_file);
    arena_free(&move.arena);
    return error;
}

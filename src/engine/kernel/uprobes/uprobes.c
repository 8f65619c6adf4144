/* Probes in processes, as the kernel's uprobes.
 *
 * A uprobe belongs to a file. For a set of one process, the kernel puts its breakpoint only there. For any other set it
 * puts one in every process that has the file, now or later, and the probe passes over those that are not in the set.
 */
#include "arch/uprobe.h"
#include "base/clock.h"
#include "engine/kernel/uprobes/process_uprobes.h"
#include "engine/kernel/uprobes/uprobe_links.h"
#include "image/code/loader_calls.h"
#include "image/elf/elf_image.h"
#include "probe/remapping.h"

#include <fcntl.h>
#include <signal.h>
#include <string.h>
#include <sys/mman.h>

enum { MANY_SITES = 100 };

struct error *uprobes_load(struct kernel_engine *engine)
{
    struct enabled_probes probes = {0};
    VECTOR_EACH(enabled, &engine->setup.probes)
        if (enabled_is_in_process(*enabled))
            VECTOR_PUSH(&engine->arena, &probes, *enabled);
    return uprobe_links_load(engine, plan_service(engine->setup.plan, &probes, &engine->arena));
}

static void add_loader_calls(struct kernel_engine *engine, struct probed_file *file, struct uprobed_file *state)
{
    const struct process_set *set = file->site_file.set;
    struct compilation *compilation = engine->setup.plan->compilation;
    if (process_set_is_all(set) || !module_is_loader(&file->module) || !plan_awaits(engine->setup.plan, set))
        return;
    const struct rt_site row = {.role = RT_ROLE_LOADER, .filter = plan_filter(set)};
    struct loader_calls calls = loader_calls_find(file->module.image, &file->arena);
    VECTOR_EACH(call, &calls) {
        struct instruction_site site = {
            &file->site_file,
            segment_file_offset(elf_image_segment_at(file->module.image, call->address), call->address), call->address,
            .code_length = call->length};
        memcpy(site.code, call->code, sizeof site.code);
        if (!uprobe_obstacle(site.code, site.code_length))
            VECTOR_PUSH(&file->arena, &state->instructions,
                        (struct probed_instruction){
                            arena_copy(&file->arena, &site, sizeof site),
                            .first = storage_share(&compilation->storage, compilation->arena, &row, sizeof row)});
    }
}

static struct uprobed_file *prepare(struct kernel_engine *engine, struct probed_file *file, struct refusals *refusals)
{
    if (file->state)
        return file->state;
    struct uprobed_file *state = file->state = ARENA_NEW(&file->arena, struct uprobed_file);
    VECTOR_EACH(instruction, &file->instructions) {
        const struct instruction_site *site = instruction->site;
        const char *obstacle =
            site_is_restartable(site) ? REFUSAL_RESTARTABLE : uprobe_obstacle(site->code, site->code_length);
        if (obstacle)
            refusals_add_instruction(refusals, instruction, obstacle);
        else
            VECTOR_PUSH(&file->arena, &state->instructions, *instruction);
    }
    add_loader_calls(engine, file, state);
    return state;
}

/* Containers of one image have its files through different mounts, and a second set of uprobes would fire twice. Files
 * in two snapshots look the same too, but a new mapping of one does not show the other's breakpoints. */
static bool has_probed_twin(const struct kernel_engine *engine, const struct probed_file *file)
{
    bool may_have = false;
    VECTOR_EACH(other, &engine->files) {
        const struct uprobed_file *state = (*other)->state;
        may_have |= state && state->links.count && (*other)->site_file.set == file->site_file.set &&
                    elf_image_may_be_same((*other)->module.image, file->module.image);
    }
    const struct instruction_site *site = ((const struct uprobed_file *)file->state)->instructions.items->site;
    uint64_t within = site->file_offset % PAGE_BYTES;
    uint8_t *page = !may_have ? MAP_FAILED
                              : mmap(NULL, PAGE_BYTES, PROT_READ, MAP_PRIVATE, elf_image_descriptor(file->module.image),
                                     (off_t)(site->file_offset - within));
    bool has_it = page != MAP_FAILED && page[within] != site->code[0];
    if (page != MAP_FAILED)
        munmap(page, PAGE_BYTES);
    return has_it;
}

/* The kernel would put the breakpoints at the same offsets of whatever is written over the file. A lease makes a writer
 * wait until they are gone. Nobody is to get a signal for it. */
static bool take_lease(const struct probed_file *file)
{
    int descriptor = elf_image_descriptor(file->module.image);
    bool has_it = fcntl(descriptor, F_SETSIG, SIGURG) == 0 && fcntl(descriptor, F_SETLEASE, F_RDLCK) == 0;
    fcntl(descriptor, F_SETOWN, 0);
    return has_it;
}

static bool *find_contested(const struct probed_file *file, const struct patched_processes *patched,
                            struct arena *arena)
{
    const struct probed_instructions *all = &((const struct uprobed_file *)file->state)->instructions;
    bool *is_contested = ARENA_ARRAY(arena, bool, all->count);
    VECTOR_EACH(each, patched) {
        SCOPED(arena_free) struct arena temporary = {0};
        const struct module *module = module_of_file(each->process, file);
        struct hooks hooks =
            module ? journal_find_hooks(each->process, &each->parts, module, &temporary) : (struct hooks){0};
        for (size_t index = 0; hooks.count && index < all->count; index++)
            is_contested[index] |= site_is_covered(each->process, module, &hooks, all->items[index].site);
    }
    return is_contested;
}

static struct error *attach_everywhere(struct kernel_engine *engine, struct probed_file *file,
                                       const struct patched_processes *patched, struct refusals *refusals)
{
    SCOPED(arena_free) struct arena arena = {0};
    struct uprobed_file *state = file->state;
    if (has_probed_twin(engine, file))
        return NULL;
    const bool *is_contested = find_contested(file, patched, &arena);
    struct uprobe_spots spots = {file->site_file.path, file->site_file.name};
    state->contested.count = 0;
    VECTOR_EACH(instruction, &state->instructions) {
        const struct instruction_site *site = instruction->site;
        if (is_contested[instruction - state->instructions.items])
            VECTOR_PUSH(&file->arena, &state->contested, *instruction);
        else
            VECTOR_PUSH(
                &arena, &spots,
                (struct uprobe_spot){site->file_offset, site->semaphore_offset, instruction->first, 0, instruction});
    }
    state->has_lease = take_lease(file);
    return uprobe_links_attach_everywhere(engine, &spots, &file->arena, &state->links, refusals);
}

/* Returns whether the process is new to the file. */
static bool serve_contested(struct kernel_engine *engine, struct probed_file *file, pid_t id,
                            const struct patched_processes *patched, struct refusals *refusals)
{
    struct uprobed_file *state = file->state;
    struct process_sets *sets = engine->setup.sets;
    SCOPED(descriptor_close) int directory = procfs_open_thread(id);
    const uint64_t key[] = {id, procfs_start_time(directory)};
    struct process *process = NULL;
    if (table_find(&state->served, key, sizeof key))
        return false;
    process_sets_pass_over(sets, id, processes_adopt(sets->processes, id, &process));
    if (process && !module_of_file(process, file))
        processes_close(sets->processes, process);
    else if (process)
        *table_slot(&state->served, &file->arena, key, sizeof key) = state;
    if (!table_find(&state->served, key, sizeof key))
        return false;
    error_free(process_uprobes_attach(engine, probed_processes_find(engine, process), file, &state->contested,
                                      patched_processes_find(patched, id), refusals));
    return true;
}

static bool serve_members(struct kernel_engine *engine, struct probed_file *file,
                          const struct patched_processes *patched, struct refusals *refusals)
{
    SCOPED(arena_free) struct arena arena = {0};
    bool has_new = false;
    struct ids members = process_set_members(file->site_file.set, &arena);
    VECTOR_EACH(id, &members)
        has_new |= serve_contested(engine, file, *id, patched, refusals);
    return has_new;
}

static struct error *attach_file(struct kernel_engine *engine, struct probed_file *file,
                                 const struct patched_processes *patched, struct refusals *refusals)
{
    const struct process_set *set = file->site_file.set;
    struct uprobed_file *state = file->state;
    fstat(elf_image_descriptor(file->module.image), &state->status);
    TRY(code_copies_guard(engine, file));
    VECTOR_EACH(probed, &engine->probed_processes)
        if ((*probed)->set == set)
            return process_uprobes_attach(engine, *probed, file, &state->instructions,
                                          patched_processes_find(patched, set->root), refusals);
    TRY(attach_everywhere(engine, file, patched, refusals));
    if (!process_set_is_all(set) && !file->module.is_program && state->instructions.count >= MANY_SITES)
        warn_user(&engine->setup.matcher->warner, "the uprobes in %s also slow any other process that has that file",
                  file->site_file.name);
    if (!state->contested.count)
        return NULL;
    serve_members(engine, file, patched, refusals);
    warn_user(
        &engine->setup.matcher->warner,
        "another fathom has patched %s where this one has probes, so new processes get those only within a second",
        file->site_file.name);
    return NULL;
}

struct error *uprobes_attach(struct kernel_engine *engine, const struct probed_files *files,
                             const struct warner *warner)
{
    SCOPED(arena_free) struct arena arena = {0};
    struct refusals refusals = {.arena = &arena};
    struct probed_files wanted = {0};
    struct probed_files empty = {0};
    VECTOR_EACH(file, files) {
        if (prepare(engine, *file, &refusals)->instructions.count)
            VECTOR_PUSH(&arena, &wanted, *file);
        else if (!process_set_is_single((*file)->site_file.set))
            VECTOR_PUSH(&arena, &empty, *file);
    }
    VECTOR_EACH(file, &empty)
        probed_files_remove(&engine->files, *file);
    VECTOR_EACH(file, &wanted)
        TRY(layout_publish(&engine->engine.layout, engine->setup.plan, engine->engine.memory,
                           &((struct uprobed_file *)(*file)->state)->instructions));
    SCOPED(patched_processes_release) struct patched_processes patched = patched_processes_take(engine, &wanted);
    VECTOR_EACH(file, &wanted)
        TRY(attach_file(engine, *file, &patched, &refusals));
    refusals_report(&refusals, warner);
    return NULL;
}

/* Sets that share a file share its descriptor, so all of their links go before the lease does. */
void uprobes_serve(struct kernel_engine *engine)
{
    uprobe_links_serve(engine);
    VECTOR_EACH(file, &engine->files) {
        struct uprobed_file *state = (*file)->state;
        int descriptor = elf_image_descriptor((*file)->module.image);
        if (!state || !state->has_lease || fcntl(descriptor, F_GETLEASE) == F_RDLCK)
            continue;
        VECTOR_EACH(same, &engine->files) {
            struct uprobed_file *its = (*same)->state;
            if ((*same)->module.image != (*file)->module.image || !its || !its->has_lease)
                continue;
            links_close(&its->links);
            its->has_lease = false;
            its->is_withdrawn = true;
        }
        fcntl(descriptor, F_SETLEASE, F_UNLCK);
    }
}

static void remove_file(struct kernel_engine *engine, struct probed_file *file)
{
    struct uprobed_file *state = file->state;
    if (state && state->contested.count)
        return;
    if (state)
        links_close(&state->links);
    if (state && state->has_lease)
        fcntl(elf_image_descriptor(file->module.image), F_SETLEASE, F_UNLCK);
    if (state && state->guard)
        state->guard->size = 0;
    probed_files_remove(&engine->files, file);
}

/* What has been written over is a new file, and is matched when a process maps it. */
static void review_withdrawn(struct kernel_engine *engine, struct probed_file *file)
{
    struct uprobed_file *state = file->state;
    struct stat now = {0};
    fstat(elf_image_descriptor(file->module.image), &now);
    if (now.st_size != state->status.st_size || nanoseconds_of(now.st_mtim) != nanoseconds_of(state->status.st_mtim)) {
        remove_file(engine, file);
    } else if (take_lease(file)) {
        state->is_withdrawn = false;
        error_free(uprobes_attach(engine, &(struct probed_files){&file, 1}, &engine->setup.matcher->warner));
        warn_user(&engine->setup.matcher->warner, "the probes in %s were off while it was open for writing",
                  file->site_file.name);
    }
}

static void review_contested(struct kernel_engine *engine, struct probed_file *file)
{
    SCOPED(arena_free) struct arena arena = {0};
    const struct probed_files one = {&file, 1};
    SCOPED(patched_processes_release) struct patched_processes patched = patched_processes_take(engine, &one);
    if (serve_members(engine, file, &patched, &(struct refusals){.arena = &arena}))
        warn_user(&engine->setup.matcher->warner, "missed what fired in %s before a new process got its probes",
                  file->site_file.name);
}

void uprobes_review(struct kernel_engine *engine)
{
    SCOPED(arena_free) struct arena arena = {0};
    for (size_t index = engine->files.count; index-- > 0;) {
        struct probed_file *file = engine->files.items[index];
        const struct uprobed_file *state = file->state;
        if (state && state->is_withdrawn)
            review_withdrawn(engine, file);
        else if (state && state->contested.count)
            review_contested(engine, file);
    }
    struct probed_files dead = probed_files_find_dead(&engine->files, &arena);
    VECTOR_EACH(file, &dead)
        if (!process_set_is_single((*file)->site_file.set))
            remove_file(engine, *file);
}

static void give_up(struct kernel_engine *engine, struct descriptors *links)
{
    VECTOR_EACH(link, links)
        VECTOR_PUSH(&engine->arena, &engine->links, *link);
    links->count = 0;
}

void uprobes_give_up_links(struct kernel_engine *engine)
{
    VECTOR_EACH(file, &engine->files)
        if ((*file)->state)
            give_up(engine, &((struct uprobed_file *)(*file)->state)->links);
    VECTOR_EACH(probed, &engine->probed_processes)
        give_up(engine, &(*probed)->links);
}

void uprobes_forget_files(struct kernel_engine *engine)
{
    VECTOR_EACH(file, &engine->files)
        if ((*file)->state && ((struct uprobed_file *)(*file)->state)->has_lease)
            fcntl(elf_image_descriptor((*file)->module.image), F_SETLEASE, F_UNLCK);
    probed_files_free(&engine->files);
    engine->files = (struct probed_files){0};
}

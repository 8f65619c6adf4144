#include "engine/kernel/uprobes/patched_processes.h"

#include "base/clock.h"
#include "engine/patched/locks.h"
#include "image/elf/elf_image.h"

#include <fcntl.h>
#include <string.h>

const struct module *module_of_file(struct process *process, const struct probed_file *file)
{
    const struct modules *modules = space_modules(process_space(process));
    VECTOR_EACH(module, modules)
        if ((*module)->image == file->module.image)
            return *module;
    VECTOR_EACH(module, modules)
        if ((*module)->image && elf_image_may_be_same((*module)->image, file->module.image))
            return *module;
    return NULL;
}

static struct ids ids_to_search(const struct probed_files *files, struct arena *arena)
{
    struct ids ids = {0};
    VECTOR_EACH(file, files) {
        const struct process_set *set = (*file)->site_file.set;
        if (!process_set_is_single(set)) {
            error_free(procfs_check_ids() ?: procfs_list(AT_FDCWD, "/proc", arena, &ids));
            break;
        }
        if (!ids.count || ids.items[ids.count - 1] != set->root)
            VECTOR_PUSH(arena, &ids, set->root);
    }
    return ids;
}

static bool is_patched(pid_t id)
{
    SCOPED(descriptor_close) int directory = procfs_open_thread(id);
    SCOPED(text_free) struct text maps = {0};
    error_free(procfs_read_living(directory, "maps", &maps));
    return strstr(text_string(&maps), CODE_MAPPING_NAME);
}

/* False if another run is at work in it. */
static bool add_process(struct patched_processes *all, pid_t id)
{
    struct patched_process patched = {0};
    struct regions regions = {0};
    if (patched_processes_find(all, id) || !is_patched(id))
        return true;
    error_free(processes_adopt(all->engine->setup.sets->processes, id, &patched.process));
    if (!patched.process)
        return true;
    patched.lock = try_lock_process(patched.process);
    error_free(regions_read(process_directory(patched.process), false, &all->arena, &regions)
                   ?: journal_read_parts(patched.process, &regions, &all->arena, &patched.parts));
    VECTOR_PUSH(&all->arena, all, patched);
    return patched.lock >= 0;
}

void patched_processes_release(struct patched_processes *all)
{
    VECTOR_EACH(patched, all) {
        descriptor_close(&patched->lock);
        processes_close(all->engine->setup.sets->processes, patched->process);
    }
    VECTOR_EACH(file, all->files)
        end_file_turn((*file)->module.image, TURN_OF_UPROBES);
    arena_free(&all->arena);
    *all = (struct patched_processes){all->engine, all->files};
}

/* A run that patches keeps what locks it has while it waits for more, so this one keeps none. */
struct patched_processes patched_processes_take(const struct kernel_engine *engine, const struct probed_files *files)
{
    struct patched_processes all = {engine, files};
    bool is_patient = true;
    for (uint64_t start = clock_now();; is_patient = nap_for_lock(start)) {
        bool has_all = true;
        VECTOR_EACH(file, files)
            has_all &= try_file_turn((*file)->module.image, TURN_OF_UPROBES);
        struct ids ids = has_all || !is_patient ? ids_to_search(files, &all.arena) : (struct ids){0};
        VECTOR_EACH(id, &ids)
            has_all &= add_process(&all, *id);
        if (has_all || !is_patient)
            return all;
        patched_processes_release(&all);
    }
}

const struct patched_process *patched_processes_find(const struct patched_processes *all, pid_t id)
{
    VECTOR_EACH(patched, all)
        if (process_id(patched->process) == id)
            return patched;
    return NULL;
}

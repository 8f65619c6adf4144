/* All that can be decided before a process is touched. */
#include "engine/process/state.h"

#include "engine/process/eviction.h"
#include "image/elf_symbols.h"
#include "target/inject.h"
#include "target/procfs.h"

#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>

static bool shares_namespace(const struct process *process, const char *name, struct arena *arena)
{
    struct stat ours;
    struct stat theirs;
    return stat(arena_format(arena, "/proc/self/ns/%s", name), &ours) != 0 ||
           (fstatat(process_directory(process), arena_format(arena, "ns/%s", name), &theirs, 0) == 0 &&
            ours.st_ino == theirs.st_ino);
}

static struct error *check_process(struct process *process, struct arena *arena)
{
    pid_t id = process_id(process);
    SCOPED(text_free) struct text status = {0};
    TRY(procfs_read(process_directory(process), "status", &status));
    if (!process_is_held(process) && !strstr(text_string(&status), "\nTracerPid:\t0\n"))
        return error_new("process %d is already under a debugger", id);
    if (!injector_is_safe(process))
        return error_new("process %d is under a seccomp filter or has a shadow stack, and the set-up might kill it",
                         id);
    if (!shares_namespace(process, "pid", arena) || !shares_namespace(process, "time", arena))
        return error_new("process %d is in another PID or time namespace", id);
    if (!find_clock(process))
        return error_new("process %d has no vDSO to read the time from", id);
    return NULL;
}

static struct error *residence_for(struct process_engine *engine, pid_t id, struct residence **out)
{
    VECTOR_EACH(residence, &engine->residences)
        if (process_id((*residence)->process) == id)
            *out = *residence;
    if (*out)
        return NULL;
    *out = ARENA_NEW(&engine->arena, struct residence);
    **out = (struct residence){.process = processes_find(engine->setup.processes, id), .lock = -1};
    VECTOR_PUSH(&engine->arena, &engine->residences, *out);
    TRY(check_process((*out)->process, &engine->arena));
    TRY(eviction_lock((*out)->process, &(*out)->lock));
    return evict((*out)->process);
}

/* A debugger's breakpoint or a uprobe may be in the code. Nothing near one is moved. */
static struct error *exclude_changes(struct process *process, struct module_plan *plan)
{
    struct code_map *map = &plan->map;
    VECTOR_EACH(segment, elf_image_segments(plan->module->image)) {
        if (!segment->executable)
            continue;
        SCOPED(memory_release) uint8_t *live = memory_resize(NULL, segment->file_size, 1);
        TRY(space_read(process_space(process), plan->module->bias + segment->address, live, segment->file_size));
        for (uint64_t offset = 0, start = segment->address - map->start; offset < segment->file_size; offset++)
            if (live[offset] != map->bytes[start + offset])
                map->marks[start + offset] |= CODE_TAKEN | CODE_PENDING;
    }
    return NULL;
}

static struct error *plan_for(struct process_engine *engine, struct residence *residence, const struct module *module,
                              struct module_plan **out)
{
    VECTOR_EACH(plan, &residence->modules)
        if ((*plan)->module == module)
            *out = *plan;
    if (*out)
        return NULL;
    *out = ARENA_NEW(&engine->arena, struct module_plan);
    (*out)->module = module;
    VECTOR_PUSH(&engine->arena, &residence->modules, *out);
    TRY(error_prefix(code_map_create(module->image, &engine->arena, &(*out)->map), "cannot patch %s", module->name));
    /* A goroutine that has been preempted will go on at an address that only Go's runtime knows of. */
    if ((*out)->map.is_go && !process_is_held(residence->process))
        return error_new("%s is a Go program that is already running", module->name);
    residence->needs_own_stacks |= (*out)->map.is_go;
    return exclude_changes(residence->process, *out);
}

/* See SITE_PRCTL. */
static struct error *watch_for_filters(struct process_engine *engine, struct residence *residence)
{
    static const char *const names[] = {"prctl", "syscall"};
    static const uint32_t sites[] = {SITE_PRCTL, SITE_SYSCALL};
    VECTOR_EACH(module, space_modules(process_space(residence->process))) {
        for (size_t index = 0; index < COUNT_OF(names) && (*module)->image; index++) {
            const struct elf_symbol *symbol = elf_symbol_named((*module)->image, names[index]);
            struct module_plan *plan = NULL;
            if (!symbol || symbol->kind != ELF_SYMBOL_FUNCTION)
                continue;
            TRY(plan_for(engine, residence, *module, &plan));
            if (!module_plan_add(plan, &engine->arena, symbol->address, sites[index]))
                return error_new("cannot watch %s() for a seccomp filter, which a probe's system calls might run into",
                                 names[index]);
        }
    }
    return NULL;
}

/* Leaves in `instructions` those that it could not place. */
static struct error *place_sites(struct process_engine *engine, struct probed_instructions *instructions,
                                 bool uses_islands)
{
    struct probed_instructions left = {0};
    VECTOR_EACH(instruction, instructions) {
        const struct instruction_site *site = instruction->site;
        struct residence *residence = NULL;
        struct module_plan *plan = NULL;
        TRY(residence_for(engine, site->file->process, &residence));
        TRY(plan_for(engine, residence, site->file->module, &plan));
        plan->uses_islands = uses_islands;
        if (!module_plan_add(plan, &engine->arena, site->address, instruction->first))
            VECTOR_PUSH(&engine->arena, &left, *instruction);
        else if (site->semaphore_offset)
            VECTOR_PUSH(&engine->arena, &residence->markers, *instruction);
    }
    *instructions = left;
    return NULL;
}

struct error *survey_processes(struct process_engine *engine)
{
    struct probed_instructions instructions = {0};
    TRY(plan_instructions(engine->setup.plan, &engine->setup.probes, &instructions));
    engine->site_count = instructions.count;
    TRY(place_sites(engine, &instructions, false));
    TRY(place_sites(engine, &instructions, true));
    engine->refused_count = instructions.count;
    VECTOR_EACH(instruction, &instructions)
        refusals_add(&engine->refusals, instruction->probe, "no jump can safely be put there");

    bool makes_system_calls = false;
    TRY(assemble_survey(engine, &makes_system_calls));
    VECTOR_EACH(residence, &engine->residences)
        if (makes_system_calls)
            TRY(watch_for_filters(engine, *residence));
    return NULL;
}

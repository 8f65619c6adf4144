#include "engine/process/preflight.h"

#include "engine/process/assemble.h"
#include "engine/process/patch/uninstall.h"
#include "engine/process/patch/watches.h"
#include "engine/process/users.h"
#include "engine/site_chains.h"
#include "image/code/system_calls.h"
#include "target/process/processes.h"
#include "target/process/procfs.h"
#include "target/ptrace/inject.h"

#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

/* The thread that is asked may end first. */
static bool shares_namespace(const struct process *process, const char *name, struct arena *arena)
{
    enum { MOST_ATTEMPTS = 100 };
    struct stat ours;
    struct stat theirs;
    if (stat(arena_format(arena, "/proc/self/ns/%s", name), &ours) != 0)
        return true;
    for (unsigned attempt = 0; attempt < MOST_ATTEMPTS; attempt++) {
        SCOPED(procfs_release_living) struct living living = procfs_find_living(process_directory(process));
        if (fstatat(living.directory, arena_format(arena, "ns/%s", name), &theirs, 0) == 0)
            return ours.st_ino == theirs.st_ino;
    }
    return false;
}

struct error *preflight_check(struct process *process)
{
    pid_t id = process_id(process);
    SCOPED(arena_free) struct arena arena = {0};
    SCOPED(text_free) struct text status = {0};
    TRY(procfs_read_living(process_directory(process), "status", &status));
    if (!process_is_held(process) && !strstr(text_string(&status), "\nTracerPid:\t0\n"))
        return error_new("process %d is already under a debugger", id);
    TRY(procfs_check_ids());
    TRY(injector_check(process));
    if (!shares_namespace(process, "pid", &arena) || !shares_namespace(process, "time", &arena))
        return process_has_ended(process, NULL)
                   ? error_numbered(ESRCH, error_new("process %d has exited", id))
                   : error_numbered(EXDEV, error_new("process %d is in another PID or time namespace", id));
    if (!assemble_find_clock(process))
        return error_new("process %d has no vDSO to read the time from", id);
    return NULL;
}

/* A goroutine that has been preempted will go on at an address that only Go's runtime knows of. */
struct error *preflight_check_patchable(const struct tracee *tracee, const struct module *module)
{
    if (elf_image_is_go(module->image) && (tracee->addresses.code || !process_is_held(tracee->process)))
        return error_new("%s is Go code, which can be patched only before its program starts", module->name);
    if (tracee->addresses.code && elf_image_relocates_code(module->image))
        return error_new("the loader has yet to change the code of %s", module->name);
    return NULL;
}

static unsigned kinds_to_watch(const struct process_engine *engine)
{
    return WATCHED_SANDBOX | WATCHED_LOADER | (engine->reads_memory ? WATCHED_MAPPINGS : 0) |
           (engine->reads_names ? WATCHED_NAMES : 0) | (engine->reads_ids || engine->parts_users ? WATCHED_IDS : 0) |
           (engine->follows ? WATCHED_CHILDREN : WATCHED_LEAVING);
}

struct error *preflight_watches(const struct process_engine *engine, struct tracee *tracee, const struct module *module)
{
    bool has_calls = module->image && system_call_sites_of(module->image)->count;
    struct error *error = has_calls ? preflight_check_patchable(tracee, module) : NULL;
    if (!error)
        error = watches_add(&tracee->patch_plan, module, kinds_to_watch(engine), &tracee->watched);
    tracee->is_unwatchable |= error != NULL;
    return error;
}

void preflight_tell_unwatchable(const struct tracee *tracee, struct error *error, const struct warner *warner)
{
    if (error)
        warn_user(
            warner,
            "the probes in process %d will be slow, since they must ask fathom for the time and for each read: %s",
            process_id(tracee->process), error->message);
    error_free(error);
}

void preflight_tell_unfollowable(const struct process_engine *engine, const struct tracee *tracee,
                                 const struct warner *warner)
{
    if (engine->follows && (tracee->addresses.is_go || !(tracee->watched & WATCHED_CHILDREN)))
        warn_user(warner,
                  "cannot follow the children of process %d: its program does not start them through a C "
                  "library that has symbols",
                  process_id(tracee->process));
}

struct error *preflight_clear(struct tracee *tracee)
{
    struct remains remains;
    TRY(tracee_lock(tracee));
    TRY(preflight_check(tracee->process));
    TRY(uninstall(tracee->process, 0, &remains));
    /* The way out of an old trampoline could lead into the middle of a new jump, or past a new watch. */
    return remains.size && !remains.is_borne ? error_new("process %d still has code from an earlier trace: %s",
                                                         process_id(tracee->process), remains.reason)
                                             : NULL;
}

static int compare_ids(const void *first, const void *second)
{
    return process_id((*(struct tracee *const *)first)->process) -
           process_id((*(struct tracee *const *)second)->process);
}

/* The probes were matched against the modules as they are known now, so those are noted before any fresh look. Two runs
 * that want the same processes lock them in the same order. */
static struct error *add_roots(struct process_engine *engine)
{
    VECTOR_EACH(set, &engine->group->sets) {
        if (!(*set)->root || tracee_find(&engine->tracees, (*set)->root))
            continue;
        struct process *process = processes_find(engine->setup.sets->processes, (*set)->root);
        struct tracee *tracee = tracee_create(&engine->tracees, process);
        tracee->sets = process_sets_with(&engine->group->sets, (*set)->root, &tracee->arena);
        VECTOR_EACH(module, space_modules(process_space(process)))
            VECTOR_PUSH(&tracee->arena, &tracee->areas, (struct trampoline_area){*module});
    }
    if (engine->tracees.count)
        qsort(engine->tracees.items, engine->tracees.count, sizeof(void *), compare_ids);
    VECTOR_EACH(tracee, &engine->tracees)
        TRY(preflight_clear(*tracee));
    return NULL;
}

struct probed_instructions preflight_instructions(struct process_engine *engine, struct tracee *tracee,
                                                  const struct module *module)
{
    struct probed_files *files = &engine->group->files;
    struct probed_instructions all = {0};
    VECTOR_EACH(set, &tracee->sets) {
        if (!module->image || module->is_vdso)
            break;
        struct probed_file *file = probed_files_find(files, *set, module->image);
        if (!file) {
            file = probed_files_add(files, engine->setup.matcher, (struct set_file){*set, tracee->process, module});
            engine->setup.sets->has_matched |= !(*set)->root && file->instructions.count;
        }
        if (!all.count) {
            all = (struct probed_instructions){file->instructions.items, file->instructions.count,
                                               file->instructions.count};
            continue;
        }
        struct probed_instructions both = {0};
        for (const struct probed_instructions *each = &all; each; each = each == &all ? &file->instructions : NULL)
            VECTOR_EACH(instruction, each)
                VECTOR_PUSH(&tracee->patch_plan.arena, &both, *instruction);
        all = both;
    }
    return all;
}

/* The watches come first, since a probe can be left out and they cannot. */
static struct error *preflight_tracee(struct process_engine *engine, struct tracee *tracee,
                                      struct site_coverage *coverage)
{
    struct process *process = tracee->process;
    struct patch_plan *patch_plan = &tracee->patch_plan;
    if (engine->setup.has_alternative)
        TRY(limits_check_none(process));
    struct probed_instructions *instructions =
        ARENA_ARRAY(&patch_plan->arena, struct probed_instructions, tracee->areas.count);
    for (size_t index = 0; index < tracee->areas.count; index++) {
        const struct module *module = tracee->areas.items[index].module;
        instructions[index] = preflight_instructions(engine, tracee, module);
        if (instructions[index].count && !process_is_held(process) && elf_image_is_go(module->image))
            return error_new("process %d is a Go program that is already running", process_id(process));
        patch_plan_expect(patch_plan, module, &instructions[index]);
        watches_expect(patch_plan, module, kinds_to_watch(engine));
    }
    VECTOR_EACH(area, &tracee->areas) {
        struct error *error = preflight_watches(engine, tracee, area->module);
        if (error && engine->setup.has_alternative)
            return error;
        preflight_tell_unwatchable(tracee, error, &engine->setup.warner);
    }
    for (size_t index = 0; index < tracee->areas.count; index++)
        TRY(patch_plan_add_probes(patch_plan, tracee->areas.items[index].module, &instructions[index]));
    VECTOR_EACH(refusal, &patch_plan->refusals)
        if (!string_equals(refusal->reason, REFUSAL_RESTARTABLE))
            VECTOR_EACH(enabled, &refusal->probes)
                VECTOR_PUSH(&engine->arena, &coverage->refused, *enabled);
    return NULL;
}

/* The first engine is root's if there may be others, since they copy from it. */
static void choose_user(struct process_engine *engine)
{
    engine->parts_users = geteuid() == 0 && (engine->follows || engine->tracees.count > 1);
    if (!engine->parts_users || engine->setup.is_by_process)
        return;
    SCOPED(arena_free) struct arena arena = {0};
    struct ids members = process_set_members(engine->group->sets.items[0], &arena);
    struct processes *processes = processes_create();
    struct process *first = NULL;
    if (members.count)
        error_free(processes_open(processes, members.items[0], &first));
    if (first)
        user_of_process(first, &engine->user);
    processes_destroy(processes);
}

struct error *preflight_processes(struct process_engine *engine, struct site_coverage *coverage)
{
    struct engine_group *group = engine->group;
    struct probed_instructions instructions = {0};
    group->sets = plan_sets(engine->setup.plan, &group->arena);
    bool has_single = false;
    VECTOR_EACH(set, &group->sets) {
        has_single |= process_set_is_single(*set);
        engine->follows |= !process_set_is_single(*set);
        engine->awaits |= plan_awaits(engine->setup.plan, *set);
    }
    engine->filters_sites = has_single && engine->follows;
    engine->has_processes = group->sets.count;
    TRY(site_chains_add(engine->setup.plan, &engine->setup.probes, &engine->arena, &instructions));
    VECTOR_EACH(instruction, &instructions)
        instruction->needs_registers |= engine->filters_sites && process_set_is_single(instruction->site->file->set);
    site_counters_assign(&engine->engine.counters, engine->setup.plan, layout_count_lanes(), &instructions,
                         &engine->arena);
    coverage->sites = instructions.count;
    probed_files_start(&group->files, &group->sets, &instructions);
    TRY(add_roots(engine));
    choose_user(engine);
    TRY(assemble_find_needs(engine));
    VECTOR_EACH(tracee, &engine->tracees)
        TRY(preflight_tracee(engine, *tracee, coverage));
    return NULL;
}

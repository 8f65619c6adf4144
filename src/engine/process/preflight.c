#include "engine/process/preflight.h"

#include "engine/process/assemble.h"
#include "engine/process/patch/uninstall.h"
#include "engine/process/patch/watches.h"
#include "image/code/system_calls.h"
#include "target/process/processes.h"
#include "target/process/procfs.h"
#include "target/ptrace/inject.h"

#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>

static bool shares_namespace(const struct process *process, const char *name, struct arena *arena)
{
    struct stat ours;
    struct stat theirs;
    SCOPED(procfs_release_living) struct living living = procfs_find_living(process_directory(process));
    return stat(arena_format(arena, "/proc/self/ns/%s", name), &ours) != 0 ||
           (fstatat(living.directory, arena_format(arena, "ns/%s", name), &theirs, 0) == 0 &&
            ours.st_ino == theirs.st_ino);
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
        return error_new("process %d is in another PID or time namespace", id);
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
           (engine->reads_names ? WATCHED_NAMES : 0) | (engine->reads_ids ? WATCHED_IDS : 0) |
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

/* The probes were matched against the modules as they are known now, so those are noted before any fresh look. */
static struct error *tracee_for(struct process_engine *engine, pid_t id, struct tracee **out)
{
    *out = tracee_find(&engine->tracees, id);
    if (*out)
        return NULL;
    struct process *process = processes_find(engine->setup.processes, id);
    *out = tracee_create(&engine->tracees, process, id);
    VECTOR_EACH(module, space_modules(process_space(process)))
        VECTOR_PUSH(&(*out)->arena, &(*out)->areas, (struct trampoline_area){*module});
    TRY(preflight_check(process));
    TRY(uninstall_lock(process, &(*out)->lock));
    struct remains remains;
    TRY(uninstall(process, &remains));
    /* The way out of an old trampoline could lead into the middle of a new jump, or past a new watch. */
    return remains.size ? error_new("process %d still has code from an earlier trace: %s", id, remains.reason) : NULL;
}

/* The watches come first, since a probe can be left out and they cannot. */
static struct error *preflight_tracee(struct process_engine *engine, struct tracee *tracee,
                                      const struct probed_instructions *instructions, struct site_coverage *coverage)
{
    struct process *process = tracee->process;
    if (engine->setup.has_alternative)
        TRY(limits_check_none(process));
    VECTOR_EACH(instruction, instructions)
        if (instruction->site->file->process == process_id(process) && !process_is_held(process) &&
            (instruction == instructions->items || instruction->site->file != instruction[-1].site->file) &&
            elf_image_is_go(instruction->site->file->module->image))
            return error_new("process %d is a Go program that is already running", process_id(process));
    patch_plan_expect(&tracee->patch_plan, instructions);
    VECTOR_EACH(area, &tracee->areas)
        watches_expect(&tracee->patch_plan, area->module, kinds_to_watch(engine));
    VECTOR_EACH(area, &tracee->areas) {
        struct error *error = preflight_watches(engine, tracee, area->module);
        if (error && engine->setup.has_alternative)
            return error;
        preflight_tell_unwatchable(tracee, error, &engine->setup.warner);
    }
    TRY(patch_plan_add_probes(&tracee->patch_plan, instructions));
    VECTOR_EACH(refusal, &tracee->patch_plan.refusals)
        if (!string_equals(refusal->reason, REFUSAL_RESTARTABLE))
            VECTOR_EACH(enabled, &refusal->probes)
                VECTOR_PUSH(&engine->arena, &coverage->refused, *enabled);
    return NULL;
}

struct error *preflight_processes(struct process_engine *engine, struct site_coverage *coverage)
{
    struct probed_instructions instructions = {0};
    TRY(plan_instructions(engine->setup.plan, &engine->setup.probes, &engine->arena, &instructions));
    site_counters_assign(&engine->engine.counters, engine->setup.plan, layout_count_lanes(), &instructions,
                         &engine->arena);
    coverage->sites = instructions.count;
    struct tracee *tracee = NULL;
    VECTOR_EACH(instruction, &instructions)
        TRY(tracee_for(engine, instruction->site->file->process, &tracee));
    VECTOR_EACH(enabled, &engine->setup.probes) {
        if (enabled_kind(*enabled) == SITE_AWAITED) {
            TRY(tracee_for(engine, (*enabled)->probe->sites.items[0].awaited_in, &tracee));
            engine->awaits = tracee->awaits = true;
        }
    }
    engine->has_processes = engine->tracees.count;
    TRY(assemble_find_needs(engine));
    VECTOR_EACH(each, &engine->tracees)
        TRY(preflight_tracee(engine, *each, &instructions, coverage));
    return NULL;
}

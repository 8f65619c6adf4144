/* All that can be decided before a process is touched. */
#include "engine/process/state.h"

#include "engine/process/eviction.h"
#include "engine/process/watches.h"
#include "image/system_calls.h"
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

struct error *survey_check(struct process *process)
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
    if (!find_clock(process))
        return error_new("process %d has no vDSO to read the time from", id);
    return NULL;
}

/* A goroutine that has been preempted will go on at an address that only Go's runtime knows of. */
struct error *survey_check_patchable(const struct residence *residence, const struct module *module)
{
    if (code_is_go(module->image) && (residence->setting.code || !process_is_held(residence->process)))
        return error_new("%s is Go code, which can be patched only before its program starts", module->name);
    if (residence->setting.code && elf_image_relocates_code(module->image))
        return error_new("the loader has yet to change the code of %s", module->name);
    return NULL;
}

struct error *survey_watches(const struct process_engine *engine, struct residence *residence,
                             const struct module *module)
{
    unsigned kinds = WATCHED_SANDBOX | WATCHED_LOADER | (engine->reads_memory ? WATCHED_MAPPINGS : 0);
    /* Only probes that could be in the next program too are missed there. */
    kinds |= engine->follows ? WATCHED_CHILDREN : residence->awaits ? WATCHED_LEAVING : 0;
    bool has_calls = module->image && system_call_sites_of(module->image)->count;
    struct error *error = has_calls ? survey_check_patchable(residence, module) : NULL;
    if (!error)
        error = watches_add(&residence->draft, module, kinds, &residence->watched);
    residence->is_unwatchable |= error != NULL;
    return error;
}

void survey_tell_unwatchable(const struct residence *residence, struct error *error, const struct warner *warner)
{
    if (error)
        warn_user(
            warner,
            "the probes in process %d will be slow, since they must ask fathom for the time and for each read: %s",
            process_id(residence->process), error->message);
    error_free(error);
}

void survey_tell_blindness(const struct process_engine *engine, const struct residence *residence,
                           const struct warner *warner)
{
    if (engine->follows && (residence->setting.is_go || !(residence->watched & WATCHED_CHILDREN)))
        warn_user(warner,
                  "cannot follow the children of process %d: its program does not start them through a C "
                  "library that has symbols",
                  process_id(residence->process));
}

/* The probes were matched against the modules as they are known now, so those are noted before any fresh look. */
static struct error *residence_for(struct process_engine *engine, pid_t id, struct residence **out)
{
    *out = residence_find(engine, id);
    if (*out)
        return NULL;
    struct process *process = processes_find(engine->setup.processes, id);
    *out = residence_create(engine, process, id);
    VECTOR_EACH(module, space_modules(process_space(process)))
        VECTOR_PUSH(&(*out)->arena, &(*out)->wings, (struct wing){*module});
    TRY(survey_check(process));
    TRY(eviction_lock(process, &(*out)->lock));
    struct remains remains;
    TRY(evict(process, &remains));
    /* The way out of an old trampoline could lead into the middle of a new jump, or past a new watch. */
    return remains.size ? error_new("process %d still has code from an earlier trace: %s", id, remains.reason) : NULL;
}

/* The watches come first, since a probe can be left out and they cannot. */
static struct error *survey_residence(struct process_engine *engine, struct residence *residence,
                                      const struct probed_instructions *instructions)
{
    struct process *process = residence->process;
    if (engine->setup.has_alternative)
        TRY(limits_check_none(process));
    VECTOR_EACH(instruction, instructions)
        if (instruction->site->file->process == process_id(process) && !process_is_held(process) &&
            (instruction == instructions->items || instruction->site->file != instruction[-1].site->file) &&
            code_is_go(instruction->site->file->module->image))
            return error_new("process %d is a Go program that is already running", process_id(process));
    draft_expect(&residence->draft, instructions);
    VECTOR_EACH(wing, &residence->wings) {
        struct error *error = survey_watches(engine, residence, wing->module);
        if (error && engine->setup.has_alternative)
            return error;
        survey_tell_unwatchable(residence, error, &engine->setup.warner);
    }
    TRY(draft_add_probes(&residence->draft, instructions));
    VECTOR_EACH(refusal, &residence->draft.refusals)
        if (!string_equals(refusal->reason, REFUSAL_RESTARTABLE))
            VECTOR_EACH(enabled, &refusal->probes)
                VECTOR_PUSH(&engine->arena, &engine->coverage.refused, *enabled);
    return NULL;
}

struct error *survey_processes(struct process_engine *engine)
{
    struct probed_instructions instructions = {0};
    TRY(plan_instructions(engine->setup.plan, &engine->setup.probes, &engine->arena, &instructions));
    engine->coverage.sites = instructions.count;
    struct residence *residence = NULL;
    VECTOR_EACH(instruction, &instructions)
        TRY(residence_for(engine, instruction->site->file->process, &residence));
    VECTOR_EACH(enabled, &engine->setup.probes) {
        if (enabled_kind(*enabled) == SITE_AWAITED) {
            TRY(residence_for(engine, (*enabled)->probe->sites.items[0].awaited_in, &residence));
            engine->awaits = residence->awaits = true;
        }
    }
    engine->has_processes = engine->residences.count;
    TRY(assemble_survey(engine));
    VECTOR_EACH(each, &engine->residences)
        TRY(survey_residence(engine, *each, &instructions));
    return NULL;
}

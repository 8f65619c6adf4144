#include "engine/process/visit.h"

#include "engine/process/eviction.h"
#include "engine/process/mappings.h"
#include "image/elf_symbols.h"

#include <errno.h>
#include <link.h>
#include <string.h>

void visit_tell_failure(const struct visit *visit, pid_t id, struct error *error)
{
    SCOPED(arena_free) struct arena arena = {0};
    SCOPED(descriptor_close) int directory = error ? procfs_open_thread(id) : -1;
    struct mappings mappings = {0};
    if (directory >= 0)
        error_free(mappings_read(directory, &arena, &mappings));
    if (error && (error->number == ENOENT ? mappings.count : error->number != ESRCH))
        warn_user(&visit->engine->setup.warner, "cannot follow process %d: %s", id, error->message);
    error_free(error);
}

void visit_give_way(const struct visit *visit, struct residence *residence, struct error *error)
{
    const struct engine_setup *setup = &visit->engine->setup;
    if (error && setup->is_forced) {
        warn_user(&visit->matcher->warner, "%s", error->message);
    } else if (error) {
        warn_user(&setup->warner, "%s, so it is traced no further; -x engine=kernel takes none of its memory",
                  error->message);
        leave_process(visit->engine, residence);
    }
    error_free(error);
}

static bool is_examined(const struct residence *residence, const struct module *module)
{
    VECTOR_EACH(wing, &residence->wings)
        if (wing->module == module)
            return true;
    return module->is_vdso;
}

static bool is_loaded(const struct residence *residence, const struct wing *wing)
{
    VECTOR_EACH(module, space_modules(process_space(residence->process)))
        if (*module == wing->module)
            return true;
    return false;
}

/* A module may have been unloaded and loaded again, unseen, at the same address. */
static bool has_lost_patches(const struct residence *residence, const struct wing *wing)
{
    uint8_t now[JUMP_SIZE] = {0};
    if (wing->start)
        error_free(space_read(process_space(residence->process), wing->witness.address, now, wing->witness.length));
    return wing->start && memcmp(now, wing->witness.original, wing->witness.length) == 0;
}

/* See rt_bell.stopping. */
static void announce_stop(const struct visit *visit, const struct residence *residence)
{
    __atomic_store_n(&visit->engine->bell->stopping, residence ? process_id(residence->process) : 0, __ATOMIC_SEQ_CST);
}

static struct error *drop_unloaded(const struct visit *visit, struct residence *residence)
{
    struct error *error = NULL;
    size_t kept = 0;
    announce_stop(visit, residence);
    VECTOR_EACH(wing, &residence->wings) {
        if (is_loaded(residence, wing) && !has_lost_patches(residence, wing))
            residence->wings.items[kept++] = *wing;
        else if (wing->start)
            error = error_first(error, evict_wing(residence->process, wing->start));
    }
    announce_stop(visit, NULL);
    residence->wings.count = kept;
    return error;
}

/* A hall that was left half built has no code, so no later wing may lead to it. */
static struct error *carry_out(const struct visit *visit, struct residence *residence)
{
    bool is_new = !residence->setting.code;
    announce_stop(visit, residence);
    struct error *error = move_in(visit->engine, residence, visit->is_awaited);
    if (error && !is_new) {
        residence->is_unwatchable = true;
    } else if (error) {
        error_free(evict(residence->process, &(struct remains){0}));
        residence->has_moved_in = eviction_is_needed(residence->process);
        residence->setting = (struct setting){0};
    }
    announce_stop(visit, NULL);
    return error;
}

static struct error *draft_module(const struct visit *visit, struct residence *residence, const struct module *module)
{
    struct draft *draft = &residence->draft;
    struct probed_instructions instructions = {0};
    VECTOR_PUSH(&residence->arena, &residence->wings, (struct wing){module});
    visit->matcher->match(visit->matcher->context, residence->process, residence->origin, module, &draft->arena,
                          &instructions);
    survey_tell_unwatchable(residence, survey_watches(visit->engine, residence, module), &visit->matcher->warner);
    if (instructions.count)
        TRY(survey_check_patchable(residence, module));
    TRY(shared_storage_publish(visit->engine, &instructions));
    return draft_add_probes(draft, &instructions);
}

/* With `only`, the other modules are left for later. */
static struct error *add_modules(const struct visit *visit, struct residence *residence, const struct module *only)
{
    struct draft *draft = &residence->draft;
    struct modules modules = {0};
    VECTOR_EACH(module, space_modules(process_space(residence->process)))
        if (!is_examined(residence, *module) && (!only || *module == only))
            VECTOR_PUSH(&draft->arena, &modules, *module);
    VECTOR_EACH(module, &modules)
        visit_tell_failure(visit, process_id(residence->process), draft_module(visit, residence, *module));
    bool is_new = !residence->setting.code;
    refusals_report(&draft->refusals, &visit->matcher->warner);
    bool is_needed = draft->modules.count || is_new || residence->is_loading || gate_awaits_examination(residence);
    struct error *error = is_needed ? carry_out(visit, residence) : NULL;
    if (residence->is_unwatchable && residence->setting.gate)
        gate_forbid_all(visit->engine, residence);
    return error;
}

struct error *visit_catch_up(const struct visit *visit, struct residence *residence, const struct module *only)
{
    TRY(space_refresh(process_space(residence->process)));
    struct error *error = drop_unloaded(visit, residence);
    error = error_first(error, add_modules(visit, residence, only));
    draft_clear(&residence->draft);
    residence->is_loading = only != NULL;
    residence->is_behind = false;
    if (!only)
        survey_tell_blindness(visit->engine, residence, &visit->matcher->warner);
    visit->matcher->settle(visit->matcher->context, residence->process);
    return error;
}

static const struct module *loader_of(struct process *process)
{
    uint64_t base = procfs_auxiliary_value(process_directory(process), AT_BASE);
    return base ? space_module_at(process_space(process), base) : NULL;
}

/* A program's libraries are not relocated until the loader says that all is consistent. */
bool residence_is_still_loading(struct residence *residence)
{
    const struct module *loader = residence->is_loading ? loader_of(residence->process) : NULL;
    const struct elf_symbol *debug = loader && loader->image ? elf_symbol_named(loader->image, "_r_debug") : NULL;
    int state = RT_CONSISTENT;
    if (debug)
        error_free(space_read(process_space(residence->process),
                              loader->bias + debug->address + offsetof(struct r_debug, r_state), &state, sizeof state));
    return state != RT_CONSISTENT;
}

void residence_forget_program(struct process_engine *engine, struct residence *residence)
{
    frames_release(engine, residence);
    residence->wings.count = 0;
    residence->setting = (struct setting){0};
    residence->watched = 0;
    residence->has_moved_in = residence->is_loading = residence->is_borrowed = false;
    residence->is_unwatchable = residence->has_inherited_gate = false;
    askers_remove(&engine->askers, process_id(residence->process));
    descriptor_close(&residence->memory);
}

void residence_tell_leaving(const struct process_engine *engine, const struct residence *residence)
{
    warn_user(&engine->setup.warner,
              "process %d has run another program, and its probes are gone; trace that program itself, or in a script "
              "set the option follow",
              process_id(residence->process));
}

/* All who have our memory can read and write it, so it is not for a program with more rights than its starter's. */
struct error *visit_new_program(const struct visit *visit, struct residence *residence)
{
    struct process *process = residence->process;
    TRY(procfs_check_traceable(process_directory(process), "its new program"));
    if (procfs_auxiliary_value(process_directory(process), AT_SECURE))
        return error_new("its new program is set-user-id, or raises privileges in another way");
    TRY(survey_check(process));
    TRY(space_refresh(process_space(process)));
    return visit_catch_up(visit, residence, process_is_held(process) ? loader_of(process) : NULL);
}

const struct module *residence_first_unseen(const struct residence *residence)
{
    VECTOR_EACH(module, space_modules(process_space(residence->process)))
        if (!is_examined(residence, *module))
            return *module;
    VECTOR_EACH(wing, &residence->wings)
        if (is_loaded(residence, wing) && has_lost_patches(residence, wing))
            return wing->module;
    return NULL;
}

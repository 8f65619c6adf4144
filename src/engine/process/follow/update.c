#include "engine/process/follow/update.h"

#include "engine/process/detach.h"
#include "engine/process/gate.h"
#include "engine/process/patch/install.h"
#include "engine/process/patch/mappings.h"
#include "engine/process/patch/uninstall.h"
#include "engine/process/preflight.h"
#include "engine/process/storage/stuck_firings.h"
#include "engine/process/users.h"
#include "image/elf/elf_symbols.h"
#include "target/process/live_space.h"
#include "target/process/processes.h"

#include <errno.h>
#include <link.h>
#include <poll.h>
#include <string.h>

void update_tell_failure(const struct update *update, pid_t id, struct error *error)
{
    SCOPED(arena_free) struct arena arena = {0};
    SCOPED(descriptor_close) int directory = error ? procfs_open_thread(id) : -1;
    struct mappings mappings = {0};
    if (directory >= 0)
        error_free(mappings_read(directory, &arena, &mappings));
    if (error && (error->number == ENOENT ? mappings.count : error->number != ESRCH))
        warn_user(&update->engine->setup.warner, "cannot follow process %d: %s", id, error->message);
    error_free(error);
}

void update_give_way(const struct update *update, struct tracee *tracee, struct error *error)
{
    const struct engine_setup *setup = &update->engine->setup;
    if (error && setup->is_forced) {
        warn_user(&update->engine->setup.matcher->warner, "%s", error->message);
    } else if (error) {
        warn_user(&setup->warner, "%s, so it is traced no further; -x engine=kernel takes none of its memory",
                  error->message);
        detach_process(update->engine, tracee);
    }
    error_free(error);
}

bool update_user(struct process_engine *engine, struct tracee *tracee, size_t waiting)
{
    struct process_engine *settled = engine;
    struct error *error = users_settle(&settled, tracee, waiting);
    if (!error)
        return settled == engine;
    update_tell_failure(&(struct update){engine}, process_id(tracee->process),
                        error_advise(error, "the kernel engine can, with -x engine=kernel"));
    detach_process(engine, tracee);
    return false;
}

static bool is_examined(const struct tracee *tracee, const struct module *module)
{
    VECTOR_EACH(area, &tracee->areas)
        if (area->module == module)
            return true;
    return module->is_vdso;
}

static bool is_loaded(const struct tracee *tracee, const struct trampoline_area *area)
{
    VECTOR_EACH(module, space_modules(process_space(tracee->process)))
        if (*module == area->module)
            return true;
    return false;
}

/* A module may have been unloaded and loaded again, unseen, at the same address. */
static bool has_lost_patches(const struct tracee *tracee, const struct trampoline_area *area)
{
    uint8_t now[JUMP_SIZE] = {0};
    if (area->start)
        error_free(space_read(process_space(tracee->process), area->witness.address, now, area->witness.length));
    return area->start && memcmp(now, area->witness.original, area->witness.length) == 0;
}

/* See rt_mailbox.stopping. */
static void announce_stop(const struct update *update, const struct tracee *tracee)
{
    __atomic_store_n(&update->engine->mailbox->stopping, tracee ? process_id(tracee->process) : 0, __ATOMIC_SEQ_CST);
}

static struct error *drop_unloaded(const struct update *update, struct tracee *tracee)
{
    struct error *error = NULL;
    size_t kept = 0;
    announce_stop(update, tracee);
    VECTOR_EACH(area, &tracee->areas) {
        if (is_loaded(tracee, area) && !has_lost_patches(tracee, area))
            tracee->areas.items[kept++] = *area;
        else if (area->start)
            error = error_first(error, uninstall_area(tracee->process, area->start));
    }
    announce_stop(update, NULL);
    tracee->areas.count = kept;
    return error;
}

/* A runtime mapping that was left half built has no code, so no later trampoline area may lead to it. */
static struct error *carry_out(const struct update *update, struct tracee *tracee)
{
    bool is_new = !tracee->addresses.code;
    announce_stop(update, tracee);
    struct error *error = install(update->engine, tracee, update->is_awaited);
    if (error && !is_new) {
        tracee->is_unwatchable = true;
    } else if (error) {
        struct remains remains = {0};
        struct error *failure = uninstall(tracee->process, tracee_runtime(tracee), &remains);
        tracee->state = failure || remains.size ? TRACEE_INSTALLED : TRACEE_UNPATCHED;
        error_free(failure);
        tracee->addresses = (struct addresses){0};
    }
    announce_stop(update, NULL);
    return error;
}

static struct error *plan_module(const struct update *update, struct tracee *tracee, const struct module *module)
{
    struct patch_plan *patch_plan = &tracee->patch_plan;
    VECTOR_PUSH(&tracee->arena, &tracee->areas, (struct trampoline_area){module});
    struct probed_instructions instructions = preflight_instructions(update->engine, tracee, module);
    patch_plan_expect(patch_plan, module, &instructions);
    preflight_tell_unwatchable(tracee, preflight_watches(update->engine, tracee, module),
                               &update->engine->setup.matcher->warner);
    if (instructions.count)
        TRY(preflight_check_patchable(tracee, module));
    VECTOR_EACH(engine, update->engine->group)
        TRY(layout_publish(&(*engine)->engine.layout, (*engine)->setup.plan, (*engine)->engine.memory, &instructions));
    return patch_plan_add_probes(patch_plan, module, &instructions);
}

/* With `only`, the other modules are left for later. */
static struct error *add_modules(const struct update *update, struct tracee *tracee, const struct module *only)
{
    struct patch_plan *patch_plan = &tracee->patch_plan;
    struct modules modules = {0};
    VECTOR_EACH(module, space_modules(process_space(tracee->process)))
        if (!is_examined(tracee, *module) && (!only || *module == only))
            VECTOR_PUSH(&patch_plan->arena, &modules, *module);
    VECTOR_EACH(module, &modules)
        update_tell_failure(update, process_id(tracee->process), plan_module(update, tracee, *module));
    bool is_new = !tracee->addresses.code;
    refusals_report(&patch_plan->refusals, &update->engine->setup.matcher->warner);
    bool is_needed = patch_plan->modules.count || is_new || tracee->state == TRACEE_LOADING ||
                     tracee->state == TRACEE_NEWBORN || gate_awaits_examination(tracee);
    struct error *error = is_needed ? carry_out(update, tracee) : NULL;
    if (tracee->is_unwatchable && tracee->addresses.gate)
        gate_forbid_all(update->engine, tracee);
    return error;
}

struct error *update_modules(const struct update *update, struct tracee *tracee, const struct module *only)
{
    const struct late_matcher *matcher = update->engine->setup.matcher;
    TRY(update->is_fresh ? NULL : space_refresh(process_space(tracee->process)));
    TRY(tracee_lock(tracee));
    struct error *error = drop_unloaded(update, tracee);
    error = error_first(error, add_modules(update, tracee, only));
    tracee_unlock(tracee);
    code_map_cache_end_turns(update->engine->tracees.code_map_cache);
    if (tracee->state == TRACEE_LOADING || tracee->state == TRACEE_INSTALLED)
        tracee->state = only ? TRACEE_LOADING : TRACEE_INSTALLED;
    tracee->reviews_behind = 0;
    if (!only)
        preflight_tell_unfollowable(update->engine, tracee, &update->engine->setup.matcher->warner);
    matcher->settle(matcher->context, tracee->process);
    return error;
}

static const struct module *loader_of(struct process *process)
{
    return live_space_loader(process_space(process), process_directory(process));
}

/* A program's libraries are not relocated until the loader says that all is consistent. */
bool update_must_wait_for_loader(struct tracee *tracee)
{
    const struct module *loader = tracee->state == TRACEE_LOADING ? loader_of(tracee->process) : NULL;
    const struct elf_symbol *debug = loader && loader->image ? elf_symbol_named(loader->image, "_r_debug") : NULL;
    int state = RT_CONSISTENT;
    if (debug)
        error_free(space_read(process_space(tracee->process),
                              loader->bias + debug->address + offsetof(struct r_debug, r_state), &state, sizeof state));
    return state != RT_CONSISTENT;
}

void update_forget_program(struct process_engine *engine, struct tracee *tracee)
{
    stuck_firings_release(engine, tracee);
    tracee_forget_program(&engine->tracees, tracee);
}

void update_tell_exec(const struct process_engine *engine, const struct tracee *tracee)
{
    warn_user(&engine->setup.warner,
              "process %d has run another program, and its probes are gone; trace that program itself, or in a script "
              "set the option follow",
              process_id(tracee->process));
}

/* All who have our memory can read and write it, so it is not for a program that has more rights than the one that ran
 * it. */
struct error *update_program(const struct update *update, struct tracee *tracee, bool is_at_start)
{
    struct process *process = tracee->process;
    size_t kept = 0;
    VECTOR_EACH(set, &tracee->sets) {
        if (process_set_is_single(*set))
            update_tell_exec(update->engine, tracee);
        else if ((*set)->has_descendants || selector_chooses((*set)->selector, process_directory(process)))
            tracee->sets.items[kept++] = *set;
    }
    tracee->sets.count = kept;
    if (!kept)
        return NULL;
    TRY(procfs_check_traceable(process_directory(process), "its new program"));
    if (procfs_auxiliary_value(process_directory(process), AT_SECURE))
        return error_new("its new program is set-user-id, or raises privileges in another way");
    TRY(preflight_check(process));
    TRY(space_refresh(process_space(process)));
    struct update settled = *update;
    TRY(users_settle(&settled.engine, tracee, 0));
    return update_modules(&settled, tracee, is_at_start ? loader_of(process) : NULL);
}

const struct module *update_find_unseen(const struct tracee *tracee)
{
    VECTOR_EACH(module, space_modules(process_space(tracee->process)))
        if (!is_examined(tracee, *module))
            return *module;
    VECTOR_EACH(area, &tracee->areas)
        if (is_loaded(tracee, area) && has_lost_patches(tracee, area))
            return area->module;
    return NULL;
}

/* One call looks at them all, since there may be thousands. */
void update_forget_ended(struct process_engine *engine)
{
    size_t count = engine->tracees.count;
    SCOPED(memory_release) struct pollfd *ends = memory_allocate(count + 1, sizeof *ends);
    for (size_t index = 0; index < count; index++)
        ends[index] = (struct pollfd){process_descriptor(engine->tracees.items[index]->process), POLLIN};
    poll(ends, count, 0);
    for (size_t index = count; index-- > 0;) {
        struct tracee *tracee = engine->tracees.items[index];
        uint32_t id = process_id(tracee->process);
        if (tracee->sets.count && !(ends[index].revents && process_has_ended(tracee->process, NULL)))
            continue;
        if (tracee->state != TRACEE_UNPATCHED && engine->mailbox->leavers[id % RT_LEAVERS] == id)
            update_tell_exec(engine, tracee);
        stuck_firings_release(engine, tracee);
        detach_forget(engine, tracee);
    }
}

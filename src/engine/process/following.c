/* Goes along with a process into the libraries that it loads, the children that it forks and the programs that it runs.
 * The process waits meanwhile: see runtime/watch.h. What it could not tell of is found by looking, later, and the user
 * hears of the gap.
 *
 * Any of the processes can write anything in a call, so the caller must be shown to have our memory already. */
#include "engine/process/state.h"

#include "engine/process/eviction.h"
#include "engine/process/mappings.h"
#include "image/elf_symbols.h"
#include "target/exec.h"
#include "target/inject.h"
#include "target/procfs.h"

#include <errno.h>
#include <link.h>
#include <string.h>
#include <sys/eventfd.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

struct visit {
    struct process_engine *engine;
    const struct late_matcher *matcher;
};

/* A process that has ended meanwhile needs no excuse. */
static void tell_failure(const struct visit *visit, pid_t id, struct error *error)
{
    if (error && error->number != ESRCH && error->number != ENOENT)
        warn_user(&visit->engine->setup.warner, "cannot follow process %d: %s", id, error->message);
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
    struct error *error = move_in(visit->engine, residence);
    if (error && is_new) {
        error_free(evict(residence->process));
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
    if (instructions.count && elf_image_relocates_code(module->image))
        return error_new("the loader has yet to change the code of %s", module->name);
    TRY(shared_storage_publish(visit->engine, &instructions));
    TRY(draft_add_probes(draft, &instructions));
    return survey_watches(visit->engine, residence, module);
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
        tell_failure(visit, process_id(residence->process), draft_module(visit, residence, *module));
    bool is_new = !residence->setting.code;
    if (draft->is_go && !(is_new && process_is_held(residence->process)))
        return error_new("Go code can be patched only before its program starts");
    residence->needs_own_stacks |= draft->is_go;
    refusals_report(&draft->refusals, &visit->matcher->warner);
    return draft->modules.count || is_new || residence->is_loading ? carry_out(visit, residence) : NULL;
}

static struct error *catch_up(const struct visit *visit, struct residence *residence, const struct module *only)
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
static bool is_still_loading(struct residence *residence)
{
    const struct module *loader = residence->is_loading ? loader_of(residence->process) : NULL;
    const struct elf_symbol *debug = loader && loader->image ? elf_symbol_named(loader->image, "_r_debug") : NULL;
    int state = RT_CONSISTENT;
    if (debug)
        error_free(space_read(process_space(residence->process),
                              loader->bias + debug->address + offsetof(struct r_debug, r_state), &state, sizeof state));
    return state != RT_CONSISTENT;
}

static void forget_program(struct process_engine *engine, struct residence *residence)
{
    residence_release_frames(engine, residence);
    residence->wings.count = 0;
    residence->setting = (struct setting){0};
    residence->watched = 0;
    residence->has_moved_in = residence->needs_own_stacks = residence->is_loading = residence->is_borrowed = false;
}

/* All who have our memory can read and write it, so it is not for a program with more rights than its starter's. */
static struct error *enter_program(const struct visit *visit, struct residence *residence)
{
    struct process *process = residence->process;
    TRY(procfs_check_traceable(process_directory(process), "its new program"));
    if (procfs_auxiliary_value(process_directory(process), AT_SECURE))
        return error_new("its new program is set-user-id, or raises privileges in another way");
    TRY(survey_check(process));
    TRY(space_refresh(process_space(process)));
    return catch_up(visit, residence, process_is_held(process) ? loader_of(process) : NULL);
}

static struct error *check_has_our_memory(const struct process_engine *engine, int directory)
{
    SCOPED(arena_free) struct arena arena = {0};
    struct mappings mappings;
    struct stat file = {0};
    fstat(engine->data_file, &file);
    TRY(mappings_read(directory, &arena, &mappings));
    VECTOR_EACH(mapping, &mappings)
        if (mapping->kind == MAPPING_OUR_DATA && mapping->inode == file.st_ino)
            return NULL;
    return mappings.count ? error_new("it is none of those being traced, or is in another PID namespace")
                          : error_system(ESRCH, "it has no memory");
}

static void inherit(struct residence *child, const struct residence *parent)
{
    child->setting = parent->setting;
    child->watched = parent->watched;
    child->needs_own_stacks = parent->needs_own_stacks;
    VECTOR_EACH(wing, &parent->wings) {
        const struct module *module = space_module_at(process_space(child->process), wing->module->start);
        if (module && module->image == wing->module->image)
            VECTOR_PUSH(&child->arena, &child->wings, (struct wing){module, wing->start, wing->witness});
    }
}

static struct error *adopt(const struct visit *visit, pid_t id, const struct residence *parent, struct residence **out)
{
    struct process_engine *engine = visit->engine;
    struct process *process = NULL;
    TRY(processes_adopt(engine->setup.processes, id, &process));
    *out = residence_create(engine, process, parent->origin);
    (*out)->awaits = (*out)->is_descendant = true;
    inherit(*out, parent);
    TRY(eviction_lock(process, &(*out)->lock));
    (*out)->has_moved_in = true;
    return NULL;
}

/* For choice the parent itself, which may have ended. */
static const struct residence *find_forebear(const struct process_engine *engine, pid_t parent, uint64_t gate)
{
    const struct residence *found = NULL;
    VECTOR_EACH(residence, &engine->residences)
        if ((*residence)->setting.gate == gate && (!found || process_id((*residence)->process) == parent))
            found = *residence;
    return found;
}

/* The residence of the process to which `thread` belongs. `*is_new` is set if it is a child that we had yet to meet. */
static struct error *identify(const struct visit *visit, pid_t thread, uint64_t gate, struct residence **out,
                              bool *is_new)
{
    struct process_engine *engine = visit->engine;
    SCOPED(text_free) struct text status = {0};
    SCOPED(descriptor_close) int directory = procfs_open_thread(thread);
    if (directory < 0)
        return error_system(errno, "cannot open it");
    TRY(procfs_read(directory, "status", &status));
    TRY(check_has_our_memory(engine, directory));
    pid_t id = (pid_t)procfs_number(&status, "\nTgid:");
    *out = residence_find(engine, id);
    *is_new = !*out;
    if (*out)
        return NULL;
    const struct residence *parent = find_forebear(engine, (pid_t)procfs_number(&status, "\nPPid:"), gate);
    return engine->follows && parent ? adopt(visit, id, parent, out) : error_new("its parent has gone");
}

static void answer(struct rt_call *call, uint32_t waiting)
{
    uint32_t taken = waiting + RT_CALL_TAKEN - RT_CALL_WAITING;
    if (__atomic_compare_exchange_n(&call->state, &taken, waiting + RT_CALL_ROUND - RT_CALL_WAITING, false,
                                    __ATOMIC_SEQ_CST, __ATOMIC_RELAXED))
        syscall(SYS_futex, &call->state, FUTEX_WAKE, INT32_MAX);
}

static struct error *follow_exec(const struct visit *visit, struct residence *residence, struct rt_call *shared,
                                 const struct rt_call *call)
{
    struct process *process = residence->process;
    if (geteuid() != 0 && exec_is_privileged(process, call->number, call->path)) {
        residence->is_abandoned = true;
        return error_new("its new program is set-user-id, or raises privileges in another way");
    }
    TRY(exec_intercept((pid_t)call->thread));
    answer(shared, call->state);
    if (!exec_await(process, (pid_t)call->thread))
        return NULL;
    forget_program(visit->engine, residence);
    residence->is_abandoned = false;
    struct error *error = enter_program(visit, residence);
    return error_first(error, process_release(process));
}

static struct error *serve_call(const struct visit *visit, struct rt_call *shared, const struct rt_call *call,
                                pid_t thread)
{
    struct residence *residence = NULL;
    bool is_new = false;
    bool is_birth = call->watch == RT_WATCH_NEWBORN || call->watch == RT_WATCH_FORKED;
    if (is_birth && residence_find(visit->engine, thread))
        return NULL;
    TRY(identify(visit, thread, call->gate, &residence, &is_new));
    residence->is_borrowed |= is_new && !is_birth;
    if (call->watch >= RT_WATCH_EXECVE && visit->engine->follows) {
        freeze_defer_suspension(residence->process, 1);
        struct error *error = follow_exec(visit, residence, shared, call);
        freeze_defer_suspension(residence->process, -1);
        return error;
    }
    if (is_new && is_birth) {
        visit->matcher->settle(visit->matcher->context, residence->process);
        return move_in(visit->engine, residence);
    }
    bool has_news = call->watch == RT_WATCH_LOADER && residence->awaits && !residence->is_borrowed;
    return has_news && !is_still_loading(residence) ? catch_up(visit, residence, NULL) : NULL;
}

void process_engine_serve(struct engine *base, const struct late_matcher *matcher)
{
    struct process_engine *engine = process_engine_of(base);
    const struct visit visit = {engine, matcher};
    struct rt_bell *bell = engine->bell;
    eventfd_read(engine->news, &(eventfd_t){0});
    for (struct rt_call *shared = bell->calls; shared < bell->calls + RT_CALLS; shared++) {
        uint32_t state = __atomic_load_n(&shared->state, __ATOMIC_ACQUIRE);
        struct rt_call call = *shared;
        call.state = state;
        if (state % RT_CALL_ROUND != RT_CALL_WAITING ||
            !__atomic_compare_exchange_n(&shared->state, &state, state + RT_CALL_TAKEN - RT_CALL_WAITING, false,
                                         __ATOMIC_SEQ_CST, __ATOMIC_RELAXED))
            continue;
        __atomic_store_n(&bell->attendance, RT_BEING_SERVED, __ATOMIC_SEQ_CST);
        process_engine_followed(base);
        pid_t thread = call.watch == RT_WATCH_FORKED ? call.number : (pid_t)call.thread;
        tell_failure(&visit, thread, serve_call(&visit, shared, &call, thread));
        answer(shared, call.state);
    }
    __atomic_store_n(&bell->attendance, RT_ATTENDED, __ATOMIC_SEQ_CST);
}

void following_stop(struct process_engine *engine)
{
    struct rt_bell *bell = engine->bell;
    if (!bell)
        return;
    __atomic_store_n(&bell->attendance, RT_UNATTENDED, __ATOMIC_SEQ_CST);
    for (struct rt_call *call = bell->calls; call < bell->calls + RT_CALLS; call++)
        if (call->state % RT_CALL_ROUND)
            syscall(SYS_futex, &call->state, FUTEX_WAKE, INT32_MAX);
}

size_t process_engine_followed(struct engine *base)
{
    struct process_engine *engine = process_engine_of(base);
    size_t count = 0;
    for (size_t index = engine->residences.count; index-- > 0;) {
        struct residence *residence = engine->residences.items[index];
        struct process *process = residence->process;
        bool is_descendant = residence->is_descendant;
        if (!process_has_ended(process, NULL)) {
            count += is_descendant;
            continue;
        }
        residence_release_frames(engine, residence);
        residence_destroy(engine, residence);
        if (is_descendant)
            processes_retire(engine->setup.processes, process);
    }
    return count;
}

static const struct module *first_unseen(const struct residence *residence)
{
    VECTOR_EACH(module, space_modules(process_space(residence->process)))
        if (!is_examined(residence, *module))
            return *module;
    VECTOR_EACH(wing, &residence->wings)
        if (is_loaded(residence, wing) && has_lost_patches(residence, wing))
            return wing->module;
    return NULL;
}

/* What is amiss must be so at two looks running: at the first, the process may be just about to call. */
static struct error *review(const struct visit *visit, struct residence *residence)
{
    struct process *process = residence->process;
    const struct warner *warner = &visit->engine->setup.warner;
    if (!residence->has_moved_in || residence->is_abandoned)
        return NULL;
    bool has_run_another = !eviction_is_needed(process);
    TRY(space_refresh(process_space(process)));
    const struct module *unseen = residence->awaits && !residence->is_borrowed ? first_unseen(residence) : NULL;
    bool was_behind = residence->is_behind;
    residence->is_behind = unseen != NULL;
    if (!has_run_another && unseen && was_behind) {
        warn_user(warner, "process %d loaded %s without waiting for its probes, which are enabled only now",
                  process_id(process), unseen->name);
        return catch_up(visit, residence, NULL);
    }
    if (!has_run_another)
        return NULL;
    forget_program(visit->engine, residence);
    warn_user(warner, "process %d has run another program%s", process_id(process),
              visit->engine->follows ? " without waiting for its probes, which are enabled only now"
                                     : ", and its probes are gone; the D option follow would renew them");
    return visit->engine->follows ? enter_program(visit, residence) : NULL;
}

void process_engine_review(struct engine *base, const struct late_matcher *matcher)
{
    struct process_engine *engine = process_engine_of(base);
    const struct visit visit = {engine, matcher};
    process_engine_followed(base);
    VECTOR_EACH(residence, &engine->residences) {
        struct error *error = review(&visit, *residence);
        (*residence)->is_abandoned |= error != NULL;
        tell_failure(&visit, process_id((*residence)->process), error);
    }
    __atomic_store_n(&engine->bell->attendance, RT_ATTENDED, __ATOMIC_SEQ_CST);
    if (__atomic_exchange_n(&engine->bell->has_unheard_loads, 0, __ATOMIC_RELAXED))
        warn_user(&matcher->warner, "probes in libraries that were loaded late may have missed firings, because the "
                                    "process was under a seccomp filter or fathom was held up");
    uint64_t unanswered = __atomic_exchange_n(&engine->bell->unanswered, 0, __ATOMIC_RELAXED);
    if (unanswered)
        warn_user(&engine->setup.warner,
                  "could not follow %llu of the forks and execs, because the process was under a seccomp filter or "
                  "fathom was held up",
                  (unsigned long long)unanswered);
}

/* Answers a process that has loaded a library, has forked, or is about to exec or confine itself: see runtime/watch.h.
 *
 * Any of the processes can write anything in a call, so the caller must be shown to have our memory already. */
#include "engine/process/visit.h"

#include "engine/process/bell.h"
#include "engine/process/eviction.h"
#include "engine/process/mappings.h"
#include "target/exec.h"
#include "target/sandbox.h"

#include <errno.h>
#include <stdlib.h>
#include <sys/eventfd.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

static struct error *check_has_our_memory(const struct process_engine *engine, int directory)
{
    SCOPED(arena_free) struct arena arena = {0};
    struct mappings mappings;
    struct stat file = {0};
    fstat(engine->data_file, &file);
    struct error *error = mappings_read(directory, &arena, &mappings);
    if (error)
        return error_prefix(error, "it may be in another PID namespace");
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
    child->limits = parent->limits;
    child->own_size = parent->own_size;
    child->is_unwatchable = parent->is_unwatchable;
    child->has_inherited_gate = true;
    sandbox_inherit(child->process, parent->process);
    VECTOR_EACH(wing, &parent->wings) {
        const struct module *module = space_module_at(process_space(child->process), wing->module->start);
        if (module && module->image == wing->module->image)
            VECTOR_PUSH(&child->arena, &child->wings,
                        (struct wing){module, wing->start, wing->size, wing->witness, wing->patch_count});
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
    return process_open_memory(process, &(*out)->memory);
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
    if (procfs_inner_id(&status) != thread)
        return error_new("it is in another PID namespace");
    const struct residence *parent = find_forebear(engine, (pid_t)procfs_number(&status, "\nPPid:"), gate);
    return engine->follows && parent ? adopt(visit, id, parent, out) : error_new("its parent has gone");
}

static struct error *follow_exec(const struct visit *visit, struct residence *residence, struct rt_call *shared,
                                 const struct rt_call *call)
{
    struct process *process = residence->process;
    if (geteuid() != 0 && exec_is_privileged(process, call->number, call->address)) {
        residence->is_abandoned = true;
        return error_new("its new program is set-user-id, or raises privileges in another way");
    }
    TRY(exec_intercept((pid_t)call->thread));
    bell_answer(shared, call, 0);
    if (!exec_await(process, (pid_t)call->thread))
        return NULL;
    residence_forget_program(visit->engine, residence);
    residence->is_abandoned = false;
    struct error *error = visit_new_program(visit, residence);
    return error_first(error, process_release(process));
}

/* A child of vfork() has limits of its own, but is about to exec. */
static void serve_request(const struct visit *visit, struct residence *residence, struct rt_call *shared,
                          const struct rt_call *call)
{
    struct process_engine *engine = visit->engine;
    if (call->reason == RT_REQUEST_FILTER) {
        bell_answer(shared, call, gate_judge_filter(residence, call->address));
        return;
    }
    struct error *error =
        residence->is_borrowed ? NULL : move_make_room(engine, residence, call->reason == RT_REQUEST_LOCKING);
    if (error && !engine->setup.is_forced)
        leave_in_haste(engine, residence, (pid_t)call->thread);
    bell_answer(shared, call, 0);
    visit_give_way(visit, residence, error);
}

static struct error *follow_child(const struct visit *visit, struct residence *residence)
{
    TRY(inherited_firings_end(visit->engine, residence->process, &residence->setting, &residence->is_abandoned));
    if (residence->is_abandoned)
        return error_new("it was forked while a signal handler had interrupted a probe");
    visit->matcher->settle(visit->matcher->context, residence->process);
    return gate_awaits_examination(residence) ? visit_catch_up(visit, residence, NULL)
                                              : move_in(visit->engine, residence, true);
}

/* A child that is not followed calls only if it has inherited firings. */
static struct error *release_child(const struct process_engine *engine, const struct rt_call *call)
{
    const struct residence *parent = find_forebear(engine, 0, call->gate);
    struct processes *processes = processes_create();
    struct process *child = NULL;
    struct error *error = parent && call->thread ? processes_open(processes, (pid_t)call->thread, &child) : NULL;
    if (child && !residence_find(engine, process_id(child)))
        error = check_has_our_memory(engine, process_directory(child))
                    ?: inherited_firings_end(engine, child, &parent->setting, &(bool){false});
    processes_destroy(processes);
    return error;
}

static struct error *serve_call(const struct visit *visit, struct rt_call *shared, const struct rt_call *call,
                                pid_t thread)
{
    struct residence *residence = NULL;
    bool is_new = false;
    bool is_birth = call->reason == RT_WATCH_NEWBORN || call->reason == RT_WATCH_FORKED;
    bool is_request = call->reason >= RT_REQUEST_FILTER;
    if (is_birth && !visit->engine->follows) {
        error_free(release_child(visit->engine, call));
        return NULL;
    }
    if (is_birth && residence_find(visit->engine, thread))
        return NULL;
    struct error *unknown = identify(visit, thread, call->gate, &residence, &is_new);
    if (unknown && is_request && !visit->engine->follows) {
        error_free(unknown);
        return NULL;
    }
    if (unknown || !residence)
        return unknown;
    residence->is_borrowed |= is_new && !is_birth;
    if (is_request) {
        serve_request(visit, residence, shared, call);
        return NULL;
    }
    if (call->reason >= RT_WATCH_EXECVE && visit->engine->follows) {
        freeze_defer_suspension(residence->process, 1);
        struct error *error = follow_exec(visit, residence, shared, call);
        /* Ctrl-Z may take effect now, and the new program is not to wait as for a tracer that is at work. */
        __atomic_store_n(&visit->engine->bell->attendance, RT_ATTENDED, __ATOMIC_SEQ_CST);
        freeze_defer_suspension(residence->process, -1);
        return error;
    }
    if (is_new && is_birth)
        return follow_child(visit, residence);
    bool has_news = call->reason == RT_WATCH_LOADER && !residence->is_borrowed;
    return has_news && !residence_is_still_loading(residence) ? visit_catch_up(visit, residence, NULL) : NULL;
}

/* A child of vfork() that may not ask for its id gives that of the thread which made it, and which waits for it. */
static pid_t find_caller(pid_t thread)
{
    SCOPED(descriptor_close) int directory = procfs_open_thread(thread);
    SCOPED(text_free) struct text call = {0};
    SCOPED(text_free) struct text children = {0};
    error_free(procfs_read(directory, "syscall", &call));
    long number = strtol(text_string(&call), NULL, 10);
    if (number != SYS_vfork && number != SYS_clone && number != SYS_clone3)
        return thread;
    error_free(procfs_read_thread(directory, thread, "children", &children));
    pid_t youngest = 0;
    for (char *rest = children.bytes; rest && *rest && rest[1];)
        youngest = (pid_t)strtol(rest, &rest, 10);
    return youngest;
}

void process_engine_serve(struct engine *base, const struct late_matcher *matcher)
{
    struct process_engine *engine = process_engine_of(base);
    const struct visit visit = {engine, matcher, .is_awaited = true};
    struct rt_bell *bell = engine->bell;
    eventfd_read(engine->news, &(eventfd_t){0});
    for (struct rt_call *shared = bell->calls; shared < bell->calls + RT_CALLS; shared++) {
        struct rt_call call;
        if (!bell_peek(shared, &call) || call.reason >= RT_QUERY_READ || !bell_take(shared, &call))
            continue;
        __atomic_store_n(&bell->attendance, RT_BEING_SERVED, __ATOMIC_SEQ_CST);
        process_engine_followed(base);
        call.thread = call.reason >= RT_WATCH_EXECVE ? (uint32_t)find_caller((pid_t)call.thread) : call.thread;
        pid_t thread = call.reason == RT_WATCH_FORKED ? call.number : (pid_t)call.thread;
        visit_tell_failure(&visit, thread, serve_call(&visit, shared, &call, thread));
        bell_answer(shared, &call, RT_NO_ANSWER);
    }
    __atomic_store_n(&bell->attendance, RT_ATTENDED, __ATOMIC_SEQ_CST);
}

size_t process_engine_followed(struct engine *base)
{
    struct process_engine *engine = process_engine_of(base);
    size_t count = 0;
    gate_serve_wishes(engine);
    for (size_t index = engine->residences.count; index-- > 0;) {
        struct residence *residence = engine->residences.items[index];
        struct process *process = residence->process;
        bool is_descendant = residence->is_descendant;
        if (!process_has_ended(process, NULL)) {
            count += is_descendant;
            continue;
        }
        uint32_t id = process_id(process);
        if (residence->has_moved_in && engine->bell->leavers[id % RT_LEAVERS] == id)
            residence_tell_leaving(engine, residence);
        frames_release(engine, residence);
        residence_destroy(engine, residence);
        if (is_descendant)
            processes_retire(engine->setup.processes, process);
    }
    return count;
}

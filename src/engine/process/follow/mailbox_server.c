#include "engine/process/follow/mailbox_server.h"

#include "engine/process/detach.h"
#include "engine/process/follow/inherited_firings.h"
#include "engine/process/follow/mailbox.h"
#include "engine/process/follow/new_programs.h"
#include "engine/process/gate.h"
#include "engine/process/patch/install.h"
#include "engine/process/patch/mappings.h"
#include "engine/process/patch/uninstall.h"
#include "engine/process/storage/stuck_firings.h"
#include "target/process/known_filters.h"
#include "target/process/processes.h"

#include <errno.h>
#include <stdlib.h>
#include <sys/eventfd.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/uio.h>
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

static void inherit(struct tracee *child, const struct tracee *parent)
{
    child->addresses = parent->addresses;
    child->watched = parent->watched;
    child->limits = parent->limits;
    child->own_size = parent->own_size;
    child->sequence_offset = parent->sequence_offset;
    VECTOR_EACH(set, &parent->sets)
        if (!process_set_is_single(*set))
            VECTOR_PUSH(&child->arena, &child->sets, *set);
    child->is_unwatchable = parent->is_unwatchable;
    known_filters_inherit(process_known_filters(child->process), process_known_filters(parent->process));
    VECTOR_EACH(area, &parent->areas) {
        const struct module *module = space_module_at(process_space(child->process), area->module->start);
        if (module && module->image == area->module->image)
            VECTOR_PUSH(&child->arena, &child->areas,
                        (struct trampoline_area){module, area->start, area->size, area->witness, area->patch_count});
    }
}

static struct error *adopt(const struct update *update, pid_t id, const struct tracee *parent, bool is_newborn,
                           struct tracee **out)
{
    struct process_engine *engine = update->engine;
    struct process *process = NULL;
    struct processes *processes = engine->setup.sets->processes;
    TRY(is_newborn ? processes_adopt_newborn(processes, id, parent->process, &process)
                   : processes_adopt(processes, id, &process));
    *out = tracee_create(&engine->tracees, process);
    (*out)->is_adopted = true;
    inherit(*out, parent);
    (*out)->state = TRACEE_NEWBORN;
    return process_open_memory(process, &(*out)->memory);
}

/* The parent itself, or if that has ended another tracee with the same gate. */
static const struct tracee *find_ancestor(const struct process_engine *engine, pid_t parent, uint64_t gate)
{
    const struct tracee *found = NULL;
    VECTOR_EACH(tracee, &engine->tracees)
        if ((*tracee)->addresses.gate == gate && (!found || process_id((*tracee)->process) == parent))
            found = *tracee;
    return found;
}

/* Far quicker than its list of mappings. */
static bool shows_our_write(const struct process_engine *engine, const struct tracee *relative, pid_t thread)
{
    uint64_t written = 0;
    uint64_t seen = 0;
    arc4random_buf(&written, sizeof written);
    __atomic_store_n(&engine->mailbox->proof, written, __ATOMIC_SEQ_CST);
    uint64_t address = relative->addresses.data + engine->mailbox_offset + offsetof(struct rt_mailbox, proof);
    return process_vm_readv(thread, &(struct iovec){&seen, sizeof seen}, 1,
                            &(struct iovec){(void *)address, sizeof seen}, 1, 0) == sizeof seen &&
           seen == written;
}

/* The tracee of the process to which `thread` belongs. `*is_new` is set if it is a child that was not known before. */
static struct error *identify(const struct update *update, pid_t thread, const struct rt_call *call,
                              struct tracee **out, bool *is_new)
{
    struct process_engine *engine = update->engine;
    SCOPED(text_free) struct text status = {0};
    SCOPED(descriptor_close) int directory = procfs_open_thread(thread);
    if (directory < 0)
        return error_system(errno, "cannot open it");
    TRY(procfs_read(directory, "status", &status));
    pid_t parent_id = (pid_t)procfs_number(&status, "\nPPid:");
    const struct tracee *parent = find_ancestor(engine, parent_id, call->gate);
    if (!parent || !shows_our_write(engine, parent, thread))
        TRY(check_has_our_memory(engine, directory));
    pid_t id = (pid_t)procfs_number(&status, "\nTgid:");
    *out = tracee_find(&engine->tracees, id);
    *is_new = !*out;
    if (*out)
        return NULL;
    if (procfs_inner_id(&status) != thread)
        return error_new("it is in another PID namespace");
    if (!engine->follows || !parent)
        return error_new("its parent has gone");
    bool is_birth = call->reason == RT_WATCH_NEWBORN || call->reason == RT_WATCH_FORKED;
    return adopt(update, id, parent, is_birth && process_id(parent->process) == parent_id, out);
}

/* A child of vfork() has limits of its own, but is about to exec. */
static void serve_request(const struct update *update, struct tracee *tracee, struct rt_call *shared,
                          const struct rt_call *call)
{
    struct process_engine *engine = update->engine;
    if (call->reason == RT_REQUEST_FILTER) {
        mailbox_answer(shared, call, gate_judge_filter(tracee, call->address));
        return;
    }
    if (call->reason == RT_REQUEST_USER) {
        if (tracee->state == TRACEE_INSTALLED || tracee->state == TRACEE_LOADING)
            update_user(engine, tracee, 1);
        mailbox_answer(shared, call, 0);
        return;
    }
    if (call->reason == RT_REQUEST_TIDYING) {
        if (tracee_has_our_code(tracee))
            stuck_firings_tidy(engine, tracee);
        mailbox_answer(shared, call, 0);
        return;
    }
    struct error *error =
        !tracee_has_our_code(tracee) ? NULL : install_make_room(engine, tracee, call->reason == RT_REQUEST_LOCKING);
    if (error && !engine->setup.is_forced)
        detach_at_once(engine, tracee, (pid_t)call->thread);
    mailbox_answer(shared, call, 0);
    update_give_way(update, tracee, error);
}

/* A child of the bare system call still has its parent's id in its control block, and must be examined. */
static struct error *follow_child(const struct update *update, struct tracee *tracee, const struct rt_call *call)
{
    const struct late_matcher *matcher = update->engine->setup.matcher;
    bool is_cut_off = false;
    if (call->reason != RT_WATCH_NEWBORN)
        return NULL;
    struct error *error = inherited_firings_end(update->engine, tracee->process, &tracee->addresses, &is_cut_off);
    if (is_cut_off) {
        tracee_abandon(tracee);
        return error_first(error, error_new("it was forked while a signal handler had interrupted a probe"));
    }
    TRY(error);
    matcher->settle(matcher->context, tracee->process);
    bool knows_its_id = !call->number || call->number == process_id(tracee->process);
    return knows_its_id && gate_open_for_child(update->engine, tracee) ? NULL : update_modules(update, tracee, NULL);
}

/* A child that is not followed calls only if it has inherited firings. */
static struct error *release_child(const struct process_engine *engine, const struct rt_call *call)
{
    const struct tracee *parent = find_ancestor(engine, 0, call->gate);
    struct processes *processes = processes_create();
    struct process *child = NULL;
    struct error *error = parent && call->thread ? processes_open(processes, (pid_t)call->thread, &child) : NULL;
    if (child && !tracee_find(&engine->tracees, process_id(child)))
        error = check_has_our_memory(engine, process_directory(child))
                    ?: inherited_firings_end(engine, child, &parent->addresses, &(bool){false});
    processes_destroy(processes);
    return error;
}

static struct error *serve_call(const struct update *update, struct rt_call *shared, const struct rt_call *call,
                                pid_t thread)
{
    struct tracee *tracee = NULL;
    bool is_new = false;
    bool is_birth = call->reason == RT_WATCH_NEWBORN || call->reason == RT_WATCH_FORKED;
    bool is_request = call->reason >= RT_REQUEST_FILTER;
    if (is_birth && !update->engine->follows) {
        error_free(release_child(update->engine, call));
        return NULL;
    }
    tracee = is_birth ? tracee_find(&update->engine->tracees, thread) : NULL;
    if (tracee)
        return tracee->state == TRACEE_NEWBORN ? follow_child(update, tracee, call) : NULL;
    struct error *unknown = identify(update, thread, call, &tracee, &is_new);
    if (unknown && is_request && !update->engine->follows) {
        error_free(unknown);
        return NULL;
    }
    if (unknown || !tracee)
        return unknown;
    if (is_new && !is_birth)
        tracee->state = TRACEE_BORROWING;
    if (is_request) {
        serve_request(update, tracee, shared, call);
        return NULL;
    }
    if (call->reason >= RT_WATCH_EXECVE && update->engine->follows) {
        freeze_defer_suspension(tracee->process, 1);
        struct error *error = new_programs_follow(update, tracee, shared, call);
        /* Ctrl-Z may take effect now, so the new program must wait only as long as it would for an idle tracer. */
        __atomic_store_n(&update->engine->mailbox->attendance, RT_ATTENDED, __ATOMIC_SEQ_CST);
        freeze_defer_suspension(tracee->process, -1);
        return error;
    }
    if (is_new && is_birth)
        return follow_child(update, tracee, call);
    bool has_news = call->reason == RT_WATCH_LOADER && tracee_has_our_code(tracee);
    if (has_news && tracee->state == TRACEE_LOADING)
        new_programs_await_others(tracee);
    return has_news && !update_must_wait_for_loader(tracee) ? update_modules(update, tracee, NULL) : NULL;
}

/* If a sandbox forbids gettid(), a child of vfork() gives the id of its parent's thread. That thread is asleep in
 * vfork(), so it cannot be the caller. */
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

void mailbox_serve(struct process_engine *engine)
{
    const struct update update = {engine, .is_awaited = true};
    struct rt_mailbox *mailbox = engine->mailbox;
    eventfd_read(engine->engine.calls, &(eventfd_t){0});
    for (struct rt_call *shared = mailbox->calls; shared < mailbox->calls + RT_CALLS; shared++) {
        struct rt_call call;
        if (!mailbox_peek(shared, &call) || call.reason >= RT_QUERY_READ || !mailbox_take(shared, &call))
            continue;
        __atomic_store_n(&mailbox->attendance, RT_BEING_SERVED, __ATOMIC_SEQ_CST);
        call.thread = call.reason >= RT_WATCH_EXECVE ? (uint32_t)find_caller((pid_t)call.thread) : call.thread;
        pid_t thread = call.reason == RT_WATCH_FORKED ? call.number : (pid_t)call.thread;
        update_forget_ended(engine);
        update_tell_failure(&update, thread, serve_call(&update, shared, &call, thread));
        mailbox_answer(shared, &call, RT_NO_ANSWER);
    }
    __atomic_store_n(&mailbox->attendance, RT_ATTENDED, __ATOMIC_SEQ_CST);
}

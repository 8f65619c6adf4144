#include "tools/dump/exception_watch.h"

#include "base/clock.h"
#include "managed/runtimes.h"
#include "target/live_snapshot.h"

#include <poll.h>
#include <sys/socket.h>
#include <unistd.h>

#define PATIENCE (5 * SECOND)

static uint64_t *start_of(struct exception_watch *watch, pid_t id)
{
    void **slot = table_slot(&watch->starts, &watch->arena, &id, sizeof id);
    return *slot = *slot ?: ARENA_NEW(&watch->arena, uint64_t);
}

static struct exception_report *report_of(struct exception_watch *watch, pid_t thread)
{
    void **slot = table_slot(&watch->reports, &watch->arena, &thread, sizeof thread);
    return *slot = *slot ?: ARENA_NEW(&watch->arena, struct exception_report);
}

/* The report follows the signal by some milliseconds. One from before the watch is of a signal that was ignored. */
static struct exception_report *await_report(struct exception_watch *watch, pid_t process, pid_t thread)
{
    struct exception_report *wanted = report_of(watch, thread);
    for (uint64_t deadline = clock_now() + PATIENCE;;) {
        struct exception_report report;
        ssize_t length = recv(watch->channel, &report, sizeof report, MSG_DONTWAIT);
        if (length == sizeof report)
            *report_of(watch, report.thread) = report;
        else if (wanted->time > *start_of(watch, process))
            return wanted;
        else if (length >= 0 || clock_now() > deadline)
            return NULL;
        else
            poll(&(struct pollfd){watch->channel, POLLIN}, 1, 100);
    }
}

static struct raised resolve(const struct exception_report *report, struct process *process)
{
    struct raised raised = report->raised;
    if (report->is_handle)
        error_free(space_read(process_space(process), report->raised.address, &raised.address, sizeof raised.address));
    return raised;
}

/* An exception that cannot be read is dumped, if its probe knew its name. */
static bool is_wanted(const struct exception_watch *watch, struct process *process,
                      const struct exception_report *report)
{
    if (report->raised.kind == RAISED_UNHANDLED || !report->raised.address)
        return true;
    SCOPED(snapshot_release) struct snapshot *snapshot = NULL;
    error_free(live_snapshot_take(process, NULL, SNAPSHOT_PLAIN, &snapshot));
    struct managed_process *runtime = snapshot ? managed_process_read(snapshot) : NULL;
    const struct managed_exception *exception =
        runtime && runtime->exception ? runtime->exception(runtime, resolve(report, process).address) : NULL;
    bool is_found = !exception;
    VECTOR_EACH(type, &watch->wanted.types)
        is_found |= exception && exception_type_matches(*type, exception->type);
    managed_process_release(runtime);
    return is_found;
}

/* The kernel sends that signal for a socket's urgent data too, but not to a thread in the runtime's own code. One
 * probe of Java's is at a return to its library. */
static bool is_in_runtime(struct process *process, pid_t thread)
{
    struct user_regs_struct registers;
    error_free(space_refresh(process_space(process)));
    const struct module *module = thread_get_registers(thread, &registers)
                                      ? space_module_at(process_space(process), thread_pc(&registers))
                                      : NULL;
    const struct managed_runtime *runtime = module ? managed_runtime_in(module) : NULL;
    return (runtime && runtime->find_sites) || (module && string_equals(module->name, "libjava.so"));
}

static bool is_at_probe(void *context, struct process *process, struct frozen_thread *thread)
{
    struct exception_watch *watch = context;
    if (thread->signal.si_signo != EXCEPTION_SIGNAL || thread->signal.si_code != SI_KERNEL ||
        !is_in_runtime(process, thread->id))
        return false;
    struct exception_report *report = await_report(watch, process_id(process), thread->id);
    if (!report)
        return false;
    report->time = 0;
    thread->signal = (siginfo_t){0};
    return is_wanted(watch, process, report);
}

/* Go's panics need no probes, and so no root. */
static bool is_only_go(struct process *process)
{
    VECTOR_EACH(module, space_modules(process_space(process)))
        if ((*module)->is_program && (*module)->image)
            return elf_image_is_go((*module)->image);
    return false;
}

struct error *exception_watch_start(struct exception_watch *watch, struct process *first, const struct warner *warner)
{
    if (!watch || (!targets_are_many(watch->targets) && !watch->wanted.types.count && is_only_go(first)))
        return NULL;
    watch->is_on = true;
    watch->channel = -1;
    return exception_probes_start(&watch->wanted, watch->targets, first ? process_id(first) : 0, warner,
                                  &watch->channel);
}

void exception_watch_end(struct exception_watch *watch)
{
    if (watch->is_on && shutdown(watch->channel, SHUT_WR) == 0) {
        struct exception_report report;
        while (poll(&(struct pollfd){watch->channel, POLLIN}, 1, PATIENCE / MILLISECOND) > 0 &&
               recv(watch->channel, &report, sizeof report, 0) > 0)
            continue;
        close(watch->channel);
    }
    arena_free(&watch->arena);
}

const struct exit_check *exception_watch_check(struct exception_watch *watch, struct process *process,
                                               const struct exit_check *base)
{
    if (!watch || !watch->is_on)
        return base;
    if (process)
        *start_of(watch, process_id(process)) = clock_now();
    watch->check = (struct exit_check){base->applies, base->is_crash, is_at_probe, watch};
    return &watch->check;
}

struct raised exception_watch_cause(struct exception_watch *watch, struct process *process, const struct freeze *freeze)
{
    const struct frozen_thread *thread = watch && freeze ? freeze_crashed_thread(freeze) : NULL;
    return thread && thread->is_at_probe ? resolve(report_of(watch, thread->id), process) : (struct raised){0};
}

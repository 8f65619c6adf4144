/* Ends our presence in a process, and tells the user exactly what had to stay. */
#include "engine/process/state.h"

#include "base/clock.h"
#include "engine/process/patch/mappings.h"
#include "engine/process/patch/uninstall.h"
#include "target/process/processes.h"
#include "target/process/procfs.h"

#include <errno.h>
#include <fcntl.h>

static void tell_remains(const struct process_engine *engine, pid_t id, const struct remains *remains)
{
    SCOPED(text_free) struct text jumps = {0};
    if (remains->patches)
        text_format(&jumps, "%zu patches to its code and ", remains->patches);
    warn_user(&engine->setup.warner, "process %d keeps %s%llu kB of fathom's mappings, which do nothing: %s", id,
              text_string(&jumps), (unsigned long long)remains->size >> 10, remains->reason);
}

/* For a process that can no longer be looked into. */
static struct remains count_all(const struct process_engine *engine, const struct tracee *tracee)
{
    struct remains remains = {.size = engine->data_size + tracee->own_size};
    VECTOR_EACH(area, &tracee->areas) {
        remains.size += area->size;
        remains.patches += area->patch_count;
    }
    return remains;
}

void detach_process(struct process_engine *engine, struct tracee *tracee)
{
    struct process *process = tracee->process;
    struct remains remains = {0};
    bool is_in = tracee->is_installed && !tracee->is_borrowed && !process_has_ended(process, NULL);
    struct error *error = is_in ? uninstall(process, &remains) : NULL;
    if (error && !remains.size)
        remains = count_all(engine, tracee);
    if (error)
        remains.reason = error->message;
    if (remains.size && !(error && error->number == ESRCH) && !process_has_ended(process, NULL))
        tell_remains(engine, process_id(process), &remains);
    error_free(error);
    if (is_in)
        freeze_tell_remains(process, &engine->setup.warner);
    if (!remains.size)
        limits_restore(process, &tracee->limits);
    if (tracee->is_installed && (!remains.size || remains.is_idle || process_has_ended(process, NULL)))
        stuck_firings_release(engine, tracee);
    tracee_destroy(engine, tracee);
}

struct caller {
    const struct process_engine *engine;
    const struct addresses *addresses;
    pid_t thread;
};

/* What support_fire has pushed, and the constants at its return address */
struct pushed {
    uint64_t rdx, rcx;
    uint8_t overflow, flags, unused[6];
    uint64_t rax, back;
};

static void restore_registers(struct user_regs_struct *registers, const uint64_t *saved, const struct pushed *pushed)
{
    enum { LOW_FLAGS = 0xd5, OVERFLOW_FLAG = 0x800 };
    unsigned long long *places[] = {NULL,
                                    NULL,
                                    NULL,
                                    &registers->rbx,
                                    &registers->rsp,
                                    &registers->rbp,
                                    &registers->rsi,
                                    &registers->rdi,
                                    &registers->r8,
                                    &registers->r9,
                                    &registers->r10,
                                    &registers->r11,
                                    &registers->r12,
                                    &registers->r13,
                                    &registers->r14,
                                    &registers->r15};
    for (size_t index = 0; index < COUNT_OF(places); index++)
        if (places[index])
            *places[index] = saved[index];
    registers->rax = pushed->rax;
    registers->rcx = pushed->rcx;
    registers->rdx = pushed->rdx;
    registers->orig_rax = -1;
    registers->eflags &= ~(uint64_t)(LOW_FLAGS | OVERFLOW_FLAG);
    registers->eflags |= (pushed->flags & LOW_FLAGS) | (pushed->overflow ? OVERFLOW_FLAG : 0);
}

/* Sends the thread from the watch in which it waits back to the site, which is as it was. From support_abandon on, all
 * our code keeps %rbp in the probe stack. */
static bool end_watch(const struct injector *injector, const void *context)
{
    const struct caller *caller = context;
    const struct addresses *addresses = caller->addresses;
    struct user_regs_struct registers = {0};
    uint64_t head[HEAD_SIZE / sizeof(uint64_t)];
    struct pushed pushed;
    uint32_t site = 0;
    int32_t distance = 0;
    error_free(freeze_get_registers(caller->thread, &registers));
    uint64_t place = registers.rip - addresses->code;
    if (place < (uint64_t)(support_abandon - support_start) || place >= caller->engine->code_size_limit ||
        !injector_read(injector, registers.rbp & -assemble_stack_size(caller->engine, addresses->is_go), head,
                       sizeof head) ||
        !injector_read(injector, head[HEAD_RSP / sizeof *head], &pushed, sizeof pushed) ||
        !injector_read(injector, pushed.back + BACK_SITE, &site, sizeof site) ||
        !injector_read(injector, pushed.back + BACK_DISTANCE, &distance, sizeof distance) ||
        (site != RT_WATCH_CALL && site != RT_WATCH_CALL_ENDED))
        return false;
    restore_registers(&registers, head, &pushed);
    registers.rip = pushed.back + distance;
    struct error *error = freeze_set_registers(caller->thread, &registers);
    error_free(error);
    return !error && injector_write(injector, head[HEAD_LOCK / sizeof *head], &(uint64_t){0}, sizeof(uint64_t));
}

void detach_at_once(const struct process_engine *engine, const struct tracee *tracee, pid_t thread)
{
    const struct caller caller = {engine, &tracee->addresses, thread};
    error_free(uninstall_with_waiter(tracee->process, (struct waiter){end_watch, &caller}));
}

static bool has_our_runtime_mapping(const struct process_engine *engine, pid_t id)
{
    SCOPED(arena_free) struct arena arena = {0};
    SCOPED(descriptor_close) int directory = procfs_open_thread(id);
    struct mappings mappings = {0};
    if (directory >= 0 && procfs_start_time(directory) >= engine->start_time)
        error_free(mappings_read(directory, &arena, &mappings));
    VECTOR_EACH(mapping, &mappings)
        VECTOR_EACH(inode, &engine->runtime_mappings)
            if (mapping->kind == MAPPING_OUR_CODE && mapping->inode == *inode)
                return true;
    return false;
}

static void detach_child(struct process_engine *engine, pid_t id)
{
    struct processes *processes = processes_create();
    struct process *process = NULL;
    struct remains remains = {0};
    SCOPED(descriptor_close) int lock = -1;
    struct error *error = processes_examine(processes, id, 0, &process);
    if (!error)
        error = uninstall_lock(process, &lock);
    if (!error)
        error = uninstall(process, &remains);
    bool is_there = (error || remains.size) && has_our_runtime_mapping(engine, id);
    remains.reason = error ? error->message : remains.reason;
    if (is_there && remains.size)
        tell_remains(engine, id, &remains);
    else if (is_there)
        warn_user(&engine->setup.warner, "process %d keeps the patches of its parent, which do nothing: %s", id,
                  remains.reason);
    error_free(error);
    processes_destroy(processes);
}

/* A child may have left its family, so all the processes that are younger than the trace are looked at. One may fork
 * just before it is reached, so that is done until there are no new ones. */
void detach_children(struct process_engine *engine, const struct ids *done)
{
    enum { MOST_ROUNDS = 8 };
    SCOPED(arena_free) struct arena arena = {0};
    struct table seen = {0};
    VECTOR_EACH(id, done)
        *table_slot(&seen, &arena, id, sizeof *id) = engine;
    bool has_found = engine->runtime_mappings.count;
    for (unsigned round = 0; round < MOST_ROUNDS && has_found; round++) {
        struct ids ids = {0};
        has_found = false;
        error_free(procfs_list(AT_FDCWD, "/proc", &arena, &ids));
        VECTOR_EACH(id, &ids) {
            void **slot = table_slot(&seen, &arena, id, sizeof *id);
            if (!*slot && has_our_runtime_mapping(engine, *id)) {
                detach_child(engine, *id);
                has_found = true;
            }
            *slot = engine;
        }
    }
}

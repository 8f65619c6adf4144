#include "target/live_snapshot.h"

#include "base/clock.h"
#include "image/elf/build_id.h"
#include "machine/partial_registers.h"
#include "target/process/procfs.h"
#include "target/ptrace/continuation.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* The file holds "running"; or -1, the stack pointer and the pc; or a call's number, its arguments, the stack
 * pointer and the pc. */
static void read_sleeping_thread(int directory, struct thread *thread)
{
    SCOPED(text_free) struct text call = {0};
    error_free(procfs_read_thread(directory, thread->id, "syscall", &call));
    if (!call.length || call.bytes[0] == 'r')
        return;
    struct user_regs_struct *all = &thread->registers;

    char *next = call.bytes;
    long number = strtol(next, &next, 10);
    for (unsigned index = 0; number >= 0 && index < ARGUMENT_REGISTERS; index++)
        *thread_register(all, register_of_system_call_argument(index)) = strtoull(next, &next, 16);
    *thread_register(all, (enum machine_register)REGISTER_SP) = strtoull(next, &next, 16);
    thread_set_pc(all, strtoull(next, &next, 16));
    partial_registers_set_call(all, number);
    unsigned long long *result = thread_register(all, (enum machine_register)REGISTER_RESULT);
    *result = -EINTR;
    continuation_leave(thread->id, all, &(uint64_t){0}, &(bool){0});
    *result = -ENOSYS;
    thread->extent = REGISTERS_OF_CALL;
}

static struct error *add_thread(struct snapshot *snapshot, pid_t id, const struct frozen_thread *frozen)
{
    int directory = process_directory(snapshot->process);
    SCOPED(text_free) struct text status = {0};
    struct error *unread = procfs_read_thread(directory, id, "status", &status);
    if (unread && !procfs_means_gone(unread))
        return unread;
    error_free(unread);
    if (procfs_shows_death(&status))
        return NULL;
    struct thread thread = {id, procfs_inner_id(&status), .is_uninterruptible = frozen && !frozen->is_stopped};
    const char *name = status.bytes + strlen("Name:\t");
    (void)snprintf(thread.name, sizeof thread.name, "%.*s", (int)strcspn(name, "\n"), name);
    struct error *error = frozen && frozen->is_stopped ? freeze_get_registers(id, &thread.registers) : NULL;
    if (frozen && frozen->is_stopped && !error)
        thread.extent = REGISTERS_ALL;
    else
        read_sleeping_thread(directory, &thread);
    error_free(error);
    snapshot->is_job_stopped |= frozen ? frozen->is_job_stopped : strstr(status.bytes, "\nState:\tT") != NULL;
    VECTOR_PUSH(&snapshot->arena, &snapshot->threads, thread);
    return NULL;
}

static struct error *read_threads(struct snapshot *snapshot, const struct freeze *freeze)
{
    if (!freeze) {
        struct ids ids = {0};
        TRY(procfs_list(process_directory(snapshot->process), "task", &snapshot->arena, &ids));
        VECTOR_EACH(id, &ids)
            TRY(add_thread(snapshot, *id, NULL));
        return NULL;
    }
    const struct frozen_thread *crashed = freeze_crashed_thread(freeze);
    if (crashed) {
        snapshot->signal = crashed->signal;
        TRY(add_thread(snapshot, crashed->id, crashed));
    }
    VECTOR_EACH(thread, freeze_threads(freeze))
        if (thread != crashed)
            TRY(add_thread(snapshot, thread->id, thread));
    return NULL;
}

static const char *read_command(struct snapshot *snapshot)
{
    SCOPED(text_free) struct text words = {0};
    error_free(procfs_read_living(process_directory(snapshot->process), "cmdline", &words));
    while (words.length && !words.bytes[words.length - 1])
        words.length--;
    for (size_t index = 0; index < words.length; index++)
        if (!words.bytes[index])
            words.bytes[index] = ' ';
    return arena_string(&snapshot->arena, text_string(&words));
}

/* How far a time namespace has moved the clock. */
static uint64_t clock_offset(int directory, const char *file)
{
    SCOPED(text_free) struct text offsets = {0};
    error_free(procfs_read(directory, file, &offsets));
    const char *line = strstr(text_string(&offsets), "monotonic");
    if (!line)
        return 0;
    char *next = NULL;
    uint64_t seconds = strtoll(line + strlen("monotonic"), &next, 10);
    return seconds * SECOND + strtoull(next, NULL, 10);
}

static struct error *fill(struct snapshot *snapshot, const struct freeze *freeze, enum snapshot_depth depth)
{
    TRY(space_refresh(snapshot->space));
    TRY(regions_read(process_directory(snapshot->process), depth == SNAPSHOT_FOR_DUMP, &snapshot->arena,
                     &snapshot->regions));
    TRY(read_threads(snapshot, freeze));
    if (!snapshot->threads.count)
        return error_system(ESRCH, "it has no threads");
    snapshot->time = clock_now() + clock_offset(process_directory(snapshot->process), "timens_offsets") -
                     clock_offset(AT_FDCWD, "/proc/self/timens_offsets");
    snapshot->command = read_command(snapshot);
    VECTOR_EACH(each, space_modules(snapshot->space)) {
        struct elf_image *image = (*each)->image;
        VECTOR_PUSH(
            &snapshot->arena, &snapshot->identities,
            (struct module_identity){*each, image ? build_id_of(image) : NULL, image ? FILE_MATCHES : FILE_MISSING});
    }
    return NULL;
}

struct error *live_snapshot_take(struct process *process, const struct freeze *freeze, enum snapshot_depth depth,
                                 struct snapshot **out)
{
    struct snapshot *snapshot = memory_allocate(1, sizeof *snapshot);
    *snapshot = (struct snapshot){process_id(process), .process = process, .space = process_space(process)};
    struct error *error = error_prefix(fill(snapshot, freeze, depth), "cannot inspect process %d", snapshot->id);
    if (error)
        snapshot_release(&snapshot);
    *out = snapshot;
    return error;
}

/* Memory that may be a device's is read as shared memory is. */
struct snapshot *live_snapshot_of_memory(struct process *process)
{
    struct snapshot *snapshot = memory_allocate(1, sizeof *snapshot);
    *snapshot = (struct snapshot){process_id(process), "", process, process_space(process)};
    VECTOR_PUSH(&snapshot->arena, &snapshot->threads, (struct thread){snapshot->id});
    VECTOR_PUSH(&snapshot->arena, &snapshot->regions,
                (struct region){.end = UINT64_MAX, .path = "", .readable = true, .is_shared = true});
    return snapshot;
}

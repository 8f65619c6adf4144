#include "engine/process/gate.h"

#include "base/file.h"
#include "engine/process/follow/mailbox.h"
#include "engine/process/patch/file_ranges.h"
#include "engine/process/patch/watches.h"
#include "machine/counter.h"
#include "machine/thread_registers.h"
#include "target/process/known_filters.h"
#include "target/process/procfs.h"
#include "target/snapshot.h"

#include <errno.h>
#include <linux/futex.h>
#include <linux/seccomp.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>
#include <unistd.h>

#define UNKNOWN_BUT(mask) (SYSTEM_CALL_ANY_PLACE | (SYSTEM_CALL_ANY_ARGUMENTS & ~(mask)))

/* A wait that is stopped goes on as restart_syscall(). */
static const struct needed_call {
    enum rt_system_call name;
    struct system_call call;
} needed_calls[] = {
    {RT_SYSTEM_READ, {SYS_process_vm_readv, {0, 0, 1, 0, 1}, .unknown = UNKNOWN_BUT(0x34)}},
    {RT_SYSTEM_WRITE, {SYS_process_vm_writev, {0, 0, 1, 0, 1}, .unknown = UNKNOWN_BUT(0x34)}},
    {RT_SYSTEM_GETTID, {SYS_gettid, .unknown = SYSTEM_CALL_ANY_PLACE}},
    {RT_SYSTEM_GETPID, {SYS_getpid, .unknown = SYSTEM_CALL_ANY_PLACE}},
    {RT_SYSTEM_GETPPID, {SYS_getppid, .unknown = SYSTEM_CALL_ANY_PLACE}},
    {RT_SYSTEM_GETUID, {SYS_getuid, .unknown = SYSTEM_CALL_ANY_PLACE}},
    {RT_SYSTEM_GETGID, {SYS_getgid, .unknown = SYSTEM_CALL_ANY_PLACE}},
    {RT_SYSTEM_GET_NAME, {SYS_prctl, {PR_GET_NAME}, .unknown = UNKNOWN_BUT(0x3d)}},
    {RT_SYSTEM_CLOCK, {SYS_clock_gettime, {CLOCK_MONOTONIC}, .unknown = UNKNOWN_BUT(1)}},
    {RT_SYSTEM_CPU_CLOCK, {SYS_clock_gettime, {CLOCK_THREAD_CPUTIME_ID}, .unknown = UNKNOWN_BUT(1)}},
    {RT_SYSTEM_TKILL, {SYS_tkill, .unknown = UNKNOWN_BUT(0)}},
    {RT_SYSTEM_WAIT, {SYS_futex, {0, FUTEX_WAIT}, .unknown = UNKNOWN_BUT(2)}},
    {RT_SYSTEM_WAIT, {SYS_restart_syscall, .unknown = UNKNOWN_BUT(0)}},
    {RT_SYSTEM_UNMAP, {SYS_munmap, .unknown = UNKNOWN_BUT(0)}},
    {RT_SYSTEM_WAKE, {SYS_futex, {0, FUTEX_WAKE}, .unknown = UNKNOWN_BUT(2)}},
};

/* With any other source of time, the vDSO makes the system call. */
static bool vdso_tells_time(void)
{
    static const char *const sources[] = {VDSO_CLOCK_SOURCES};
    SCOPED(text_free) struct text name = {0};
    error_free(file_read(CLOCK_SOURCE_PATH, 64, &name));
    text_truncate(&name, strcspn(text_string(&name), "\n"));
    for (size_t index = 0; index < COUNT_OF(sources); index++)
        if (string_equals(text_string(&name), sources[index]))
            return true;
    return false;
}

static uint32_t restrictions_of(const struct seccomp_filters *filters)
{
    uint32_t restrictions = filters->is_strict ? RT_NO_COUNTER : 0;
    for (const struct needed_call *each = needed_calls; each < needed_calls + COUNT_OF(needed_calls); each++)
        if (seccomp_run_all(filters, &each->call) != SECCOMP_ALLOWS)
            restrictions |= RT_BIT_OF(each->name);
    return restrictions | (restrictions & RT_BIT_OF(RT_SYSTEM_CLOCK) && !vdso_tells_time() ? RT_NO_COUNTER : 0);
}

/* A filter that cannot be read is taken to forbid everything. */
uint32_t gate_judge_filter(struct tracee *tracee, uint64_t address)
{
    struct sock_fprog header;
    struct sock_filter instructions[BPF_MAXINSNS];
    if (pread(tracee->memory, &header, sizeof header, (off_t)address) != sizeof header || header.len > BPF_MAXINSNS ||
        pread(tracee->memory, instructions, header.len * sizeof *instructions, (off_t)header.filter) !=
            (ssize_t)(header.len * sizeof *instructions))
        return RT_NO_SYSTEM_CALLS;
    struct seccomp_program program = {instructions, header.len};
    known_filters_add(process_known_filters(tracee->process), program);
    return restrictions_of(&(struct seccomp_filters){&program, 1});
}

static uint64_t digest_of(const struct seccomp_filters *filters)
{
    uint64_t digest = 2 * filters->unread + filters->is_strict;
    VECTOR_EACH(program, filters)
        digest = 31 * digest + hash_bytes(program->instructions, program->count * sizeof *program->instructions);
    return digest;
}

uint32_t gate_judge_filters(struct process *process, const struct injector *injector)
{
    uint32_t restrictions = 0;
    uint64_t last = 0;
    VECTOR_EACH(thread, injector_threads(injector)) {
        SCOPED(arena_free) struct arena arena = {0};
        struct seccomp_filters filters =
            known_filters_of_thread(process_known_filters(process), process_id(process), thread->id, &arena);
        if (digest_of(&filters) != last)
            restrictions |= restrictions_of(&filters);
        last = digest_of(&filters);
    }
    return restrictions;
}

/* Only a thread itself can tell whether it may read the counter. If that call is refused although its filters allow it,
 * the thread has syscall user dispatch on, and probes must make no calls at all. */
static struct error *ask_thread(const struct tracee *tracee, struct injector *injector, pid_t thread,
                                uint32_t *restrictions)
{
    SCOPED(arena_free) struct arena arena = {0};
    const struct system_call call = {
        SYS_prctl, {PR_GET_TSC, IN_GATE(tracee, unused)}, .unknown = SYSTEM_CALL_ANY_PLACE};
    struct seccomp_filters filters =
        known_filters_of_thread(process_known_filters(tracee->process), process_id(tracee->process), thread, &arena);
    if (seccomp_run_all(&filters, &call) != SECCOMP_ALLOWS) {
        *restrictions |= RT_NO_COUNTER;
        return NULL;
    }
    injector_use_thread(injector, thread);
    struct error *error = injector_call(injector, "prctl", SYS_prctl, call.arguments, NULL, NULL);
    injector_use_thread(injector, 0);
    int mode = 0;
    if (error && error->number == EPERM)
        *restrictions |= RT_NO_SYSTEM_CALLS | RT_NO_COUNTER;
    else if (error && error->number != ENOENT)
        return error;
    else if (!error && (!injector_read(injector, call.arguments[1], &mode, sizeof mode) || mode != PR_TSC_ENABLE))
        *restrictions |= RT_NO_COUNTER;
    error_free(error);
    return NULL;
}

/* A call may have to let the threads run, and there may be new ones afterwards. */
static struct error *ask_threads(const struct tracee *tracee, struct injector *injector, uint32_t *restrictions)
{
    enum { MOST_ROUNDS = 8 };
    SCOPED(arena_free) struct arena arena = {0};
    struct table asked = {0};
    for (unsigned round = 0; round < MOST_ROUNDS; round++) {
        struct ids ids = {0};
        VECTOR_EACH(thread, injector_threads(injector)) {
            void **slot = table_slot(&asked, &arena, &thread->id, sizeof thread->id);
            if (!*slot)
                VECTOR_PUSH(&arena, &ids, thread->id);
            *slot = injector;
        }
        if (!ids.count)
            return NULL;
        VECTOR_EACH(id, &ids)
            TRY(ask_thread(tracee, injector, *id, restrictions));
    }
    *restrictions |= RT_NO_COUNTER;
    return NULL;
}

/* glibc and musl keep each thread's id in its control block. That is believed only if it holds for every thread. */
static uint64_t find_thread_offset(const struct injector *injector)
{
    static const uint64_t offsets[] = {PTHREAD_ID_OFFSET, MUSL_PTHREAD_ID_OFFSET};
    for (const uint64_t *offset = offsets; offset < offsets + COUNT_OF(offsets); offset++) {
        bool holds = true;
        VECTOR_EACH(thread, injector_threads(injector)) {
            struct user_regs_struct registers = {0};
            pid_t id = 0;
            error_free(holds ? freeze_get_registers(thread->id, &registers) : NULL);
            holds = holds && injector_read(injector, thread_pointer(&registers) + *offset, &id, sizeof id) &&
                    id == thread->id;
        }
        if (holds)
            return *offset;
    }
    return 0;
}

/* A thread that has only just started has yet to register its area, and the probes see that for themselves. */
static uint64_t find_sequence_offset(const struct injector *injector)
{
    uint64_t offset = 0;
    VECTOR_EACH(thread, injector_threads(injector)) {
        struct __ptrace_rseq_configuration area = {0};
        struct user_regs_struct registers = {0};
        error_free(freeze_get_registers(thread->id, &registers));
        if (ptrace(PTRACE_GET_RSEQ_CONFIGURATION, thread->id, sizeof area, &area) < 0 || !area.rseq_abi_pointer)
            continue;
        if (area.signature != SEQUENCE_SIGNATURE ||
            (offset && offset != area.rseq_abi_pointer - thread_pointer(&registers)))
            return 0;
        offset = area.rseq_abi_pointer - thread_pointer(&registers);
    }
    return offset;
}

/* A process that has run unwatched may have confined itself, or unmapped any page. A child that has come to no site yet
 * has done neither, so the restrictions that it inherited still hold. */
bool gate_open(const struct process_engine *engine, const struct tracee *tracee, const struct injector *injector,
               bool is_new)
{
    SCOPED(memory_release) struct rt_gate *gate = memory_allocate(1, sizeof *gate);
    if (!injector_read(injector, tracee->addresses.gate, gate, offsetof(struct rt_gate, readable)))
        return false;
    bool forgets_pages = engine->reads_memory && (gate->state != RT_GATE_OPEN || gate->passing.imposed);
    if (gate->state != RT_GATE_OPEN && !(gate->state == RT_GATE_NEW && tracee->state == TRACEE_NEWBORN))
        gate->passing.imposed = RT_NOTHING_ALLOWED;
    gate->state = RT_GATE_OPEN;
    gate->lasting.imposed = is_new ? 0 : gate->lasting.imposed;
    gate->process = process_id(tracee->process);
    gate->file_epoch += forgets_pages;
    return injector_write(injector, tracee->addresses.gate, gate,
                          forgets_pages ? offsetof(struct rt_gate, remembered) : offsetof(struct rt_gate, readable));
}

struct error *gate_examine(const struct process_engine *engine, struct tracee *tracee, struct injector *injector)
{
    uint32_t restrictions = tracee->is_unwatchable ? RT_NOTHING_ALLOWED : 0;
    restrictions |= tracee->watched & WATCHED_NOT_IDENTITY ? RT_NO_REMEMBERING : 0;
    if (gate_awaits_examination(tracee)) {
        TRY(ask_threads(tracee, injector, &restrictions));
        restrictions |= gate_judge_filters(tracee->process, injector);
    }
    struct rt_gate gate;
    if (!injector_read(injector, tracee->addresses.gate, &gate, offsetof(struct rt_gate, file_count)))
        return error_numbered(EAGAIN, error_new("process %d has run another program while it was being prepared",
                                                process_id(tracee->process)));
    gate.lasting.imposed |= restrictions | (engine->reads_memory ? 0 : RT_NO_READS_IN_PLACE);
    gate.identity_epoch++;
    gate.may_remember = gate.passing.imposed ? 0 : gate.may_remember;
    gate.passing = (struct rt_restrictions){0};
    gate.thread_offset = find_thread_offset(injector);
    gate.sequence_offset = gate.thread_offset ? find_sequence_offset(injector) : 0;
    gate.plain_offset = tracee->sequence_offset = gate.sequence_offset;
    if (gate.lasting.imposed & RT_BIT_OF(RT_SYSTEM_WAKE))
        mailbox_start_polling(engine->mailbox);
    injector_write(injector, tracee->addresses.gate, &gate, offsetof(struct rt_gate, file_count));
    if (gate.sequence_offset && engine->reads_memory)
        file_ranges_list(tracee);
    return NULL;
}

/* Its one thread is its parent's, with the same control block and the same registration. What it has inherited of its
 * parent's pages and names is no longer known to hold. */
bool gate_open_for_child(struct process_engine *engine, struct tracee *tracee)
{
    SCOPED(memory_release) struct rt_gate *gate = memory_allocate(1, sizeof *gate);
    const size_t head = offsetof(struct rt_gate, usual_locks);
    if (pread(tracee->memory, gate, head, IN_GATE(tracee, state)) != (ssize_t)head || gate->state != RT_GATE_NEW ||
        gate->passing.imposed ||
        pread(tracee->memory, &gate->identity_epoch, sizeof gate->identity_epoch, IN_GATE(tracee, identity_epoch)) <= 0)
        return false;
    gate->process = process_id(tracee->process);
    gate->sequence_offset = gate->plain_offset = gate->thread_offset ? tracee->sequence_offset : 0;
    gate->file_epoch = engine->reads_memory;
    gate->identity_epoch++;
    if ((engine->reads_memory &&
         pwrite(tracee->memory, gate->readable, sizeof gate->readable, IN_GATE(tracee, readable)) <= 0) ||
        pwrite(tracee->memory, &gate->identity_epoch, sizeof gate->identity_epoch, IN_GATE(tracee, identity_epoch)) <=
            0 ||
        pwrite(tracee->memory, (char *)gate + offsetof(struct rt_gate, process),
               offsetof(struct rt_gate, identity_changes) - offsetof(struct rt_gate, process),
               IN_GATE(tracee, process)) <= 0)
        return false;
    query_clients_add(
        &engine->tracees.query_clients,
        (struct query_client){process_id(tracee->process), tracee_runtime(tracee), tracee->addresses.gate});
    tracee->state = TRACEE_INSTALLED;
    return pwrite(tracee->memory, &(uint32_t){RT_GATE_OPEN}, sizeof(uint32_t), IN_GATE(tracee, state)) > 0;
}

bool gate_awaits_examination(const struct tracee *tracee)
{
    uint32_t imposed = 0;
    return pread(tracee->memory, &imposed, sizeof imposed, IN_GATE(tracee, passing.imposed)) > 0 && imposed;
}

void gate_forbid_all(const struct process_engine *engine, const struct tracee *tracee)
{
    mailbox_start_polling(engine->mailbox);
    (void)!pwrite(tracee->memory, &(uint32_t){RT_NOTHING_ALLOWED}, sizeof(uint32_t), IN_GATE(tracee, lasting.imposed));
}

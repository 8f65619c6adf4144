#include "target/ptrace/inject.h"

#include "base/clock.h"
#include "image/elf/elf_image.h"
#include "machine/page.h"
#include "target/process/known_filters.h"
#include "target/process/procfs.h"
#include "target/ptrace/helper_process.h"
#include "target/ptrace/inject_stub.h"
#include "target/ptrace/stop_codes.h"
#include "target/space.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/rseq.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ptrace.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#define PATIENCE (2 * SECOND)
enum { MEMORY_WORDS = 32, ATTEMPTS = 200, MOST_PASSED = 4, FEWEST_COMPARED = 64 };

struct injector {
    struct process *process;
    struct freeze *freeze; /* NULL once a call has had to let the threads go, and has failed to stop them again */
    int memory;
    pid_t only_thread;
    pid_t filters_thread; /* the last whose filters were read */
    struct seccomp_filters filters;
    struct arena arena;
    uint64_t stub_address; /* 0 until the first call */
    uint8_t under_stub[MOST_INJECT_STUB_BYTES];
};

bool injector_read(const struct injector *injector, uint64_t address, void *bytes, size_t length)
{
    return pread(injector->memory, bytes, length, (off_t)address) == (ssize_t)length;
}

bool injector_write(const struct injector *injector, uint64_t address, const void *bytes, size_t length)
{
    return pwrite(injector->memory, bytes, length, (off_t)address) == (ssize_t)length;
}

struct error *injector_check(const struct process *process)
{
    SCOPED(text_free) struct text status = {0};
    TRY(procfs_read_living(process_directory(process), "status", &status));
    if (inject_stub_has_shadow_stack(text_string(&status)))
        return error_new("process %d has a shadow stack, and the set-up would kill it", process_id(process));
    return NULL;
}

static struct error *freeze_all(struct injector *injector)
{
    injector->filters_thread = 0;
    TRY(freeze_process(injector->process, PATIENCE, &injector->freeze));
    return freeze_check_complete(injector->freeze);
}

struct job {
    struct process *process;
    struct error *(*work)(struct injector *injector, void *context);
    void *context;
};

static struct error *work_while_frozen(void *context)
{
    const struct job *job = context;
    struct injector injector = {.process = job->process, .memory = -1};
    struct error *error = freeze_all(&injector);
    if (!error)
        error = process_open_memory(job->process, &injector.memory);
    if (!error)
        error = job->work(&injector, job->context);
    if (injector.stub_address)
        injector_write(&injector, injector.stub_address, injector.under_stub, inject_stub_code().size);
    freeze_destroy(injector.freeze);
    descriptor_close(&injector.memory);
    arena_free(&injector.arena);
    return error;
}

/* A tracer that was killed just as the threads stopped would leave those in epoll_wait() with EINTR. */
struct error *injector_run(struct process *process, struct error *(*work)(struct injector *injector, void *context),
                           void *context)
{
    struct job job = {process, work, context};
    return process_is_held(process) ? work_while_frozen(&job) : helper_process_run(work_while_frozen, &job);
}

const struct frozen_threads *injector_threads(const struct injector *injector)
{
    return freeze_threads(injector->freeze);
}

const struct freeze *injector_freeze(const struct injector *injector)
{
    return injector->freeze;
}

void injector_use_thread(struct injector *injector, pid_t thread)
{
    injector->only_thread = thread;
}

/* The last bytes of the page in which a module's code ends. */
static uint64_t find_slack(const struct module *module, size_t size)
{
    if (!module->image || module->is_vdso)
        return 0;
    VECTOR_EACH(segment, elf_image_segments(module->image)) {
        uint64_t end = module->bias + segment->address + segment->memory_size;
        if (segment->executable && align_up(end, PAGE_BYTES) - end >= 2 * size)
            return align_up(end, PAGE_BYTES) - size;
    }
    return 0;
}

static bool set_options(const struct injector *injector, pid_t thread)
{
    long options =
        PTRACE_O_TRACESYSGOOD | (process_has_never_run(injector->process) ? PTRACE_O_EXITKILL | PTRACE_O_TRACEEXEC : 0);
    return ptrace(PTRACE_SETOPTIONS, thread, NULL, options) == 0;
}

/* A static program may be held inside its execve(), which has yet to set the registers. */
static void finish_exec(const struct injector *injector)
{
    pid_t id = process_id(injector->process);
    siginfo_t event = {0};
    if (process_is_held(injector->process) && ptrace(PTRACE_GETSIGINFO, id, NULL, &event) == 0 &&
        event.si_code == (SIGTRAP | PTRACE_EVENT_EXEC << 8) && set_options(injector, id) &&
        ptrace(PTRACE_SYSCALL, id, NULL, NULL) == 0)
        freeze_await_stop(injector->freeze, id, &event);
}

/* The same code must still end there, or the slack might be another module's code. */
static bool is_still_mapped(const struct injector *injector, const struct module *module, uint64_t slack)
{
    uint8_t now[PAGE_BYTES];
    uint8_t in_file[PAGE_BYTES];
    uint64_t page = slack / PAGE_BYTES * PAGE_BYTES;
    size_t length = elf_image_read(module->image, page - module->bias, in_file, slack - page);
    return length >= FEWEST_COMPARED && injector_read(injector, page, now, length) && memcmp(now, in_file, length) == 0;
}

static bool try_stub_places(struct injector *injector, bool is_fresh)
{
    struct inject_stub stub = inject_stub_code();
    VECTOR_EACH(module, space_modules(process_space(injector->process))) {
        uint64_t address = find_slack(*module, stub.size);
        if (address && !is_fresh && !is_still_mapped(injector, *module, address))
            return false;
        if (address && injector_read(injector, address, injector->under_stub, stub.size) &&
            injector_write(injector, address, stub.bytes, stub.size)) {
            injector->stub_address = address;
            return true;
        }
    }
    return false;
}

static struct error *place_stub(struct injector *injector)
{
    TRY(injector_check(injector->process));
    finish_exec(injector);
    if (try_stub_places(injector, false))
        return NULL;
    TRY(space_refresh(process_space(injector->process)));
    return try_stub_places(injector, true)
               ? NULL
               : error_new("cannot write to the code of process %d", process_id(injector->process));
}

enum outcome { CALL_MADE, CALL_SIGNALLED, CALL_FORBIDDEN, CALL_LOST, CALL_THREAD_GONE };

static bool is_allowed(struct injector *injector, pid_t thread, const struct system_call *call)
{
    if (injector->filters_thread != thread) {
        arena_free(&injector->arena);
        injector->filters = known_filters_of_thread(process_known_filters(injector->process),
                                                    process_id(injector->process), thread, &injector->arena);
        injector->filters_thread = thread;
    }
    return seccomp_run_all(&injector->filters, call) == SECCOMP_ALLOWS;
}

/* Gives CALL_MADE if one can make the call. */
static enum outcome choose_thread(struct injector *injector, const struct system_call *call, pid_t *chosen)
{
    enum outcome outcome = CALL_THREAD_GONE;
    VECTOR_EACH(thread, injector_threads(injector)) {
        if (injector->only_thread && thread->id != injector->only_thread)
            continue;
        *chosen = thread->id;
        if (!is_allowed(injector, thread->id, call))
            outcome = outcome == CALL_SIGNALLED ? outcome : CALL_FORBIDDEN;
        else if (thread->signal.si_signo)
            outcome = CALL_SIGNALLED;
        else
            return CALL_MADE;
    }
    return outcome;
}

/* The kernel aborts a restartable sequence when a thread resumes inside it. This thread resumes in the stub, so the
 * abort is left to us. */
static bool abort_sequence(const struct injector *injector, pid_t thread, struct user_regs_struct *registers)
{
    struct __ptrace_rseq_configuration area = {0};
    uint64_t address = 0;
    struct rseq_cs sequence;
    if (ptrace(PTRACE_GET_RSEQ_CONFIGURATION, thread, sizeof area, &area) < 0 || !area.rseq_abi_pointer ||
        !injector_read(injector, area.rseq_abi_pointer + offsetof(struct rseq, rseq_cs), &address, sizeof address) ||
        !address || !injector_read(injector, address, &sequence, sizeof sequence) ||
        thread_pc(registers) - sequence.start_ip >= sequence.post_commit_offset)
        return true;
    thread_set_pc(registers, sequence.abort_ip);
    return thread_set_registers(thread, registers);
}

/* The thread's own mask of signals, while it has another. */
struct own_mask {
    uint64_t bits;
    bool is_changed;
};

/* A signal that is blocked when it is passed on becomes pending again. A real-time signal would lose its place in
 * the queue, so it is not put off. */
static bool put_signal_off(pid_t thread, int signal, struct own_mask *own)
{
    uint64_t mask = 0;
    if (signal == SIGSTOP || signal >= __SIGRTMIN || ptrace(PTRACE_GETSIGMASK, thread, sizeof mask, &mask) != 0)
        return false;
    *own = own->is_changed ? *own : (struct own_mask){mask, true};
    mask |= UINT64_C(1) << (signal - 1);
    return ptrace(PTRACE_SETSIGMASK, thread, sizeof mask, &mask) == 0;
}

/* Syscall user dispatch, for one, turns a thread's system calls into SIGSYS. */
static bool is_caused_by_call(pid_t thread, int signal)
{
    siginfo_t details = {0};
    return signal == SIGSYS && ptrace(PTRACE_GETSIGINFO, thread, NULL, &details) == 0 && details.si_code > 0;
}

/* Runs the thread to the end of the call. The handler of a signal that comes first must not run while the other
 * threads stand still, so the signal is put off, or else kept for the thaw. A held process has no handlers yet. */
static enum outcome step_over_call(struct injector *injector, pid_t thread, struct own_mask *mask)
{
    bool is_held = process_is_held(injector->process);
    int signal = 0;
    for (int stops = 0; stops < 2;) {
        siginfo_t event = {0};
        if (ptrace(PTRACE_SYSCALL, thread, NULL, (long)signal) != 0 ||
            !freeze_await_stop(injector->freeze, thread, &event))
            return CALL_LOST;
        stops += event.si_status == SYSCALL_STOP;
        signal = event.si_status != SYSCALL_STOP && event.si_status >> 8 == 0 ? event.si_status : 0;
        if (signal && !is_held && is_caused_by_call(thread, signal))
            return CALL_FORBIDDEN;
        if (signal && !is_held && !put_signal_off(thread, signal, mask)) {
            freeze_note_signal(injector->freeze, thread);
            return CALL_SIGNALLED;
        }
    }
    return CALL_MADE;
}

static enum outcome run_call(struct injector *injector, pid_t thread, struct user_regs_struct *registers)
{
    if (!set_options(injector, thread) || !thread_set_registers(thread, registers))
        return CALL_LOST;
    struct own_mask mask = {0};
    enum outcome outcome = step_over_call(injector, thread, &mask);
    if (mask.is_changed)
        ptrace(PTRACE_SETSIGMASK, thread, sizeof mask.bits, &mask.bits);
    return outcome == CALL_MADE && !thread_get_registers(thread, registers) ? CALL_LOST : outcome;
}

/* The stack, from the new stack pointer up: the memory, the saved registers, the red zone. The memory lies below the
 * words that the stub pops, and only a signal handler, which is held off, could disturb it there. */
static enum outcome try_call(struct injector *injector, long number, const uint64_t *arguments,
                             const struct call_memory *memory, uint64_t *result)
{
    struct user_regs_struct original;
    struct system_call call = {number, .place = injector->stub_address + SYSTEM_CALL_LENGTH,
                               .unknown = memory->pointer_arguments};
    memcpy(call.arguments, arguments, sizeof call.arguments);
    pid_t thread = 0;
    enum outcome outcome = choose_thread(injector, &call, &thread);
    if (outcome != CALL_MADE)
        return outcome;
    if (!thread_get_registers(thread, &original) || !abort_sequence(injector, thread, &original))
        return CALL_LOST;
    uint64_t words[MEMORY_WORDS + MOST_SAVED_WORDS];
    uint64_t before[MEMORY_WORDS + MOST_SAVED_WORDS];
    size_t size = (memory->count + inject_stub_code().saved_words) * sizeof *words;
    uint64_t bottom = thread_sp(&original) - RED_ZONE - size;
    for (size_t index = 0; index < memory->count; index++)
        words[index] = memory->words[index] + (memory->pointer_words >> index & 1 ? bottom : 0);
    inject_stub_save(&original, words + memory->count);

    struct user_regs_struct registers = original;
    for (unsigned index = 0; index < COUNT_OF(call.arguments); index++)
        thread_set_system_call_argument(&registers, index,
                                        arguments[index] + (memory->pointer_arguments >> index & 1 ? bottom : 0));
    inject_stub_enter(&registers, injector->stub_address, bottom + memory->count * sizeof *words, number);
    if (!injector_read(injector, bottom, before, size) || !injector_write(injector, bottom, words, size))
        return CALL_LOST;

    outcome = run_call(injector, thread, &registers);
    *result = thread_result(&registers);
    if (outcome == CALL_MADE && memory->count)
        injector_read(injector, bottom, memory->words, memory->count * sizeof *words);
    if (thread_set_registers(thread, &original))
        injector_write(injector, bottom, before, size);
    return outcome;
}

static struct error *refuse_call(const struct injector *injector, const char *name)
{
    return error_numbered(EPERM, error_new("process %d is under a seccomp filter or another sandbox, and %s() might "
                                           "kill it",
                                           process_id(injector->process), name));
}

struct error *injector_check_call(struct injector *injector, const char *name, long number)
{
    const struct system_call call = {number, .unknown = SYSTEM_CALL_ANY_ARGUMENTS | SYSTEM_CALL_ANY_PLACE};
    return choose_thread(injector, &call, &(pid_t){0}) == CALL_FORBIDDEN ? refuse_call(injector, name) : NULL;
}

struct error *injector_call(struct injector *injector, const char *name, long number, const uint64_t arguments[6],
                            const struct call_memory *memory, uint64_t *result)
{
    pid_t id = process_id(injector->process);
    if (!injector->freeze)
        return error_system(ESRCH, "process %d could not be stopped again", id);
    if (!injector->stub_address)
        TRY(place_stub(injector));
    for (int attempt = 0; attempt < ATTEMPTS; attempt++) {
        uint64_t value = 0;
        enum outcome outcome =
            try_call(injector, number, arguments, memory ? memory : &(struct call_memory){0}, &value);
        if (outcome == CALL_LOST)
            return error_system(ESRCH, "process %d ended while it was being prepared", id);
        if (outcome == CALL_THREAD_GONE)
            return error_system(ENOENT, "a thread of process %d ended while it was being prepared", id);
        if (outcome == CALL_FORBIDDEN)
            return refuse_call(injector, name);
        if (outcome == CALL_MADE && value > (uint64_t)-PAGE_BYTES)
            return error_system((int)-value, "%s() failed in process %d", name, id);
        if (outcome == CALL_MADE) {
            *(result ? result : &value) = value;
            return NULL;
        }
        freeze_destroy(injector->freeze);
        sched_yield();
        TRY(freeze_all(injector));
    }
    return error_new("process %d takes signals too fast to be prepared", id);
}

/* A pidfd of the process serves only while its main thread lives. One of another thread needs Linux 6.9. */
static int open_thread(const struct injector *injector)
{
    pid_t thread = process_living_thread(injector->process);
    return thread == process_id(injector->process) ? fcntl(process_descriptor(injector->process), F_DUPFD_CLOEXEC, 0)
                                                   : (int)syscall(SYS_pidfd_open, thread, O_EXCL /* PIDFD_THREAD */);
}

/* The process opens our files by their names in /proc, which it may do only if it is ours or root's. */
static struct error *reopen_descriptors(struct injector *injector, const int *ours, size_t count, int *theirs)
{
    for (size_t index = 0; index < count; index++) {
        uint64_t path[5] = {0};
        uint64_t opened = 0;
        (void)snprintf((char *)path, sizeof path, "/proc/%d/fd/%d", getpid(), ours[index]);
        struct error *error =
            injector_call(injector, "openat", SYS_openat, (const uint64_t[6]){AT_FDCWD, 0, O_RDWR | O_CLOEXEC},
                          &(struct call_memory){path, COUNT_OF(path), 0, 1U << 1}, &opened);
        theirs[index] = (int)opened;
        for (size_t earlier = 0; error && earlier < index; earlier++)
            error_free(INJECT(injector, close, NULL, theirs[earlier]));
        TRY(error_prefix(error, "cannot pass memory to a process whose main thread has ended"));
    }
    return NULL;
}

static struct error *send_descriptors(const struct injector *injector, int thread, int their_socket, const int *ours,
                                      size_t count)
{
    SCOPED(descriptor_close) int socket = (int)syscall(SYS_pidfd_getfd, thread, their_socket, 0);
    union {
        struct cmsghdr header;
        char bytes[CMSG_SPACE(MOST_PASSED * sizeof(int))];
    } control = {.header = {CMSG_LEN(count * sizeof(int)), SOL_SOCKET, SCM_RIGHTS}};
    memcpy(CMSG_DATA(&control.header), ours, count * sizeof(int));
    const struct msghdr message = {.msg_control = &control, .msg_controllen = CMSG_SPACE(count * sizeof(int))};
    if (socket < 0 || sendmsg(socket, &message, MSG_DONTWAIT | MSG_NOSIGNAL) < 0)
        return error_system(errno, "cannot pass memory to process %d", process_id(injector->process));
    return NULL;
}

static struct error *receive_descriptors(struct injector *injector, int socket, size_t count, int *theirs)
{
    struct {
        struct msghdr message;
        uint8_t control[CMSG_SPACE(MOST_PASSED * sizeof(int))];
    } block = {.message.msg_controllen = sizeof block.control};
    uint64_t words[sizeof block / sizeof(uint64_t)];
    memcpy(words, &block, sizeof block);
    size_t control = offsetof(struct msghdr, msg_control) / sizeof *words;
    words[control] = sizeof block.message;
    TRY(injector_call(injector, "recvmsg", SYS_recvmsg, (const uint64_t[6]){socket, 0, MSG_CMSG_CLOEXEC | MSG_DONTWAIT},
                      &(struct call_memory){words, COUNT_OF(words), 1U << control, 1U << 1}, NULL));
    memcpy(&block, words, sizeof block);
    struct cmsghdr header;
    memcpy(&header, block.control, sizeof header);
    size_t received =
        header.cmsg_len >= CMSG_LEN(0) ? smaller((header.cmsg_len - CMSG_LEN(0)) / sizeof(int), count) : 0;
    memcpy(theirs, block.control + CMSG_LEN(0), received * sizeof(int));
    if (received == count)
        return NULL;
    for (size_t index = 0; index < received; index++)
        TRY(INJECT(injector, close, NULL, theirs[index]));
    return error_system(EMFILE, "process %d cannot take another descriptor", process_id(injector->process));
}

struct error *injector_pass(struct injector *injector, const int *ours, size_t count, int *theirs)
{
    uint64_t pair = 0;
    TRY(injector_check_call(injector, "close", SYS_close));
    SCOPED(descriptor_close) int thread = open_thread(injector);
    if (thread < 0)
        return errno == EINVAL ? reopen_descriptors(injector, ours, count, theirs)
                               : error_system(errno, "cannot pass memory to process %d", process_id(injector->process));
    TRY(injector_call(injector, "socketpair", SYS_socketpair, (const uint64_t[6]){AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC},
                      &(struct call_memory){&pair, 1, 0, 1U << 3}, NULL));
    struct error *error = send_descriptors(injector, thread, (int)pair, ours, count);
    error = error_first(error, INJECT(injector, close, NULL, (uint32_t)pair));
    if (!error)
        error = receive_descriptors(injector, (int)(pair >> 32), count, theirs);
    return error_first(error, INJECT(injector, close, NULL, pair >> 32));
}

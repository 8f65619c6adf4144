#include "managed/dotnet/confinement.h"

#include "base/clock.h"
#include "base/file.h"
#include "base/target_fs.h"
#include "machine/system_call_abi.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/capability.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <sys/wait.h>
#include <unistd.h>

enum { MOST_MEMORY = 1 << 30, MOST_CPU_SECONDS = 60, MOST_DESCRIPTORS = 16, LARGEST_LOADER = 16 << 20 };
enum { SOCKET, SHARED, LOADER, GIVEN_DESCRIPTORS }; /* the process loses the third as it starts */

/* None of these reaches beyond the process and the descriptors that it has. */
static const uint16_t allowed_calls[] = {
    SYS_read,
    SYS_write,
    SYS_pread64,
    SYS_close,
    SYS_fstat,
    SYS_pipe2,
    SYS_mmap,
    SYS_mprotect,
    SYS_munmap,
    SYS_mremap,
    SYS_brk,
    SYS_rt_sigprocmask,
    SYS_getpid,
    SYS_gettid,
    SYS_clock_gettime,
    SYS_set_tid_address,
    SYS_SET_THREAD_POINTER,
    SYS_exit_group,
};

/* These come to Fathom. */
static const uint16_t examined_calls[] = {SYS_execveat, SYS_openat, SYS_OPEN_BY_PATH, SYS_newfstatat};

/* The child passes the listener on, after it has installed the filter. */
enum { PASSING_SOCKET = MOST_DESCRIPTORS };

enum { FILTER_ROOM = 2 * (COUNT_OF(allowed_calls) + COUNT_OF(examined_calls)) + 16 };

static struct sock_filter *add_rule(struct sock_filter *next, uint32_t value, uint32_t action)
{
    *next++ = (struct sock_filter)BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, value, 0, 1);
    *next++ = (struct sock_filter)BPF_STMT(BPF_RET | BPF_K, action);
    return next;
}

/* Returns the listener. The limit on descriptors keeps the program from ever having PASSING_SOCKET. A futex call seems
 * to succeed, since the one thread has nobody to wake. */
static int install_filter(void)
{
    struct sock_filter filter[FILTER_ROOM] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, arch)),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, NATIVE_AUDIT_ARCH, 1, 0),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_KILL_PROCESS),
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
    };
    struct sock_filter *next = add_rule(filter + 4, SYS_futex, SECCOMP_RET_ERRNO);
    for (size_t index = 0; index < COUNT_OF(allowed_calls); index++)
        next = add_rule(next, allowed_calls[index], SECCOMP_RET_ALLOW);
    for (size_t index = 0; index < COUNT_OF(examined_calls); index++)
        next = add_rule(next, examined_calls[index], SECCOMP_RET_USER_NOTIF);
    *next++ = (struct sock_filter)BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_sendmsg, 0, 3);
    *next++ = (struct sock_filter)BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, args));
    next = add_rule(next, PASSING_SOCKET, SECCOMP_RET_ALLOW);
    *next++ = (struct sock_filter)BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | ENOSYS);
    return (int)syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, SECCOMP_FILTER_FLAG_NEW_LISTENER,
                        &(struct sock_fprog){next - filter, filter});
}

static long exchange_capabilities(long call, struct __user_cap_data_struct *capabilities)
{
    return syscall(call, &(struct __user_cap_header_struct){_LINUX_CAPABILITY_VERSION_3}, capabilities);
}

/* Fathom must still be able to read the process's requests, and to kill it. */
static bool can_change_user(void)
{
    const uint32_t needed = 1 << CAP_SETUID | 1 << CAP_SETGID | 1 << CAP_KILL | 1 << CAP_SYS_PTRACE;
    struct __user_cap_data_struct own[_LINUX_CAPABILITY_U32S_3] = {0};
    return exchange_capabilities(SYS_capget, own) == 0 && (own->effective & needed) == needed;
}

/* A user namespace may have no such user. */
static bool become_nobody(void)
{
    return (syscall(SYS_setresgid, USER_NOBODY, USER_NOBODY, USER_NOBODY) == 0 &&
            syscall(SYS_setgroups, 0, NULL) == 0 &&
            syscall(SYS_setresuid, USER_NOBODY, USER_NOBODY, USER_NOBODY) == 0) ||
           errno == EINVAL;
}

static bool set_limit(int resource, rlim_t most)
{
    struct rlimit limit;
    if (getrlimit(resource, &limit) < 0)
        return false;
    limit.rlim_cur = limit.rlim_max = smaller(limit.rlim_max, most);
    return setrlimit(resource, &limit) == 0;
}

static bool keep_descriptors(const int given[GIVEN_DESCRIPTORS])
{
    int copies[GIVEN_DESCRIPTORS];
    for (int index = 0; index < GIVEN_DESCRIPTORS; index++)
        copies[index] = fcntl(given[index], F_DUPFD, PASSING_SOCKET + 1);
    bool is_done = syscall(SYS_close_range, 0, PASSING_SOCKET, 0) == 0;
    for (int index = 0; index < GIVEN_DESCRIPTORS; index++)
        is_done &= dup3(copies[index], index, index == LOADER ? O_CLOEXEC : 0) == index;
    return is_done && dup3(SOCKET, PASSING_SOCKET, O_CLOEXEC) >= 0 &&
           syscall(SYS_close_range, PASSING_SOCKET + 1, ~0U, 0) == 0;
}

/* An errno value, and with 0 the listener. */
struct first_packet {
    int number;
    struct iovec part;
    struct msghdr header;
    _Alignas(struct cmsghdr) char control[CMSG_SPACE(sizeof(int))];
};

static struct msghdr *prepare_packet(struct first_packet *packet)
{
    *packet = (struct first_packet){EPIPE, {&packet->number, sizeof packet->number}};
    packet->header = (struct msghdr){
        .msg_iov = &packet->part, .msg_iovlen = 1, .msg_control = packet->control, sizeof packet->control};
    return &packet->header;
}

/* In the child, which may only make system calls: the parent has other threads. */
static _Noreturn void confine(const int given[GIVEN_DESCRIPTORS], bool changes_user, char *const *arguments,
                              char *const *variables)
{
    struct __user_cap_data_struct none[_LINUX_CAPABILITY_U32S_3] = {0};
    if (!keep_descriptors(given))
        _exit(1);
    bool is_bare = setsid() >= 0 && chdir("/") == 0 && set_limit(RLIMIT_AS, MOST_MEMORY) &&
                   set_limit(RLIMIT_CPU, MOST_CPU_SECONDS) && set_limit(RLIMIT_NOFILE, MOST_DESCRIPTORS) &&
                   set_limit(RLIMIT_CORE, 1) && set_limit(RLIMIT_FSIZE, 0) && (!changes_user || become_nobody()) &&
                   exchange_capabilities(SYS_capset, none) == 0 && prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0 &&
                   prctl(PR_SET_PDEATHSIG, SIGKILL) == 0;
    int listener = is_bare ? install_filter() : -1;
    struct first_packet packet;
    struct msghdr *header = prepare_packet(&packet);
    packet.number = listener < 0 ? errno : 0;
    *CMSG_FIRSTHDR(header) = (struct cmsghdr){.cmsg_len = CMSG_LEN(sizeof listener), SOL_SOCKET, SCM_RIGHTS};
    memcpy(CMSG_DATA(CMSG_FIRSTHDR(header)), &listener, sizeof listener);
    header->msg_controllen *= listener >= 0;
    if (syscall(SYS_sendmsg, PASSING_SOCKET, header, 0) > 0 && listener >= 0)
        syscall(SYS_execveat, LOADER, "", arguments, variables, AT_EMPTY_PATH);
    syscall(SYS_exit_group, 1);
    __builtin_unreachable();
}

/* The copy has no privileges that the file may have. A process that may not read its program cannot be traced by the
 * others of its user, who could otherwise ask for the target's memory through it. */
static struct error *copy_loader(int loader, bool is_secret, int *out)
{
    SCOPED(text_free) struct text bytes = {0};
    SCOPED(descriptor_close) int file = file_reopen_regular(loader, 0);
    TRY(file_read_descriptor(file, "the loader", LARGEST_LOADER, &bytes));
    SCOPED(descriptor_close) int copy = memfd_create("fathom-helper", MFD_CLOEXEC);
    if (copy < 0 || fchmod(copy, is_secret ? 0511 : 0500) < 0)
        return error_system(errno, "cannot copy the loader");
    TRY(file_write(copy, "the copy of the loader", bytes.bytes, bytes.length));
    *out = file_reopen_regular(copy, 0);
    return *out < 0 ? error_system(errno, "cannot copy the loader") : NULL;
}

static struct error *take_listener(struct confinement *confinement)
{
    struct first_packet packet;
    struct msghdr *header = prepare_packet(&packet);
    if (TEMP_FAILURE_RETRY(recvmsg(confinement->socket, header, MSG_CMSG_CLOEXEC)) < 0)
        packet.number = errno;
    if (packet.number || !CMSG_FIRSTHDR(header))
        return error_system(packet.number ?: EMFILE, "cannot confine a helper process");
    memcpy(&confinement->listener, CMSG_DATA(CMSG_FIRSTHDR(header)), sizeof(int));
    return NULL;
}

struct error *confinement_start(const struct confinement_plan *plan, struct confinement *out)
{
    *out = (struct confinement){.socket = -1, .listener = -1, plan, .last_granted = -1};
    bool changes_user = can_change_user();
    SCOPED(descriptor_close) int loader = -1;
    TRY(copy_loader(plan->loader, changes_user, &loader));
    SCOPED(arena_free) struct arena arena = {0};
    char *arguments[] = {"fathom-helper", arena_format(&arena, "/%s", plan->program), NULL};
    char *variables[] = {arena_format(&arena, "LD_PRELOAD=/%s", plan->preloaded), NULL};
    SCOPED(descriptor_close) int shared = file_reopen_regular(plan->shared, 0);
    int sockets[2];
    if (shared < 0 || socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, sockets) < 0)
        return error_system(errno, "cannot start a helper process");
    pid_t id = fork();
    if (id == 0)
        confine((int[]){sockets[1], shared, loader}, changes_user, arguments, variables);
    descriptor_close(&sockets[1]);
    if (id < 0) {
        descriptor_close(&sockets[0]);
        return error_system(errno, "cannot start a helper process");
    }
    out->id = id;
    out->socket = sockets[0];
    struct error *error = take_listener(out);
    if (error)
        confinement_end(out);
    return error;
}

/* Gives the process's new descriptor, or minus an errno value. */
static long grant_library(struct confinement *confinement, uint64_t request, uint64_t path)
{
    size_t room = sizeof confinement->path - 1;
    size_t first = smaller(room, PAGE_BYTES - path % PAGE_BYTES);
    struct iovec parts[] = {{(void *)path, first}, {(void *)(path + first), room - first}};
    ssize_t length = process_vm_readv(confinement->id, &(struct iovec){confinement->path, room}, 1, parts, 2, 0);
    confinement->path[length < 0 ? 0 : length] = 0;
    const char *name = basename(confinement->path);
    confinement->refused = NULL;
    VECTOR_EACH(library, &confinement->plan->libraries) {
        if (!string_equals(library->name, name))
            continue;
        descriptor_close(&confinement->last_granted);
        confinement->last_granted = file_reopen_regular(library->descriptor, 0); /* so that it has its own position */
        struct seccomp_notif_addfd grant = {request, .srcfd = confinement->last_granted};
        int descriptor = ioctl(confinement->listener, SECCOMP_IOCTL_NOTIF_ADDFD, &grant);
        return descriptor < 0 ? -errno : descriptor;
    }
    confinement->refused = string_starts_with(name, "lib") ? name : NULL;
    return -ENOENT;
}

/* Some versions of glibc ask about an open file by a call that could also name any path. */
static long describe_library(const struct confinement *confinement, const struct seccomp_data *call)
{
    struct stat status;
    if (!(call->args[3] & AT_EMPTY_PATH) || fstat(confinement->last_granted, &status) < 0)
        return -ENOENT;
    struct iovec theirs = {(void *)call->args[2], sizeof status};
    return process_vm_writev(confinement->id, &(struct iovec){&status, sizeof status}, 1, &theirs, 1, 0) < 0 ? -EFAULT
                                                                                                             : 0;
}

static void serve_call(struct confinement *confinement)
{
    struct seccomp_notif request = {0};
    if (ioctl(confinement->listener, SECCOMP_IOCTL_NOTIF_RECV, &request) < 0)
        return;
    struct seccomp_notif_resp response = {request.id};
    long result = -ENOENT;
    if (!confinement->has_run_loader) {
        confinement->has_run_loader = true;
        response.flags = SECCOMP_USER_NOTIF_FLAG_CONTINUE;
        result = 0;
    } else if (confinement->plan && request.data.nr == SYS_newfstatat) {
        result = describe_library(confinement, &request.data);
    } else if (confinement->plan && request.data.nr != SYS_execveat) {
        result = grant_library(confinement, request.id, request.data.args[request.data.nr == SYS_openat]);
    }
    response.val = result < 0 ? 0 : result;
    response.error = result < 0 ? (int)result : 0;
    ioctl(confinement->listener, SECCOMP_IOCTL_NOTIF_SEND, &response);
}

ssize_t confinement_receive(struct confinement *confinement, void *bytes, size_t room, int milliseconds)
{
    struct pollfd waits[] = {{confinement->socket, POLLIN}, {confinement->listener, POLLIN}};
    if (poll(waits, COUNT_OF(waits), milliseconds) <= 0)
        return 0;
    if (!waits[0].revents) {
        if (waits[1].revents & POLLIN)
            serve_call(confinement);
        return 0;
    }
    confinement->plan = NULL;
    descriptor_close(&confinement->last_granted);
    ssize_t length = recv(confinement->socket, bytes, room, MSG_DONTWAIT);
    return length > 0 ? length : -1;
}

bool confinement_send(const struct confinement *confinement, const void *bytes, size_t length)
{
    return send(confinement->socket, bytes, length, MSG_DONTWAIT | MSG_NOSIGNAL) == (ssize_t)length;
}

uint64_t confinement_cpu_time(const struct confinement *confinement)
{
    clockid_t clock = 0;
    struct timespec time = {0};
    if (clock_getcpuclockid(confinement->id, &clock) == 0)
        clock_gettime(clock, &time);
    return nanoseconds_of(time);
}

/* Whoever waits for any child may have taken this one, and its id may then be another process's. */
void confinement_end(struct confinement *confinement)
{
    if (!confinement->id)
        return;
    if (waitpid(confinement->id, NULL, WNOHANG) == 0 && kill(confinement->id, SIGKILL) == 0)
        TEMP_FAILURE_RETRY(waitpid(confinement->id, NULL, 0));
    descriptor_close(&confinement->socket);
    descriptor_close(&confinement->listener);
    descriptor_close(&confinement->last_granted);
    confinement->id = 0;
}

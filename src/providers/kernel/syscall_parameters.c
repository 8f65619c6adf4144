#include "providers/kernel/syscall_parameters.h"

#include "base/text.h"
#include "providers/kernel/solaris_calls.h"
#include "providers/kernel/syscall_names.h"

#include <string.h>

/* A word that ends in "out" is memory that the kernel fills in. The structs are the kernel's, which for these have the
 * layout that the process uses. The first is for what is not known. */
static const struct syscall_parameter kinds[] = {
    {"long", "long"},
    {"int", "int"},
    {"fd", "int"},
    {"dirfd", "int"},
    {"signal", "int"},
    {"open-flags", "int"},
    {"at-flags", "int"},
    {"access", "int"},
    {"access-flags", "int"},
    {"fd-flags", "int"},
    {"whence", "int"},
    {"protection", "int"},
    {"map-flags", "int"},
    {"advice", "int"},
    {"mask-change", "int"},
    {"file-command", "int"},
    {"lock", "int"},
    {"clock", "int"},
    {"family", "int"},
    {"socket-type", "int"},
    {"socket-flags", "int"},
    {"shutdown", "int"},
    {"level", "int"},
    {"option", "int"},
    {"wait-flags", "int"},
    {"resource", "int"},
    {"process-option", "int"},
    {"futex", "int"},
    {"event-change", "int"},
    {"uint", "unsigned int"},
    {"bits", "unsigned int"},
    {"mode", "unsigned int"},
    {"create-mode", "unsigned int"},
    {"request", "unsigned int"},
    {"message-flags", "unsigned int"},
    {"rename-flags", "unsigned int"},
    {"word", "unsigned long"},
    {"clone-flags", "unsigned long"},
    {"size", "size_t"},
    {"off", "off_t"},
    {"offset", "off_t"},
    {"pid", "pid_t"},
    {"id", "uid_t"},
    {"pointer", "userland void *"},
    {"sigaction", "userland void *"},
    {"sigaction-out", "userland void *"},
    {"path", "userland char *"},
    {"path-out", "userland char *"},
    {"text", "userland char *"},
    {"in", "userland char *"},
    {"out", "userland char *"},
    {"argv", "userland uintptr_t *"},
    {"int-out", "userland int *"},
    {"status", "userland int *"},
    {"fd-pair", "userland int *"},
    {"sigset", "userland uint64_t *"},
    {"sigset-out", "userland uint64_t *"},
    {"fdset", "userland uint64_t *"},
    {"iov-in", "userland struct iovec *"},
    {"iov-out", "userland struct iovec *"},
    {"open-how", "userland struct open_how *"},
    {"stat", "userland struct stat *"},
    {"statx", "userland struct statx *"},
    {"pollfds", "userland struct pollfd *"},
    {"timespec", "userland struct __kernel_timespec *"},
    {"timespec-out", "userland struct __kernel_timespec *"},
    {"timeval", "userland struct __kernel_old_timeval *"},
    {"address", "userland struct sockaddr *"},
    {"address-out", "userland struct sockaddr *"},
    {"message-in", "userland struct user_msghdr *"},
    {"message-out", "userland struct user_msghdr *"},
    {"clone-arguments", "userland struct clone_args *"},
    {"limit", "userland struct rlimit *"},
    {"limit-out", "userland struct rlimit *"},
    {"event", "userland struct epoll_event *"},
    {"events-out", "userland struct epoll_event *"},
};

static const struct syscall_parameter *kind_named(const char *word, size_t length)
{
    for (size_t index = 0; index < COUNT_OF(kinds); index++)
        if (strncmp(kinds[index].meaning, word, length) == 0 && !kinds[index].meaning[length])
            return &kinds[index];
    return kinds;
}

static struct syscall_parameters parse(const char *words)
{
    struct syscall_parameters parameters = {0};
    while (*words && parameters.count < SYSCALL_PARAMETERS) {
        size_t length = strcspn(words, " ");
        parameters.items[parameters.count++] = kind_named(words, length);
        words += length + (words[length] == ' ');
    }
    return parameters;
}

struct syscall_parameters syscall_parameters_of(const char *name)
{
    const char *signature = syscall_signature(name);
    for (const struct solaris_call *call = solaris_calls; !signature && call->name; call++) {
        if (!call->same || !string_equals(call->name, name))
            continue;
        const struct syscall_parameters same = parse(syscall_signature(call->same));
        struct syscall_parameters own = {0};
        for (size_t index = 0; index < SYSCALL_PARAMETERS; index++) {
            size_t place = call->operands[index];
            bool exists = place && place <= same.count;
            own.items[index] = exists ? same.items[place - 1] : kinds;
            own.count = exists ? index + 1 : own.count;
        }
        return own;
    }
    return parse(signature ?: "long long long long long long");
}

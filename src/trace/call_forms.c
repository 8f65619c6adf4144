#include "trace/call_forms.h"

#include "base/text.h"
#include "providers/kernel/solaris_calls.h"

#include <fcntl.h>
#include <sched.h>
#include <time.h>

/* clang-format off */
#define ALL {1, 2, 3, 4, 5, 6}
#define WHEN(operand, mask, value) {RT_TEST_EQUAL, operand, mask, value}
#define IS_NULL(operand) {RT_TEST_EQUAL, operand, UINT64_MAX, 0}
#define IS_GIVEN(operand) {RT_TEST_UNEQUAL, operand, UINT64_MAX, 0}
#define FOLLOWS(operand) {RT_TEST_PATH_FLAGS, operand, AT_EMPTY_PATH | AT_SYMLINK_NOFOLLOW, 0}
#define STAYS(operand) {RT_TEST_PATH_FLAGS, operand, AT_EMPTY_PATH | AT_SYMLINK_NOFOLLOW, AT_SYMLINK_NOFOLLOW}
#define HAS_NO_PATH(operand) {RT_TEST_PATH_FLAGS, operand, AT_EMPTY_PATH, AT_EMPTY_PATH}
#define CLONES(operand, flag) {RT_TEST_CLONE_FLAGS, operand, CLONE_THREAD | CLONE_VFORK, flag}

/* An argument that the modern call has only in another layout is left 0, so that reading through it is a fault. */
static const struct call_form forms[] = {
    {"open", "openat", {2, 3, 4}},
    {"open", "openat2", {2, RT_FIRST_WORD_AT + 3, RT_SECOND_WORD_AT + 3}},
    {"stat", "newfstatat", {2, 3}, FOLLOWS(4)},
    {"stat", "statx", {2}, FOLLOWS(3)},
    {"lstat", "newfstatat", {2, 3}, STAYS(4)},
    {"lstat", "statx", {2}, STAYS(3)},
    {"fstat", "newfstatat", {1, 3}, HAS_NO_PATH(4)},
    {"fstat", "statx", {1}, HAS_NO_PATH(3)},
    {"access", "faccessat", {2, 3}},
    {"access", "faccessat2", {2, 3}},
    {"mkdir", "mkdirat", {2, 3}},
    {"mknod", "mknodat", {2, 3, 4}},
    {"unlink", "unlinkat", {2}, WHEN(3, AT_REMOVEDIR, 0)},
    {"rmdir", "unlinkat", {2}, WHEN(3, AT_REMOVEDIR, AT_REMOVEDIR)},
    {"rename", "renameat", {2, 4}},
    {"rename", "renameat2", {2, 4}},
    {"link", "linkat", {2, 4}},
    {"symlink", "symlinkat", {1, 3}},
    {"readlink", "readlinkat", {2, 3, 4}},
    {"chmod", "fchmodat", {2, 3}},
    {"chmod", "fchmodat2", {2, 3}, WHEN(4, AT_EMPTY_PATH, 0)},
    {"chown", "fchownat", {2, 3, 4}, FOLLOWS(5)},
    {"lchown", "fchownat", {2, 3, 4}, STAYS(5)},
    {"fchown", "fchownat", {1, 3, 4}, HAS_NO_PATH(5)},
    {"utimes", "utimensat", {2}, IS_GIVEN(2)},
    {"utime", "utimensat", {2}, IS_GIVEN(2)},
    {"getdents", "getdents64", {1, 2, 3}},
    {"fork", "clone", {0}, CLONES(1, 0)},
    {"fork", "clone3", {0}, CLONES(RT_FIRST_WORD_AT + 1, 0)},
    {"vfork", "clone", {0}, CLONES(1, CLONE_VFORK)},
    {"vfork", "clone3", {0}, CLONES(RT_FIRST_WORD_AT + 1, CLONE_VFORK)},
    {"dup2", "dup3", {1, 2}},
    {"pipe", "pipe2", {1}},
    {"select", "pselect6", {1, 2, 3, 4, 5}},
    {"poll", "ppoll", {1, 2, RT_MILLISECONDS_AT + 3}},
    {"epoll_create", "epoll_create1", {0}},
    {"epoll_wait", "epoll_pwait", {1, 2, 3, 4}},
    {"epoll_wait", "epoll_pwait2", {1, 2, 3, RT_MILLISECONDS_AT + 4}},
    {"inotify_init", "inotify_init1", {0}},
    {"eventfd", "eventfd2", {1}},
    {"signalfd", "signalfd4", {1, 2, 3}},
    {"accept", "accept4", {1, 2, 3}},
    {"nanosleep", "clock_nanosleep", {3, 4}, WHEN(2, TIMER_ABSTIME, 0)},
    {"getrlimit", "prlimit64", {2, 4}, IS_NULL(3)},
    {"setrlimit", "prlimit64", {2, 3}, IS_GIVEN(3)},
    {"tkill", "tgkill", {2, 3}},

    /* Solaris's */
    {"exece", "execveat", {2, 3, 4}},
    {"exec", "execveat", {2, 3}},
    {"lwp_create", "clone", {0}, CLONES(1, CLONE_THREAD)},
    {"lwp_create", "clone3", {0}, CLONES(RT_FIRST_WORD_AT + 1, CLONE_THREAD)},
    {"fdsync", "fdatasync", {1}},
    {"pollsys", "poll", {1, 2}},
    {"send", "sendto", {1, 2, 3, 4}, IS_NULL(5)},
    {"recv", "recvfrom", {1, 2, 3, 4}, IS_NULL(5)},
    {"stime", "clock_settime", {RT_FIRST_WORD_AT + 2}, WHEN(1, UINT32_MAX, CLOCK_REALTIME)},
    {"stime", "settimeofday", {RT_FIRST_WORD_AT + 1}, IS_GIVEN(1)},
};
/* clang-format on */

struct call_forms traditional_call_forms(struct arena *arena)
{
    struct call_forms all = {0};
    for (size_t index = 0; index < COUNT_OF(forms); index++)
        VECTOR_PUSH(arena, &all, forms[index]);
    for (const struct solaris_call *call = solaris_calls; call->name; call++) {
        const char *same = call->same;
        const struct call_form itself = {same, same, ALL};
        for (size_t next = 0; same && next <= COUNT_OF(forms); next++) {
            const struct call_form *base = next ? &forms[next - 1] : &itself;
            if (!string_equals(base->name, same))
                continue;
            struct call_form form = {call->name, base->modern, .test = base->test};
            for (size_t place = 0; place < RT_CALL_ARGUMENTS; place++)
                if (call->operands[place])
                    form.operands[place] = base->operands[call->operands[place] - 1];
            VECTOR_PUSH(arena, &all, form);
        }
    }
    return all;
}

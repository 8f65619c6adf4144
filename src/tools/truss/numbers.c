#include "tools/truss/numbers.h"

#include "output/printer.h"

#include <fcntl.h>
#include <linux/futex.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <sched.h>
#include <stdio.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/file.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

/* A list of these ends with a zeroed one. A flag of several bits comes before those that it includes. */
struct name {
    const char *text;
    uint64_t value;
};

/* clang-format off */
#define N(constant) {#constant, constant}

static const struct name access_modes[] = {
    N(O_RDONLY), N(O_WRONLY), N(O_RDWR), {0},
};
static const struct name open_flags[] = {
    N(O_CREAT), N(O_EXCL), N(O_NOCTTY), N(O_TRUNC), N(O_APPEND), N(O_NONBLOCK), N(O_SYNC), N(O_DSYNC), N(O_ASYNC),
    N(O_DIRECT), {"O_LARGEFILE", 0100000}, N(O_TMPFILE), N(O_DIRECTORY), N(O_NOFOLLOW), N(O_NOATIME), N(O_CLOEXEC),
    N(O_PATH), {0},
};
static const struct name at_flags[] = {
    N(AT_SYMLINK_NOFOLLOW), N(AT_REMOVEDIR), N(AT_SYMLINK_FOLLOW), N(AT_NO_AUTOMOUNT), N(AT_EMPTY_PATH),
    N(AT_STATX_FORCE_SYNC), N(AT_STATX_DONT_SYNC), N(AT_RECURSIVE), {0},
};
static const struct name access_flags[] = {
    N(AT_SYMLINK_NOFOLLOW), N(AT_EACCESS), N(AT_EMPTY_PATH), {0},
};
static const struct name accesses[] = {
    N(F_OK), N(R_OK), N(W_OK), N(X_OK), {0},
};
static const struct name directories[] = {
    N(AT_FDCWD), {0},
};
static const struct name origins[] = {
    N(SEEK_SET), N(SEEK_CUR), N(SEEK_END), N(SEEK_DATA), N(SEEK_HOLE), {0},
};
static const struct name protections[] = {
    N(PROT_NONE), N(PROT_READ), N(PROT_WRITE), N(PROT_EXEC), N(PROT_GROWSDOWN), N(PROT_GROWSUP), {0},
};
static const struct name map_kinds[] = {
    N(MAP_SHARED), N(MAP_PRIVATE), N(MAP_SHARED_VALIDATE), {0},
};
static const struct name map_flags[] = {
    N(MAP_FIXED), N(MAP_ANONYMOUS), N(MAP_GROWSDOWN), N(MAP_DENYWRITE), N(MAP_EXECUTABLE), N(MAP_LOCKED),
    N(MAP_NORESERVE), N(MAP_POPULATE), N(MAP_NONBLOCK), N(MAP_STACK), N(MAP_HUGETLB), N(MAP_SYNC),
    N(MAP_FIXED_NOREPLACE), {0},
};
static const struct name advice[] = {
    N(MADV_NORMAL), N(MADV_RANDOM), N(MADV_SEQUENTIAL), N(MADV_WILLNEED), N(MADV_DONTNEED), N(MADV_FREE),
    N(MADV_REMOVE), N(MADV_DONTFORK), N(MADV_DOFORK), N(MADV_MERGEABLE), N(MADV_UNMERGEABLE), N(MADV_HUGEPAGE),
    N(MADV_NOHUGEPAGE), N(MADV_DONTDUMP), N(MADV_DODUMP), N(MADV_WIPEONFORK), N(MADV_KEEPONFORK), N(MADV_COLD),
    N(MADV_PAGEOUT), N(MADV_POPULATE_READ), N(MADV_POPULATE_WRITE), {0},
};
static const struct name mask_changes[] = {
    N(SIG_BLOCK), N(SIG_UNBLOCK), N(SIG_SETMASK), {0},
};
static const struct name handlers[] = {
    {"SIG_DFL", 0}, {"SIG_IGN", 1}, {0},
};
static const struct name action_flags[] = {
    N(SA_NOCLDSTOP), N(SA_NOCLDWAIT), N(SA_SIGINFO), {"SA_RESTORER", 0x04000000}, N(SA_ONSTACK), N(SA_RESTART),
    N(SA_NODEFER), N(SA_RESETHAND), {0},
};
static const struct name file_commands[] = {
    N(F_DUPFD), N(F_GETFD), N(F_SETFD), N(F_GETFL), N(F_SETFL), N(F_GETLK), N(F_SETLK), N(F_SETLKW), N(F_SETOWN),
    N(F_GETOWN), N(F_SETSIG), N(F_GETSIG), N(F_SETOWN_EX), N(F_GETOWN_EX), N(F_OFD_GETLK), N(F_OFD_SETLK),
    N(F_OFD_SETLKW), N(F_SETLEASE), N(F_GETLEASE), N(F_NOTIFY), N(F_DUPFD_CLOEXEC), N(F_SETPIPE_SZ),
    N(F_GETPIPE_SZ), N(F_ADD_SEALS), N(F_GET_SEALS), {0},
};
static const struct name requests[] = {
    N(TCGETS), N(TCSETS), N(TCSETSW), N(TCSETSF), N(TCFLSH), N(TIOCSCTTY), N(TIOCGPGRP), N(TIOCSPGRP),
    N(TIOCGWINSZ), N(TIOCSWINSZ), N(TIOCNOTTY), N(TIOCGPTN), N(TIOCSPTLCK), N(FIONREAD), N(FIONBIO), N(FIONCLEX),
    N(FIOCLEX), N(FIOASYNC), N(SIOCGIFCONF), N(SIOCGIFFLAGS), N(SIOCGIFADDR), N(SIOCGIFINDEX), {0},
};
static const struct name locks[] = {
    N(LOCK_SH), N(LOCK_EX), N(LOCK_NB), N(LOCK_UN), {0},
};
static const struct name clocks[] = {
    N(CLOCK_REALTIME), N(CLOCK_MONOTONIC), N(CLOCK_PROCESS_CPUTIME_ID), N(CLOCK_THREAD_CPUTIME_ID),
    N(CLOCK_MONOTONIC_RAW), N(CLOCK_REALTIME_COARSE), N(CLOCK_MONOTONIC_COARSE), N(CLOCK_BOOTTIME), N(CLOCK_TAI),
    {0},
};
static const struct name families[] = {
    N(AF_UNSPEC), N(AF_UNIX), N(AF_INET), N(AF_INET6), N(AF_NETLINK), N(AF_PACKET), N(AF_BLUETOOTH), N(AF_ALG),
    N(AF_VSOCK), N(AF_XDP), {0},
};
static const struct name socket_types[] = {
    N(SOCK_STREAM), N(SOCK_DGRAM), N(SOCK_RAW), N(SOCK_SEQPACKET), {0},
};
static const struct name socket_flags[] = {
    N(SOCK_CLOEXEC), N(SOCK_NONBLOCK), {0},
};
static const struct name message_flags[] = {
    N(MSG_OOB), N(MSG_PEEK), N(MSG_DONTROUTE), N(MSG_CTRUNC), N(MSG_TRUNC), N(MSG_DONTWAIT), N(MSG_EOR),
    N(MSG_WAITALL), N(MSG_CONFIRM), N(MSG_ERRQUEUE), N(MSG_NOSIGNAL), N(MSG_MORE), N(MSG_WAITFORONE),
    N(MSG_ZEROCOPY), N(MSG_FASTOPEN), N(MSG_CMSG_CLOEXEC), {0},
};
static const struct name shutdowns[] = {
    N(SHUT_RD), N(SHUT_WR), N(SHUT_RDWR), {0},
};
static const struct name levels[] = {
    N(SOL_IP), N(SOL_SOCKET), N(SOL_TCP), N(SOL_IPV6), N(SOL_PACKET), N(SOL_NETLINK), N(SOL_TLS), {0},
};
static const struct name socket_options[] = {
    N(SO_REUSEADDR), N(SO_TYPE), N(SO_ERROR), N(SO_BROADCAST), N(SO_SNDBUF), N(SO_RCVBUF), N(SO_KEEPALIVE),
    N(SO_LINGER), N(SO_REUSEPORT), N(SO_PASSCRED), N(SO_PEERCRED), N(SO_RCVTIMEO), N(SO_SNDTIMEO),
    N(SO_BINDTODEVICE), N(SO_ACCEPTCONN), N(SO_MARK), N(SO_PROTOCOL), N(SO_DOMAIN), {0},
};
static const struct name tcp_options[] = {
    N(TCP_NODELAY), N(TCP_MAXSEG), N(TCP_CORK), N(TCP_KEEPIDLE), N(TCP_KEEPINTVL), N(TCP_KEEPCNT),
    N(TCP_DEFER_ACCEPT), N(TCP_INFO), N(TCP_QUICKACK), N(TCP_CONGESTION), N(TCP_USER_TIMEOUT), N(TCP_FASTOPEN), {0},
};
static const struct name wait_flags[] = {
    N(WNOHANG), N(WSTOPPED), N(WEXITED), N(WCONTINUED), N(WNOWAIT), N(__WNOTHREAD), N(__WALL), N(__WCLONE), {0},
};
static const struct name resources[] = {
    N(RLIMIT_CPU), N(RLIMIT_FSIZE), N(RLIMIT_DATA), N(RLIMIT_STACK), N(RLIMIT_CORE), N(RLIMIT_RSS), N(RLIMIT_NPROC),
    N(RLIMIT_NOFILE), N(RLIMIT_MEMLOCK), N(RLIMIT_AS), N(RLIMIT_LOCKS), N(RLIMIT_SIGPENDING), N(RLIMIT_MSGQUEUE),
    N(RLIMIT_NICE), N(RLIMIT_RTPRIO), N(RLIMIT_RTTIME), {0},
};
static const struct name process_options[] = {
    N(PR_SET_PDEATHSIG), N(PR_GET_PDEATHSIG), N(PR_GET_DUMPABLE), N(PR_SET_DUMPABLE), N(PR_SET_KEEPCAPS),
    N(PR_SET_NAME), N(PR_GET_NAME), N(PR_GET_SECCOMP), N(PR_SET_SECCOMP), N(PR_CAPBSET_READ), N(PR_CAPBSET_DROP),
    N(PR_SET_TIMERSLACK), N(PR_SET_CHILD_SUBREAPER), N(PR_SET_NO_NEW_PRIVS), N(PR_GET_NO_NEW_PRIVS),
    N(PR_CAP_AMBIENT), N(PR_SET_VMA), {0},
};
static const struct name futex_operations[] = {
    N(FUTEX_WAIT), N(FUTEX_WAKE), N(FUTEX_REQUEUE), N(FUTEX_CMP_REQUEUE), N(FUTEX_WAKE_OP), N(FUTEX_LOCK_PI),
    N(FUTEX_UNLOCK_PI), N(FUTEX_TRYLOCK_PI), N(FUTEX_WAIT_BITSET), N(FUTEX_WAKE_BITSET), N(FUTEX_WAIT_REQUEUE_PI),
    N(FUTEX_CMP_REQUEUE_PI), N(FUTEX_LOCK_PI2), {0},
};
static const struct name futex_flags[] = {
    N(FUTEX_PRIVATE_FLAG), N(FUTEX_CLOCK_REALTIME), {0},
};
static const struct name event_changes[] = {
    N(EPOLL_CTL_ADD), N(EPOLL_CTL_DEL), N(EPOLL_CTL_MOD), {0},
};
static const struct name epoll_events[] = {
    N(EPOLLIN), N(EPOLLPRI), N(EPOLLOUT), N(EPOLLERR), N(EPOLLHUP), N(EPOLLRDHUP), N(EPOLLEXCLUSIVE),
    N(EPOLLWAKEUP), N(EPOLLONESHOT), N(EPOLLET), {0},
};
static const struct name poll_events[] = {
    N(POLLIN), N(POLLPRI), N(POLLOUT), N(POLLERR), N(POLLHUP), N(POLLNVAL), N(POLLRDNORM), N(POLLRDBAND),
    N(POLLWRNORM), N(POLLWRBAND), N(POLLRDHUP), {0},
};
static const struct name rename_flags[] = {
    N(RENAME_NOREPLACE), N(RENAME_EXCHANGE), N(RENAME_WHITEOUT), {0},
};
static const struct name clone_flags[] = {
    N(CLONE_VM), N(CLONE_FS), N(CLONE_FILES), N(CLONE_SIGHAND), N(CLONE_PIDFD), N(CLONE_PTRACE), N(CLONE_VFORK),
    N(CLONE_PARENT), N(CLONE_THREAD), N(CLONE_NEWNS), N(CLONE_SYSVSEM), N(CLONE_SETTLS), N(CLONE_PARENT_SETTID),
    N(CLONE_CHILD_CLEARTID), N(CLONE_UNTRACED), N(CLONE_CHILD_SETTID), N(CLONE_NEWCGROUP), N(CLONE_NEWUTS),
    N(CLONE_NEWIPC), N(CLONE_NEWUSER), N(CLONE_NEWPID), N(CLONE_NEWNET), N(CLONE_IO),
    {"CLONE_CLEAR_SIGHAND", 0x100000000}, {"CLONE_INTO_CGROUP", 0x200000000}, {0},
};
static const struct name file_kinds[] = {
    N(S_IFREG), N(S_IFDIR), N(S_IFLNK), N(S_IFCHR), N(S_IFBLK), N(S_IFIFO), N(S_IFSOCK), {0},
};
/* clang-format on */

static void add_digits(struct text *out, const char *prefix, uint64_t value, char letter)
{
    char room[MOST_DIGITS + 2];
    char *start = digits_of(value, letter, room + sizeof room);
    for (size_t left = strlen(prefix); left > 0; left--)
        *--start = prefix[left - 1];
    text_append(out, start, room + sizeof room - start);
}

void show_decimal(struct text *out, int64_t value)
{
    add_digits(out, value < 0 ? "-" : "", value < 0 ? -(uint64_t)value : (uint64_t)value, 'd');
}

void show_hexadecimal(struct text *out, uint64_t value)
{
    add_digits(out, value ? "0x" : "", value, 'x');
}

void show_pointer(struct text *out, uint64_t address)
{
    if (address)
        show_hexadecimal(out, address);
    else
        text_add(out, "NULL");
}

void show_octal(struct text *out, uint64_t value)
{
    add_digits(out, value ? "0" : "", value, 'o');
}

static void show_signed(struct text *out, uint64_t value)
{
    show_decimal(out, (int64_t)value);
}

static void show_unsigned(struct text *out, uint64_t value)
{
    add_digits(out, "", value, 'd');
}

static void show_id(struct text *out, uint64_t value)
{
    show_decimal(out, value == UINT32_MAX ? -1 : (int64_t)value);
}

void show_signal(struct text *out, uint64_t number)
{
    const char *name = sigabbrev_np((int)number);
    if (name)
        text_format(out, "SIG%s", name);
    else
        show_signed(out, number);
}

/* The low byte of clone's flags is the signal that the child's end sends. */
static void show_clone_rest(struct text *out, uint64_t value)
{
    if (value && value <= CSIGNAL)
        show_signal(out, value);
    else
        show_hexadecimal(out, value);
}

enum width { WIDTH_WORD, WIDTH_INT, WIDTH_UNSIGNED };

struct number_style {
    const char *meaning;
    enum width width;                                 /* the kernel ignores the bits above it */
    void (*show_rest)(struct text *, uint64_t value); /* what has no name */
    const struct name *flags, *choices;
    uint64_t choice_bits; /* those that are one of `choices`; 0 for all */
};

static const struct number_style styles[] = {
    {"pointer", WIDTH_WORD, show_pointer},
    {"long", WIDTH_WORD, show_signed},
    {"off", WIDTH_WORD, show_signed},
    {"size", WIDTH_WORD, show_unsigned},
    {"word", WIDTH_WORD, show_hexadecimal},
    {"offset", WIDTH_WORD, show_hexadecimal},
    {"int", WIDTH_INT, show_signed},
    {"fd", WIDTH_INT, show_signed},
    {"pid", WIDTH_INT, show_signed},
    {"option", WIDTH_INT, show_signed},
    {"signal", WIDTH_INT, show_signal},
    {"uint", WIDTH_UNSIGNED, show_unsigned},
    {"id", WIDTH_UNSIGNED, show_id},
    {"bits", WIDTH_UNSIGNED, show_hexadecimal},
    {"mode", WIDTH_UNSIGNED, show_octal},
    {"create-mode", WIDTH_UNSIGNED, show_octal},
    {"file-mode", WIDTH_UNSIGNED, show_octal, NULL, file_kinds, S_IFMT},
    {"open-flags", WIDTH_UNSIGNED, show_hexadecimal, open_flags, access_modes, O_ACCMODE},
    {"map-flags", WIDTH_UNSIGNED, show_hexadecimal, map_flags, map_kinds, MAP_TYPE},
    {"socket-type", WIDTH_UNSIGNED, show_hexadecimal, socket_flags, socket_types, 0xf},
    {"futex", WIDTH_UNSIGNED, show_hexadecimal, futex_flags, futex_operations, FUTEX_PRIVATE_FLAG - 1},
    {"clone-flags", WIDTH_WORD, show_clone_rest, clone_flags},
    {"fd-flags", WIDTH_UNSIGNED, show_hexadecimal, open_flags},
    {"at-flags", WIDTH_UNSIGNED, show_hexadecimal, at_flags},
    {"access-flags", WIDTH_UNSIGNED, show_hexadecimal, access_flags},
    {"access", WIDTH_UNSIGNED, show_hexadecimal, accesses},
    {"protection", WIDTH_UNSIGNED, show_hexadecimal, protections},
    {"action-flags", WIDTH_UNSIGNED, show_hexadecimal, action_flags},
    {"lock", WIDTH_UNSIGNED, show_hexadecimal, locks},
    {"socket-flags", WIDTH_UNSIGNED, show_hexadecimal, socket_flags},
    {"message-flags", WIDTH_UNSIGNED, show_hexadecimal, message_flags},
    {"wait-flags", WIDTH_UNSIGNED, show_hexadecimal, wait_flags},
    {"epoll-events", WIDTH_UNSIGNED, show_hexadecimal, epoll_events},
    {"poll-events", WIDTH_UNSIGNED, show_hexadecimal, poll_events},
    {"rename-flags", WIDTH_UNSIGNED, show_hexadecimal, rename_flags},
    {"dirfd", WIDTH_INT, show_signed, NULL, directories},
    {"whence", WIDTH_INT, show_signed, NULL, origins},
    {"advice", WIDTH_INT, show_signed, NULL, advice},
    {"mask-change", WIDTH_INT, show_signed, NULL, mask_changes},
    {"file-command", WIDTH_INT, show_signed, NULL, file_commands},
    {"clock", WIDTH_INT, show_signed, NULL, clocks},
    {"family", WIDTH_INT, show_signed, NULL, families},
    {"shutdown", WIDTH_INT, show_signed, NULL, shutdowns},
    {"level", WIDTH_INT, show_signed, NULL, levels},
    {"socket-option", WIDTH_INT, show_signed, NULL, socket_options},
    {"tcp-option", WIDTH_INT, show_signed, NULL, tcp_options},
    {"resource", WIDTH_INT, show_signed, NULL, resources},
    {"process-option", WIDTH_INT, show_signed, NULL, process_options},
    {"event-change", WIDTH_INT, show_signed, NULL, event_changes},
    {"request", WIDTH_UNSIGNED, show_hexadecimal, NULL, requests},
    {"handler", WIDTH_WORD, show_hexadecimal, NULL, handlers},
};

const struct number_style *number_style_of(const char *meaning)
{
    for (size_t index = 0; index < COUNT_OF(styles); index++)
        if (styles[index].meaning[0] == meaning[0] && string_equals(styles[index].meaning, meaning))
            return &styles[index];
    return styles;
}

void show_number(struct text *out, const struct number_style *style, uint64_t value)
{
    if (style->width != WIDTH_WORD)
        value = style->width == WIDTH_INT ? (uint64_t)(int32_t)value : (uint32_t)value;
    const size_t start = out->length;
    const bool is_zero = !value;
    const uint64_t choice_bits = style->choice_bits ?: UINT64_MAX;
    for (const struct name *name = style->choices; name && name->text && out->length == start; name++) {
        if ((value & choice_bits) == name->value) {
            text_add(out, name->text);
            value &= ~choice_bits;
        }
    }
    for (const struct name *name = style->flags; name && name->text; name++) {
        uint64_t bits = style->width == WIDTH_WORD ? name->value : (uint32_t)name->value;
        if (bits ? (value & bits) == bits : is_zero) {
            text_append(out, "|", out->length > start);
            text_add(out, name->text);
            value &= ~bits;
        }
    }
    if (value || out->length == start) {
        text_append(out, "|", out->length > start);
        style->show_rest(out, value);
    }
}

enum { FIRST_KERNEL_ERROR = 512 };

static const char *const kernel_errors[] = {"ERESTARTSYS", "ERESTARTNOINTR", "ERESTARTNOHAND", NULL,
                                            "ERESTART_RESTARTBLOCK"};

const char *error_name(int number)
{
    size_t index = (size_t)number - FIRST_KERNEL_ERROR;
    return index < COUNT_OF(kernel_errors) ? kernel_errors[index] : strerrorname_np(number);
}

const char *error_meaning(int number)
{
    if (number >= FIRST_KERNEL_ERROR && error_name(number))
        return "Interrupted: it will be made again, or fail with EINTR";
    return strerrordesc_np(number) ?: "Unknown error";
}

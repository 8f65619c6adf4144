#include "target/process/open_file.h"

#include "base/clock.h"
#include "base/file.h"
#include "target/process/procfs.h"
#include "target/process/thread_access.h"

#include <fcntl.h>
#include <linux/major.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

enum { ZERO_MINOR = 5, URANDOM_MINOR = 9, USB_MODEM_MAJOR = 166, USB_SERIAL_MAJOR = 188 };

static int integer_option(int socket, int name)
{
    int value = 0;
    getsockopt(socket, SOL_SOCKET, name, &value, &(socklen_t){sizeof value});
    return value;
}

static uint64_t timeout_option(int socket, int name)
{
    struct timeval value = {0};
    getsockopt(socket, SOL_SOCKET, name, &value, &(socklen_t){sizeof value});
    return value.tv_sec < INT32_MAX ? value.tv_sec * SECOND + value.tv_usec * MICROSECOND : 0;
}

/* Only a copy of the descriptor tells of a socket's timeouts. A thread can have a table of descriptors of its own. */
static void examine_socket(pid_t thread, int descriptor, ino_t inode, struct open_file *file)
{
    SCOPED(text_free) struct text status = {0};
    thread_read_file(thread, "status", &status);
    SCOPED(descriptor_close) int owner = (int)syscall(SYS_pidfd_open, thread, O_EXCL /* PIDFD_THREAD, since 6.9 */);
    if (owner < 0)
        owner = (int)syscall(SYS_pidfd_open, procfs_number(&status, "\nTgid:"), 0);
    SCOPED(descriptor_close) int socket = (int)syscall(SYS_pidfd_getfd, owner, descriptor, 0);
    struct stat copy;
    if (socket < 0 || fstat(socket, &copy) < 0 || copy.st_ino != inode)
        return;
    file->kind = integer_option(socket, SO_TYPE) == SOCK_STREAM ? OPEN_STREAM : OPEN_DATAGRAMS;
    file->is_local = integer_option(socket, SO_DOMAIN) == AF_UNIX;
    file->receive_timeout = timeout_option(socket, SO_RCVTIMEO);
    file->send_timeout = timeout_option(socket, SO_SNDTIMEO);
    file->waits_for_many = integer_option(socket, SO_RCVLOWAT) > 1;
    struct pollfd events = {socket, POLLIN | POLLOUT};
    poll(&events, 1, 0);
    file->ready = events.revents;
}

static bool is_terminal(unsigned number)
{
    return number == TTY_MAJOR || number == TTYAUX_MAJOR || number == USB_MODEM_MAJOR || number == USB_SERIAL_MAJOR ||
           (number >= UNIX98_PTY_SLAVE_MAJOR && number < UNIX98_PTY_SLAVE_MAJOR + UNIX98_PTY_MAJOR_COUNT);
}

struct open_file open_file_examine(pid_t thread, int descriptor)
{
    static const char label[] = "\nflags:";
    char path[64];
    (void)snprintf(path, sizeof path, "fdinfo/%d", descriptor);
    SCOPED(text_free) struct text details = {0};
    thread_read_file(thread, path, &details);
    const char *flags = strstr(text_string(&details), label);
    /* The server of its file system may be one of the stopped threads, and so must not be asked. */
    struct statx status;
    (void)snprintf(path, sizeof path, "/proc/%d/fd/%d", thread, descriptor);
    if (!flags || statx(AT_FDCWD, path, AT_STATX_DONT_SYNC, STATX_TYPE | STATX_INO, &status) < 0)
        return (struct open_file){OPEN_OTHER};
    struct open_file file = {.is_blocking = !(strtoul(flags + strlen(label), NULL, 8) & O_NONBLOCK)};
    if (S_ISREG(status.stx_mode))
        file.kind = OPEN_REGULAR;
    else if (S_ISFIFO(status.stx_mode))
        file.kind = OPEN_PIPE;
    else if (S_ISSOCK(status.stx_mode) && file.is_blocking)
        examine_socket(thread, descriptor, status.stx_ino, &file);
    else if (S_ISCHR(status.stx_mode) && is_terminal(status.stx_rdev_major))
        file.kind = OPEN_TERMINAL;
    else if (S_ISCHR(status.stx_mode) && status.stx_rdev_major == MEM_MAJOR && status.stx_rdev_minor >= ZERO_MINOR &&
             status.stx_rdev_minor <= URANDOM_MINOR)
        file.kind = OPEN_ENDLESS;
    return file;
}

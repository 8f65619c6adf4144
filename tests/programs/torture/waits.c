/* System calls that are under way for long. No signal comes to these threads, so none may end short or early. */
#include "torture.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/select.h>
#include <sys/socket.h>
#include <sys/uio.h>
#include <unistd.h>

enum { MOST_BYTES = 1 << 20, PIECE = 1 << 16 };

static unsigned char sent[MOST_BYTES], received[MOST_BYTES];

struct transfer {
    int ends[2];
    bool is_socket;
    size_t size;
};

static void *read_slowly(void *argument)
{
    const struct transfer *transfer = argument;
    for (size_t done = 0; done < transfer->size;) {
        size_t wanted = transfer->size - done < PIECE ? transfer->size - done : PIECE;
        nap(2 * MILLISECOND);
        ssize_t count = transfer->is_socket ? recv(transfer->ends[0], received + done, wanted, MSG_WAITALL)
                                            : read(transfer->ends[0], received + done, wanted);
        REQUIRE(transfer->is_socket ? count == (ssize_t)wanted : count > 0);
        done += count;
    }
    return NULL;
}

uint64_t write_and_block(uint64_t random)
{
    struct transfer transfer = {.is_socket = draw(&random) % 2};
    size_t size = transfer.size = draw_between(&random, MOST_BYTES / 2, MOST_BYTES);
    for (size_t i = 0; i < size; i++)
        sent[i] = (i * 0x9e3779b1 + random) >> 24;
    if (transfer.is_socket)
        REQUIRE(socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, transfer.ends) == 0);
    else
        REQUIRE(pipe2(transfer.ends, O_CLOEXEC) == 0);

    pthread_t reader = start_thread(read_slowly, &transfer);
    struct iovec parts[] = {{sent, size / 3}, {sent + size / 3, size - size / 3}};
    ssize_t written = draw(&random) % 2    ? writev(transfer.ends[1], parts, COUNT(parts))
                      : transfer.is_socket ? send(transfer.ends[1], sent, size, 0)
                                           : write(transfer.ends[1], sent, size);
    if (written != (ssize_t)size)
        say("wrote %zd of %zu\n", written, size);
    REQUIRE(written == (ssize_t)size);
    join_thread(reader);
    REQUIRE(memcmp(sent, received, size) == 0);
    REQUIRE(close(transfer.ends[0]) == 0 && close(transfer.ends[1]) == 0);
    return written;
}

/* Nothing ever happens to `socket` or to `events`. */
static long wait_somehow(uint64_t way, int socket, int events, int milliseconds)
{
    struct timespec time = {.tv_nsec = milliseconds * 1000000L};
    struct timeval limit = {.tv_usec = milliseconds * 1000L};
    sigset_t none;
    switch (way % 6) {
    case 0:
        return epoll_wait(events, &(struct epoll_event){0}, 1, milliseconds);
    case 1:
        return poll(&(struct pollfd){.fd = socket, .events = POLLIN}, 1, milliseconds);
    case 2:
        return select(0, NULL, NULL, NULL, &limit);
    case 3:
        sigemptyset(&none);
        return sigtimedwait(&none, NULL, &time);
    case 4:
        REQUIRE(setsockopt(socket, SOL_SOCKET, SO_RCVTIMEO, &limit, sizeof limit) == 0);
        return recv(socket, &(char){0}, 1, 0);
    default:
        return nanosleep(&time, NULL);
    }
}

/* Gives what the call returned, or its errno. */
uint64_t wait_for_timeout(uint64_t random)
{
    const int64_t tick = 10 * MILLISECOND; /* a socket's timeout counts the kernel's ticks */
    int ends[2], events = epoll_create1(EPOLL_CLOEXEC), milliseconds = (int)draw_between(&random, 20, 60);
    REQUIRE(events >= 0 && socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) == 0);
    int64_t start = now();
    long result = wait_somehow(draw(&random), ends[0], events, milliseconds);
    result = result < 0 ? errno : result;
    REQUIRE(result == EINTR || now() - start >= milliseconds * MILLISECOND - tick);
    REQUIRE(close(events) == 0 && close(ends[0]) == 0 && close(ends[1]) == 0);
    return result;
}

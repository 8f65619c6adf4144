/* Blocks in one system call, and tells how that ended.
 *
 * usage: interrupted_calls CALL [timeout=MILLISECONDS] [sandbox] [strict] [handler] [libc] [again]
 *
 * A child is at the other end of a transfer. It moves a portion for each line of input, and the rest when that ends.
 * "sandbox" is a filter that kills for any call but the one in question, write() and exit(). "again" repeats a
 * transfer that has come out short. */
#include <arpa/inet.h>
#include <errno.h>
#include <fcntl.h>
#include <linux/aio_abi.h>
#include <linux/filter.h>
#include <linux/futex.h>
#include <linux/io_uring.h>
#include <linux/seccomp.h>
#include <poll.h>
#include <pty.h>
#include <signal.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/sem.h>
#include <sys/syscall.h>
#include <sys/un.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

enum { TOTAL = 1 << 20, PORTION = 150001, BUFFERS = 7, MESSAGES = 64, MESSAGE_SIZE = TOTAL / MESSAGES };

struct call {
    long number;
    long arguments[6];
};

#define CALL(name, ...) ((struct call){SYS_##name, {__VA_ARGS__}})
#define AT(object) ((long)&(object))

static const char *name;
static long milliseconds;
static struct timespec span;
static unsigned char pattern[TOTAL], received[TOTAL];
static bool is_receiving;

static bool is(const char *word)
{
    return strcmp(name, word) == 0;
}

static long must(long result)
{
    if (result < 0) {
        perror(name);
        exit(2);
    }
    return result;
}

static void say(const char *text)
{
    must(write(STDOUT_FILENO, text, strlen(text)));
}

static void limit_socket(int socket)
{
    struct timeval limit = {span.tv_sec, span.tv_nsec / 1000};
    must(setsockopt(socket, SOL_SOCKET, SO_RCVTIMEO, &limit, sizeof limit));
    must(setsockopt(socket, SOL_SOCKET, SO_SNDTIMEO, &limit, sizeof limit));
}

static struct sockaddr_in address;

static int listen_on_loopback(void)
{
    int listener = (int)must(socket(AF_INET, SOCK_STREAM, 0));
    address = (struct sockaddr_in){.sin_family = AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
    must(setsockopt(listener, SOL_SOCKET, SO_RCVBUF, &(int){32768}, sizeof(int)));
    must(bind(listener, (struct sockaddr *)&address, sizeof address));
    must(getsockname(listener, (struct sockaddr *)&address, &(socklen_t){sizeof address}));
    must(listen(listener, 0));
    return listener;
}

static int connect_on_loopback(void)
{
    int client = (int)must(socket(AF_INET, SOCK_STREAM, 0));
    must(setsockopt(client, SOL_SOCKET, SO_SNDBUF, &(int){32768}, sizeof(int)));
    must(connect(client, (struct sockaddr *)&address, sizeof address));
    return client;
}

static struct call prepare_socket_wait(void)
{
    int ends[2];
    must(socketpair(AF_UNIX, SOCK_STREAM, 0, ends));
    if (is("accept") || is("connect"))
        ends[0] = listen_on_loopback();
    if (is("connect")) {
        struct pollfd backlog = {ends[0], POLLIN, 0};
        connect_on_loopback();
        must(poll(&backlog, 1, -1));
        ends[0] = (int)must(socket(AF_INET, SOCK_STREAM, 0));
    }
    while (is("full-socket") && send(ends[0], pattern, TOTAL, MSG_DONTWAIT) > 0)
        continue;
    limit_socket(ends[0]);
    if (is("accept"))
        return CALL(accept, ends[0]);
    if (is("connect"))
        return CALL(connect, ends[0], AT(address), sizeof address);
    if (is("full-socket"))
        return CALL(write, ends[0], AT(pattern), TOTAL);
    return is("empty-socket") ? CALL(read, ends[0], AT(received), TOTAL) : (struct call){0};
}

/* The set goes once the program has. */
static int make_semaphore(void)
{
    int set = (int)must(semget(IPC_PRIVATE, 1, 0600));
    int ends[2];
    must(pipe(ends));
    if (must(fork()) == 0) {
        setsid();
        close(ends[1]);
        must(read(ends[0], &(char){0}, 1));
        _exit(semctl(set, 0, IPC_RMID) < 0);
    }
    return set;
}

static struct call prepare_kernel_queue_wait(void)
{
    static struct io_event event;
    static struct io_uring_getevents_arg wait;
    if (is("io_uring_enter")) {
        long ring = must(syscall(SYS_io_uring_setup, 1, &(struct io_uring_params){0}));
        wait.ts = AT(span);
        return CALL(io_uring_enter, ring, 0, 1, IORING_ENTER_GETEVENTS | IORING_ENTER_EXT_ARG, AT(wait), sizeof wait);
    }
    aio_context_t context = 0;
    must(syscall(SYS_io_setup, 1, &context));
    struct call call = CALL(io_getevents, (long)context, 1, 1, AT(event), AT(span));
    call.number = is("io_pgetevents") ? SYS_io_pgetevents : call.number;
    return call;
}

static struct call prepare_wait(void)
{
    static struct epoll_event event;
    static struct timespec rest;
    static struct sembuf down = {0, -1, 0};
    static sigset_t none;
    static int word;
    long epoll = must(epoll_create1(0));
    clock_gettime(CLOCK_MONOTONIC, &rest);
    rest.tv_sec += span.tv_sec + (rest.tv_nsec + span.tv_nsec) / 1000000000;
    rest.tv_nsec = (rest.tv_nsec + span.tv_nsec) % 1000000000;
    const struct {
        const char *name;
        struct call call;
    } waits[] = {
        {"epoll_wait", CALL(epoll_wait, epoll, AT(event), 1, milliseconds)},
        {"epoll_pwait", CALL(epoll_pwait, epoll, AT(event), 1, milliseconds, AT(none), 8)},
        {"epoll_pwait2", CALL(epoll_pwait2, epoll, AT(event), 1, AT(span))},
        {"sigtimedwait", CALL(rt_sigtimedwait, AT(none), 0, AT(span), 8)},
        {"poll", CALL(poll, 0, 0, milliseconds)},
        {"nanosleep", CALL(nanosleep, AT(span))},
        {"nanosleep-rest", CALL(nanosleep, AT(span), AT(rest))},
        {"sleep", CALL(clock_nanosleep, CLOCK_REALTIME, 0, AT(span), AT(span))},
        {"clock_nanosleep", CALL(clock_nanosleep, CLOCK_MONOTONIC, 0, AT(span))},
        {"futex", CALL(futex, AT(word), FUTEX_WAIT_PRIVATE, 0, AT(span))},
        {"futex-until", CALL(futex, AT(word), FUTEX_WAIT_BITSET_PRIVATE, 0, AT(rest), 0, FUTEX_BITSET_MATCH_ANY)},
    };
    for (size_t index = 0; index < sizeof waits / sizeof *waits; index++)
        if (is(waits[index].name))
            return waits[index].call;
    if (is("semtimedop"))
        return CALL(semtimedop, make_semaphore(), AT(down), 1, AT(span));
    return strncmp(name, "io_", 3) == 0 ? prepare_kernel_queue_wait() : prepare_socket_wait();
}

static size_t move_up_to(int end, size_t done, size_t goal)
{
    for (ssize_t moved = 1; done < goal && moved > 0; done += moved > 0 ? moved : 0)
        moved = is_receiving ? write(end, pattern + done, MESSAGE_SIZE < TOTAL - done ? MESSAGE_SIZE : TOTAL - done)
                             : read(end, received + done, TOTAL - done < MESSAGE_SIZE ? TOTAL - done : MESSAGE_SIZE);
    return done;
}

static _Noreturn void serve_other_end(int end)
{
    size_t done = move_up_to(end, 0, is_receiving);
    for (int letter; (letter = getchar()) != EOF;) {
        if (letter == 'x')
            _exit(0);
        done = move_up_to(end, done, done + PORTION);
        say("moved\n");
    }
    done = move_up_to(end, done, TOTAL);
    if (!is_receiving)
        say(done == TOTAL && memcmp(pattern, received, TOTAL) == 0 ? "intact\n" : "damaged\n");
    _exit(0);
}

/* `kind` is what follows the call's name. */
static int open_channel(const char *kind)
{
    int ends[2];
    if (strcmp(kind, "pipe") == 0) {
        must(pipe(ends));
    } else if (strcmp(kind, "tcp") == 0) {
        int listener = listen_on_loopback();
        ends[1] = connect_on_loopback();
        ends[0] = (int)must(accept(listener, NULL, NULL));
    } else if (strcmp(kind, "terminal") == 0) {
        struct termios raw = {0};
        cfmakeraw(&raw);
        must(openpty(&ends[0], &ends[1], NULL, &raw, NULL));
    } else {
        must(socketpair(AF_UNIX, strcmp(kind, "unix") == 0 ? SOCK_STREAM : SOCK_DGRAM, 0, ends));
    }
    if (milliseconds)
        limit_socket(ends[1]);
    if (must(fork()) == 0) {
        if (strcmp(kind, "terminal") != 0)
            close(ends[1]);
        serve_other_end(ends[0]);
    }
    close(ends[0]);
    return ends[1];
}

static struct call prepare_transfer(char *slash)
{
    static const size_t bounds[BUFFERS + 1] = {0, 3, 3, 300000, 300001, 700000, TOTAL, TOTAL};
    static struct iovec buffers[BUFFERS], bodies[MESSAGES];
    static struct mmsghdr messages[MESSAGES];
    static struct msghdr message = {.msg_iov = buffers, .msg_iovlen = BUFFERS};
    *slash = '\0';
    is_receiving = strncmp(name, "recv", 4) == 0;
    unsigned char *bytes = is_receiving ? received : pattern;
    for (size_t index = 0; index < BUFFERS; index++)
        buffers[index] = (struct iovec){bytes + bounds[index], bounds[index + 1] - bounds[index]};
    for (size_t index = 0; index < MESSAGES; index++) {
        bodies[index] = (struct iovec){bytes + index * MESSAGE_SIZE, MESSAGE_SIZE};
        messages[index].msg_hdr = (struct msghdr){.msg_iov = &bodies[index], .msg_iovlen = 1};
    }
    long end = open_channel(slash + 1);
    long file = must(memfd_create("pattern", 0));
    must(pwrite((int)file, pattern, TOTAL, 0));
    const struct {
        const char *name;
        struct call call;
    } transfers[] = {
        {"write", CALL(write, end, AT(pattern), TOTAL)},
        {"writev", CALL(writev, end, AT(buffers), BUFFERS)},
        {"send", CALL(sendto, end, AT(pattern), TOTAL)},
        {"sendmsg", CALL(sendmsg, end, AT(message))},
        {"sendmmsg", CALL(sendmmsg, end, AT(messages), MESSAGES)},
        {"sendfile", CALL(sendfile, end, file, 0, TOTAL)},
        {"recv", CALL(recvfrom, end, AT(received), TOTAL, MSG_WAITALL)},
        {"recvmsg", CALL(recvmsg, end, AT(message), MSG_WAITALL)},
        {"recvmmsg", CALL(recvmmsg, end, AT(messages), MESSAGES)},
    };
    for (size_t index = 0; index < sizeof transfers / sizeof *transfers; index++)
        if (is(transfers[index].name))
            return transfers[index].call;
    exit(2);
}

static void enter_sandbox(long number)
{
    struct sock_filter filter[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, 0),
        BPF_JUMP(BPF_JMP | BPF_JEQ, number, 5, 0),
        BPF_JUMP(BPF_JMP | BPF_JEQ, SYS_write, 4, 0),
        BPF_JUMP(BPF_JMP | BPF_JEQ, SYS_exit, 3, 0),
        BPF_JUMP(BPF_JMP | BPF_JEQ, SYS_clock_gettime, 2, 0),
        BPF_JUMP(BPF_JMP | BPF_JEQ, SYS_rt_sigreturn, 1, 0),
        BPF_STMT(BPF_RET, SECCOMP_RET_KILL_PROCESS),
        BPF_STMT(BPF_RET, SECCOMP_RET_ALLOW),
    };
    must(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0));
    must(prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &(struct sock_fprog){sizeof filter / sizeof *filter, filter}));
}

/* The kernel keeps the arguments, the flags and the red zone, and a program may rely on that. */
__attribute__((noinline)) long make_call(const struct call *call, bool *is_kept)
{
    volatile long red_zone[8];
    for (int index = 0; index < 8; index++)
        red_zone[index] = index;
    const long *given = call->arguments;
    register long r10 __asm__("r10") = given[3], r8 __asm__("r8") = given[4], r9 __asm__("r9") = given[5];
    long result = call->number, rdi = given[0], rsi = given[1], rdx = given[2];
    bool carry = false;
    __asm__ volatile("stc; syscall"
                     : "+a"(result), "+D"(rdi), "+S"(rsi), "+d"(rdx), "+r"(r10), "+r"(r8), "+r"(r9), "=@ccc"(carry)
                     :
                     : "rcx", "r11", "memory");
    *is_kept = carry && rdi == given[0] && rsi == given[1] && rdx == given[2] && r10 == given[3] && r8 == given[4] &&
               r9 == given[5];
    for (int index = 0; index < 8; index++)
        *is_kept &= red_zone[index] == index;
    return result;
}

static long now(void)
{
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return time.tv_sec * 1000 + time.tv_nsec / 1000000;
}

static void do_nothing(int number)
{
    (void)number;
}

static bool has_option(char **words, const char *option)
{
    while (*words && strcmp(*words, option) != 0)
        words++;
    return *words;
}

int main(int count, char **words)
{
    name = words[1];
    if (count > 2 && strncmp(words[2], "timeout=", 8) == 0)
        milliseconds = strtol(words[2] + 8, NULL, 10);
    span = (struct timespec){milliseconds / 1000, milliseconds % 1000 * 1000000};
    for (size_t index = 0; index < TOTAL; index++)
        pattern[index] = index * 2654435761U >> 13;
    if (has_option(words, "handler"))
        sigaction(SIGUSR1, &(struct sigaction){.sa_handler = do_nothing}, NULL);
    long began = milliseconds ? now() : 0;
    char *slash = strchr(words[1], '/');
    struct call call = slash ? prepare_transfer(slash) : prepare_wait();
    char line[80];
    (void)snprintf(line, sizeof line, "ready %d\n", getpid());
    if (has_option(words, "sandbox"))
        enter_sandbox(call.number);
    if (has_option(words, "strict"))
        must(prctl(PR_SET_SECCOMP, SECCOMP_MODE_STRICT));
    say(line);

    bool is_kept = true;
    long result = 0;
    if (has_option(words, "libc"))
        result = epoll_wait((int)call.arguments[0], &(struct epoll_event){0}, 1, (int)milliseconds);
    else
        result = make_call(&call, &is_kept);
    if (has_option(words, "again") && result > 0 && result < TOTAL)
        result = make_call(&call, &is_kept);
    /* A socket counts in ticks of up to 10 ms. */
    bool is_early = milliseconds && !slash && now() - began < milliseconds - 10;
    if (is_receiving)
        say(memcmp(pattern, received, TOTAL) == 0 ? "intact\n" : "damaged\n");
    (void)snprintf(line, sizeof line, "result %ld%s%s\n", result, is_early ? " early" : "",
                   is_kept ? "" : " clobbered");
    say(line);
    syscall(SYS_exit, 0);
}

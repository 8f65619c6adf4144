#include "tools/serve/worker.h"

#include "base/clock.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

enum { PIPE_SIZE = 1 << 20 };

struct message_head {
    uint64_t kind, size;
};

static void drop_start(struct text *text, size_t length)
{
    if (length) {
        memmove(text->bytes, text->bytes + length, text->length - length);
        text_truncate(text, text->length - length);
    }
    if (!text->length && text->capacity > PIPE_SIZE)
        text_free(text);
}

void channel_send(struct channel *channel, enum message_kind kind, const void *head, size_t head_size, const void *rest,
                  size_t rest_size)
{
    text_append(&channel->unsent, &(struct message_head){kind, head_size + rest_size}, sizeof(struct message_head));
    text_append(&channel->unsent, head ?: "", head_size);
    text_append(&channel->unsent, rest ?: "", rest_size);
}

void channel_flush(struct channel *channel, uint64_t patience)
{
    struct text *unsent = &channel->unsent;
    for (uint64_t start = clock_now(); channel->sent < unsent->length;) {
        ssize_t done = write(channel->messages, unsent->bytes + channel->sent, unsent->length - channel->sent);
        if (done >= 0 || errno != EAGAIN) {
            channel->sent = done >= 0 ? channel->sent + done : unsent->length;
            continue;
        }
        uint64_t waited = clock_now() - start;
        if (waited >= patience)
            break;
        struct timespec span = clock_span(smaller(patience - waited, SECOND));
        ppoll(&(struct pollfd){channel->messages, POLLOUT}, 1, &span, NULL);
    }
    if (2 * channel->sent >= unsent->length) {
        drop_start(unsent, channel->sent);
        channel->sent = 0;
    }
}

bool channel_take_order(struct channel *channel, bool waits, uint8_t *out)
{
    while (waits && poll(&(struct pollfd){channel->orders, POLLIN}, 1, -1) < 0 && errno == EINTR)
        continue;
    return read(channel->orders, out, 1) == 1;
}

/* The pipes are above the standard streams, which the program has made sure are open. */
static void close_all_but(unsigned first, unsigned second)
{
    close_range(STDERR_FILENO + 1, smaller(first, second) - 1, 0);
    close_range(smaller(first, second) + 1, larger(first, second) - 1, 0);
    close_range(larger(first, second) + 1, ~0U, 0);
}

/* SIGUSR1 stays blocked until the trace reads it. The other two end the worker at once until then, which is safe. */
static _Noreturn void become_worker(pid_t server, struct channel channel, int (*run)(void *, struct channel *),
                                    void *context)
{
    close_all_but(channel.messages, channel.orders);
    signal(SIGHUP, SIG_IGN);
    signal(SIGTERM, SIG_DFL);
    sigset_t blocked;
    sigemptyset(&blocked);
    sigaddset(&blocked, SIGUSR1);
    sigprocmask(SIG_SETMASK, &blocked, NULL);
    prctl(PR_SET_PDEATHSIG, SIGTERM);
    int status = getppid() == server ? run(context, &channel) : 0;
    channel_flush(&channel, UINT64_MAX);
    _exit(status);
}

struct error *worker_start(struct worker *worker, int (*run)(void *context, struct channel *channel), void *context)
{
    int messages[2] = {-1, -1};
    int orders[2] = {-1, -1};
    pid_t server = getpid();
    pid_t id = pipe2(messages, O_CLOEXEC | O_NONBLOCK) < 0 || pipe2(orders, O_CLOEXEC | O_NONBLOCK) < 0 ? -1 : fork();
    if (id == 0)
        become_worker(server, (struct channel){messages[1], orders[0]}, run, context);
    descriptor_close(&messages[1]);
    descriptor_close(&orders[0]);
    if (id < 0) {
        descriptor_close(&messages[0]);
        descriptor_close(&orders[1]);
        return error_system(errno, "cannot start a process to trace with");
    }
    fcntl(messages[0], F_SETPIPE_SZ, PIPE_SIZE);
    *worker = (struct worker){id, messages[0], orders[1]};
    return NULL;
}

int worker_descriptor(const struct worker *worker)
{
    return worker->id ? worker->messages : -1;
}

/* One that has died is found by worker_serve(). */
void worker_order(const struct worker *worker, uint8_t order)
{
    if (worker->id && write(worker->orders, &order, 1) != 1)
        kill(worker->id, SIGTERM);
}

void worker_signal(const struct worker *worker, int number)
{
    if (worker->id)
        kill(worker->id, number);
}

static void hand_over(struct text *unread, message_handler *handle, void *context)
{
    size_t done = 0;
    for (struct message_head head; unread->length - done >= sizeof head; done += sizeof head + head.size) {
        memcpy(&head, unread->bytes + done, sizeof head);
        if (unread->length - done - sizeof head < head.size)
            break;
        handle(context, (enum message_kind)head.kind, cursor_over(unread->bytes + done + sizeof head, head.size));
    }
    drop_start(unread, done);
}

static void release(struct worker *worker)
{
    descriptor_close(&worker->messages);
    descriptor_close(&worker->orders);
    text_free(&worker->unread);
    *worker = (struct worker){0};
}

/* It reads at most what the pipe holds, which once the worker has ended is all that is left. */
bool worker_serve(struct worker *worker, message_handler *handle, void *context, int *status)
{
    if (!worker->id)
        return false;
    bool has_ended = waitpid(worker->id, status, WNOHANG) == worker->id;
    char block[64 << 10];
    for (size_t total = 0; total <= PIPE_SIZE && worker->messages >= 0;) {
        ssize_t size = read(worker->messages, block, sizeof block);
        if (size == 0)
            descriptor_close(&worker->messages);
        if (size <= 0)
            break;
        text_append(&worker->unread, block, size);
        hand_over(&worker->unread, handle, context);
        total += size;
    }
    if (has_ended)
        release(worker);
    return has_ended;
}

void worker_free(struct worker *worker)
{
    if (!worker->id)
        return;
    kill(worker->id, SIGKILL);
    waitpid(worker->id, NULL, 0);
    release(worker);
}

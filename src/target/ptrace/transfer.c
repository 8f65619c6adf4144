/* A thread also stops on its way out of a call that ended by itself. So a short transfer is continued only
 * where that is harmless: whatever else but a signal may have cut it short would cut the further call short too. */
#include "target/ptrace/transfer.h"

#include "base/clock.h"
#include "machine/page.h"
#include "machine/ptrace.h"
#include "target/process/open_file.h"
#include "target/process/procfs.h"
#include "target/process/seccomp.h"
#include "target/process/thread_access.h"
#include "target/ptrace/timeout.h"

#include <errno.h>
#include <limits.h>
#include <poll.h>
#include <signal.h>
#include <sys/socket.h>
#include <sys/syscall.h>

/* The kernel moves no more in one call. */
#define LARGEST_TRANSFER (INT_MAX / PAGE_BYTES * PAGE_BYTES)
enum { NO_FILE = 6 };

enum shape {
    BUFFER,   /* an address, and the count after it */
    VECTOR,   /* an array of iovec, and its length */
    MESSAGE,  /* a msghdr */
    MESSAGES, /* an array of mmsghdr, and its length */
    FILES,    /* a count; the kernel keeps the positions */
    NOTHING,
};

static const struct transfer {
    uint16_t number;
    bool is_output;
    enum shape shape;
    uint8_t count, flags, file; /* which arguments; 0 for no flags */
} transfers[] = {
    {SYS_read, false, BUFFER, 2},
    {SYS_readv, false, VECTOR, 2},
    {SYS_preadv2, false, VECTOR, 2},
    {SYS_recvfrom, false, BUFFER, 2, 3},
    {SYS_recvmsg, false, MESSAGE, .flags = 2},
    {SYS_recvmmsg, false, MESSAGES, 2, 3},
    {SYS_getrandom, false, BUFFER, 1, .file = NO_FILE},
    {SYS_accept, false, NOTHING},
    {SYS_accept4, false, NOTHING},
    {SYS_write, true, BUFFER, 2},
    {SYS_writev, true, VECTOR, 2},
    {SYS_pwritev2, true, VECTOR, 2},
    {SYS_sendto, true, BUFFER, 2, 3},
    {SYS_sendmsg, true, MESSAGE, .flags = 2},
    {SYS_sendmmsg, true, MESSAGES, 2, 3},
    {SYS_sendfile, true, FILES, 3},
    {SYS_copy_file_range, true, FILES, 4, .file = 2},
    {SYS_connect, true, NOTHING},
};

struct remainder {
    struct continuation *plan;
    const struct transfer *transfer;
    struct open_file file;
    struct call_step call; /* with `done` set */
    uint32_t flags;
};

static const struct transfer *find_transfer(const struct call_step *call)
{
    for (const struct transfer *transfer = transfers; transfer < transfers + COUNT_OF(transfers); transfer++)
        if (transfer->number == call->number)
            return transfer;
    return NULL;
}

bool transfer_is_known(const struct call_step *call)
{
    return find_transfer(call) != NULL;
}

bool transfer_may_be_short(const struct call_step *call, int64_t result)
{
    const struct transfer *transfer = find_transfer(call);
    if (!transfer || transfer->shape == NOTHING || result <= 0 || (uint64_t)result >= LARGEST_TRANSFER)
        return false;
    return transfer->shape == VECTOR || transfer->shape == MESSAGE ||
           (uint64_t)result < call->arguments[transfer->count];
}

static bool would_have_gone_on(const struct remainder *rest)
{
    const struct transfer *transfer = rest->transfer;
    const struct open_file *file = &rest->file;
    if (transfer->shape == FILES && file->kind == OPEN_REGULAR)
        return true;
    if (file->kind == OPEN_ENDLESS)
        return !transfer->is_output;
    /* Each call that sends without copying has a notification of its own, which the program counts. */
    if (!file->is_blocking || rest->flags & (MSG_DONTWAIT | MSG_ERRQUEUE | MSG_ZEROCOPY))
        return false;
    /* The flags of these two can forbid waiting. */
    if ((transfer->number == SYS_preadv2 || transfer->number == SYS_pwritev2) && rest->call.arguments[5])
        return false;
    if (transfer->shape == MESSAGES)
        return file->kind == OPEN_DATAGRAMS &&
               (transfer->is_output || !(rest->flags & MSG_WAITFORONE || rest->call.arguments[4]));
    if (!transfer->is_output)
        return file->kind == OPEN_STREAM && rest->flags & MSG_WAITALL && !(rest->flags & MSG_OOB);
    return file->kind == OPEN_STREAM || file->kind == OPEN_TERMINAL ||
           (file->kind == OPEN_PIPE && transfer->shape != FILES);
}

static void add_step(struct remainder *rest, struct call_step step)
{
    step.if_zero = step.done;
    rest->plan->steps[rest->plan->count++] = step;
}

/* The address and the control data went with the first bytes. */
static void add_vector_step(struct remainder *rest, struct call_step step, uint64_t vector, size_t length)
{
    if (rest->transfer->shape == MESSAGE) {
        struct msghdr message = {.msg_iov = (void *)vector,
                                 .msg_iovlen = length}; /* NOLINT(performance-no-int-to-ptr) */
        step.arguments[1] = continuation_keep(rest->plan, &message, sizeof message);
    } else {
        step.arguments[1] = vector;
        step.arguments[2] = length;
    }
    add_step(rest, step);
}

/* The program's array must not be changed, and may be too long to copy. So one step finishes the buffer that was begun,
 * and another takes the rest of the array. */
static void add_vector(struct remainder *rest, uint64_t address, size_t length)
{
    struct iovec buffers[IOV_MAX];
    if (length > IOV_MAX || !thread_read(rest->plan->thread, address, buffers, length * sizeof *buffers))
        return;
    struct call_step step = rest->call;
    size_t index = 0;
    size_t into = step.done;
    while (length && !buffers[length - 1].iov_len)
        length--;
    for (; index < length && into >= buffers[index].iov_len; index++)
        into -= buffers[index].iov_len;
    if (index < length && into) {
        struct iovec end = {(char *)buffers[index].iov_base + into, buffers[index].iov_len - into};
        struct call_step first = step;
        if (++index < length)
            first.expected = (int64_t)end.iov_len;
        add_vector_step(rest, first, continuation_keep(rest->plan, &end, sizeof end), 1);
        step.done += (int64_t)end.iov_len;
    }
    if (index < length)
        add_vector_step(rest, step, address + index * sizeof *buffers, length - index);
}

static void add_message(struct remainder *rest)
{
    struct msghdr message;
    if (!thread_read(rest->plan->thread, rest->call.arguments[1], &message, sizeof message))
        return;
    /* The kernel has overwritten the size of the room for control data, so descriptors that came later would be lost.
     */
    if (rest->transfer->is_output || !message.msg_control || !rest->file.is_local)
        add_vector(rest, (uint64_t)message.msg_iov, message.msg_iovlen);
}

/* recvmmsg() leaves the error that interrupted it on the socket, for the next call to find. */
static void add_messages(struct remainder *rest)
{
    struct call_step step = rest->call;
    step.arguments[1] += step.done * sizeof(struct mmsghdr);
    step.arguments[2] -= step.done;
    if (!rest->transfer->is_output && rest->file.ready & POLLERR) {
        struct call_step first = step;
        first.expected = rest->file.receive_timeout ? -EINTR : -RESTART_SYS;
        add_step(rest, first);
    }
    add_step(rest, step);
}

static void add_rest(struct remainder *rest)
{
    const struct transfer *transfer = rest->transfer;
    if (transfer->flags)
        rest->call.arguments[transfer->flags] &= ~(uint64_t)MSG_FASTOPEN;
    struct call_step step = rest->call;
    if (!step.done) {
        add_step(rest, step);
    } else if (transfer->shape == VECTOR) {
        add_vector(rest, step.arguments[1], step.arguments[2]);
    } else if (transfer->shape == MESSAGE) {
        add_message(rest);
    } else if (transfer->shape == MESSAGES) {
        add_messages(rest);
    } else {
        step.arguments[transfer->count] = smaller(step.arguments[transfer->count], LARGEST_TRANSFER) - step.done;
        if (transfer->shape == BUFFER)
            step.arguments[transfer->count - 1] += step.done;
        add_step(rest, step);
    }
}

/* A socket's timeout is no argument, so what is left of it is spent in poll(), where a sandbox is known to allow that.
 * Returns the call's result if the time is already up. */
static int64_t add_wait(struct remainder *rest, uint64_t timeout)
{
    struct continuation *plan = rest->plan;
    uint64_t left = timeout_left(plan, timeout);
    bool is_connect = rest->transfer->number == SYS_connect;
    int64_t ending = rest->call.done ?: is_connect && !rest->file.is_local ? -EINPROGRESS : -EAGAIN;
    struct pollfd events = {(int)rest->call.arguments[0], rest->transfer->is_output ? POLLOUT : POLLIN};
    /* A local socket that waits to connect polls as hung up. */
    bool can_poll = !is_connect || !rest->file.is_local;
    if (can_poll && rest->file.ready & (events.events | POLLERR | POLLHUP))
        return 0;
    if (!left)
        return ending;
    struct system_call judged = {SYS_poll, .unknown = SYSTEM_CALL_ANY_ARGUMENTS | SYSTEM_CALL_ANY_PLACE};
    if (can_poll && seccomp_judge(plan->thread, &judged) == SECCOMP_ALLOWS)
        plan->steps[plan->count++] = (struct call_step){
            SYS_poll,
            {continuation_keep(plan, &events, sizeof events), 1, smaller(left / MILLISECOND + 1, INT_MAX)},
            .expected = 1,
            .done = rest->call.done,
            .if_zero = ending};
    return 0;
}

/* musl, and glibc since 2.41, make each call that can be cancelled in a function that ends with it. They cancel a
 * thread by a signal whose handler acts only there, and otherwise count on the call to end. A step that has moved
 * nothing would start again instead, for good. So it waits in ppoll(), which any handler ends, until it can move
 * something. */
static void add_wait_for_cancellation(struct remainder *rest)
{
    struct continuation *plan = rest->plan;
    const struct transfer *transfer = rest->transfer;
    bool moves_bytes = transfer->shape == BUFFER || transfer->shape == VECTOR || transfer->shape == MESSAGE;
    bool can_poll = rest->file.kind != OPEN_ENDLESS && (transfer->is_output || !rest->file.waits_for_many);
    uint8_t next = 0;
    struct system_call judged = {SYS_ppoll, .unknown = SYSTEM_CALL_ANY_ARGUMENTS | SYSTEM_CALL_ANY_PLACE};
    if (!moves_bytes || !can_poll || !thread_read(plan->thread, thread_pc(&plan->registers), &next, sizeof next) ||
        !is_return_after_system_call(next) || seccomp_judge(plan->thread, &judged) != SECCOMP_ALLOWS)
        return;
    struct pollfd events = {(int)rest->call.arguments[0], transfer->is_output ? POLLOUT : POLLIN};
    plan->steps[plan->count++] = (struct call_step){
        SYS_ppoll, {continuation_keep(plan, &events, sizeof events), 1}, .expected = 1, .done = rest->call.done};
}

/* TCP reports a reset once, and sends SIGPIPE after that. If a step swallowed the report, the program's next write
 * would kill it. */
static bool must_hear_of_reset(const struct remainder *rest)
{
    if (!rest->transfer->is_output || rest->file.kind != OPEN_STREAM || rest->file.is_local ||
        rest->flags & MSG_NOSIGNAL)
        return false;
    SCOPED(text_free) struct text status = {0};
    thread_read_file(rest->plan->thread, "status", &status);
    return procfs_shows_default_action(&status, SIGPIPE);
}

int64_t transfer_plan(struct continuation *plan, int64_t done)
{
    struct remainder rest = {plan, .call = continuation_step_of(&plan->registers)};
    const struct transfer *transfer = rest.transfer = find_transfer(&rest.call);
    rest.flags = transfer->flags ? rest.call.arguments[transfer->flags] : 0;
    rest.file = transfer->file == NO_FILE ? (struct open_file){OPEN_ENDLESS}
                                          : open_file_examine(plan->thread, (int)rest.call.arguments[transfer->file]);
    uint64_t timeout = transfer->is_output ? rest.file.send_timeout : rest.file.receive_timeout;
    if (done ? !would_have_gone_on(&rest) : !timeout)
        return 0;
    /* What was only peeked at is still there. */
    rest.call.done = rest.flags & MSG_PEEK ? 0 : done;
    int64_t ending = timeout ? add_wait(&rest, timeout) : 0;
    if (ending)
        return ending;
    if (!timeout && rest.call.done)
        add_wait_for_cancellation(&rest);
    size_t waits = plan->count;
    add_rest(&rest);
    if (plan->count == waits)
        plan->count = 0;
    plan->passed_error = must_hear_of_reset(&rest) ? -ECONNRESET : 0;
    return 0;
}

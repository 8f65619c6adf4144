#include "base/blocking.h"

#include "base/clock.h"
#include "base/file.h"
#include "base/thread.h"

#include <limits.h>
#include <poll.h>
#include <sys/eventfd.h>
#include <sys/stat.h>
#include <unistd.h>

static struct {
    struct duty duty;
    struct text messages;
    bool is_writing_messages;
} state;

struct job {
    void (*work)(void *context);
    void *context;
    int done; /* an eventfd */
};

static void *do_job(void *argument)
{
    const struct job *job = argument;
    job->work(job->context);
    eventfd_write(job->done, 1);
    return NULL;
}

static void run_while_serving(void (*work)(void *context), void *context)
{
    SCOPED(descriptor_close) int done = state.duty.serve ? eventfd(0, EFD_CLOEXEC) : -1;
    struct job job = {work, context, done};
    pthread_t thread;
    if (done < 0 || thread_start(&thread, 0, do_job, &job) != 0) {
        work(context);
        return;
    }
    struct pollfd watched[] = {{done, POLLIN}, {state.duty.descriptor, POLLIN}};
    while (!watched[0].revents)
        if (poll(watched, COUNT_OF(watched), -1) > 0 && watched[1].revents)
            state.duty.serve(state.duty.context);
    pthread_join(thread, NULL);
}

void blocking_sleep(uint64_t nanoseconds)
{
    struct pollfd watched = {state.duty.serve ? state.duty.descriptor : -1, POLLIN};
    struct timespec span = clock_span(nanoseconds);
    if (ppoll(&watched, 1, &span, NULL) > 0 && state.duty.serve)
        state.duty.serve(state.duty.context);
}

struct writing {
    int descriptor;
    const char *name;
    const void *bytes;
    size_t length;
    struct error *error;
};

static void do_writing(void *context)
{
    struct writing *writing = context;
    writing->error = file_write(writing->descriptor, writing->name, writing->bytes, writing->length);
}

static bool is_immediate(int descriptor, size_t length)
{
    struct stat status;
    return !state.duty.serve || !length || fstat(descriptor, &status) != 0 || S_ISREG(status.st_mode) ||
           (length <= PIPE_BUF && poll(&(struct pollfd){descriptor, POLLOUT}, 1, 0) > 0);
}

static struct error *write_while_serving(struct writing writing)
{
    if (is_immediate(writing.descriptor, writing.length))
        do_writing(&writing);
    else
        run_while_serving(do_writing, &writing);
    return writing.error;
}

void blocking_write_messages(void)
{
    while (state.messages.length) {
        SCOPED(text_free) struct text text = state.messages;
        state.messages = (struct text){0};
        state.is_writing_messages = true;
        error_free(write_while_serving((struct writing){STDERR_FILENO, "standard error", text.bytes, text.length}));
        state.is_writing_messages = false;
    }
}

void blocking_set_duty(const struct duty *duty)
{
    state.duty = duty ? *duty : (struct duty){0};
    blocking_write_messages();
}

void blocking_run(void (*work)(void *context), void *context)
{
    blocking_write_messages();
    run_while_serving(work, context);
}

struct error *blocking_write(int descriptor, const char *name, const void *bytes, size_t length)
{
    blocking_write_messages();
    return write_while_serving((struct writing){descriptor, name, bytes, length});
}

void blocking_add_message(const void *bytes, size_t length)
{
    if (state.messages.length || state.is_writing_messages || !is_immediate(STDERR_FILENO, length))
        text_append(&state.messages, bytes, length);
    else
        error_free(file_write(STDERR_FILENO, "standard error", bytes, length));
}

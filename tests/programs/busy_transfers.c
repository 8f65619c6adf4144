/* busy_transfers KIND: repeats one large call until its input ends, and prints how many results fell short. */
#include <fcntl.h>
#include <linux/aio_abi.h>
#include <linux/io_uring.h>
#include <poll.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/random.h>
#include <sys/sendfile.h>
#include <sys/syscall.h>
#include <sys/timerfd.h>
#include <sys/uio.h>
#include <unistd.h>

enum { SIZE = 4 << 20, WAIT = 20000000 };

static char bytes[SIZE];
static int zero, source, target, ends[2], timer, ring;
static aio_context_t context;
static struct io_uring_params layout;

static int write_to_pipe(void)
{
    struct iovec halves[] = {{bytes, SIZE / 2 + 1}, {bytes, SIZE / 2 - 1}};
    return writev(ends[1], halves, 2) == SIZE;
}

static int read_zeroes(void)
{
    return read(zero, bytes, SIZE) == SIZE;
}

static int read_random(void)
{
    return getrandom(bytes, SIZE, 0) == SIZE;
}

static int send_file(void)
{
    return lseek(target, 0, SEEK_SET) == 0 && sendfile(target, source, &(off_t){0}, SIZE) == SIZE;
}

static int copy_range(void)
{
    return copy_file_range(source, &(off_t){0}, target, &(off_t){0}, SIZE, 0) == SIZE;
}

/* One event comes at once, and the other later. */
static int await_two_events(void)
{
    struct iocb now = {.aio_data = 1, .aio_fildes = source, .aio_buf = (long)bytes, .aio_nbytes = 1};
    struct iocb later = {.aio_data = 2, .aio_lio_opcode = IOCB_CMD_POLL, .aio_fildes = timer, .aio_buf = POLLIN};
    struct io_event events[2] = {0};
    timerfd_settime(timer, 0, &(struct itimerspec){.it_value = {0, WAIT}}, NULL);
    return syscall(SYS_io_submit, context, 2, (struct iocb *[]){&now, &later}) == 2 &&
           syscall(SYS_io_getevents, context, 2, 2, events, NULL) == 2 && events[0].data + events[1].data == 3;
}

static int submit_and_wait(void)
{
    static char *rings;
    static struct io_uring_sqe *entry;
    static const struct __kernel_timespec span = {0, WAIT};
    if (!rings) {
        ring = (int)syscall(SYS_io_uring_setup, 1, &layout);
        rings = mmap(NULL, 4096, PROT_READ | PROT_WRITE, MAP_SHARED, ring, IORING_OFF_SQ_RING);
        entry = mmap(NULL, 4096, PROT_READ | PROT_WRITE, MAP_SHARED, ring, IORING_OFF_SQES);
    }
    *entry = (struct io_uring_sqe){.opcode = IORING_OP_TIMEOUT, .addr = (long)&span, .len = 1};
    unsigned submitted = ++*(volatile unsigned *)(rings + layout.sq_off.tail);
    long result = syscall(SYS_io_uring_enter, ring, 1, 1, IORING_ENTER_GETEVENTS, NULL, 0);
    unsigned completed = *(volatile unsigned *)(rings + layout.cq_off.tail);
    *(volatile unsigned *)(rings + layout.cq_off.head) = completed;
    return result == 1 && completed == submitted;
}

int main(int count, char **words)
{
    static const struct {
        const char *name;
        int (*is_whole)(void);
    } kinds[] = {{"pipe", write_to_pipe}, {"zero", read_zeroes},     {"random", read_random},   {"sendfile", send_file},
                 {"copy", copy_range},    {"aio", await_two_events}, {"uring", submit_and_wait}};
    zero = open("/dev/zero", O_RDONLY);
    source = memfd_create("source", 0);
    target = memfd_create("target", 0);
    timer = timerfd_create(CLOCK_MONOTONIC, 0);
    if (count != 2 || write(source, bytes, SIZE) != SIZE || pipe(ends) < 0 || syscall(SYS_io_setup, 8, &context) < 0)
        return 2;
    if (fork() == 0) {
        for (close(ends[1]); read(ends[0], bytes, SIZE) > 0;)
            continue;
        _exit(0);
    }
    puts("ready");
    fflush(stdout);
    for (size_t index = 0; index < sizeof kinds / sizeof *kinds; index++) {
        if (strcmp(kinds[index].name, words[1]) != 0)
            continue;
        int failures = 0;
        while (poll(&(struct pollfd){STDIN_FILENO, POLLIN, 0}, 1, 0) == 0)
            failures += !kinds[index].is_whole();
        printf("%d\n", failures);
    }
    return 0;
}

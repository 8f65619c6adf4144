/* The known workloads of scripts/published: `workload NAME [PORT]`.
 *
 * A workload prepares, waits in sigwait() for SIGUSR1, does its work, and waits in pause(). So a tracer that starts and
 * stops during those waits sees the work and nothing else. Without a PORT it does the work at once, and exits.
 * table.py has the same counts and sizes. */
#include <arpa/inet.h>
#include <err.h>
#include <fcntl.h>
#include <netdb.h>
#include <sched.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/random.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#define REPEAT(times) for (int round = 0; round < (times); round++)
#define MUST(call) must(call, #call)

enum { KIB = 1024, PAGE = 4096, QUEUED_SIGNAL = 40 };

static char buffer[32 * KIB] = "known text";
static char *facts; /* NAME=VALUE words for the driver, in a mapped file, so that noting one makes no system call */
static int port;

static long must(long result, const char *call)
{
    if (result < 0)
        err(1, "%s", call);
    return result;
}

static void note(const char *name, long value)
{
    facts += snprintf(facts, 64, "%s=%ld ", name, value);
}

static void wait_for_tracer(void)
{
    if (!port)
        return;
    sigset_t start;
    sigemptyset(&start);
    sigaddset(&start, SIGUSR1);
    sigprocmask(SIG_BLOCK, &start, NULL);
    sigwait(&start, &(int){0});
}

static void files(void)
{
    wait_for_tracer();
    int file = MUST(creat("/run/work/data", 0644));
    REPEAT(300) MUST(write(file, buffer, 1000));
    close(file);
    file = MUST(open("/run/work/data", O_RDONLY));
    REPEAT(200) MUST(read(file, buffer, 1500));
    close(file);
    REPEAT(5) open("/run/work/missing", O_RDONLY);
    REPEAT(3) close(MUST(open("data", O_RDONLY)));
    REPEAT(4) MUST(stat("/run/work/data", &(struct stat){0}));
    file = MUST(open("/run/work/data", O_RDONLY));
    REPEAT(6) MUST((long)mmap(NULL, PAGE, PROT_READ, MAP_PRIVATE, file, 0));
    close(file);
}

/* Each transfer starts 64 KiB after the one before, and reaches the disk by itself. */
static void disk(void)
{
    int file = MUST(open("/run/disk/blocks", O_RDWR));
    posix_fadvise(file, 0, 0, POSIX_FADV_DONTNEED);
    posix_fadvise(file, 0, 0, POSIX_FADV_RANDOM);
    wait_for_tracer();
    const size_t read_size = 16UL * KIB, step = 64UL * KIB;
    REPEAT(12) MUST(pread(file, buffer, read_size, round * step));
    for (int round = 12; round < 19; round++) {
        MUST(pwrite(file, buffer, sizeof buffer, round * step));
        MUST(sync_file_range(file, 0, 0, SYNC_FILE_RANGE_WRITE | SYNC_FILE_RANGE_WAIT_AFTER));
    }
}

static struct sockaddr_in address_of(const char *host, int offset)
{
    return (struct sockaddr_in){.sin_family = AF_INET, .sin_port = htons(port + offset), .sin_addr = {inet_addr(host)}};
}

static int bound_socket(int type, struct sockaddr_in address)
{
    int bound = MUST(socket(AF_INET, type, 0));
    MUST(bind(bound, (struct sockaddr *)&address, sizeof address));
    return bound;
}

static void tcp(void)
{
    struct sockaddr_in server = address_of("127.0.0.2", 0), closed = address_of("127.0.0.2", 9), peer;
    int listener = bound_socket(SOCK_STREAM, server);
    MUST(listen(listener, 1));
    wait_for_tracer();
    for (int round = 1; round <= 3; round++) {
        int client = bound_socket(SOCK_STREAM, address_of("127.0.0.3", round));
        MUST(connect(client, (struct sockaddr *)&server, sizeof server));
        int accepted = MUST(accept(listener, (struct sockaddr *)&peer, &(socklen_t){sizeof peer}));
        MUST(write(client, buffer, 700));
        MUST(read(accepted, buffer, 700));
        MUST(write(accepted, buffer, 1200));
        MUST(read(client, buffer, 1200));
        close(client);
        close(accepted);
    }
    if (connect(bound_socket(SOCK_STREAM, address_of("127.0.0.3", 4)), (struct sockaddr *)&closed, sizeof closed) == 0)
        errx(1, "a closed port answered");
}

static void udp(void)
{
    struct sockaddr_in server = address_of("127.0.0.2", 0);
    int receiver = bound_socket(SOCK_DGRAM, server), sender = bound_socket(SOCK_DGRAM, address_of("127.0.0.3", 1));
    wait_for_tracer();
    REPEAT(4) MUST(sendto(sender, buffer, 100, 0, (struct sockaddr *)&server, sizeof server));
    REPEAT(4) MUST(read(receiver, buffer, 100));
}

/* One process plays both parts, under the names that the scripts look for. */
static void web(void)
{
    static const char request[] = "GET http://shop.example/cart/items HTTP/1.1\r\n\r\n";
    struct sockaddr_in server = address_of("127.0.0.2", 0);
    int listener = bound_socket(SOCK_STREAM, server);
    MUST(listen(listener, 1));
    wait_for_tracer();
    for (int round = 0; round < 3; round++) {
        prctl(PR_SET_NAME, "mozilla-bin");
        int client = MUST(socket(AF_INET, SOCK_STREAM, 0));
        MUST(connect(client, (struct sockaddr *)&server, sizeof server));
        MUST(write(client, request, sizeof request - 1));
        prctl(PR_SET_NAME, "httpd");
        int accepted = MUST(accept(listener, NULL, NULL));
        MUST(read(accepted, buffer, sizeof buffer));
        MUST(write(accepted, "OK", 2));
        prctl(PR_SET_NAME, "mozilla-bin");
        MUST(read(client, buffer, 2));
    }
}

static void shell(void)
{
    int ends[2];
    MUST(pipe(ends));
    MUST(write(ends[1], "lsls", 4));
    MUST(dup2(ends[0], STDIN_FILENO));
    prctl(PR_SET_NAME, "bash");
    wait_for_tracer();
    REPEAT(4) MUST(read(STDIN_FILENO, &(char){0}, 1));
    MUST(write(STDOUT_FILENO, "known text and more", 10));
}

static void lookup(void)
{
    wait_for_tracer();
    struct addrinfo *found;
    REPEAT(3) MUST(getaddrinfo("127.0.0.2", NULL, &(struct addrinfo){.ai_flags = AI_NUMERICHOST}, &found));
}

__attribute__((noinline)) static void spin(long milliseconds)
{
    clock_t end = clock() + milliseconds * (CLOCKS_PER_SEC / 1000);
    while (clock() < end)
        for (volatile int turn = 0; turn < 1000000; turn++) {
        }
}

static void programs(void)
{
    wait_for_tracer();
    for (int round = 0; round < 3; round++) {
        pid_t child = MUST(fork());
        if (!child)
            MUST(execl("/usr/bin/true", "true", "one", "two", NULL));
        waitpid(child, NULL, 0);
        note((const char *[]){"first", "second", "third"}[round], child);
    }
}

static void busy_child(void)
{
    wait_for_tracer();
    if (!MUST(fork())) {
        prctl(PR_SET_NAME, "brief");
        spin(500);
        _exit(0);
    }
    struct rusage usage;
    wait3(NULL, 0, &usage);
    note("milliseconds", (usage.ru_utime.tv_sec + usage.ru_stime.tv_sec) * 1000 +
                             (usage.ru_utime.tv_usec + usage.ru_stime.tv_usec) / 1000);
}

static void signals(void)
{
    sigset_t queued;
    sigemptyset(&queued);
    sigaddset(&queued, QUEUED_SIGNAL);
    sigprocmask(SIG_BLOCK, &queued, NULL);
    prctl(PR_SET_NAME, "receiver");
    pid_t child = MUST(fork());
    if (!child)
        pause();
    prctl(PR_SET_NAME, "workload");
    note("child", child);
    wait_for_tracer();
    REPEAT(5) MUST(kill(child, QUEUED_SIGNAL));
    kill(child, 99);
}

static void identity(void)
{
    wait_for_tracer();
    MUST(setuid(getuid()));
}

static void escalate(void)
{
    wait_for_tracer();
    if (setuid(0) == 0)
        errx(1, "became root");
}

static void quit(void)
{
    wait_for_tracer();
    if (chdir("/run/work/missing") < 0)
        _exit(0);
}

static void sleeps(void)
{
    wait_for_tracer();
    REPEAT(5) usleep(300000);
}

static void random_bytes(void)
{
    wait_for_tracer();
    while (clock() < CLOCKS_PER_SEC)
        REPEAT(20) MUST(getrandom(buffer, sizeof buffer, 0));
}

static void memory(void)
{
    const size_t size = 500UL * PAGE;
    MUST(mlockall(MCL_CURRENT));
    char *pages = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    madvise(pages, size, MADV_NOHUGEPAGE);
    wait_for_tracer();
    for (size_t offset = 0; offset < size; offset += PAGE)
        pages[offset] = 1;
    REPEAT(4) sbrk(8192);
}

/* Three processes want CPU 1, each for 700 ms, at the kernel's priority 130. */
static void processor(void)
{
    cpu_set_t second;
    CPU_ZERO(&second);
    CPU_SET(1, &second);
    MUST(sched_setaffinity(0, sizeof second, &second));
    MUST(setpriority(PRIO_PROCESS, 0, 10));
    wait_for_tracer();
    for (int round = 0; round < 2; round++) {
        if (!MUST(fork())) {
            spin(700);
            _exit(0);
        }
    }
    spin(700);
    REPEAT(2) wait(NULL);
}

__attribute__((noinline)) static void inner(void)
{
    buffer[0]++;
}

__attribute__((noinline)) static void outer(void)
{
    REPEAT(4) inner();
}

static void calls(void)
{
    wait_for_tracer();
    REPEAT(3) outer();
}

static const struct {
    const char *name;
    void (*run)(void);
} workloads[] = {
    {"files", files},
    {"disk", disk},
    {"tcp", tcp},
    {"udp", udp},
    {"lookup", lookup},
    {"programs", programs},
    {"busy_child", busy_child},
    {"signals", signals},
    {"identity", identity},
    {"memory", memory},
    {"processor", processor},
    {"calls", calls},
    {"web", web},
    {"shell", shell},
    {"escalate", escalate},
    {"quit", quit},
    {"sleeps", sleeps},
    {"random_bytes", random_bytes},
};

int main(int count, char **words)
{
    port = count > 2 ? (int)strtol(words[2], NULL, 10) : 0;
    int file = MUST(open("/run/work/facts", O_RDWR));
    facts = mmap(NULL, PAGE, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
    close(file);
    for (size_t index = 0; count > 1 && index < sizeof workloads / sizeof *workloads; index++) {
        if (strcmp(workloads[index].name, words[1]) == 0) {
            workloads[index].run();
            return port ? pause() : 0;
        }
    }
    errx(2, "usage: workload NAME [PORT]");
}

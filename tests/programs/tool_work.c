/* usage: tool_work FOLDER PART...
 * Known work for the tools of fathom run, between two steps. What a test cannot know it prints as NAME=NUMBER. */
#include "blocking.h"
#include "steps.h"

#include <arpa/inet.h>
#include <linux/filter.h>
#include <netinet/tcp.h>
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/time.h>
#include <sys/wait.h>

enum { PAGE = 4096 };

static char bytes[1 << 16] __attribute__((aligned(PAGE)));

static long must(long result)
{
    if (result < 0)
        abort();
    return result;
}

static long tell(const char *name, long number)
{
    dprintf(STDOUT_FILENO, "%s=%ld\n", name, number);
    return number;
}

static void in_child(const char *name, void (*body)(void))
{
    pid_t child = fork();
    if (!child) {
        body();
        _exit(0);
    }
    waitpid((pid_t)tell(name, child), NULL, 0);
}

static void run_short(void)
{
    execl("/no/such/program", "none", NULL);
    execl("/bin/false", "false", "one", "two\nthree", NULL);
}

static void run_long(void)
{
    memset(bytes, 'x', 20000);
    execl("/bin/true", "true", bytes, NULL);
}

static void be_killed(void)
{
    kill(getpid(), SIGTERM);
}

static void *tell_thread(void *unused)
{
    tell("thread", gettid());
    return unused;
}

static void processes(void)
{
    in_child("short", run_short);
    in_child("long", run_long);
    in_child("killed", be_killed);
    pthread_t thread;
    pthread_create(&thread, NULL, tell_thread, NULL);
    pthread_join(thread, NULL);
    for (int count = 0; count < 100; count++)
        syscall(SYS_getsid, count < 7 ? -1 : 0);
}

static void files(void)
{
    int file = (int)tell("fd", must(open("notes", O_RDWR | O_CREAT, 0600)));
    must(write(file, "far-away", 9));
    must(write(file, bytes, 991));
    must(pread(file, bytes, 400, 0));
    must(fsync(file));
    const char *untouched = mmap(NULL, 1000, PROT_READ, MAP_SHARED, file, 0);
    tell("mapping", (long)untouched);
    syscall(SYS_openat, AT_FDCWD, untouched, O_RDONLY);
    syscall(SYS_openat, AT_FDCWD, 8, O_RDONLY);
    open("two\nlines\033[2J", O_WRONLY);
    must(mkdir("inner", 0700));
    int inner = (int)must(open("inner", O_PATH));
    must(syscall(SYS_openat2, inner, "deep", (long[]){O_WRONLY | O_CREAT, 0600, 0}, 3 * sizeof(long)));
    struct stat status;
    must(fstat(file, &status));
    must(stat("notes", &status));
    (void)access("absent", R_OK);
    must(renameat(inner, "deep", AT_FDCWD, "shallow"));
    must(unlink("shallow"));
    unlink("shallow");
    must(rmdir("inner"));
}

__attribute__((noinline)) void take_naps(void)
{
    for (int count = 0; count < 20; count++)
        usleep(5000);
}

static void scheduler(void)
{
    take_naps();
    struct timespec start, now;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &start);
    do
        clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
    while ((now.tv_sec - start.tv_sec) * 1000000000 + now.tv_nsec - start.tv_nsec < 30000000);
}

static void touch(size_t pages)
{
    char *memory = mmap(NULL, pages * PAGE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    madvise(memory, pages * PAGE, MADV_NOHUGEPAGE);
    for (size_t page = 0; page < pages; page++)
        memory[page * PAGE] = 1;
}

static void touch_some(void)
{
    touch(1000);
}

static void touch_too_many(void)
{
    touch(16384);
}

static void memory(void)
{
    in_child("toucher", touch_some);
}

/* For a cgroup with less room than that. */
static void hunger(void)
{
    in_child("hungry", touch_too_many);
}

static int bound(int type, struct sockaddr_in *address, const char *name)
{
    int made = (int)must(socket(AF_INET, type, 0));
    *address = (struct sockaddr_in){AF_INET, .sin_addr.s_addr = htonl(INADDR_LOOPBACK)};
    must(bind(made, address, sizeof *address));
    must(getsockname(made, address, &(socklen_t){sizeof *address}));
    tell(name, ntohs(address->sin_port));
    return made;
}

static int call(const struct sockaddr_in *address)
{
    int made = (int)must(socket(AF_INET, SOCK_STREAM, 0));
    return connect(made, address, sizeof *address) < 0 ? -1 : made;
}

/* Its own network has no interface that is up. */
static void call_without_route(void)
{
    must(unshare(CLONE_NEWNET));
    call(&(struct sockaddr_in){AF_INET, htons(9), .sin_addr.s_addr = htonl(INADDR_LOOPBACK)});
}

static struct tcp_info state_of(int connection)
{
    struct tcp_info info;
    must(getsockopt(connection, IPPROTO_TCP, TCP_INFO, &info, &(socklen_t){sizeof info}));
    return info;
}

static void send_twice(int caller, int served)
{
    struct sock_fprog drop_all = {1, &(struct sock_filter)BPF_STMT(BPF_RET, 0)};
    must(setsockopt(served, SOL_SOCKET, SO_ATTACH_FILTER, &drop_all, sizeof drop_all));
    must(write(caller, bytes, 1000));
    while (!state_of(caller).tcpi_total_retrans)
        usleep(10000);
    must(setsockopt(served, SOL_SOCKET, SO_DETACH_FILTER, &(int){0}, sizeof(int)));
}

static void tcp(void)
{
    struct sockaddr_in address;
    int listener = bound(SOCK_STREAM, &address, "port");
    must(listen(listener, 7));
    if (bind((int)must(socket(AF_INET, SOCK_STREAM, 0)), &address, sizeof address) == 0)
        abort();
    int caller = (int)must(call(&address));
    int served = (int)must(accept(listener, &address, &(socklen_t){sizeof address}));
    tell("caller_port", ntohs(address.sin_port));
    send_twice(caller, served);
    must(recv(served, bytes, 1000, MSG_PEEK));
    must(recv(served, bytes, 1000, MSG_WAITALL));
    must(send(served, bytes, 300, 0));
    must(recv(caller, bytes, 300, MSG_WAITALL));
    must(shutdown(caller, SHUT_WR));
    must(read(served, bytes, 1));
    must(shutdown(served, SHUT_WR));
    while (state_of(caller).tcpi_state != TCP_CLOSE || state_of(served).tcpi_state != TCP_CLOSE)
        usleep(1000);
    bound(SOCK_STREAM, &address, "deaf_port");
    call(&address);
    in_child("routeless", call_without_route);
}

static void udp(void)
{
    struct sockaddr_in address;
    int receiver = bound(SOCK_DGRAM, &address, "udp_port");
    int sender = (int)must(socket(AF_INET, SOCK_DGRAM, 0));
    for (int count = 0; count < 3; count++) {
        must(sendto(sender, bytes, 100, 0, &address, sizeof address));
        must(recv(receiver, bytes, 100, 0));
    }
}

static void signals(void)
{
    signal(SIGUSR1, SIG_IGN);
    kill(getpid(), SIGUSR1);
    syscall(SYS_tgkill, getpid(), gettid(), 99);
    sigset_t alarms;
    sigemptyset(&alarms);
    sigaddset(&alarms, SIGALRM);
    sigprocmask(SIG_BLOCK, &alarms, NULL);
    setitimer(ITIMER_REAL, &(struct itimerval){.it_value.tv_usec = 1000}, NULL);
    while (sigwaitinfo(&alarms, NULL) < 0) {
    }
}

pthread_mutex_t ledger_lock = PTHREAD_MUTEX_INITIALIZER, forgotten_lock = PTHREAD_MUTEX_INITIALIZER,
                quiet_lock = PTHREAD_MUTEX_INITIALIZER;
static atomic_int waiter;

__attribute__((noinline)) void *want_lock(void *lock)
{
    waiter = gettid();
    pthread_mutex_lock(lock);
    pthread_mutex_unlock(lock);
    return NULL;
}

__attribute__((noinline)) pthread_t keep_waiting(pthread_mutex_t *lock, const char *name, int unlocks)
{
    pthread_t thread;
    waiter = 0;
    pthread_mutex_lock(lock);
    pthread_create(&thread, NULL, want_lock, lock);
    await_blocking(&waiter, SYS_futex);
    usleep(20000);
    if (unlocks)
        pthread_mutex_unlock(lock);
    tell(name, waiter);
    return thread;
}

static void locks(void)
{
    want_lock(&quiet_lock);
    pthread_join(keep_waiting(&ledger_lock, "waiter", 1), NULL);
    keep_waiting(&forgotten_lock, "stuck", 0);
}

/* The second file is left for the kernel to write back. */
static void disk(void)
{
    int file = (int)must(open("direct", O_RDWR | O_CREAT | O_DIRECT, 0600));
    must(pwrite(file, bytes, 8192, 0));
    must(pread(file, bytes, 4096, 0));
    must(write((int)must(open("cached", O_WRONLY | O_CREAT, 0600)), bytes, 32768));
}

int main(int count, char **words)
{
    static const struct {
        const char *name;
        void (*run)(void);
    } parts[] = {{"processes", processes},
                 {"files", files},
                 {"scheduler", scheduler},
                 {"memory", memory},
                 {"hunger", hunger},
                 {"tcp", tcp},
                 {"udp", udp},
                 {"signals", signals},
                 {"locks", locks},
                 {"disk", disk}};
    must(chdir(words[1]));
    step("ready");
    for (int word = 2; word < count; word++)
        for (size_t part = 0; part < sizeof parts / sizeof *parts; part++)
            if (is(words[word], parts[part].name))
                parts[part].run();
    step("done");
    return 0;
}

/* Is idle, or hangs, in the shape that its argument names. Prints "ready" just before its main thread waits. */
#include <netinet/in.h>
#include <poll.h>
#include <pthread.h>
#include <semaphore.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

static pthread_mutex_t queue = PTHREAD_MUTEX_INITIALIZER, first = PTHREAD_MUTEX_INITIALIZER,
                       second = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t work = PTHREAD_COND_INITIALIZER;
static pthread_barrier_t meeting;
static pthread_once_t once = PTHREAD_ONCE_INIT;
static sem_t ending;
static const char *how;
static pthread_spinlock_t spin;
static int listener, ends[2];
static volatile int goes_on = 1;

static int is(const char *name)
{
    return strcmp(how, name) == 0;
}

static void *await_work(void *unused)
{
    pthread_mutex_lock(&queue);
    while (goes_on) {
        if (is("timed-pool"))
            pthread_cond_timedwait(&work, &queue, &(struct timespec){time(NULL) + 3600, 0});
        else
            pthread_cond_wait(&work, &queue);
    }
    return unused;
}

static void *take_turns(void *unused)
{
    pthread_mutex_lock(&queue);
    if (is("datagram-turns"))
        recv(listener, &(char){0}, 1, 0);
    else if (is("event-turns") || is("pipe-turns"))
        goes_on = (int)read(is("pipe-turns") ? ends[0] : eventfd(0, 0), &(eventfd_t){0}, sizeof(eventfd_t));
    else
        accept(listener, NULL, NULL);
    return unused;
}

static void *cross(void *mine)
{
    pthread_mutex_lock(mine);
    pthread_barrier_wait(&meeting);
    pthread_mutex_lock(mine == &first ? &second : &first);
    return NULL;
}

static void *keep_lock(void *unused)
{
    pthread_mutex_lock(&first);
    for (pthread_barrier_wait(&meeting); goes_on;)
        usleep(5000);
    return unused;
}

static void initialize(void)
{
    pthread_once(&once, initialize);
    goes_on = 0;
}

static void end(__attribute__((unused)) int signal)
{
    sem_post(&ending);
}

static pthread_t start_threads(void)
{
    pthread_t thread = 0;
    for (int count = 0; count < 3 && (strstr(how, "pool") || is("lost-wakeup")); count++)
        pthread_create(&thread, NULL, await_work, NULL);
    for (int count = 0; count < 3 && strstr(how, "turns"); count++)
        pthread_create(&thread, NULL, take_turns, NULL);
    for (int count = 0; count < 2 && is("crossed-pool"); count++)
        pthread_create(&thread, NULL, cross, count ? &first : &second);
    if (is("kept-lock")) {
        pthread_create(&thread, NULL, keep_lock, NULL);
        pthread_barrier_wait(&meeting);
    }
    return thread;
}

static void wait_as_told(pthread_t thread)
{
    static char flood[8 << 20];
    int pair[2];
    int poller = epoll_create1(0);
    epoll_ctl(poller, EPOLL_CTL_ADD, listener, &(struct epoll_event){EPOLLIN, {0}});
    if (is("accept") || is("pool") || is("crossed-pool") || is("pipe-turns"))
        accept(listener, NULL, NULL);
    else if (is("epoll"))
        epoll_wait(poller, &(struct epoll_event){0}, 1, -1);
    else if (is("poll"))
        poll(&(struct pollfd){listener, POLLIN, 0}, 1, -1);
    else if (is("datagrams"))
        recv(listener, flood, 1, 0);
    else if (is("input"))
        getchar();
    else if (is("sleep"))
        sleep(3600);
    else if (is("children") && fork())
        wait(NULL);
    else if (is("signals") || is("semaphore"))
        sem_wait(&ending);
    else if (is("kept-lock"))
        pthread_mutex_lock(&first);
    else if (strstr(how, "own-pipe"))
        goes_on = (int)read(ends[0], flood, 1);
    else if (is("spin"))
        pthread_spin_lock(&spin);
    else if (is("barrier"))
        pthread_barrier_wait(&meeting);
    else if (is("once"))
        pthread_once(&once, initialize);
    else if (is("unread") && socketpair(AF_UNIX, SOCK_STREAM, 0, pair) == 0)
        send(pair[0], flood, sizeof flood, 0);
    else if (thread)
        pthread_join(thread, NULL);
    else
        pause();
}

int main(int count, char **words)
{
    how = count > 1 ? words[1] : "";
    listener = socket(AF_INET, strstr(how, "datagram") ? SOCK_DGRAM : SOCK_STREAM, 0);
    struct sockaddr_in address = {.sin_family = AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
    if (bind(listener, (struct sockaddr *)&address, sizeof address) < 0 || pipe(ends) < 0)
        return 1;
    listen(listener, 1);
    sem_init(&ending, 0, 0);
    pthread_barrier_init(&meeting, NULL, 2);
    pthread_spin_init(&spin, 0);
    pthread_spin_lock(&spin);
    if (strstr(how, "signals"))
        (void)signal(SIGTERM, end);
    pthread_t thread = start_threads();
    puts("ready");
    (void)fflush(stdout);
    wait_as_told(thread);
}

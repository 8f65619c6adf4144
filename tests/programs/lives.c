/* lives SCENE: plays one scene from the life of a process, for the proc and sched providers to watch. */
#include <fcntl.h>
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

enum { CROWD = 4, ROUNDS = 20 };

static void *leave(void *unused)
{
    return unused;
}

static void *linger(void *unused)
{
    for (;;)
        pause();
    return unused;
}

static void *outlive(void *leader)
{
    pthread_join((pthread_t)leader, NULL);
    usleep(50000);
    return NULL;
}

static void *end_process(void *unused)
{
    (void)unused;
    _exit(0);
}

static pthread_t start(void *(*body)(void *), void *argument)
{
    pthread_t thread;
    if (pthread_create(&thread, NULL, body, argument) != 0)
        abort();
    return thread;
}

static void gather_crowd(void)
{
    for (int index = 0; index < CROWD; index++)
        start(linger, NULL);
}

static void joined(void)
{
    pthread_join(start(leave, NULL), NULL);
}

static void crowd_ended_by_thread(void)
{
    gather_crowd();
    start(end_process, NULL);
    linger(NULL);
}

static void crowd_killed(void)
{
    gather_crowd();
    raise(SIGTERM);
}

static void leader_leaves_first(void)
{
    start(outlive, (void *)pthread_self());
    pthread_exit(NULL);
}

static void in_child(void (*scene)(void))
{
    pid_t child = fork();
    if (child == 0) {
        scene();
        _exit(0);
    }
    waitpid(child, NULL, 0);
}

static void birth(void)
{
    in_child(joined);
}

static void endings(void)
{
    for (int round = 0; round < ROUNDS; round++) {
        in_child(joined);
        in_child(gather_crowd);
        in_child(crowd_ended_by_thread);
        in_child(crowd_killed);
        in_child(leader_leaves_first);
    }
}

/* Each path has pages of its own that the process never touches. */
static void execs(void)
{
    static const struct {
        char path[1 << 17];
    } paths[] = {{""}, {"/no/such/program"}, {"/etc/passwd"}, {"/bin/true"}};
    char *const arguments[] = {"true", "two", "words", NULL};
    execv(paths[1].path, arguments);
    execveat(AT_FDCWD, paths[2].path, arguments, environ, 0);
    execv(paths[3].path, arguments);
}

static void handle(int number)
{
    (void)number;
}

static void signals(void)
{
    signal(SIGUSR1, handle);
    kill(getpid(), SIGUSR1);
    signal(SIGUSR2, SIG_IGN);
    kill(getpid(), SIGUSR2);

    sigset_t set;
    sigemptyset(&set);
    sigaddset(&set, SIGHUP);
    sigprocmask(SIG_BLOCK, &set, NULL);
    kill(getpid(), SIGHUP);
    sigwaitinfo(&set, NULL);
}

static void *spin_and_nap(void *unused)
{
    for (int round = 0; round < ROUNDS; round++) {
        for (volatile int count = 0; count < 1000000; count++)
            continue;
        sched_yield();
        usleep(1000);
    }
    return unused;
}

/* More threads than CPUs. */
static void contention(void)
{
    pthread_t threads[CROWD];
    for (int index = 0; index < CROWD; index++)
        threads[index] = start(spin_and_nap, NULL);
    for (int index = 0; index < CROWD; index++)
        pthread_join(threads[index], NULL);
}

int main(int count, char **arguments)
{
    static const struct {
        const char *name;
        void (*play)(void);
    } scenes[] = {
        {"birth", birth}, {"endings", endings}, {"execs", execs}, {"signals", signals}, {"contention", contention},
    };
    for (size_t index = 0; count == 2 && index < sizeof scenes / sizeof *scenes; index++) {
        if (strcmp(arguments[1], scenes[index].name) == 0) {
            scenes[index].play();
            return 0;
        }
    }
    return 2;
}

/* Has sched-recorder.d record the machine while this program's threads work.
 *
 *     cc -O2 -D_GNU_SOURCE -pthread -o sched-recorder sched-recorder.c
 *     sudo ./sched-recorder ./sched-recorder.d ROUNDS > slices
 */
#include <err.h>
#include <pthread.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

enum { WORKERS = 4, NAPS = 5 };

/* The script probes these two. The empty statements keep the compiler from removing the calls, or assuming that the
 * flag stays as it is. */
__attribute__((noinline)) void recorder_start(int *recording)
{
    __asm__ volatile("" : "+m"(*recording));
}

__attribute__((noinline)) void recorder_stop(void)
{
    __asm__ volatile("");
}

static pid_t launch_recorder(char *script)
{
    char self[16];
    snprintf(self, sizeof self, "%d", getpid());
    pid_t recorder = 0;
    if (posix_spawn(&recorder, script, NULL, NULL, (char *[]){script, self, NULL}, environ) != 0)
        errx(1, "cannot run %s", script);

    for (int recording = 0; !recording; recorder_start(&recording)) {
        if (waitpid(recorder, NULL, WNOHANG) != 0)
            errx(1, "%s ended before it began to record", script);
        usleep(10000);
    }
    return recorder;
}

static void *work(void *unused)
{
    pthread_setname_np(pthread_self(), "worker");
    for (int nap = 0; nap < NAPS; nap++)
        usleep(1000);
    return unused;
}

static void run_round(void)
{
    pthread_t workers[WORKERS];
    for (int index = 0; index < WORKERS; index++)
        if (pthread_create(&workers[index], NULL, work, NULL) != 0)
            errx(1, "cannot start a thread");
    for (int index = 0; index < WORKERS; index++)
        pthread_join(workers[index], NULL);
}

int main(int count, char **arguments)
{
    if (count != 3)
        errx(2, "usage: %s SCRIPT ROUNDS", arguments[0]);
    pid_t recorder = launch_recorder(arguments[1]);
    warnx("recording");
    for (long rounds = strtol(arguments[2], NULL, 10); rounds > 0; rounds--)
        run_round();
    recorder_stop();

    int status = 0;
    return waitpid(recorder, &status, 0) == recorder && status == 0 ? 0 : 1;
}

/* Stopping all the threads of a process, and letting them go. */
#include "harness/unit.h"

#include "base/clock.h"
#include "target/process/processes.h"
#include "target/process/procfs.h"
#include "target/ptrace/freeze.h"

#include <errno.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <sys/epoll.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#define PATIENCE (60 * SECOND)

/* Shared with the child. */
static struct counts {
    atomic_long progress, interruptions, signals;
} * counts;

struct subject {
    struct processes *processes;
    struct process *process;
    pid_t id;
};

static struct subject start(void (*body)(void))
{
    counts = mmap(NULL, sizeof *counts, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    struct subject subject = {processes_create(), .id = fork()};
    if (subject.id == 0) {
        prctl(PR_SET_PDEATHSIG, SIGKILL);
        body();
        _exit(0);
    }
    while (!counts->progress)
        usleep(1000);
    assert_succeeds(processes_open(subject.processes, subject.id, &subject.process));
    return subject;
}

static void finish(struct subject *subject)
{
    kill(subject->id, SIGKILL);
    waitpid(subject->id, NULL, 0);
    processes_destroy(subject->processes);
}

static struct freeze *freeze_subject(const struct subject *subject)
{
    struct freeze *freeze = NULL;
    assert_succeeds(freeze_process(subject->process, PATIENCE, &freeze));
    assert_succeeds(freeze_check_complete(freeze));
    return freeze;
}

static void await_status(const struct subject *subject, const char *words)
{
    for (uint64_t deadline = clock_now() + PATIENCE; clock_now() < deadline; usleep(200)) {
        SCOPED(text_free) struct text status = {0};
        assert_succeeds(procfs_read(process_directory(subject->process), "status", &status));
        if (strstr(status.bytes, words))
            return;
    }
    fail_msg("its status never showed %s", words);
}

static void count_signal(int number)
{
    (void)number;
    counts->signals++;
}

static void wait_in_epoll(void)
{
    sigaction(SIGRTMIN, &(struct sigaction){.sa_handler = count_signal}, NULL);
    int poller = epoll_create1(0);
    for (counts->progress = 1;;)
        if (epoll_wait(poller, &(struct epoll_event){0}, 1, -1) < 0)
            counts->interruptions++;
}

static void *breed(void *unused)
{
    pthread_t next;
    counts->progress++;
    pthread_detach(pthread_self());
    while (pthread_create(&next, NULL, breed, NULL) != 0)
        continue;
    return unused;
}

static void churn(void)
{
    for (int line = 0; line < 4; line++)
        breed(NULL);
    for (;;)
        pause();
}

static void sleep_uninterruptibly(void)
{
    if (vfork() == 0) { // NOLINT(clang-analyzer-security.insecureAPI.vfork): its parent's sleep is what is wanted
        // NOLINTBEGIN(clang-analyzer-unix.Vfork)
        for (counts->progress = 1; counts->progress == 1;)
            usleep(1000);
        // NOLINTEND(clang-analyzer-unix.Vfork)
        _exit(0);
    }
    pause();
}

TEST(epoll_wait_never_sees_the_stop_but_still_sees_a_handler)
{
    struct subject subject = start(wait_in_epoll);
    for (int round = 0; round < 50; round++) {
        await_status(&subject, "State:\tS");
        struct freeze *freeze = freeze_subject(&subject);
        struct user_regs_struct registers;
        assert_succeeds(freeze_get_registers(subject.id, &registers));
        assert_true(thread_will_restart(&registers));
        assert_succeeds(freeze_set_registers(subject.id, &registers));
        freeze_destroy(freeze);
    }
    await_status(&subject, "State:\tS");
    assert_int_equal(counts->interruptions, 0);
    struct freeze *freeze = freeze_subject(&subject);
    kill(subject.id, SIGRTMIN);
    freeze_destroy(freeze);
    await_status(&subject, "State:\tS");
    assert_int_equal(counts->interruptions, 1);
    finish(&subject);
}

TEST(no_signal_is_lost)
{
    struct subject subject = start(wait_in_epoll);
    for (int round = 0; round < 500; round++) {
        kill(subject.id, SIGRTMIN);
        freeze_destroy(freeze_subject(&subject));
    }
    await_status(&subject, "State:\tS");
    assert_int_equal(counts->signals, 500);
    finish(&subject);
}

TEST(threads_that_come_and_go_all_stop)
{
    struct subject subject = start(churn);
    for (int round = 0; round < 100; round++) {
        struct freeze *freeze = freeze_subject(&subject);
        long before = counts->progress;
        usleep(2000);
        assert_int_equal(counts->progress, before);
        assert_true(freeze_thaw(freeze));
        freeze_destroy(freeze);
        while (counts->progress == before)
            usleep(100);
    }
    finish(&subject);
}

TEST(a_stopped_process_stays_stopped)
{
    struct subject subject = start(wait_in_epoll);
    kill(subject.id, SIGSTOP);
    await_status(&subject, "State:\tT");
    struct freeze *freeze = freeze_subject(&subject);
    assert_true(freeze_threads(freeze)->items[0].is_job_stopped);
    freeze_destroy(freeze);
    await_status(&subject, "State:\tT");
    finish(&subject);
}

TEST(a_debugged_or_dead_process_is_refused)
{
    struct subject subject = start(wait_in_epoll);
    struct freeze *first = freeze_subject(&subject);
    struct freeze *second = NULL;
    assert_fails_with(freeze_process(subject.process, PATIENCE, &second), "already under a debugger");
    kill(subject.id, SIGKILL);
    assert_true(freeze_thaw(first));
    freeze_destroy(first);
    struct error *error = freeze_process(subject.process, PATIENCE, &second);
    assert_true(error && error->number == ESRCH);
    error_free(error);
    processes_destroy(subject.processes);
}

TEST(a_thread_that_cannot_stop_is_named_and_let_go_later)
{
    struct subject subject = start(sleep_uninterruptibly);
    await_status(&subject, "State:\tD");
    struct freeze *freeze = NULL;
    assert_succeeds(freeze_process(subject.process, 20 * MILLISECOND, &freeze));
    assert_fails_with(freeze_check_complete(freeze), "uninterruptible sleep");
    assert_false(freeze_thaw(freeze));
    counts->progress++;
    while (!freeze_thaw(freeze))
        usleep(1000);
    freeze_destroy(freeze);
    await_status(&subject, "TracerPid:\t0");
    finish(&subject);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(epoll_wait_never_sees_the_stop_but_still_sees_a_handler),
        cmocka_unit_test(no_signal_is_lost),
        cmocka_unit_test(threads_that_come_and_go_all_stop),
        cmocka_unit_test(a_stopped_process_stays_stopped),
        cmocka_unit_test(a_debugged_or_dead_process_is_refused),
        cmocka_unit_test(a_thread_that_cannot_stop_is_named_and_let_go_later),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

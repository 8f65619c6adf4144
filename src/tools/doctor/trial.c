#include "tools/doctor/trial.h"

#include "base/clock.h"
#include "base/file.h"
#include "base/path.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/utsname.h>
#include <sys/wait.h>
#include <unistd.h>

#define NAME "fathom"
#define PROGRAM "/proc/self/exe"

enum { TIMEOUT_SECONDS = 60, OUTPUT_LIMIT = 1 << 20, NOT_RUN = 127, STREAMS = 3 };

struct trial {
    struct arena *arena;
    sigset_t awaited, former_mask;
    int streams[STREAMS];
    pid_t workload, tracer;
    const char *folder, *file; /* or NULL */
};

/* The child ends when this process does, even if that is killed. */
static struct error *fork_child(const struct trial *trial, pid_t *out)
{
    pid_t parent = getpid();
    *out = fork();
    if (*out != 0)
        return *out < 0 ? error_system(errno, "cannot fork") : NULL;
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    if (getppid() != parent)
        _exit(NOT_RUN);
    sigprocmask(SIG_SETMASK, &trial->former_mask, NULL);
    return NULL;
}

/* Gives each kind of probe something to see: a library call, a system call, time on a CPU, and a sleep. */
static _Noreturn void become_workload(void)
{
    for (struct utsname system;;) {
        uname(&system);
        for (uint64_t end = clock_now() + MILLISECOND; clock_now() < end;)
            continue;
        usleep(MILLISECOND / MICROSECOND);
    }
}

/* The user's options must not affect a trial, and no trial may reach the network. */
static char *const *plain_environment(struct arena *arena)
{
    struct strings kept = {0};
    for (char **variable = environ; *variable; variable++)
        if (!string_starts_with(*variable, "DTRACE_OPT_") && !string_starts_with(*variable, "DEBUGINFOD_URLS="))
            VECTOR_PUSH(arena, &kept, *variable);
    VECTOR_PUSH(arena, &kept, NULL);
    return (char *const *)kept.items;
}

static const char *actual_word(const struct trial *trial, const char *word)
{
    if (string_equals(word, FEATURE_WORKLOAD))
        return arena_format(trial->arena, "%d", trial->workload);
    if (string_equals(word, FEATURE_DYNAMIC_PROGRAM))
        return getauxval(AT_BASE) ? PROGRAM : "/bin/true";
    return string_equals(word, FEATURE_FILE) ? trial->file : word;
}

static _Noreturn void become_tracer(const struct trial *trial, const struct feature *feature)
{
    const char *words[1 + FEATURE_WORDS] = {NAME};
    for (size_t index = 0; feature->command[index]; index++)
        words[1 + index] = actual_word(trial, feature->command[index]);
    for (int stream = 0; stream < STREAMS; stream++)
        dup2(trial->streams[stream], stream);
    execve(PROGRAM, (char *const *)words, plain_environment(trial->arena));
    dprintf(STDERR_FILENO, "cannot run " PROGRAM ": %s; Fathom needs /proc to be mounted\n", strerror(errno));
    _exit(NOT_RUN);
}

static bool has_word_with(const struct feature *feature, const char *text)
{
    for (const char *const *word = feature->command; *word; word++)
        if (strstr(*word, text))
            return true;
    return false;
}

static struct error *make_folder(struct trial *trial)
{
    TRY(path_make_temporary_folder("fathom-doctor", trial->arena, &trial->folder));
    trial->file = arena_format(trial->arena, "%s/file", trial->folder);
    return NULL;
}

static struct error *start(struct trial *trial, const struct feature *feature)
{
    for (int stream = 0; stream < STREAMS; stream++)
        if ((trial->streams[stream] = memfd_create("trial", MFD_CLOEXEC)) < 0)
            return error_system(errno, "cannot make a file in memory");
    if (feature->input && pwrite(trial->streams[STDIN_FILENO], feature->input, strlen(feature->input), 0) < 0)
        return error_system(errno, "cannot write the trial's input");
    if (has_word_with(feature, FEATURE_FILE))
        TRY(make_folder(trial));
    TRY(fork_child(trial, &trial->workload));
    if (trial->workload == 0)
        become_workload();
    TRY(fork_child(trial, &trial->tracer));
    if (trial->tracer == 0)
        become_tracer(trial, feature);
    return NULL;
}

/* Leaves `trial->tracer` set if the time runs out. */
static struct error *await_tracer(struct trial *trial, int *status)
{
    for (uint64_t now, deadline = clock_now() + TIMEOUT_SECONDS * SECOND; (now = clock_now()) < deadline;) {
        struct timespec timeout = clock_span(deadline - now);
        int number = sigtimedwait(&trial->awaited, NULL, &timeout);
        if (number == SIGINT || number == SIGTERM)
            return error_system(EINTR, "stopped by SIG%s", sigabbrev_np(number));
        if (waitpid(trial->tracer, status, WNOHANG) > 0) {
            trial->tracer = 0;
            break;
        }
    }
    return NULL;
}

static const char *read_stream(const struct trial *trial, int stream)
{
    SCOPED(text_free) struct text text = {0};
    lseek(trial->streams[stream], 0, SEEK_SET);
    error_free(file_read_descriptor(trial->streams[stream], "a trial's output", OUTPUT_LIMIT, &text));
    return arena_string(trial->arena, text_string(&text));
}

/* The last message, without the place in a script that the user never saw, but with the advice under its excerpt. */
static const char *last_message(const struct trial *trial)
{
    static const char place[] = "(command line):";
    char *rest = arena_string(trial->arena, read_stream(trial, STDERR_FILENO));
    const char *message = "";
    for (const char *line; (line = strsep(&rest, "\n"));) {
        const char *advice = strstr(line, "^ ");
        if (*line == ' ' && advice)
            message = arena_format(trial->arena, "%s; %s", message, advice + 2);
        else if (*line && *line != ' ')
            message = line + (string_starts_with(line, NAME ": ") ? strlen(NAME ": ") : 0);
    }
    const char *after_place = string_starts_with(message, place) ? strchr(message + strlen(place), ' ') : NULL;
    return after_place ? after_place + 1 : message;
}

static const char *judge(const struct trial *trial, const struct feature *feature, int status)
{
    if (trial->tracer)
        return arena_format(trial->arena, "nothing came of it in %d s", TIMEOUT_SECONDS);
    if (WIFSIGNALED(status))
        return arena_format(trial->arena, "the trial was killed: %s%s", strsignal(WTERMSIG(status)),
                            WTERMSIG(status) == SIGSYS ? "; a seccomp filter forbids it" : "");
    const char *message = last_message(trial);
    if (WEXITSTATUS(status))
        return *message ? message : arena_format(trial->arena, "the trial ended with status %d", WEXITSTATUS(status));
    if (has_word_with(feature, FEATURE_PROOF) && !strstr(read_stream(trial, STDOUT_FILENO), FEATURE_PROOF))
        return "the trial ended before its probe fired";
    return NULL;
}

/* A tracer is given a moment to take away what no descriptor owns: a kprobe's definition, the guard's library. */
static void end_tracer(pid_t tracer)
{
    enum { LOOKS = 500, LOOK_MICROSECONDS = 10000 };
    kill(tracer, SIGTERM);
    for (int look = 0; look < LOOKS; look++, usleep(LOOK_MICROSECONDS))
        if (waitpid(tracer, NULL, WNOHANG) != 0)
            return;
    kill(tracer, SIGKILL);
    waitpid(tracer, NULL, 0);
}

static void clean_up(struct trial *trial)
{
    if (trial->tracer > 0)
        end_tracer(trial->tracer);
    if (trial->workload > 0) {
        kill(trial->workload, SIGKILL);
        waitpid(trial->workload, NULL, 0);
    }
    if (trial->folder) {
        unlink(trial->file);
        rmdir(trial->folder);
    }
    for (int stream = 0; stream < STREAMS; stream++)
        descriptor_close(&trial->streams[stream]);
    sigprocmask(SIG_SETMASK, &trial->former_mask, NULL);
}

struct error *trial_run(const struct feature *feature, struct arena *arena, const char **reason)
{
    SCOPED(clean_up) struct trial trial = {arena, .streams = {-1, -1, -1}};
    sigemptyset(&trial.awaited);
    sigaddset(&trial.awaited, SIGCHLD);
    sigaddset(&trial.awaited, SIGINT);
    sigaddset(&trial.awaited, SIGTERM);
    sigprocmask(SIG_BLOCK, &trial.awaited, &trial.former_mask);
    int status = 0;
    TRY(start(&trial, feature));
    TRY(await_tracer(&trial, &status));
    *reason = judge(&trial, feature, status);
    return NULL;
}

#include "base/child_program.h"

#include <errno.h>
#include <signal.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

struct error *child_program_start(const char *const *arguments, int input, int output, pid_t *out)
{
    sigset_t none;
    sigemptyset(&none);
    sigset_t restored = none;
    sigaddset(&restored, SIGPIPE);
    sigaddset(&restored, SIGXFSZ);
    posix_spawnattr_t attributes;
    posix_spawnattr_init(&attributes);
    posix_spawnattr_setsigmask(&attributes, &none);
    posix_spawnattr_setsigdefault(&attributes, &restored);
    posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGMASK | POSIX_SPAWN_SETSIGDEF);

    posix_spawn_file_actions_t streams;
    posix_spawn_file_actions_init(&streams);
    int number = posix_spawn_file_actions_adddup2(&streams, input, STDIN_FILENO);
    if (!number)
        number = posix_spawn_file_actions_adddup2(&streams, output, STDOUT_FILENO);
    if (!number)
        number = posix_spawnp(out, arguments[0], &streams, &attributes, (char *const *)arguments, environ);
    posix_spawn_file_actions_destroy(&streams);
    posix_spawnattr_destroy(&attributes);
    return number ? error_system(number, "cannot run %s", arguments[0]) : NULL;
}

bool child_program_wait(pid_t helper)
{
    int status = 0;
    while (waitpid(helper, &status, 0) < 0)
        if (errno != EINTR)
            return false;
    return WIFEXITED(status) && WEXITSTATUS(status) == 0;
}

/* Children, whose exit status is the result of their work. Some run this program again. */
#include "torture.h"

#include <inttypes.h>
#include <spawn.h>
#include <stdio.h>
#include <unistd.h>

struct command {
    char number[24];
    char *words[4];
};

static void prepare_command(struct command *command, uint64_t value)
{
    *command = (struct command){.words = {program_path, "child", command->number}};
    snprintf(command->number, sizeof command->number, "%" PRIu64, value);
}

static _Noreturn NOINLINE void end_child(struct command *command, uint64_t value)
{
    value = work("child", value);
    if (value >> 20 & 1)
        REQUIRE(execv(program_path, command->words) == 0);
    _exit((int)(value % 100));
}

/* Some children live long enough to see a tracer go. */
uint64_t fork_child(uint64_t random)
{
    struct command command;
    prepare_command(&command, draw(&random));
    int64_t deadline = draw_deadline(&random, random & 16 ? 100 * MILLISECOND : 0);
    pid_t child = fork();
    if (child == 0)
        end_child(&command, work_until(deadline, random));
    return wait_for_child(child);
}

uint64_t vfork_child(uint64_t random)
{
    struct command command;
    prepare_command(&command, draw(&random));
    int64_t deadline = draw_deadline(&random, random & 16 ? 20 * MILLISECOND : 0);
    pid_t child = vfork(); /* NOLINT(clang-analyzer-security.insecureAPI.vfork) */
    if (child == 0)
        end_child(&command, work_until(deadline, random)); /* NOLINT(clang-analyzer-unix.Vfork) */
    return wait_for_child(child);
}

uint64_t spawn_child(uint64_t random)
{
    struct command command;
    prepare_command(&command, random);
    pid_t child;
    REQUIRE(posix_spawn(&child, program_path, NULL, NULL, command.words, environ) == 0);
    return wait_for_child(child);
}

#include "target/ptrace/sleepers.h"

#include "base/clock.h"
#include "machine/ptrace.h"
#include "target/process/procfs.h"
#include "target/process/seccomp.h"
#include "target/ptrace/continuation.h"
#include "target/ptrace/timeout.h"
#include "target/space.h"

#include <stdlib.h>
#include <string.h>

#define TIME_TO_RESTART (200 * MICROSECOND)

void sleeper_avoid_restart(pid_t thread)
{
    struct user_regs_struct registers;
    if (!thread_get_registers(thread, &registers) || !thread_is_native(&registers) ||
        thread_result(&registers) != -RESTART_BLOCK)
        return;
    struct call_step call = continuation_step_of(&registers);
    struct system_call again = {(int)call.number, .place = thread_pc(&registers)};
    memcpy(again.arguments, call.arguments, sizeof again.arguments);
    if (!timeout_may_start_again(thread, &call) || seccomp_judge(thread, &again) == SECCOMP_FORBIDS)
        return;
    thread_set_result(&registers, -RESTART_NO_HANDLER);
    thread_set_registers(thread, &registers);
}

bool sleeper_will_restart(pid_t thread, struct space *space)
{
    struct user_regs_struct registers;
    if (!thread_get_registers(thread, &registers) || thread_system_call(&registers) < 0 ||
        thread_result(&registers) != -RESTART_BLOCK)
        return false;
    const struct module *module = space_module_at(space, thread_pc(&registers));
    return module && module->image;
}

uint64_t sleeper_run_time(int directory, pid_t thread)
{
    SCOPED(text_free) struct text text = {0};
    error_free(procfs_read_thread(directory, thread, "schedstat", &text));
    return strtoull(text_string(&text), NULL, 10);
}

static bool is_runnable(int directory, pid_t thread)
{
    SCOPED(text_free) struct text text = {0};
    error_free(procfs_read_thread(directory, thread, "stat", &text));
    const char *end_of_name = strrchr(text_string(&text), ')');
    return end_of_name && string_starts_with(end_of_name, ") R");
}

void sleeper_await(int directory, pid_t thread, uint64_t run_time, uint64_t deadline)
{
    const struct timespec nap = clock_span(20 * MICROSECOND);
    while (is_runnable(directory, thread) && sleeper_run_time(directory, thread) < run_time + TIME_TO_RESTART &&
           clock_now() < deadline)
        nanosleep(&nap, NULL);
}

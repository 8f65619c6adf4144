/* Starting, opening and reading a live process. */
#include "harness/unit.h"

#include "base/file.h"
#include "image/elf/elf_symbols.h"
#include "target/process/processes.h"
#include "target/space.h"
#include "target/symbols/ifunc.h"
#include "target/symbols/symbolizer.h"

#include <dlfcn.h>
#include <errno.h>
#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

enum { PATIENCE = 60000 };

static struct process *launch_shell(struct processes *processes, const char *script)
{
    struct process *process = NULL;
    assert_succeeds(processes_launch(processes, (char *[]){"sh", "-c", (char *)script, NULL}, &process));
    return process;
}

static struct process_end finish(struct process *process)
{
    struct process_end end;
    assert_succeeds(process_release(process));
    assert_int_equal(poll(&(struct pollfd){process_descriptor(process), POLLIN}, 1, PATIENCE), 1);
    assert_true(process_has_ended(process, &end));
    return end;
}

static const struct module *module_named(struct process *process, const char *name)
{
    VECTOR_EACH(module, space_modules(process_space(process)))
        if (string_equals((*module)->name, name))
            return *module;
    fail_msg("no module %s", name);
    abort();
}

static pid_t fork_sleeper(void)
{
    pid_t child = fork();
    if (child == 0) {
        prctl(PR_SET_PDEATHSIG, SIGKILL);
        pause();
        _exit(0);
    }
    return child;
}

static void end_child(pid_t child)
{
    kill(child, SIGKILL);
    assert_int_equal(waitpid(child, NULL, 0), child);
}

static void assert_childless(void)
{
    assert_int_equal(waitpid(-1, NULL, WNOHANG), -1);
}

static void fail_on_warning(__attribute__((unused)) void *context, const char *message)
{
    fail_msg("%s", message);
}

TEST(a_launched_command_is_held_with_its_libraries_and_then_runs_untraced)
{
    struct processes *processes = processes_create();
    struct process *process = launch_shell(processes, "grep -q 'TracerPid:.0$' /proc/$$/status && exit 7");
    char magic[SELFMAG];
    assert_succeeds(space_read(process_space(process), module_named(process, "libc.so.6")->start, magic, SELFMAG));
    assert_memory_equal(magic, ELFMAG, SELFMAG);
    assert_fails_with(space_read(process_space(process), 8, magic, 1), "cannot read 1 bytes at 0x8");
    assert_false(process_has_ended(process, NULL));
    assert_int_equal(finish(process).status, 7);
    assert_int_equal(finish(launch_shell(processes, "kill -TERM $$")).signal, SIGTERM);
    processes_destroy(processes);
}

TEST(a_launched_command_inherits_none_of_the_tracers_arrangements)
{
    struct rlimit limit;
    getrlimit(RLIMIT_NOFILE, &limit);
    setrlimit(RLIMIT_NOFILE, &(struct rlimit){200, limit.rlim_max});
    sigset_t blocked;
    sigemptyset(&blocked);
    sigaddset(&blocked, SIGPIPE);
    sigprocmask(SIG_BLOCK, &blocked, NULL);
    signal(SIGPIPE, SIG_IGN);

    struct processes *processes = processes_create();
    assert_int_equal(finish(launch_shell(processes, "exit $(ulimit -n)")).status, 200);
    assert_int_equal(finish(launch_shell(processes, "kill -PIPE $$")).signal, SIGPIPE);
    processes_destroy(processes);
    setrlimit(RLIMIT_NOFILE, &limit);
}

TEST(the_set_ends_what_it_launched_and_nothing_else)
{
    pid_t other = fork_sleeper();
    struct processes *processes = processes_create();
    struct process *opened = NULL;
    assert_succeeds(processes_open(processes, other, &opened));
    launch_shell(processes, "exit");
    assert_succeeds(process_release(launch_shell(processes, "exec sleep 600")));
    processes_destroy(processes);
    assert_int_equal(waitpid(other, NULL, WNOHANG), 0);
    end_child(other);
    assert_childless();
}

TEST(a_held_command_dies_with_the_tracer)
{
    prctl(PR_SET_CHILD_SUBREAPER, 1);
    pid_t tracer = fork();
    if (tracer == 0) {
        launch_shell(processes_create(), "exit 0");
        raise(SIGKILL);
    }
    for (int count = 0; count < 2; count++) {
        int status = 0;
        assert_true(wait(&status) > 0);
        assert_true(WIFSIGNALED(status) && WTERMSIG(status) == SIGKILL);
    }
    assert_childless();
}

static void *open_own_thread(void *processes)
{
    struct process *process = NULL;
    return processes_open(processes, gettid(), &process);
}

TEST(what_cannot_be_traced_is_refused_with_the_reason)
{
    struct processes *processes = processes_create();
    struct process *process = NULL;
    assert_fails_with(processes_open(processes, INT32_MAX, &process), "there is no process 2147483647");
    assert_fails_with(processes_open(processes, 0, &process), "there is no process 0");
    assert_fails_with(processes_launch(processes, (char *[]){"/no/such", NULL}, &process),
                      "cannot run /no/such: No such file");
    assert_fails_with(processes_launch(processes, (char *[]){"/", NULL}, &process), "Permission denied");

    pthread_t thread;
    void *error = NULL;
    pthread_create(&thread, NULL, open_own_thread, processes);
    pthread_join(thread, &error);
    assert_fails_with(error, "is a thread, not a process");

    pid_t zombie = fork_sleeper();
    kill(zombie, SIGKILL);
    waitid(P_PID, zombie, &(siginfo_t){0}, WEXITED | WNOWAIT);
    assert_fails_with(processes_open(processes, zombie, &process), "has exited");
    end_child(zombie);
    assert_null(processes_at(processes, 0));
    assert_childless();
    processes_destroy(processes);
}

TEST(indirect_functions_resolve_as_the_loader_resolves_them)
{
    static const char *const libraries[] = {"libc.so.6", "libm.so.6"};
    struct processes *processes = processes_create();
    for (size_t index = 0; index < COUNT_OF(libraries); index++) {
        void *library = dlopen(libraries[index], RTLD_LAZY);
        struct process *self = NULL;
        assert_succeeds(processes_open(processes, getpid(), &self));
        processes_refresh(processes);
        const struct module *module = module_named(self, libraries[index]);
        size_t compared = 0;
        VECTOR_EACH(symbol, elf_symbols_of(module->image)) {
            if (symbol->kind != ELF_SYMBOL_INDIRECT || symbol->is_superseded)
                continue;
            uint64_t resolved = ifunc_resolve(process_space(self), module, symbol->address);
            uint64_t truth = (uintptr_t)dlsym(library, symbol->name);
            if (space_module_at(process_space(self), truth) == module && resolved != truth)
                fail_msg("%s resolved to %lx, not %lx", symbol->name, resolved, truth);
            compared++;
        }
        assert_true(compared > 20);
    }
    processes_destroy(processes);
}

TEST(a_member_keeps_its_names_after_it_ends)
{
    struct processes *processes = processes_create();
    struct process *process = launch_shell(processes, "exit");
    const struct module *libc = module_named(process, "libc.so.6");
    finish(process);

    struct symbolizer *symbolizer = symbolizer_create(processes, (struct warner){fail_on_warning});
    uint64_t address = libc->bias + elf_symbol_named(libc->image, "malloc")->address + 4;
    struct symbolic_address found = symbolizer_find(symbolizer, process_id(process), address);
    assert_string_equal(found.module, "libc.so.6");
    assert_string_equal(found.symbol, "malloc");
    assert_int_equal(found.offset, 4);
    found = symbolizer_find(symbolizer, process_id(process), 16);
    assert_true(!found.module && !found.symbol && found.offset == 16);
    symbolizer_destroy(symbolizer);
    processes_destroy(processes);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_launched_command_is_held_with_its_libraries_and_then_runs_untraced),
        cmocka_unit_test(a_launched_command_inherits_none_of_the_tracers_arrangements),
        cmocka_unit_test(the_set_ends_what_it_launched_and_nothing_else),
        cmocka_unit_test(a_held_command_dies_with_the_tracer),
        cmocka_unit_test(what_cannot_be_traced_is_refused_with_the_reason),
        cmocka_unit_test(indirect_functions_resolve_as_the_loader_resolves_them),
        cmocka_unit_test(a_member_keeps_its_names_after_it_ends),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

/* The child must never run unobserved, whenever the tracer dies:
 *
 *   tracer                       child
 *   fork ----------------------> waits for a byte; exits if the socket closes instead
 *   seize with EXITKILL            from here on the kernel kills it when the tracer dies
 *   send the byte -------------> exec, or send back errno
 *   breakpoints in the loader      loads and relocates its libraries
 *   remove the breakpoints         held */
#include "target/process/launch.h"

#include "base/executable.h"
#include "image/elf/elf_symbols.h"
#include "machine/ptrace.h"
#include "target/process/live_space.h"
#include "target/process/procfs.h"
#include "target/ptrace/stop_codes.h"

#include <errno.h>
#include <link.h>
#include <signal.h>
#include <string.h>
#include <sys/ptrace.h>
#include <sys/socket.h>
#include <sys/user.h>
#include <sys/wait.h>
#include <unistd.h>

enum { NOT_RUN = 127, MOST_STEPS = 16 };

static _Noreturn void become_command(char *const *arguments, const struct rlimit *descriptor_limit, int channel)
{
    char go = 0;
    if (TEMP_FAILURE_RETRY(read(channel, &go, 1)) != 1)
        _exit(NOT_RUN);
    sigset_t none;
    sigemptyset(&none);
    (void)signal(SIGPIPE, SIG_DFL);
    (void)signal(SIGXFSZ, SIG_DFL);
    sigprocmask(SIG_SETMASK, &none, NULL);
    setrlimit(RLIMIT_NOFILE, descriptor_limit);
    execvp(arguments[0], arguments);
    int number = errno;
    send(channel, &number, sizeof number, MSG_NOSIGNAL);
    _exit(NOT_RUN);
}

/* Waits for a SIGTRAP stop, and passes other signals on. A child that ends is left for the caller to reap. */
static struct error *await_trap(pid_t child, enum __ptrace_request resume, int *stop)
{
    for (;;) {
        siginfo_t event = {0};
        if (TEMP_FAILURE_RETRY(waitid(P_PID, child, &event, WEXITED | WSTOPPED | WNOWAIT)) < 0)
            return error_system(errno, "cannot wait for it");
        if (event.si_code == CLD_EXITED)
            return error_new("it exited with status %d while it was being loaded", event.si_status);
        if (event.si_code != CLD_TRAPPED)
            return error_new("it was killed while it was being loaded: %s", strsignal(event.si_status));
        *stop = event.si_status;
        if (*stop == SIGTRAP || *stop == EXEC_STOP)
            return NULL;
        long passed = *stop >> 8 ? 0 : *stop;
        if (ptrace(resume, child, NULL, passed) < 0 && errno != ESRCH)
            return error_system(errno, "cannot resume it");
    }
}

static struct error *explain_exec_failure(const char *name, int number)
{
    SCOPED(arena_free) struct arena arena = {0};
    if (number == ENOENT && executable_find(name, &arena))
        return error_new("its interpreter is missing: the one after #! in a script, or a program's dynamic loader");
    return error_bare(number);
}

struct error *launch_start(char *const *arguments, const struct rlimit *descriptor_limit, pid_t *child)
{
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) < 0)
        return error_system(errno, "cannot make a socket pair");
    SCOPED(descriptor_close) int ours = ends[0];
    SCOPED(descriptor_close) int theirs = ends[1];
    pid_t id = fork();
    if (id < 0)
        return error_system(errno, "cannot fork");
    if (id == 0) {
        close(ours);
        become_command(arguments, descriptor_limit, theirs);
    }
    *child = id;
    descriptor_close(&theirs);

    if (ptrace(PTRACE_SEIZE, id, NULL, (long)(PTRACE_O_EXITKILL | PTRACE_O_TRACEEXEC)) < 0)
        return error_advise(error_system(errno, "cannot hold it with ptrace"),
                            "start it yourself and give its id to -p");
    if (send(ours, "", 1, MSG_NOSIGNAL) < 0)
        return error_system(errno, "cannot signal to it");
    int stop = 0;
    struct error *error = await_trap(id, PTRACE_CONT, &stop);
    int number = 0;
    if (error && recv(ours, &number, sizeof number, MSG_DONTWAIT) == sizeof number) {
        error_free(error);
        error = explain_exec_failure(arguments[0], number);
    }
    return error;
}

struct error *launch_await_exec(pid_t child)
{
    for (int stop = 0; stop != EXEC_STOP;) {
        if (ptrace(PTRACE_CONT, child, NULL, (long)stop) < 0)
            return error_system(errno, "cannot resume it");
        TRY(await_trap(child, PTRACE_CONT, &stop));
    }
    return NULL;
}

struct breakpoint {
    uint64_t address; /* or 0 for none */
    breakpoint_instruction original;
};

/* Where the child may be stopped. */
struct plan {
    pid_t child;
    struct breakpoint announcement; /* the function that the loader calls for a debugger's sake */
    uint64_t loader_state;          /* the address of its r_state, or 0 if it announces only the end */
    struct breakpoint last_chance;  /* the entry point or main(), in case the loader announces nothing */
};

/* Writes `*instruction` at `address`, and puts what was there in `*instruction`. */
static struct error *exchange_code(pid_t child, uint64_t address, breakpoint_instruction *instruction)
{
    uint64_t aligned = address / sizeof(long) * sizeof(long);
    errno = 0;
    long word = ptrace(PTRACE_PEEKTEXT, child, aligned, NULL);
    uint8_t *place = (uint8_t *)&word + (address - aligned);
    breakpoint_instruction old = 0;
    memcpy(&old, place, sizeof old);
    memcpy(place, instruction, sizeof old);
    if (errno || ptrace(PTRACE_POKETEXT, child, aligned, word) < 0)
        return error_system(errno, "cannot set a breakpoint in it");
    *instruction = old;
    return NULL;
}

/* Puts the breakpoints in if they are out, and takes them out if they are in. */
static struct error *toggle_breakpoints(struct plan *plan)
{
    if (plan->announcement.address)
        TRY(exchange_code(plan->child, plan->announcement.address, &plan->announcement.original));
    return plan->last_chance.address
               ? exchange_code(plan->child, plan->last_chance.address, &plan->last_chance.original)
               : NULL;
}

/* Returns with the breakpoints out and the child about to run the instruction at `*address`. */
static struct error *run_to_breakpoint(struct plan *plan, uint64_t *address)
{
    TRY(toggle_breakpoints(plan));
    struct user_regs_struct registers;
    for (long passed = 0;; passed = SIGTRAP) {
        int stop = 0;
        if (ptrace(PTRACE_CONT, plan->child, NULL, passed) < 0)
            return error_system(errno, "cannot resume it");
        TRY(await_trap(plan->child, PTRACE_CONT, &stop));
        if (stop == EXEC_STOP)
            return error_new("it ran another program while it was being loaded");
        if (!thread_get_registers(plan->child, &registers))
            return error_system(errno, "cannot read its registers");
        *address = thread_breakpoint_address(&registers);
        thread_set_pc(&registers, *address);
        if (*address == plan->announcement.address || *address == plan->last_chance.address)
            break;
    }
    if (!thread_set_registers(plan->child, &registers))
        return error_system(errno, "cannot set its registers");
    return toggle_breakpoints(plan);
}

/* Steps the child out of the function at whose start it stands: an empty one, which is there for debuggers. */
static struct error *step_out(pid_t child)
{
    struct user_regs_struct registers = {0};
    struct user_regs_struct at_entry = {0};
    for (int steps = 0; steps < MOST_STEPS; steps++) {
        if (!thread_get_registers(child, &registers))
            return error_system(errno, "cannot read its registers");
        if (!steps)
            at_entry = registers;
        if (thread_has_returned(&registers, &at_entry))
            break;
        if (ptrace(PTRACE_SINGLESTEP, child, NULL, NULL) < 0)
            return error_system(errno, "cannot step it");
        TRY(await_trap(child, PTRACE_SINGLESTEP, &(int){0}));
    }
    return NULL;
}

/* glibc's loader announces that it is adding libraries, and then that all is consistent: by then it has relocated them,
 * and has yet to call their constructors. */
static struct error *run_plan(struct plan *plan, struct space *space)
{
    for (bool was_adding = false;;) {
        uint64_t address = 0;
        TRY(run_to_breakpoint(plan, &address));
        if (address == plan->last_chance.address || !plan->loader_state)
            return NULL;
        int state = 0;
        TRY(space_read(space, plan->loader_state, &state, sizeof state));
        TRY(step_out(plan->child));
        if (was_adding && state == RT_CONSISTENT)
            return NULL;
        was_adding |= state == RT_ADD;
    }
}

static uint64_t address_of(const struct module *module, const char *name)
{
    const struct elf_symbol *symbol = module && module->image ? elf_symbol_named(module->image, name) : NULL;
    return symbol ? symbol->address + module->bias : 0;
}

/* A loader that is run as a command may only be asked a question, and then announces nothing. */
static bool is_to_load_program(int directory)
{
    SCOPED(text_free) struct text words = {0};
    error_free(procfs_read(directory, "cmdline", &words));
    for (size_t next = strlen(text_string(&words)) + 1; next < words.length; next += strlen(words.bytes + next) + 1) {
        const char *word = words.bytes + next;
        if (string_starts_with(word, "--list") || string_starts_with(word, "--ver") || string_equals(word, "--help"))
            return false;
        if (*word != '-')
            return true;
    }
    return false;
}

struct error *launch_advance(pid_t child, int directory, struct space *space)
{
    TRY(space_refresh(space));
    struct plan plan = {child, .announcement.original = BREAKPOINT_INSTRUCTION,
                        .last_chance.original = BREAKPOINT_INSTRUCTION};
    uint64_t entry = procfs_auxiliary_value(directory, AT_ENTRY);
    const struct module *loader = live_space_loader(space, directory);
    if (loader) {
        bool is_command = loader == space_module_at(space, entry);
        if (is_command && !is_to_load_program(directory))
            return NULL;
        uint64_t debug = address_of(loader, "_r_debug");
        plan.loader_state = debug ? debug + offsetof(struct r_debug, r_state) : 0;
        plan.announcement.address = address_of(loader, "_dl_debug_state");
        plan.last_chance.address = is_command ? 0 : entry;
    } else {
        /* A static program relocates itself. glibc calls this after that and before the constructors. Any other is held
         * where it is, at its first instruction. */
        const struct module *program = space_module_at(space, entry);
        plan.announcement.address = address_of(program, "main") ? address_of(program, "__libc_init_first") : 0;
        plan.last_chance.address = plan.announcement.address ? address_of(program, "main") : 0;
    }
    if (!plan.last_chance.address && !plan.announcement.address)
        return NULL;
    TRY(run_plan(&plan, space));
    return space_refresh(space);
}

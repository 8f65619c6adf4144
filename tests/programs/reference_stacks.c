/* reference_stacks PID COUNT: each time that the process is sent SIGSTOP, prints the time and the stack as elfutils
 * unwinds it, and lets the process go on. */
#include <elfutils/libdwfl.h>
#include <err.h>
#include <inttypes.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/ptrace.h>
#include <sys/wait.h>
#include <time.h>

static int print_frame(Dwfl_Frame *frame, __attribute__((unused)) void *context)
{
    Dwarf_Addr pc = 0;
    dwfl_frame_pc(frame, &pc, NULL);
    printf(" %" PRIx64, pc);
    return DWARF_CB_OK;
}

static int find_nothing(__attribute__((unused)) Dwfl_Module *module, __attribute__((unused)) void **data,
                        __attribute__((unused)) const char *name, __attribute__((unused)) Dwarf_Addr base,
                        __attribute__((unused)) const char *file, __attribute__((unused)) const char *link,
                        __attribute__((unused)) GElf_Word checksum, __attribute__((unused)) char **found)
{
    return -1;
}

int main(int count, char **words)
{
    static const Dwfl_Callbacks callbacks = {.find_elf = dwfl_linux_proc_find_elf, .find_debuginfo = find_nothing};
    if (count != 3)
        errx(2, "usage: reference_stacks PID COUNT");
    pid_t process = (pid_t)strtol(words[1], NULL, 10);
    Dwfl *session = dwfl_begin(&callbacks);
    if (ptrace(PTRACE_SEIZE, process, 0, 0) || dwfl_linux_proc_report(session, process) ||
        dwfl_report_end(session, NULL, NULL) || dwfl_linux_proc_attach(session, process, true))
        err(1, "cannot attach");
    puts("ready");
    (void)fflush(stdout);

    int status = 0;
    for (long left = strtol(words[2], NULL, 10); left && waitpid(process, &status, 0) > 0 && WIFSTOPPED(status);) {
        bool is_ours = WSTOPSIG(status) == SIGSTOP;
        if (is_ours) {
            struct timespec now;
            clock_gettime(CLOCK_MONOTONIC, &now);
            printf("%ld%09ld", now.tv_sec, now.tv_nsec);
            dwfl_getthread_frames(session, process, print_frame, NULL);
            putchar('\n');
            left--;
        }
        ptrace(PTRACE_CONT, process, 0, is_ours ? 0L : WSTOPSIG(status));
    }
    return 0;
}

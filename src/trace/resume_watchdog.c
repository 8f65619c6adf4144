#include "trace/resume_watchdog.h"

#include "target/process/process.h"
#include "target/process/procfs.h"

#include <errno.h>
#include <signal.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <unistd.h>

enum request { REQUEST_RESUME = 'r', REQUEST_LEAVE = 'l' };

static bool is_needed_by_watchdog(const struct trace *trace, int descriptor)
{
    VECTOR_EACH(target, &trace->targets)
        if (descriptor == process_descriptor(*target) || descriptor == process_directory(*target))
            return true;
    return false;
}

/* Its copies of the tracer's descriptors would keep the probes attached. */
static void close_the_rest(const struct trace *trace, int channel)
{
    SCOPED(arena_free) struct arena arena = {0};
    struct ids descriptors = {0};
    error_free(procfs_list(-1, "/proc/self/fd", &arena, &descriptors));
    VECTOR_EACH(descriptor, &descriptors)
        if (*descriptor != channel && !is_needed_by_watchdog(trace, *descriptor))
            close(*descriptor);
}

/* Tells one stop from the next, since a process cannot stop again without leaving the CPU. 0 if it is not stopped. */
static long identify_stop(const struct process *target)
{
    SCOPED(text_free) struct text status = {0};
    error_free(procfs_read_living(process_directory(target), "status", &status));
    return strstr(text_string(&status), "\nState:\tT") ? procfs_number(&status, "\nvoluntary_ctxt_switches:") + 1 : 0;
}

static void continue_targets(const struct trace *trace, const long *earlier_stops)
{
    for (size_t index = 0; index < trace->targets.count; index++) {
        long stop = identify_stop(trace->targets.items[index]);
        if (stop && stop != earlier_stops[index])
            syscall(SYS_pidfd_send_signal, process_descriptor(trace->targets.items[index]), SIGCONT, NULL, 0);
    }
}

/* A dead tracer's probes go on firing for a moment, until the kernel has taken them all out. */
static _Noreturn void become_watchdog(const struct trace *trace, int channel, const long *earlier_stops)
{
    enum { LAST_LOOKS = 20, LOOK_MICROSECONDS = 100000 };
    setsid();
    close_the_rest(trace, channel);
    for (char request = 0; TEMP_FAILURE_RETRY(read(channel, &request, 1)) > 0;) {
        if (request == REQUEST_LEAVE)
            _exit(0);
        continue_targets(trace, earlier_stops);
    }
    for (int look = 0; look < LAST_LOOKS; look++) {
        continue_targets(trace, earlier_stops);
        usleep(LOOK_MICROSECONDS);
    }
    _exit(0);
}

struct error *resume_watchdog_start(const struct trace *trace, int *channel)
{
    *channel = -1;
    bool dumps = false;
    VECTOR_EACH(action, &trace->program->actions)
        dumps |= (*action)->kind == ACTION_DUMP;
    if (dumps && trace->request->options.bufpolicy != BUFFER_SWITCH)
        return error_new("dump() needs bufpolicy=switch, or its process would stay stopped until tracing ends");
    if (!dumps || !trace->targets.count)
        return NULL;
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) < 0)
        return error_system(errno, "cannot make a socket pair");
    SCOPED(descriptor_close) int theirs = ends[1];
    *channel = ends[0];
    SCOPED(memory_release) long *earlier_stops = memory_allocate(trace->targets.count, sizeof *earlier_stops);
    for (size_t index = 0; index < trace->targets.count; index++)
        earlier_stops[index] = identify_stop(trace->targets.items[index]);
    pid_t id = fork();
    if (id == 0)
        become_watchdog(trace, theirs, earlier_stops);
    return id < 0 ? error_system(errno, "cannot fork") : NULL;
}

static void send_request(int channel, char request)
{
    if (channel >= 0)
        send(channel, &request, 1, MSG_NOSIGNAL | MSG_DONTWAIT);
}

void resume_watchdog_ask(int channel)
{
    send_request(channel, REQUEST_RESUME);
}

void resume_watchdog_dismiss(int channel)
{
    send_request(channel, REQUEST_LEAVE);
}

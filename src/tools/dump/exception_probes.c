#include "tools/dump/exception_probes.h"

#include "engine/kernel/engine.h"
#include "target/process/process.h"
#include "tools/script_run.h"

#include <ctype.h>
#include <errno.h>
#include <poll.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

enum { LONGEST_TYPE = 200, LONGEST_FAILURE = 1024 };

struct prober {
    struct script_run run;
    const struct wanted_exceptions *wanted;
    int channel;
    bool has_begun;
    size_t probes_seen;
};

static const char separators[] = ".$+";

struct error *exception_type_check(const char *type)
{
    size_t length = strlen(type);
    bool is_name = length && length <= LONGEST_TYPE && !strchr(separators, type[length - 1]);
    for (const char *next = type; *next; next++)
        is_name &= isalnum((unsigned char)*next) || !isascii(*next) || strchr("_.$+`", *next);
    return is_name ? NULL : error_new("--on exception takes the name of a type, such as KeyError, not \"%s\"", type);
}

static const char *last_part(const char *name)
{
    const char *part = name + strlen(name);
    while (part > name && !strchr(separators, part[-1]))
        part--;
    return part;
}

bool exception_type_matches(const char *wanted, const char *type)
{
    if (!string_equals(last_part(wanted), last_part(type)))
        return false;
    while (*wanted && *type) {
        size_t length = strcspn(type, separators);
        if (strcspn(wanted, separators) == length && !strncmp(wanted, type, length))
            wanted += length + (wanted[length] != '\0');
        type += length + (type[length] != '\0');
    }
    return !*wanted;
}

/* A probe goes by the last part of a name, and the watcher looks at the rest. Java has / and $ between the parts. */
const char *exception_probes_script(const struct wanted_exceptions *wanted, const struct targets *targets,
                                    struct arena *arena)
{
    static const char *const files[] = {"memory.d",     "dump-exceptions.d", "python-state.d", "dump-python.d",
                                        "java-state.d", "dump-java.d",       "dump-dotnet.d",  "dump-node.d"};
    SCOPED(text_free) struct text test = {0};
    VECTOR_EACH(type, &wanted->types)
        for (const char *separator = "./$"; *separator; separator++)
            text_format(&test, "%sends_with[name, \"%c%s\"]", test.length ? " ||\n    " : "", *separator,
                        last_part(*type));
    /* clang-format off */
    const char *const values[] = {
        "IS_WATCHED", targets_are_many(targets) ? "1" : "pid == $target",
        "TAKES_UNHANDLED", wanted->unhandled ? "1" : "0",
        "TAKES_THROWN", wanted->types.count ? "1" : "0",
        "IS_WANTED", test.length ? test.bytes : "0",
        NULL,
    };
    /* clang-format on */
    SCOPED(text_free) struct text script = {0};
    for (size_t index = 0; index < COUNT_OF(files); index++)
        script_run_add_script(&script, files[index], values);
    struct targets followed = *targets;
    followed.follows |= targets->command != NULL; /* it may only start the program */
    return targets_adapt_script(&followed, text_string(&script), arena);
}

static bool blocks_signal(pid_t thread)
{
    SCOPED(descriptor_close) int directory = procfs_open_thread(thread);
    SCOPED(text_free) struct text status = {0};
    error_free(procfs_read(directory, "status", &status));
    const char *mask = strstr(text_string(&status), "\nSigBlk:");
    return mask && strtoull(mask + strlen("\nSigBlk:"), NULL, 16) >> (EXCEPTION_SIGNAL - 1) & 1;
}

static struct error *on_firing(void *context, const struct firing *firing)
{
    struct prober *prober = context;
    if (!firing->action_count)
        return NULL;
    const struct value *values = firing->actions->values;
    struct exception_report report = {firing->timestamp,
                                      (pid_t)values[0].integer,
                                      firing->thread,
                                      {values[1].integer ? RAISED_UNHANDLED : RAISED_THROWN, values[2].integer},
                                      values[3].integer != 0};
    send(prober->channel, &report, sizeof report, MSG_NOSIGNAL | MSG_DONTWAIT);
    if (blocks_signal(firing->thread))
        warn_user(&prober->run.warner, "thread %d could not be stopped at its exception, since it blocks SIGURG",
                  firing->thread);
    return NULL;
}

static bool has_probe(const struct probes *probes, const char *name)
{
    VECTOR_EACH(probe, probes)
        if (string_equals((*probe)->name.name, name))
            return true;
    return false;
}

static void tell_what_lacks(struct prober *prober)
{
    static const struct {
        const char *present, *thrown, *unhandled; /* probes; the last is NULL where that is a crash anyway */
    } runtimes[] = {{"python-present", "python-unwind", "python-unhandled"},
                    {"java-present", "java-exception", "java-thread-exit"},
                    {"dotnet-present", "dotnet-throw"},
                    {"node-present", "node-throw"},
                    {"go-present", ""}};
    const struct probes *probes = trace_script_probes(prober->run.trace, 0);
    for (; prober->probes_seen < probes->count; prober->probes_seen++) {
        const struct probe_name *name = &probes->items[prober->probes_seen]->name;
        for (size_t index = 0; index < COUNT_OF(runtimes); index++) {
            if (!string_equals(name->name, runtimes[index].present))
                continue;
            if (prober->wanted->types.count && !has_probe(probes, runtimes[index].thrown))
                warn_user(&prober->run.warner, "%s cannot be stopped at a thrown exception", name->module);
            if (prober->wanted->unhandled && runtimes[index].unhandled && !has_probe(probes, runtimes[index].unhandled))
                warn_user(&prober->run.warner, "%s cannot be stopped at an unhandled exception", name->module);
        }
    }
}

static bool on_progress(void *context, __attribute__((unused)) uint64_t elapsed)
{
    struct prober *prober = context;
    tell_what_lacks(prober);
    if (!prober->has_begun)
        send(prober->channel, &(struct exception_report){0}, sizeof(struct exception_report), MSG_NOSIGNAL);
    prober->has_begun = true;
    return poll(&(struct pollfd){prober->channel, POLLIN}, 1, 0) <= 0;
}

static void show_no_status(__attribute__((unused)) const char *words)
{
}

/* A failure goes to the watcher as text, which is longer than a report. */
static _Noreturn void become_prober(struct prober *prober, pid_t launched)
{
    struct script_run *run = &prober->run;
    const char *script = exception_probes_script(prober->wanted, &run->targets, &run->arena);
    setpgid(0, 0);
    (void)signal(SIGTTOU, SIG_IGN);
    if (run->targets.command)
        VECTOR_PUSH(&run->arena, &run->targets.ids, launched);
    run->targets.command = NULL;
    VECTOR_PUSH(&run->arena, &run->overrides, (struct override){"engine", "kernel"});
    struct error *error = script_run_open(run, "dump.d", script)
                              ?: script_run_execute(run, &(struct trace_observer){on_firing, on_progress, prober});
    char failure[LONGEST_FAILURE] = "";
    if (error && prober->has_begun)
        warn_user(&run->warner, "exceptions are no longer watched: %s", error->message);
    else if (error)
        send(prober->channel, strncpy(failure, error->message, sizeof failure - 1), sizeof failure, MSG_NOSIGNAL);
    script_run_free(run);
    _exit(0);
}

struct error *exception_probes_start(const struct wanted_exceptions *wanted, const struct targets *targets,
                                     pid_t launched, const struct warner *warner, int *channel)
{
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) < 0)
        return error_system(errno, "cannot make a socket pair");
    *channel = ends[0];
    pid_t child = fork();
    if (child == 0 && close(ends[0]) == 0 && fork() == 0)
        become_prober(&(struct prober){{*targets, .warner = *warner, .show_status = show_no_status}, wanted, ends[1]},
                      launched);
    if (child == 0)
        _exit(0);
    close(ends[1]);
    if (child < 0)
        return error_system(errno, "cannot fork");
    TEMP_FAILURE_RETRY(waitpid(child, NULL, 0));
    char answer[LONGEST_FAILURE] = "the process that was to hold them has ended";
    if (TEMP_FAILURE_RETRY(recv(*channel, answer, sizeof answer, 0)) == sizeof(struct exception_report))
        return NULL;
    if (!kernel_engine_is_allowed())
        return error_advise(error_new("--on exception needs root"),
                            "without it, --on crash takes the unhandled exceptions of .NET, Node and Go");
    return error_new("cannot put probes at exceptions: %s", answer);
}

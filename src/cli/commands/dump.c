/* fathom dump: its flags, its help and its output. */
#include "tools/dump/dump.h"
#include "base/clock.h"
#include "base/quantity.h"
#include "cli/commands/commands.h"
#include "cli/messages.h"
#include "cli/subcommand_flags.h"
#include "output/escape.h"
#include "output/json/json.h"
#include "target/ptrace/helper_process.h"
#include "target/sets/members.h"
#include "tools/analyze/crash/crash.h"
#include "tools/dump/dump_many.h"
#include "tools/dump/exception_watch.h"

#include <string.h>

enum { FORMAT_VERSION = 1 };

static const char help[] =
    "Usage: fathom dump [--on EVENT]... [--small] [-o CORE] (TARGET | -- COMMAND [ARGUMENT...])\n"
    "\n"
    "Writes a core file, after which the process goes on. With a TARGET and no --on it does so at once.\n"
    "\n"
    "  --on crash        wait for a fatal signal, or a fatal panic of Go's; the default for a command\n"
    "  --on exception    wait for that, or for an exception that a thread of Python's or Java's does not handle\n"
    "  --on exception=TYPE  wait for a crash, or until Python, Java, .NET or Node throws one of that type\n"
    "  --on hang=TIME    wait until threads have been deadlocked or blocked for that long; being idle does not count\n"
    "  --on memory=SIZE  wait until that much memory is resident\n"
    "  --duration TIME   give up waiting after that long\n"
    "  --count N         of many processes, stop waiting after this many cores (1), or with 0 never\n"
    "  --small           keep only stacks, registers, the modules' data and what locks need\n"
    "  -o CORE           the file to write; core.PID if none is given. Of many processes, each is CORE.PID\n"
    "  --json            describe the dump in JSON\n"
    "  --show-script     print the D program of --on exception, and run nothing\n"
    "\n" HELP_FOR_TARGETS HELP_FOR_FOLLOW "\n"
    "For example, to catch a server when it crashes or hangs:\n"
    "  fathom dump --on crash --on hang=5s -o server.core -x follow -p 4711\n";

static const struct {
    const char *key, *words;
} reasons[] = {
    [DUMP_ON_REQUEST] = {"request", "goes on"},
    [DUMP_ON_CRASH] = {"crash", "crashed with "},
    [DUMP_ON_DEADLOCK] = {"deadlock", "is deadlocked, and is left so"},
    [DUMP_ON_STALL] = {"no-progress", "has made no progress, and is left running"},
    [DUMP_ON_MEMORY] = {"memory", "has grown to the limit, and goes on"},
    [DUMP_ON_THROWN] = {"exception", "has thrown the exception, and goes on"},
    [DUMP_ON_UNHANDLED] = {"exception", "has an unhandled exception, and is left to deal with it"},
};

static struct error *read_trigger(const char *text, struct exception_watch *exceptions, struct triggers *triggers)
{
    const char *value = text + strcspn(text, "=");
    value += *value == '=';
    if (string_starts_with(text, "hang="))
        return subcommand_read_time("--on hang", value, &triggers->hang);
    if (string_starts_with(text, "memory=")) {
        if (!quantity_with_fraction(quantity_size, value, &triggers->memory))
            return error_new("--on memory needs a size, such as 1G, not \"%s\"", value);
        return triggers->memory ? NULL : error_new("--on memory must be above zero, not \"%s\"", value);
    }
    triggers->on_crash = true;
    if (string_equals(text, "crash"))
        return NULL;
    triggers->exceptions = exceptions;
    exceptions->wanted.unhandled |= string_equals(text, "exception");
    if (string_equals(text, "exception"))
        return NULL;
    if (!string_starts_with(text, "exception="))
        return error_new("--on takes crash, exception, exception=TYPE, hang=TIME or memory=SIZE, not \"%s\"", text);
    VECTOR_PUSH(&exceptions->arena, &exceptions->wanted.types, value);
    return exception_type_check(value);
}

static struct error *check_targets(const struct invocation *invocation)
{
    if (!targets_are_given(&invocation->targets))
        return error_new("there is nothing to dump; give -p PID, --name NAME, --cgroup PATH or -- COMMAND");
    return invocation_check_targets(invocation, "dump", "since it would stop every process on the machine");
}

static struct error *read_triggers(const struct invocation *invocation, const struct strings *events,
                                   struct exception_watch *exceptions, struct triggers *out)
{
    if (!invocation->command && invocation->duration && !events->count)
        return error_new(
            "--duration limits a wait, and without a trigger there is none; give --on too, or leave it out");
    *out = (struct triggers){.on_crash = invocation->command && !events->count, .duration = invocation->duration};
    VECTOR_EACH(event, events)
        TRY(read_trigger(*event, exceptions, out));
    return NULL;
}

static const char *quiet_death(const char *language, struct arena *arena)
{
    return !language || string_equals(language, "Go")
               ? "a panic or a fatal error of Go's"
               : arena_format(arena, "an exception or a fatal error of %s's", language);
}

static struct error *describe(void *context, pid_t id, const char *path, const struct dump_result *result)
{
    struct invocation *invocation = context;
    SCOPED(text_free) struct text text = {0};
    const char *signal = result->signal ? crash_signal_name(&invocation->arena, result->signal) : NULL;
    enum dump_reason reason = signal ? DUMP_ON_CRASH : result->reason;
    if (invocation->wants_json) {
        struct json json = {.text = &text};
        json_open_object(&json, NULL);
        json_integer(&json, "version", FORMAT_VERSION);
        json_string(&json, "path", path);
        json_integer(&json, "process", id);
        json_string(&json, "reason", reasons[reason].key);
        json_string(&json, "signal", signal);
        json_integer(&json, "threads", (int64_t)result->threads);
        json_integer(&json, "bytes", (int64_t)result->size);
        json_integer(&json, "bytes_on_disk", (int64_t)result->stored);
        json_integer(&json, "pause_ns", (int64_t)result->pause);
        json_close_object(&json);
    } else {
        text_add(&text, "Wrote ");
        escape_for_terminal(&text, path, strlen(path));
        text_format(&text, " (%zu thread%s, %.1f MB on disk) in a pause of %.1f ms. Process %d %s%s.", result->threads,
                    result->threads == 1 ? "" : "s", (double)result->stored / (1 << 20),
                    (double)result->pause / MILLISECOND, id, reasons[reason].words,
                    signal
                        ?: reason == DUMP_ON_CRASH ? quiet_death(result->language, &invocation->arena)
                                                   : "");
    }
    text_add(&text, "\n");
    return subcommand_write(NULL, text.bytes, text.length);
}

static struct error *run(struct invocation *invocation, struct processes *processes, struct dump_request *request)
{
    struct process *process = NULL;
    TRY(invocation_open_target(invocation, processes, &process));
    pid_t id = process_id(process);
    request->path = invocation->output_path ? invocation->output_path : arena_format(&invocation->arena, "core.%d", id);
    if (trigger_is_set(&request->triggers) && invocation->process && process_has_workers(id))
        warn_user(&request->warner,
                  "process %d has children that run the same program; to watch them too, give -x follow", id);
    struct dump_result result;
    struct error *error = dump_process(process, request, &result);
    /* Once a command has begun to run, leave it running, like a process given with -p. */
    if (!process_is_held(process))
        process_spare(process);
    return error ? error : describe(invocation, id, request->path, &result);
}

struct job {
    struct invocation *invocation;
    struct dump_request *request;
    uint64_t most_cores;
};

static int run_job(void *context)
{
    const struct job *job = context;
    if (targets_are_many(&job->invocation->targets)) {
        job->request->path = job->invocation->output_path ?: "core";
        return messages_fail(dump_many(&(struct many_dumps){&job->invocation->targets, *job->request, job->most_cores,
                                                            describe, job->invocation}),
                             false);
    }
    struct processes *processes = processes_create();
    struct error *error = run(job->invocation, processes, job->request);
    processes_destroy(processes);
    return messages_fail(error, false);
}

int dump_command(int count, char **words)
{
    struct dump_request request = {.warner = messages_warner};
    struct strings events = {0};
    struct strings counts = {0};
    bool shows_script = false;
    const struct flag flags[] = {{"--on", .values = &events},
                                 {"--count", .values = &counts},
                                 {"--small", &request.is_small},
                                 {"--show-script", &shows_script},
                                 {0}};
    SCOPED(invocation_free) struct invocation invocation = {0};
    int status = 0;
    if (!subcommand_parse(&(struct subcommand){help, flags, .watches = true, .takes_many = true, .checks_output = true},
                          count, words, &invocation, &status))
        return status;
    SCOPED(exception_watch_end) struct exception_watch exceptions = {.targets = &invocation.targets};
    struct error *error = shows_script ? NULL : check_targets(&invocation);
    error = error ?: read_triggers(&invocation, &events, &exceptions, &request.triggers);
    if (!error && shows_script && !request.triggers.exceptions)
        error = error_new("only --on exception has a D program to show");
    struct job job = {&invocation, &request, trigger_is_set(&request.triggers)};
    if (!error && counts.count && !targets_are_many(&invocation.targets))
        error = error_new("--count is for many processes, and one gives at most one core");
    error = error ?: subcommand_read_number("--count", &counts, 0, INT32_MAX, &job.most_cores);
    if (error)
        return subcommand_misuse(words[0], error);
    if (shows_script) {
        const char *script = exception_probes_script(&exceptions.wanted, &invocation.targets, &invocation.arena);
        return messages_fail(subcommand_write(invocation.output_path, script, strlen(script)), false);
    }
    return helper_process_run_command(run_job, &job, invocation.command != NULL);
}

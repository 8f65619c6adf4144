/* fathom serve: its flags and its help. The flags that are not its own are those of dtrace(1). */
#include "tools/serve/serve.h"
#include "base/clock.h"
#include "base/path.h"
#include "base/spelling.h"
#include "cli/commands/commands.h"
#include "cli/dtrace_request.h"
#include "cli/input_files.h"
#include "cli/messages.h"
#include "cli/subcommand_flags.h"

#include <string.h>

#define DEFAULT_ADDRESS "127.0.0.1:9783"
enum { DEFAULT_RATE = 97, HIGHEST_RATE = 5000 };

static const char help[] =
    "Usage: fathom serve [FLAG...] [-s FILE]... [TARGET] [ARGUMENT...]\n"
    "\n"
    "Keeps scripts running, and serves their aggregations to Prometheus at /metrics. With a TARGET, it also serves\n"
    "profiles of that at /debug/pprof/profile?seconds=N. SIGHUP reads the scripts again.\n"
    "\n"
    "  -s FILE           D text from a file; may be repeated\n"
    "  -n PROGRAM        D text\n"
    "  --listen ADDRESS  the address and port to listen at (" DEFAULT_ADDRESS ")\n"
    "  --textfile FILE   write the metrics to a file for node_exporter, and listen only if told to\n"
    "  --every TIME      how often to write that file (15s)\n"
    "  --expire TIME     free a key that has been idle for this long (1h)\n"
    "  --rate N          samples a second on each CPU, in a profile (97)\n"
    "  --duration TIME   stop after this long\n"
    "  -x NAME=VALUE     set an option, as for any script; -C, -D, -L, -Z, -q, -w and their kin work too\n"
    "\n" HELP_FOR_TARGETS HELP_FOR_ALL HELP_FOR_FOLLOW "\n"
    "For example, to count the system calls of a server:\n"
    "  fathom serve -n 'syscall:::entry { @calls[probefunc] = count(); }' --name nginx\n";

struct choices {
    struct strings listen, text_file, every, expire, rate, duration;
    struct strings others; /* the words that are left, from the command's name on */
    struct listen_address address;
    struct arena arena;
};

static void choices_free(struct choices *given)
{
    arena_free(&given->arena);
}

/* NULL if the word is not one of this command's own flags. */
static struct strings *values_of(struct choices *given, const char *word, struct spelling *spelling)
{
    const struct flag flags[] = {
        {"--listen", .values = &given->listen}, {"--textfile", .values = &given->text_file},
        {"--every", .values = &given->every},   {"--expire", .values = &given->expire},
        {"--rate", .values = &given->rate},     {"--duration", .values = &given->duration},
    };
    *spelling = (struct spelling){.written = arena_copy(&given->arena, word, strcspn(word, "="))};
    for (size_t index = 0; index < COUNT_OF(flags) && string_starts_with(word, "--"); index++) {
        if (string_equals(flags[index].name, spelling->written))
            return flags[index].values;
        spelling_consider(spelling, flags[index].name);
    }
    return NULL;
}

static struct error *sort_words(char **words, struct choices *given)
{
    for (char **next = words; *next; next++) {
        struct spelling spelling;
        struct strings *values = values_of(given, *next, &spelling);
        if (string_equals(*next, "--"))
            return error_new("serve starts no command; start it yourself, and give -p, --name or --cgroup");
        if (!values && spelling.best && !string_equals(spelling.written, "--name"))
            return error_new("there is no flag %s; did you mean %s?", spelling.written, spelling.best);
        const char *value = !values ? *next : strchr(*next, '=') ? strchr(*next, '=') + 1 : *++next;
        if (values && (!value || !*value))
            return error_new("%s needs a value", spelling.written);
        VECTOR_PUSH(&given->arena, values ?: &given->others, value);
    }
    return NULL;
}

static struct error *read_time(const char *flag, const struct strings *values, uint64_t *out)
{
    return values->count ? subcommand_read_time(flag, subcommand_last_value(values), out) : NULL;
}

static struct error *choose_plan(struct choices *given, struct serve_plan *plan)
{
    plan->text_file = subcommand_last_value(&given->text_file);
    if (given->listen.count > 1)
        return error_new("--listen can be given only once");
    if (given->every.count && !plan->text_file)
        return error_new("--every needs --textfile");
    if (given->listen.count || !plan->text_file) {
        TRY(listen_address_read(subcommand_last_value(&given->listen) ?: DEFAULT_ADDRESS, &given->address));
        plan->address = &given->address;
    }
    TRY(read_time("--every", &given->every, &plan->text_file_period));
    TRY(read_time("--expire", &given->expire, &plan->expiry));
    TRY(read_time("--duration", &given->duration, &plan->duration));
    return subcommand_read_number("--rate", &given->rate, 1, HIGHEST_RATE, &plan->rate);
}

static struct error *check_flags(const struct dtrace_flags *flags, const struct serve_plan *plan, struct arena *arena)
{
    const struct trace_request *request = &flags->request;
    if (flags->job != DTRACE_RUN || flags->compiles_only)
        return error_new("serve takes none of -e, -l, -G and -V; to check a script, use fathom -e -s FILE");
    VECTOR_EACH(target, &request->targets)
        if (target->command)
            return error_new("serve starts no command; start it yourself, and give -p, --name or --cgroup");
    if (!request->scripts.count && request->arguments.count)
        return error_new("\"%s\" is not expected here; put -s before a script", request->arguments.items[0]);
    if (!request->scripts.count &&
        (!plan->address || (!request->targets.count && !selector_is_given(&request->selector))))
        return error_new("serve needs a script, given with -s or -n; or, to serve only profiles, a target");
    struct strings inputs = {0};
    VECTOR_EACH(script, &request->scripts)
        if (script->path)
            VECTOR_PUSH(arena, &inputs, script->path);
    VECTOR_EACH(input, &inputs)
        if (plan->text_file && path_is_same_file(*input, plan->text_file))
            return error_new("--textfile would replace the script %s", *input);
    return input_files_check_output(&inputs, request->output_path, OUTPUT_APPENDS);
}

static struct error *gather(const struct choices *given, struct arena *arena, struct dtrace_flags *out)
{
    return dtrace_flags_gather((int)given->others.count, (char **)given->others.items, arena, out);
}

static struct error *load(void *context, struct arena *arena, struct trace_request *out)
{
    struct dtrace_flags flags;
    TRY(gather(context, arena, &flags));
    TRY(dtrace_prepare(&flags, arena));
    *out = flags.request;
    return NULL;
}

static int fail(struct error *error)
{
    return messages_fail(error, false);
}

int serve_command(__attribute__((unused)) int count, char **words)
{
    SCOPED(choices_free) struct choices given = {0};
    struct serve_plan plan = {load,
                              &given,
                              fail,
                              messages_warner,
                              .text_file_period = 15 * SECOND,
                              .expiry = 3600 * SECOND,
                              .rate = DEFAULT_RATE};
    struct dtrace_flags flags = {0};
    struct error *error = sort_words(words, &given) ?: gather(&given, &given.arena, &flags);
    if (!error && (flags.job == DTRACE_HELP || flags.job == DTRACE_HEADER)) /* the second is -h */
        return fail(subcommand_write(NULL, help, strlen(help)));
    error = error ?: choose_plan(&given, &plan) ?: check_flags(&flags, &plan, &given.arena);
    if (error)
        return subcommand_misuse(words[0], error);
    int status = STATUS_SUCCESS;
    error = serve_run(&plan, &status);
    return error ? fail(error) : status;
}

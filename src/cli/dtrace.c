#include "cli/dtrace.h"

#include "base/executable.h"
#include "base/file.h"
#include "cli/command_table.h"
#include "cli/dtrace_request.h"
#include "cli/input_files.h"
#include "cli/messages.h"
#include "cli/provider_files.h"
#include "cli/shell_words.h"
#include "output/destination.h"
#include "output/text/probe_list.h"
#include "trace/libraries.h"

#include <string.h>
#include <unistd.h>

static struct strings script_paths(const struct trace_request *request, struct arena *arena)
{
    struct strings paths = {0};
    VECTOR_EACH(script, &request->scripts)
        if (script->path)
            VECTOR_PUSH(arena, &paths, script->path);
    return paths;
}

static struct error *check_output(const struct trace_request *request, struct arena *arena)
{
    struct strings inputs = script_paths(request, arena);
    VECTOR_EACH(target, &request->targets)
        input_files_add_program(&inputs, arena, target->command, target->process);
    return input_files_check_output(&inputs, request->output_path, OUTPUT_APPENDS);
}

/* Several definitions make one file, which is named after the first. */
static struct error *write_provider_file(const struct dtrace_flags *flags, struct arena *arena)
{
    const struct trace_request *request = &flags->request;
    SCOPED(text_free) struct text definitions = {0};
    VECTOR_EACH(script, &request->scripts) {
        text_append(&definitions, script->text, script->length);
        text_add(&definitions, "\n");
    }
    return provider_file_write(&(struct provider_file_request){
        .kind = flags->job == DTRACE_HEADER ? PROVIDER_FILE_HEADER : PROVIDER_FILE_OBJECT,
        .scripts = script_paths(request, arena),
        .script = text_string(&definitions),
        .output = request->output_path,
        .objects = request->arguments,
    });
}

static struct error *list_probes(const struct dtrace_flags *flags, struct trace *trace, struct printer *printer)
{
    struct probes probes = {0};
    TRY(trace_list_probes(trace, flags->in_detail, &probes));
    render_listing(printer, &probes, flags->in_detail);
    return NULL;
}

static struct error *report_stability(const struct dtrace_flags *flags, struct trace *trace, struct printer *printer)
{
    SCOPED(arena_free) struct arena arena = {0};
    for (size_t index = 0; index < flags->request.scripts.count; index++) {
        const struct script *script = &flags->request.scripts.items[index];
        const char *subject =
            script->path ? arena_format(&arena, "script %s", script->path)
                         : arena_format(&arena, "description %.*s", (int)strcspn(script->text, "{/\n"), script->text);
        render_stability(printer, subject, trace_script_probes(trace, index));
    }
    return NULL;
}

static struct error *print_with(const struct dtrace_flags *flags, struct trace *trace,
                                struct error *(*fill)(const struct dtrace_flags *, struct trace *, struct printer *))
{
    SCOPED(destination_close) struct destination destination = {0};
    TRY(destination_open(flags->request.output_path, &destination));
    struct printer printer = {.options = &flags->request.options,
                              .reaches_terminal = destination.current.reaches_terminal};
    struct error *error = fill(flags, trace, &printer);
    if (!error)
        error = destination_write(&destination, &printer.text);
    text_free(&printer.text);
    return error;
}

static bool enables_probes(const struct trace_request *request, const struct trace *trace)
{
    for (size_t index = 0; index < request->scripts.count; index++)
        if (trace_script_probes(trace, index)->count)
            return true;
    return false;
}

static struct error *use_trace(const struct dtrace_flags *flags, struct trace *trace, int *status)
{
    const struct options *options = &flags->request.options;
    if (flags->job == DTRACE_LIST)
        return flags->compiles_only ? NULL : print_with(flags, trace, list_probes);

    SCOPED(text_free) struct text listing = {0};
    TRY(with_some_tag(trace_compile(trace, options->verbose ? &listing : NULL)));
    TRY(file_write(STDERR_FILENO, "standard error", listing.bytes, listing.length));
    if (flags->in_detail)
        TRY(print_with(flags, trace, report_stability));
    if (flags->compiles_only)
        return NULL;
    if (!options->zdefs && !enables_probes(&flags->request, trace) && !trace_awaits_probes(trace))
        return error_new("no probes matched: the program has no clause");
    return trace_run(trace, status);
}

/* Operands that a script has no use for were often meant as a command, or as the rest of one. */
static struct error *advise_on_operands(struct error *error, const struct trace_request *request, struct arena *arena)
{
    if (!error || !error->tag || !request->arguments.count)
        return error;
    bool is_unused = string_equals(error->tag, "D_MACRO_UNUSED");
    if (!is_unused && !string_equals(error->tag, "D_PROC_BADPID"))
        return error;
    char *const *command = request->targets.count ? request->targets.items[request->targets.count - 1].command : NULL;
    struct strings words = {0};
    for (char *const *word = command; word && *word; word++)
        VECTOR_PUSH(arena, &words, *word);
    VECTOR_EACH(argument, &request->arguments)
        VECTOR_PUSH(arena, &words, *argument);
    if (command)
        error = error_advise(error, "if it is for the command, write -c %s", shell_words_quote(&words, arena));
    else if (!request->targets.count && executable_find(request->arguments.items[0], arena))
        return error_advise(error, "to run a command, write -c %s", shell_words_quote(&words, arena));
    return is_unused ? error_advise(error, "%sremove it, or set -x argref", command ? "otherwise " : "") : error;
}

static void warn_of_idle_preprocessor(const struct trace_request *request, struct arena *arena)
{
    const struct strings *arguments = &request->options.cpp_arguments;
    if (arguments->count && !script_paths(request, arena).count)
        warn_user(&request->warner, "%s has no effect: only the files of -s are preprocessed, with -C",
                  arguments->items[0]);
    else if (arguments->count && !request->options.cpp)
        warn_user(&request->warner, "%s has no effect without -C", arguments->items[0]);
}

static struct error *do_job(struct dtrace_flags *flags, struct arena *arena, int *status)
{
    struct trace_request *request = &flags->request;
    TRY(dtrace_prepare(flags, arena));
    if (flags->job == DTRACE_HEADER || flags->job == DTRACE_OBJECT)
        return write_provider_file(flags, arena);
    if (flags->job == DTRACE_RUN && !request->scripts.count)
        return NULL;
    TRY(check_output(request, arena));

    struct trace *trace = NULL;
    warn_of_idle_preprocessor(request, arena);
    TRY(with_some_tag(advise_on_operands(trace_open(request, &trace), request, arena)));
    libraries_warn_of_missing(&request->options, &request->warner);
    struct error *error = use_trace(flags, trace, status);
    trace_close(trace);
    return error;
}

int dtrace_command(int count, char **words)
{
    SCOPED(arena_free) struct arena arena = {0};
    struct dtrace_flags flags;
    struct error *error = dtrace_flags_read(count, words, &arena, &flags);
    if (error)
        return messages_misuse(error);
    if (flags.job == DTRACE_HELP)
        return help_command(1, words);
    if (flags.job == DTRACE_VERSION)
        return version_command(1, words);

    int status = STATUS_SUCCESS;
    error = do_job(&flags, &arena, &status);
    return error ? messages_fail(error, flags.request.options.errtags) : status;
}

#include "tools/script_run.h"

#include "base/clock.h"
#include "base/embedded.h"
#include "lang/source.h"
#include "target/process/process.h"
#include "target/space.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

extern const struct embedded_file script_files[];

void script_run_add_script(struct text *out, const char *file, const char *const *values)
{
    const char *rest = embedded_text(script_files, file);
    for (const char *mark; (mark = strstr(rest, "${")); rest = strchr(mark, '}') + 1) {
        text_append(out, rest, mark - rest);
        for (const char *const *name = values; *name; name += 2)
            if (string_starts_with(mark + 2, *name) && mark[2 + strlen(*name)] == '}')
                text_add(out, name[1]);
    }
    text_add(out, rest);
}

static const char *describe_target(struct script_run *run)
{
    struct process *process = trace_process(run->trace);
    SCOPED(text_free) struct text words = {0};
    for (char *const *word = run->target.command; word && *word; word++)
        text_format(&words, "%s%s", words.length ? " " : "", words.length ? *word : basename(*word));
    if (words.length)
        return arena_string(&run->arena, text_string(&words));
    VECTOR_EACH(module, space_modules(process_space(process)))
        if ((*module)->is_program)
            return arena_format(&run->arena, "%s (pid %d)", (*module)->name, process_id(process));
    return arena_format(&run->arena, "pid %d", process_id(process));
}

struct error *script_run_open(struct script_run *run, const char *name, const char *script)
{
    struct trace_request *request = &run->request;
    *request = (struct trace_request){
        .options = options_default(), .program_name = name, .warner = run->warner, .duration = run->duration};
    VECTOR_PUSH(&run->arena, &request->scripts, (struct script){name, script, strlen(script), FIELD_OF_NAME});
    VECTOR_PUSH(&run->arena, &request->targets, run->target);
    run->show_status("finding the probes");
    TRY(error_unlocate(trace_open(request, &run->trace)));
    request->options.is_bufsize_chosen = request->options.is_aggsize_chosen = false; /* the script is ours */
    VECTOR_EACH(each, &run->overrides)
        TRY(options_set(&request->options, &run->arena, each->name, each->value, false));
    run->subject = describe_target(run);
    run->log.process = process_id(trace_process(run->trace));
    return NULL;
}

struct error *script_run_execute(struct script_run *run, const struct trace_observer *observer)
{
    int status = 0;
    run->request.observer = observer;
    run->show_status("enabling the probes");
    TRY(trace_compile(run->trace, NULL));
    TRY(trace_run(run->trace, &status));
    run->losses = trace_losses(run->trace);
    trace_tell_failure(run->trace, trace_process(run->trace));
    return NULL;
}

void script_run_progress(struct script_run *run, uint64_t elapsed, const char *activity, uint64_t count,
                         const char *unit)
{
    if (!run->has_begun && !run->target.command)
        warn_user(&run->warner, "%s %s%s", activity, run->subject, run->duration ? "" : " until Ctrl-C");
    run->has_begun = true;
    if (!process_has_ended(trace_process(run->trace), NULL))
        run->end_time = clock_now();
    char words[128];
    snprintf(words, sizeof words, count ? "%s: %" PRIu64 " s, %" PRIu64 " %s" : "%s: %" PRIu64 " s", activity,
             elapsed / SECOND, count, unit);
    run->show_status(words);
}

void script_run_free(struct script_run *run)
{
    trace_close(run->trace);
    profile_free(&run->profile);
    call_log_free(&run->log);
    arena_free(&run->arena);
}

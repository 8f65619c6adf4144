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

static const char *describe_target(struct script_run *script_run)
{
    struct process *process = trace_process(script_run->trace);
    SCOPED(text_free) struct text words = {0};
    for (char *const *word = script_run->target.command; word && *word; word++)
        text_format(&words, "%s%s", words.length ? " " : "", words.length ? *word : basename(*word));
    if (words.length)
        return arena_string(&script_run->arena, text_string(&words));
    VECTOR_EACH(module, space_modules(process_space(process)))
        if ((*module)->is_program)
            return arena_format(&script_run->arena, "%s (pid %d)", (*module)->name, process_id(process));
    return arena_format(&script_run->arena, "pid %d", process_id(process));
}

struct error *script_run_open(struct script_run *script_run, const char *name, const char *script)
{
    struct trace_request *request = &script_run->request;
    *request = (struct trace_request){.options = options_default(),
                                      .program_name = name,
                                      .warner = script_run->warner,
                                      .duration = script_run->duration};
    VECTOR_PUSH(&script_run->arena, &request->scripts, (struct script){name, script, strlen(script), FIELD_OF_NAME});
    VECTOR_PUSH(&script_run->arena, &request->targets, script_run->target);
    script_run->show_status("finding the probes");
    TRY(error_unlocate(trace_open(request, &script_run->trace)));
    VECTOR_EACH(each, &script_run->overrides)
        TRY(options_set(&request->options, &script_run->arena, each->name, each->value, false));
    script_run->subject = describe_target(script_run);
    script_run->log.process = process_id(trace_process(script_run->trace));
    return NULL;
}

struct error *script_run_run(struct script_run *script_run, const struct trace_observer *observer)
{
    int status = 0;
    script_run->request.observer = observer;
    script_run->show_status("enabling the probes");
    TRY(trace_compile(script_run->trace, NULL));
    TRY(trace_run(script_run->trace, &status));
    script_run->losses = trace_losses(script_run->trace);
    trace_tell_failure(script_run->trace, trace_process(script_run->trace));
    return NULL;
}

void script_run_progress(struct script_run *script_run, uint64_t elapsed, const char *activity, uint64_t count,
                         const char *unit)
{
    if (!script_run->has_begun && !script_run->target.command)
        warn_user(&script_run->warner, "%s %s%s", activity, script_run->subject,
                  script_run->duration ? "" : " until Ctrl-C");
    script_run->has_begun = true;
    if (!process_has_ended(trace_process(script_run->trace), NULL))
        script_run->end_time = clock_now();
    char words[128];
    snprintf(words, sizeof words, count ? "%s: %" PRIu64 " s, %" PRIu64 " %s" : "%s: %" PRIu64 " s", activity,
             elapsed / SECOND, count, unit);
    script_run->show_status(words);
}

void script_run_free(struct script_run *script_run)
{
    trace_close(script_run->trace);
    profile_free(&script_run->profile);
    call_log_free(&script_run->log);
    arena_free(&script_run->arena);
}

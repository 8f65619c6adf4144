#include "tools/script_run.h"
#include "target/sets/members.h"

#include "base/clock.h"
#include "base/embedded.h"
#include "lang/source.h"
#include "target/process/process.h"
#include "target/space.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

extern const struct packed_file script_files[];

void script_run_add_script(struct text *out, const char *file, const char *const *values)
{
    SCOPED(text_free) struct text whole = {0};
    embedded_unpack(script_files, file, &whole);
    const char *rest = text_string(&whole);
    for (const char *mark; (mark = strstr(rest, "${")); rest = strchr(mark, '}') + 1) {
        text_append(out, rest, mark - rest);
        for (const char *const *name = values; *name; name += 2)
            if (string_starts_with(mark + 2, *name) && mark[2 + strlen(*name)] == '}')
                text_add(out, name[1]);
    }
    text_add(out, rest);
}

static void describe_process(struct process *process, struct text *out)
{
    VECTOR_EACH(module, space_modules(process_space(process))) {
        if ((*module)->is_program) {
            text_format(out, "%s (pid %d)", (*module)->name, process_id(process));
            return;
        }
    }
    text_format(out, "pid %d", process_id(process));
}

static const char *describe_targets(struct script_run *run)
{
    const struct targets *targets = &run->targets;
    SCOPED(text_free) struct text words = {0};
    if (targets->selector.is_all)
        return "all processes";
    if (selector_is_given(&targets->selector))
        text_format(&words, "processes%s", selector_describe(&targets->selector, &run->arena));
    for (char *const *word = targets->command; word && *word; word++)
        text_format(&words, "%s%s", words.length ? " " : "", words.length ? *word : basename(*word));
    if (targets->ids.count)
        describe_process(trace_process(run->trace), &words);
    size_t others = targets->ids.count - (targets->ids.count > 0);
    if (others)
        text_format(&words, " and %zu other%s", others, others == 1 ? "" : "s");
    if (targets->follows)
        text_add(&words, ", with descendants");
    return arena_string(&run->arena, text_string(&words));
}

struct error *script_run_open(struct script_run *run, const char *name, const char *script)
{
    struct trace_request *request = &run->request;
    *request = (struct trace_request){
        .options = options_default(), .program_name = name, .warner = run->warner, .duration = run->duration};
    VECTOR_PUSH(&run->arena, &request->scripts, (struct script){name, script, strlen(script), FIELD_OF_NAME});
    request->holds_at_exec = run->holds_at_exec;
    request->selector = run->targets.selector;
    if (run->targets.command)
        VECTOR_PUSH(&run->arena, &request->targets, (struct trace_target){run->targets.command});
    VECTOR_EACH(id, &run->targets.ids)
        VECTOR_PUSH(&run->arena, &request->targets, (struct trace_target){.process = *id});
    run->show_status("finding the probes");
    TRY(error_unlocate(trace_open(request, &run->trace)));
    request->options.is_bufsize_chosen = request->options.is_aggsize_chosen = false; /* the script is ours */
    VECTOR_EACH(each, &run->overrides)
        TRY(options_set(&request->options, &run->arena, each->name, each->value, false));
    run->subject = describe_targets(run);
    run->log.process = targets_are_many(&run->targets) ? 0 : process_id(trace_process(run->trace));
    return NULL;
}

void script_run_tell_of_workers(const struct script_run *run)
{
    const struct targets *targets = &run->targets;
    if (!targets_are_many(targets) && targets->ids.count && process_has_workers(targets->ids.items[0]))
        warn_user(&run->warner, "%s has children that run the same program; to see what they do, give -x follow",
                  run->subject);
}

struct error *script_run_execute(struct script_run *run, const struct trace_observer *observer)
{
    int status = 0;
    run->request.observer = observer;
    run->show_status("enabling the probes");
    TRY(trace_compile(run->trace, NULL));
    TRY(trace_run(run->trace, &status));
    run->losses = trace_losses(run->trace);
    if (trace_process(run->trace))
        trace_tell_failure(run->trace, trace_process(run->trace));
    return NULL;
}

void script_run_progress(struct script_run *run, uint64_t elapsed, const char *activity, uint64_t count,
                         const char *unit)
{
    if (!run->has_begun && !run->targets.command)
        warn_user(&run->warner, "%s %s%s", activity, run->subject, run->duration ? "" : " until Ctrl-C");
    run->has_begun = true;
    if (targets_are_many(&run->targets) || !process_has_ended(trace_process(run->trace), NULL))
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

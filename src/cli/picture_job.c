#include "cli/picture_job.h"

#include "base/file.h"
#include "base/path.h"
#include "cli/messages.h"
#include "cli/terminal.h"
#include "output/pictures/formats.h"

#include <fcntl.h>
#include <string.h>
#include <unistd.h>

static picture_format *choose_format(const struct invocation *invocation, bool is_flow)
{
    const char *path = invocation->output_path ?: "";
    if (invocation->wants_json)
        return is_flow ? render_flow_json : render_profile_json;
    if (string_ends_with(path, ".json"))
        return is_flow ? render_chrome_trace : render_profile_json;
    return stack_format_of(path) ?: is_flow ? render_flow_text : render_top_list;
}

struct picture_file {
    int descriptor;
    const char *name;
    struct error *error; /* the first */
};

static void write_part(void *context, struct text *text)
{
    struct picture_file *file = context;
    terminal_clear_status();
    if (!file->error)
        file->error = file_write(file->descriptor, file->name, text->bytes, text->length);
    text_truncate(text, 0);
}

static struct error *write_picture(const struct picture_job *job, struct script_run *script_run)
{
    const char *path = job->invocation->output_path;
    bool is_flow = job->calls && job->calls->most_calls;
    struct picture picture = job->picture;
    picture.title = arena_format(&script_run->arena, "%s %s", job->heading, script_run->subject);
    picture.profile = &script_run->profile;
    picture.log = is_flow ? &script_run->log : NULL;
    picture.losses = script_run->losses;
    picture.limits = script_run->limits;
    picture.has_colour = !path && terminal_wants_colour(STDOUT_FILENO);

    SCOPED(descriptor_close) int opened = -1;
    if (path)
        TRY(path_open_output(path, O_TRUNC, &opened));
    struct picture_file file = {path ? opened : STDOUT_FILENO, path ?: "standard output"};
    picture.write = write_part;
    picture.context = &file;

    SCOPED(text_free) struct text text = {0};
    terminal_show_status("drawing");
    choose_format(job->invocation, is_flow)(&picture, &text);
    write_part(&file, &text);
    return file.error;
}

static struct error *do_job(const struct picture_job *job)
{
    const struct invocation *invocation = job->invocation;
    SCOPED(script_run_free)
    struct script_run script_run = invocation_script_run(invocation);
    if (job->shows_script) {
        const char *script = job->calls ? calls_script(job->calls, &script_run.targets, &script_run.arena)
                                        : stacks_script(job->stacks, &script_run.targets, &script_run.arena);
        return subcommand_write(invocation->output_path, script, strlen(script));
    }
    script_run.profile.wants_sources = choose_format(invocation, false) == render_html;
    if (job->stacks && !job->stacks->probe)
        job->stacks->charges_program = choose_format(invocation, false) == render_top_list;
    TRY(job->calls ? calls_run(&script_run, job->calls) : stacks_run(&script_run, job->stacks));
    return write_picture(job, &script_run);
}

int picture_job_run(const struct picture_job *job)
{
    const char *name = job->calls && !job->calls->most_calls ? "profile --calls" : job->command;
    const char *why_not_all = job->calls ? "since it would probe every function of every process" : NULL;
    struct error *error = job->shows_script ? NULL : invocation_check_targets(job->invocation, name, why_not_all);
    return error ? subcommand_misuse(job->command, error) : messages_fail(do_job(job), false);
}

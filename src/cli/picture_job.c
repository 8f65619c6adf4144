#include "cli/picture_job.h"

#include "base/file.h"
#include "base/path.h"
#include "cli/input_files.h"
#include "cli/messages.h"
#include "cli/terminal.h"
#include "consume/calls/profile_lines.h"
#include "output/pictures/formats.h"
#include "tools/profile/allocations.h"
#include "tools/profile/allocations_script.h"
#include "tools/profile/file_series.h"
#include "tools/profile/saved_profile.h"

#include <fcntl.h>
#include <inttypes.h>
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

static struct error *write_output(const struct invocation *invocation, picture_format *format, struct picture picture)
{
    const char *path = invocation->output_path;
    SCOPED(descriptor_close) int opened = -1;
    if (path)
        TRY(path_open_output(path, O_TRUNC, &opened));
    struct picture_file file = {path ? opened : STDOUT_FILENO, path ?: "standard output"};
    picture.has_colour = !path && terminal_wants_colour(STDOUT_FILENO);
    picture.write = write_part;
    picture.context = &file;

    SCOPED(text_free) struct text text = {0};
    terminal_show_status("drawing");
    format(&picture, &text);
    write_part(&file, &text);
    return file.error;
}

static struct error *write_picture(const struct picture_job *job, struct script_run *script_run)
{
    bool is_flow = job->calls && job->calls->most_calls;
    picture_format *format = choose_format(job->invocation, is_flow);
    SCOPED(text_free) struct text title = {0};
    text_format(&title, "%s %s", job->heading, script_run->subject);
    struct picture picture = job->picture;
    picture.title = title.bytes;
    picture.profile = &script_run->profile;
    picture.log = is_flow ? &script_run->log : NULL;
    picture.losses = script_run->losses;
    picture.limits = script_run->limits;
    SCOPED(profile_free) struct profile lines = {0};
    if (job->by_lines && format != render_pprof) {
        profile_by_lines(&script_run->profile, &lines);
        picture.profile = &lines;
    }
    if (!job->stacks || !job->stacks->every)
        return write_output(job->invocation, format, picture);
    SCOPED(text_free) struct text text = {0};
    format(&picture, &text);
    return file_series_add(job->invocation->output_path, script_run->profile.start, &text, job->most_files);
}

struct series {
    const struct picture_job *job;
    uint64_t lost;
};

/* A disk that is full now may have room later, so the run goes on. */
static void add_to_series(void *context, struct script_run *script_run)
{
    struct series *series = context;
    series->lost += messages_fail(write_picture(series->job, script_run), false) != STATUS_SUCCESS;
}

static struct error *profile_allocations(const struct picture_job *job)
{
    SCOPED(script_run_free) struct script_run script_run = invocation_script_run(job->invocation);
    targets_follow_script(&script_run.targets);
    if (job->shows_script) {
        const char *script = allocations_script(&script_run.targets, &script_run.arena);
        return subcommand_write(job->invocation->output_path, script, strlen(script));
    }
    picture_format *format = choose_format(job->invocation, false);
    script_run.profile.wants_sources = format == render_html || format == render_pprof;
    TRY(allocations_run(&script_run, format == render_top_list));
    return write_picture(job, &script_run);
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
    picture_format *format = choose_format(invocation, false);
    script_run.profile.wants_sources = format == render_html || format == render_pprof;
    if (job->calls) {
        TRY(calls_run(&script_run, job->calls));
        return write_picture(job, &script_run);
    }
    struct series series = {job};
    struct stack_run plan = *job->stacks;
    plan.charges_program = !plan.probe && format == render_top_list;
    plan.deliver = add_to_series;
    plan.context = &series;
    script_run.profile.wants_addresses = job->by_lines || format == render_pprof;
    if (plan.every)
        TRY(file_series_check(invocation->output_path));
    TRY(stacks_run(&script_run, &plan));
    TRY(write_picture(job, &script_run));
    return series.lost ? error_new("%" PRIu64 " of the profiles could not be saved", series.lost) : NULL;
}

int picture_job_run(const struct picture_job *job)
{
    const char *name = job->calls && !job->calls->most_calls ? "profile --calls" : job->command;
    const char *why_not_all = job->calls ? "since it would probe every function of every process" : NULL;
    if (job->weighs_allocations)
        why_not_all = "since it would probe the allocator of every process";
    struct error *error = job->shows_script ? NULL : invocation_check_targets(job->invocation, name, why_not_all);
    return error ? subcommand_misuse(job->command, error)
                 : messages_fail((job->weighs_allocations ? profile_allocations : do_job)(job), false);
}

static struct error *compare(const struct picture_job *job, picture_format *format, const char *before_path,
                             const char *after_path)
{
    SCOPED(saved_profile_free) struct saved_profile before = {0};
    SCOPED(saved_profile_free) struct saved_profile after = {0};
    const char *paths[] = {before_path, after_path};
    TRY(input_files_check_output(&(struct strings){paths, COUNT_OF(paths)}, job->invocation->output_path,
                                 OUTPUT_REPLACES));
    TRY(saved_profile_read(before_path, &before));
    TRY(saved_profile_read(after_path, &after));
    TRY(saved_profiles_pair(&before, &after));
    struct picture picture = job->picture;
    picture.title = arena_format(&after.profile.arena, "Change in shares from %s to %s", before_path, after_path);
    picture.profile = &after.profile;
    picture.baseline = &before.profile;
    picture.losses = before.losses + after.losses;
    return write_output(job->invocation, format, picture);
}

int picture_job_compare(const struct picture_job *job, const char *before_path, const char *after_path)
{
    picture_format *format = choose_format(job->invocation, false);
    format = format == render_top_list       ? render_change_list
             : format == render_profile_json ? render_change_json
             : format == render_html         ? render_html
                                             : NULL;
    return format ? messages_fail(compare(job, format, before_path, after_path), false)
                  : subcommand_misuse(job->command, error_new("--diff writes text, .html or .json"));
}

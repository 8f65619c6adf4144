#include "tools/profile/stacks.h"

#include "base/clock.h"
#include "consume/calls/stack_keys.h"
#include "engine/kernel/sampler.h"
#include "image/elf/debuginfod.h"
#include "target/process/process.h"
#include "target/process/procfs.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

/* A stack is a thread's name, its user frames and its kernel frames. Of many processes, an id and a name come first. */
enum { STACK_VALUES = 3, PROCESS_VALUES = 2 };

struct wait {
    struct path *path; /* NULL while the thread runs */
    struct path *root; /* of the profile, or of its process */
    uint64_t start;
    pid_t thread;
};

struct collector {
    struct script_run *run;
    const struct stack_run *plan;
    struct table waits;      /* by thread */
    struct arena arena;      /* of those */
    uint64_t count;          /* of waits */
    uint64_t opened, latest; /* when the profile began, and when the run was last seen to go on */
    uint64_t earlier_losses;
};

#define PROCESS_NAME "stringof(curthread->group_leader->comm)"

struct stack_run stacks_timed_run(uint64_t rate, struct arena *arena)
{
    return (struct stack_run){arena_format(arena, "profile-%" PRIu64, rate), "samples", .period = SECOND / rate};
}

const char *stacks_script(const struct stack_run *plan, const struct targets *targets, struct arena *arena)
{
    SCOPED(text_free) struct text script = {0};
    bool has_many = targets_are_many(targets);
    /* The tracer's time on the CPU is part of the machine's, but recording its waits would cause more of them. */
    const char *is_chosen = targets->selector.is_all && plan->probe ? "1" : "istarget";
    /* clang-format off */
    const char *const values[] = {
        "PROBE", plan->probe,
        "IS_PROFILED", has_many ? is_chosen : "is_profiled",
        "PROCESS", has_many ? "pid, " PROCESS_NAME ", " : "",
        "TRACE_PROCESS", has_many ? "trace(pid);\n    trace(" PROCESS_NAME ");\n    " : "",
        NULL,
    };
    /* clang-format on */
    if (!has_many)
        script_run_add_script(&script, "profile-family.d", values);
    script_run_add_script(&script, plan->probe ? "profile-sampled.d" : "profile-off-cpu.d", values);
    struct targets with_descendants = *targets;
    with_descendants.follows |= targets->ids.count > 1;
    return targets_adapt_script(&with_descendants, text_string(&script), arena);
}

/* Throttled samples would be missing from some moments and not others. The margin is for timers that fire late, and an
 * odd rate does not keep step with the kernel's tick. */
uint64_t stacks_allowed_rate(uint64_t rate, const struct warner *warner)
{
    uint64_t highest = (sampler_highest_rate() * 9 / 10) | 1;
    if (rate > highest)
        warn_user(warner, "sampling at %" PRIu64 " Hz, since kernel.perf_event_max_sample_rate does not allow %" PRIu64,
                  highest, rate);
    return smaller(rate, highest);
}

/* A thread that has its process's name needs no frame to say so. */
static struct path *walk(const struct trace *trace, struct profile *profile, const struct value *values,
                         struct path **root)
{
    struct namer namer = trace_namer(trace);
    size_t count = STACK_VALUES;
    *root = &profile->root;
    if (profile->has_processes) {
        char name[COMMAND_NAME_SIZE];
        (void)snprintf(name, sizeof name, "%.*s", (int)values[1].length, values[1].bytes);
        *root = profile_process(profile, (pid_t)values[0].integer, name);
        values += PROCESS_VALUES;
        count -= values->length == strlen(name) && memcmp(values->bytes, name, values->length) == 0;
    }
    return stack_keys_walk(profile, *root, &namer, values + STACK_VALUES - count, count);
}

static void end_wait(struct wait *wait, uint64_t timestamp)
{
    if (wait->path)
        wait->path->self += larger(timestamp, wait->start) - wait->start;
    wait->path = NULL;
}

static struct error *on_switch(void *context, const struct firing *firing)
{
    struct collector *collector = context;
    struct script_run *run = collector->run;
    void **slot = table_slot(&collector->waits, &collector->arena, &firing->thread, sizeof firing->thread);
    *slot = *slot ?: ARENA_NEW(&collector->arena, struct wait);
    struct wait *wait = *slot;
    if (firing->action_count < STACK_VALUES) {
        end_wait(wait, firing->timestamp);
        return NULL;
    }
    struct value values[PROCESS_VALUES + STACK_VALUES] = {0};
    for (size_t index = 0; index < smaller(firing->action_count, COUNT_OF(values)); index++)
        values[index] = firing->actions[index].values[0];
    wait->path = walk(run->trace, &run->profile, values, &wait->root);
    wait->start = firing->timestamp;
    wait->thread = firing->thread;
    /* Every wait ends in the scheduler's frames, and the probe's. What called them says what the wait is for. */
    for (struct path *path = wait->path; path->routine && path->routine->kind == ROUTINE_KERNEL; path = path->parent)
        if (strstr(path->routine->name, "schedule"))
            wait->path = path->parent;
    collector->count++;
    return NULL;
}

/* A wait may have ended in the gap, so what is left of it is not charged to its stack. */
static void on_gap(void *context, const struct record_gap *gap)
{
    struct collector *collector = context;
    struct profile *profile = &collector->run->profile;
    void *each = NULL;
    for (size_t position = 0; table_next(&collector->waits, &position, &each);) {
        struct wait *wait = each;
        if (!wait->path || !gap_may_affect(gap, wait->thread))
            continue;
        end_wait(wait, gap->first);
        wait->path = profile_lost_records(profile, wait->root);
        wait->start = larger(wait->start, gap->first);
    }
}

/* Every wait passes through these, so they do not tell one from another. */
static bool is_runtime(const struct routine *routine)
{
    static const char *const modules[] = {"libc.", "libc-", "libpthread", "ld-", "libstdc++", "libc++", "[vdso"};
    static const char *const names[] = {"runtime.", "syscall.", "internal/", "std::", "core::", "__gthread"};
    bool is_found = false;
    for (size_t index = 0; index < COUNT_OF(modules); index++)
        is_found |= string_starts_with(routine->module, modules[index]);
    for (size_t index = 0; index < COUNT_OF(names); index++)
        is_found |= string_starts_with(routine->name, names[index]);
    return is_found;
}

/* The innermost function of the program's own, which under an interpreter is a script's; failing that of the process;
 * failing that the stack's end. */
static struct path *own_frame(struct path *end)
{
    for (struct path *path = end; path->routine; path = path->parent)
        if (path->routine->is_in_script)
            return path;
    struct path *innermost = NULL;
    for (struct path *path = end; path->routine; path = path->parent) {
        if (path->routine->kind != ROUTINE_USER)
            continue;
        if (!is_runtime(path->routine) && path->routine->module[0])
            return path;
        innermost = innermost ?: path;
    }
    return innermost ?: end;
}

static void charge_program(struct profile *profile)
{
    VECTOR_EACH(path, &profile->paths) {
        uint64_t weight = (*path)->self;
        (*path)->self = 0;
        if (weight)
            own_frame(*path)->self += weight;
    }
}

static void tell_earlier_waits(struct script_run *run)
{
    if (run->profile.has_processes) {
        warn_user(&run->warner, "waits that began before the run are not counted");
        return;
    }
    int directory = process_directory(trace_process(run->trace));
    struct ids threads = {0};
    size_t count = 0;
    error_free(procfs_list(directory, "task", &run->arena, &threads));
    VECTOR_EACH(thread, &threads) {
        SCOPED(text_free) struct text status = {0};
        error_free(procfs_read_thread(directory, *thread, "status", &status));
        count += strstr(text_string(&status), "\nState:\tS") || strstr(text_string(&status), "\nState:\tD");
    }
    if (count)
        warn_user(&run->warner, "%zu of %zu threads began to wait before the run, and those waits are not counted",
                  count, threads.count);
}

/* Timed samples make no records, and at a low rate a small table holds many seconds of them. */
static void fit_buffers(struct options *options, uint64_t period)
{
    enum { SMALLEST = 256 << 10, FOR_EACH_HERTZ = 16 << 10 };
    if (!options->is_bufsize_chosen)
        options->bufsize = SMALLEST;
    if (!options->is_aggsize_chosen)
        options->aggsize = smaller(options->aggsize, larger(SECOND / period * FOR_EACH_HERTZ, SMALLEST));
}

struct error *stacks_open(struct script_run *run, const struct stack_run *plan)
{
    TRY(script_run_open(run, "profile.d", stacks_script(plan, &run->targets, &run->arena)));
    run->profile.has_processes = targets_are_many(&run->targets);
    run->request.options.lines = run->profile.wants_addresses; /* for the files that are closed during the run */
    if (plan->period)
        fit_buffers(&run->request.options, plan->period);
    return NULL;
}

void stacks_add_samples(const struct trace *trace, struct profile *profile)
{
    SCOPED(arena_free) struct arena arena = {0};
    struct aggregate_table table = trace_aggregation(trace, "@stacks", &arena);
    for (size_t index = 0; index < table.row_count; index++)
        walk(trace, profile, table.rows[index].keys, &(struct path *){NULL})->self +=
            table.rows[index].cells->tally->count;
    if (!table.overflow)
        return;
    struct path *root = profile->has_processes ? profile_process(profile, 0, OVERFLOW_LABEL) : &profile->root;
    profile_step(profile, root, routines_intern(&profile->routines, ROUTINE_LABEL, "", OVERFLOW_LABEL))->self +=
        table.overflow->cells->tally->count;
}

void stacks_forget_samples(struct trace *trace)
{
    trace_empty_aggregation(trace, "@stacks");
}

void stacks_finish(const struct trace *trace, const struct stack_run *plan, struct profile *profile)
{
    if (plan->charges_program)
        charge_program(profile);
    struct namer namer = trace_namer(trace);
    stack_keys_find_sources(profile, &namer);
    profile->unit = plan->unit;
    profile->period = plan->period;
    profile->has_threads = true;
    profile_finish(profile);
}

/* Waits that go on are charged up to `end`. */
static void close_profile(struct collector *collector, uint64_t end)
{
    struct script_run *run = collector->run;
    void *each = NULL;
    for (size_t position = 0; table_next(&collector->waits, &position, &each);) {
        struct wait *wait = each;
        if (wait->path)
            wait->path->self += larger(end, wait->start) - wait->start;
        wait->start = larger(end, wait->start);
    }
    run->profile.duration = larger(end, collector->opened) - collector->opened;
    run->profile.start = clock_read(CLOCK_REALTIME) - (clock_now() - collector->opened);
    run->losses = trace_losses(run->trace) - collector->earlier_losses;
    collector->earlier_losses += run->losses;
    collector->opened = end;
    stacks_add_samples(run->trace, &run->profile);
    stacks_finish(run->trace, collector->plan, &run->profile);
}

/* Forgets the threads that do not wait, and gives the others their paths in another profile. */
static void move_waits(struct collector *collector, struct profile *to)
{
    struct arena old_arena = collector->arena;
    const struct table old = collector->waits;
    collector->arena = (struct arena){0};
    collector->waits = (struct table){0};
    void *each = NULL;
    for (size_t position = 0; table_next(&old, &position, &each);) {
        struct wait wait = *(struct wait *)each;
        if (!wait.path)
            continue;
        wait.path = profile_copy_path(to, wait.path);
        wait.root = profile_copy_path(to, wait.root);
        *table_slot(&collector->waits, &collector->arena, &wait.thread, sizeof wait.thread) =
            arena_copy(&collector->arena, &wait, sizeof wait);
    }
    arena_free(&old_arena);
}

static struct error *on_checkpoint(void *context)
{
    struct collector *collector = context;
    struct script_run *run = collector->run;
    struct profile *profile = &run->profile;
    if (!collector->opened)
        return NULL;
    close_profile(collector, clock_now());
    collector->plan->deliver(collector->plan->context, run);
    stacks_forget_samples(run->trace);

    /* A profile cannot be moved, since its paths lead to its root. */
    const struct profile empty = {.has_processes = profile->has_processes,
                                  .wants_sources = profile->wants_sources,
                                  .wants_addresses = profile->wants_addresses};
    SCOPED(profile_free) struct profile waiting = {0};
    move_waits(collector, &waiting);
    profile_free(profile);
    *profile = empty;
    move_waits(collector, profile);
    return NULL;
}

static bool on_progress(void *context, uint64_t elapsed)
{
    struct collector *collector = context;
    collector->latest = clock_now();
    if (!collector->opened && collector->plan->every)
        debuginfod_go_to_background();
    collector->opened = collector->opened ?: collector->latest - elapsed;
    script_run_progress(collector->run, elapsed, "profiling", collector->count, "waits");
    return true;
}

struct error *stacks_run(struct script_run *run, const struct stack_run *plan)
{
    struct collector collector = {run, plan};
    TRY(stacks_open(run, plan));
    if (!plan->probe && !run->targets.command)
        tell_earlier_waits(run);
    struct error *error = script_run_execute(
        run, &(struct trace_observer){plan->probe ? NULL : on_switch, on_progress, &collector,
                                      plan->every ? on_checkpoint : NULL, plan->every, on_gap,
                                      .idle_pause = plan->period ? smaller(plan->every / 100, STACKS_IDLE_PAUSE) : 0});
    if (!error)
        close_profile(&collector, plan->probe ? collector.latest : run->end_time);
    arena_free(&collector.arena);
    if (!error)
        trace_tell_imprecision(run->trace);
    if (!error && !run->profile.root.total && !plan->every)
        warn_user(&run->warner, plan->probe ? "no samples were taken: the target was idle, or ended too soon"
                                            : "no thread left its CPU: a wait that began earlier is not seen");
    return error;
}

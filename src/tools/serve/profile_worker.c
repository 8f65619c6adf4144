#include "tools/serve/profile_worker.h"

#include "base/clock.h"
#include "image/elf/debuginfod.h"
#include "output/pictures/picture.h"
#include "tools/profile/stacks.h"

#include <inttypes.h>

#define PATIENCE_WITH_SERVER (2 * MILLISECOND)

struct window {
    struct profile profile;
    uint64_t opened; /* or 0 if it is closed */
    uint64_t earlier_losses;
};

struct profile_worker {
    struct script_run run;
    struct stack_run plan;
    struct channel *channel;
    const char *title;
    bool is_live;
    struct window windows[MOST_PROFILES];
};

static void take_samples(struct profile_worker *worker)
{
    for (struct window *window = worker->windows; window < worker->windows + MOST_PROFILES; window++)
        if (window->opened)
            stacks_add_samples(worker->run.trace, &window->profile);
    stacks_forget_samples(worker->run.trace);
}

static void open_window(struct profile_worker *worker, uint8_t number, uint64_t now)
{
    struct window *window = &worker->windows[number];
    window->profile = (struct profile){.has_processes = worker->run.profile.has_processes,
                                       .wants_addresses = true,
                                       .start = clock_read(CLOCK_REALTIME) - (clock_now() - now)};
    window->opened = now;
    window->earlier_losses = trace_losses(worker->run.trace);
}

static void close_window(struct profile_worker *worker, uint8_t number, uint64_t now)
{
    struct window *window = &worker->windows[number];
    if (!window->opened)
        return;
    window->profile.duration = now - window->opened;
    stacks_finish(worker->run.trace, &worker->plan, &window->profile);
    SCOPED(text_free) struct text bytes = {0};
    render_pprof(&(struct picture){worker->title, &window->profile,
                                   .losses = trace_losses(worker->run.trace) - window->earlier_losses},
                 &bytes);
    channel_send(worker->channel, MESSAGE_PROFILE, &number, 1, bytes.bytes, bytes.length);
    profile_free(&window->profile);
    window->opened = 0;
}

static struct error *on_checkpoint(void *context)
{
    struct profile_worker *worker = context;
    uint64_t now = clock_now();
    take_samples(worker);
    for (uint8_t order = 0; channel_take_order(worker->channel, false, &order);)
        (order & ORDER_END ? close_window : open_window)(worker, order % MOST_PROFILES, now);
    return NULL;
}

static bool on_progress(void *context, __attribute__((unused)) uint64_t elapsed)
{
    struct profile_worker *worker = context;
    if (!worker->is_live) {
        debuginfod_go_to_background();
        channel_send(worker->channel, MESSAGE_LIVE, NULL, 0, NULL, 0);
    }
    worker->is_live = true;
    channel_flush(worker->channel, PATIENCE_WITH_SERVER);
    return true;
}

static void show_no_status(__attribute__((unused)) const char *words)
{
}

static struct error *sample(struct profile_worker *worker, uint64_t rate)
{
    struct script_run *run = &worker->run;
    rate = stacks_allowed_rate(rate, &run->warner);
    worker->plan = stacks_timed_run(rate, &run->arena);
    run->profile.wants_addresses = true;
    TRY(stacks_open(run, &worker->plan));
    worker->title = arena_format(&run->arena, "CPU profile at %" PRIu64 " Hz of %s", rate, run->subject);
    TRY(script_run_execute(
        run, &(struct trace_observer){NULL, on_progress, worker, on_checkpoint, .idle_pause = STACKS_IDLE_PAUSE}));
    take_samples(worker);
    uint64_t now = clock_now();
    for (size_t number = 0; number < MOST_PROFILES; number++)
        close_window(worker, number, now);
    return NULL;
}

struct error *profile_worker_run(const struct targets *targets, uint64_t rate, struct warner warner,
                                 struct channel *channel)
{
    struct profile_worker worker = {{.targets = *targets, .warner = warner, .show_status = show_no_status},
                                    .channel = channel};
    struct error *error = sample(&worker, rate);
    if (error)
        channel_send(channel, MESSAGE_FAILURE, error->message, strlen(error->message) + 1, NULL, 0);
    script_run_free(&worker.run);
    return error;
}

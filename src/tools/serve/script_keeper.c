#include "tools/serve/script_keeper.h"

#include "base/clock.h"
#include "tools/serve/script_worker.h"

#include <ctype.h>
#include <inttypes.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/wait.h>

#define OVERFLOW_REMINDER (600 * SECOND)

struct error *script_version_load(const struct serve_plan *plan, struct script_version **out)
{
    struct script_version *version = memory_allocate(1, sizeof *version);
    struct error *error = plan->load(plan->context, &version->arena, &version->request);
    if (error)
        script_version_free(version);
    else
        *out = version;
    return error;
}

void script_version_free(struct script_version *version)
{
    if (version)
        arena_free(&version->arena);
    free(version);
}

/* A kind is a drop's tag in lower case, without its prefix. */
static void count_drops(struct script_keeper *keeper, const char *tag, uint64_t count)
{
    tag += string_starts_with(tag, "DTRACEDROP_") ? strlen("DTRACEDROP_") : 0;
    VECTOR_EACH(drop, &keeper->drops) {
        if (strcasecmp(drop->kind, tag) == 0) {
            drop->count += count;
            return;
        }
    }
    char *kind = arena_string(&keeper->arena, tag);
    for (char *letter = kind; *letter; letter++)
        *letter = (char)tolower((unsigned char)*letter);
    VECTOR_PUSH(&keeper->arena, &keeper->drops, (struct drop_count){kind, count});
}

static void take_metric(struct script_keeper *keeper, struct cursor body)
{
    struct metric_description description = {0};
    memcpy(&description.shape, cursor_take(&body, sizeof description.shape), sizeof description.shape);
    description.stem = cursor_string(&body);
    description.aggregation = cursor_string(&body);
    description.label_list = cursor_string(&body);
    metric_store_describe(&keeper->store, &description);
}

static void take_update(struct script_keeper *keeper, struct cursor body)
{
    struct metric_update update;
    memcpy(&update, cursor_take(&body, sizeof update), sizeof update);
    struct metric *metric = keeper->store.metrics.items[update.metric];
    uint64_t now = clock_now();
    if (metric_update(metric, &update, (const char *)body.next, body.left, now))
        return;
    count_drops(keeper, "key", update.words[0]);
    if (metric->told_of_overflow && now - metric->told_of_overflow < OVERFLOW_REMINDER)
        return;
    metric->told_of_overflow = now;
    warn_user(&keeper->plan->warner,
              "%s has room for %" PRIu64 " keys, and the values of others go to its series overflow=\"true\": "
              "raise aggkeys, or lower --expire",
              metric->description.aggregation, metric->room);
}

static void go_live(struct script_keeper *keeper, uint64_t most_keys)
{
    metric_store_begin(&keeper->store, most_keys);
    keeper->is_live = true;
    uint64_t gap = keeper->off_since ? clock_now() - keeper->off_since : 0;
    keeper->untraced += gap;
    keeper->off_since = 0;
    if (keeper->proven)
        warn_user(&keeper->plan->warner, "%s; the probes were off for %" PRIu64 " ms",
                  keeper->on_trial ? "reloaded" : "the old scripts run again", gap / MILLISECOND);
    if (keeper->on_trial) {
        keeper->reloads += keeper->proven != NULL;
        script_version_free(keeper->proven);
        keeper->proven = keeper->on_trial;
        keeper->on_trial = NULL;
    }
}

static void on_current(void *context, enum message_kind kind, struct cursor body)
{
    struct script_keeper *keeper = context;
    if (kind == MESSAGE_UPDATE) {
        take_update(keeper, body);
    } else if (kind == MESSAGE_METRIC) {
        take_metric(keeper, body);
    } else if (kind == MESSAGE_LIVE) {
        go_live(keeper, cursor_integer(&body, sizeof(uint64_t)));
    } else if (kind == MESSAGE_CLEAR) {
        metric_clear(keeper->store.metrics.items[cursor_integer(&body, sizeof(uint64_t))]);
    } else if (kind == MESSAGE_LOSS) {
        uint64_t count = cursor_integer(&body, sizeof count);
        const char *tag = cursor_string(&body);
        if (tag[0])
            count_drops(keeper, tag, count);
        else
            keeper->faults += count;
    } else if (kind == MESSAGE_CAUGHT_UP) {
        keeper->caught_up = clock_now();
    }
}

/* Its one message says that it has compiled. */
static void on_candidate(void *context, __attribute__((unused)) enum message_kind kind,
                         __attribute__((unused)) struct cursor body)
{
    struct script_keeper *keeper = context;
    keeper->is_replacing = true;
    keeper->off_since = keeper->off_since ?: keeper->current.id ? clock_now() : 0;
    worker_signal(&keeper->current, SIGTERM);
}

static int run_worker(void *context, struct channel *channel)
{
    struct script_keeper *keeper = context;
    int status = 0;
    struct error *error = script_worker_run(&(keeper->on_trial ?: keeper->proven)->request, channel, &status);
    return error ? keeper->plan->fail(error) : status;
}

static void end(struct script_keeper *keeper, int status)
{
    keeper->status = keeper->status ?: status;
    script_keeper_stop(keeper);
}

static void give_up_reload(struct script_keeper *keeper)
{
    script_version_free(keeper->on_trial);
    keeper->on_trial = NULL;
    keeper->failed_reloads++;
    warn_user(&keeper->plan->warner, "the reload failed, and the old scripts stay");
}

/* For the version that was last tried, whose worker has said why. */
static void recover(struct script_keeper *keeper, int status)
{
    if (keeper->on_trial && keeper->proven && !keeper->is_ending)
        give_up_reload(keeper);
    else
        end(keeper, status);
}

static void start_candidate(struct script_keeper *keeper)
{
    struct error *error = served_targets_prune(keeper->targets, &(keeper->on_trial ?: keeper->proven)->request);
    if (!error)
        error = worker_start(&keeper->candidate, run_worker, keeper);
    if (error)
        recover(keeper, keeper->plan->fail(error));
}

void script_keeper_start(struct script_keeper *keeper, struct script_version *version)
{
    /* A counter is there from the start, so that its first rise is seen. */
    static const char *const kinds[] = {"principal", "aggregation", "key",    "dynamic", "spec",      "specunavail",
                                        "specbusy",  "throttle",    "firing", "damage",  BACKLOG_DROP};
    for (size_t index = 0; index < COUNT_OF(kinds); index++)
        count_drops(keeper, kinds[index], 0);
    keeper->on_trial = version;
    start_candidate(keeper);
}

void script_keeper_reload(struct script_keeper *keeper)
{
    keeper->owes_reload = !keeper->is_live || keeper->candidate.id || keeper->is_replacing;
    if (keeper->owes_reload || keeper->is_ending)
        return;
    struct error *error = script_version_load(keeper->plan, &keeper->on_trial);
    if (error) {
        keeper->plan->fail(error);
        give_up_reload(keeper);
    } else {
        start_candidate(keeper);
    }
}

void script_keeper_stop(struct script_keeper *keeper)
{
    keeper->is_ending = true;
    worker_signal(&keeper->current, SIGTERM);
    worker_signal(&keeper->candidate, SIGKILL);
    keeper->has_ended = !keeper->current.id && !keeper->candidate.id;
}

/* Ctrl-C, or the server's own signal, ends a worker that has not begun to trace. */
static int exit_status_of(const struct script_keeper *keeper, int status)
{
    if (WIFEXITED(status))
        return WEXITSTATUS(status);
    if (WTERMSIG(status) == SIGINT || WTERMSIG(status) == SIGTERM)
        return 0;
    return keeper->plan->fail(
        error_new("the process that traces was ended by SIG%s", sigabbrev_np(WTERMSIG(status)) ?: "RT"));
}

static void take_turns(struct script_keeper *keeper)
{
    if (keeper->is_ending || keeper->current.id)
        return;
    if (!keeper->candidate.id) {
        keeper->is_replacing = false;
        start_candidate(keeper);
    } else if (keeper->is_replacing) {
        keeper->is_replacing = false;
        keeper->current = keeper->candidate;
        keeper->candidate = (struct worker){0};
        worker_order(&keeper->current, 0);
    }
}

void script_keeper_serve(struct script_keeper *keeper)
{
    int status = 0;
    if (worker_serve(&keeper->candidate, on_candidate, keeper, &status) && !keeper->is_ending)
        recover(keeper, exit_status_of(keeper, status));
    if (worker_serve(&keeper->current, on_current, keeper, &status)) {
        status = exit_status_of(keeper, status);
        if (!keeper->is_live && status)
            recover(keeper, status);
        else if (!keeper->is_replacing)
            end(keeper, status);
        keeper->is_live = false;
    }
    take_turns(keeper);
    keeper->has_ended = keeper->is_ending && !keeper->current.id && !keeper->candidate.id;
    if (keeper->owes_reload)
        script_keeper_reload(keeper);
}

void script_keeper_free(struct script_keeper *keeper)
{
    worker_free(&keeper->current);
    worker_free(&keeper->candidate);
    script_version_free(keeper->proven);
    script_version_free(keeper->on_trial);
    metric_store_free(&keeper->store);
    arena_free(&keeper->arena);
}

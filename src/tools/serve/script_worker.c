#include "tools/serve/script_worker.h"

#include "base/clock.h"
#include "image/elf/debuginfod.h"
#include "lang/tree.h"
#include "tools/serve/metric.h"
#include "trace/libraries.h"
#include "trace/trace.h"

/* The buffers are not read meanwhile. */
#define PATIENCE_WITH_SERVER (2 * MILLISECOND)
enum { LONGEST_BACKLOG = 64 << 20 };

struct script_worker {
    struct trace_request *request;
    struct trace *trace;
    struct channel *channel;
    struct metric_description *metrics;
    bool *is_printed; /* for each aggregation */
    bool is_live;
    uint64_t backlog_drops; /* not yet sent */
    struct printer printer;
    struct text labels;
    struct arena arena;
};

/* Not before the probes are on: if they cannot be, the server keeps the metrics that it has. */
static void announce(struct script_worker *worker)
{
    if (worker->is_live)
        return;
    worker->is_live = true;
    worker->printer = (struct printer){.options = &worker->request->options, .namer = trace_namer(worker->trace)};
    debuginfod_go_to_background();
    for (size_t index = 0; index < trace_program(worker->trace)->aggregations.count; index++) {
        const struct metric_description *metric = &worker->metrics[index];
        SCOPED(text_free) struct text strings = {0};
        text_format(&strings, "%s%c%s%c%s", metric->stem, '\0', metric->aggregation, '\0', metric->label_list);
        channel_send(worker->channel, MESSAGE_METRIC, &metric->shape, sizeof metric->shape, strings.bytes,
                     strings.length + 1);
    }
    const uint64_t *most_keys = &worker->request->options.aggkeys;
    channel_send(worker->channel, MESSAGE_LIVE, most_keys, sizeof *most_keys, NULL, 0);
}

static bool has_backlog(const struct script_worker *worker)
{
    return worker->channel->unsent.length - worker->channel->sent > LONGEST_BACKLOG;
}

static void on_loss(void *context, const char *tag, uint64_t count)
{
    struct script_worker *worker = context;
    announce(worker);
    tag = tag ?: "";
    if (has_backlog(worker))
        worker->backlog_drops += count;
    else
        channel_send(worker->channel, MESSAGE_LOSS, &count, sizeof count, tag, strlen(tag) + 1);
}

static bool on_aggregate(void *context, const struct aggregate_delta *delta)
{
    struct script_worker *worker = context;
    const struct aggregation *aggregation = delta->aggregation;
    struct metric_update update = {aggregation->index, delta->bucket};
    memcpy(update.words, delta->words, sizeof update.words);
    announce(worker);
    text_truncate(&worker->labels, 0);
    if (has_backlog(worker))
        worker->backlog_drops += delta->words[0];
    else if ((aggregation_is_histogram(aggregation) && delta->bucket >= histogram_bucket_count(aggregation)) ||
             !metric_add_labels(&worker->metrics[aggregation->index], delta, &worker->printer, &worker->labels))
        on_loss(worker, "damage", 1);
    else if (delta->words[0])
        channel_send(worker->channel, MESSAGE_UPDATE, &update, sizeof update, worker->labels.bytes,
                     worker->labels.length);
    return worker->is_printed[aggregation->index];
}

/* A counter that a script emptied between two scrapes would lose what it had. But min(), max(), avg() and stddev() have
 * no other way to be about a stretch of time. */
static struct error *on_firing(void *context, const struct firing *firing)
{
    struct script_worker *worker = context;
    for (const struct performed_action *each = firing->actions; each < firing->actions + firing->action_count; each++) {
        const struct action *action = each->action;
        if (action->kind != ACTION_CLEAR &&
            (action->kind != ACTION_TRUNC || (action->fields.count && each->values->integer)))
            continue;
        const struct aggregation *aggregation = action->aggregations.items[0];
        announce(worker);
        if (aggregation->function > AGGREGATE_SUM && !aggregation_is_histogram(aggregation) && !has_backlog(worker))
            channel_send(worker->channel, MESSAGE_CLEAR, &(uint64_t){aggregation->index}, sizeof(uint64_t), NULL, 0);
    }
    return NULL;
}

static void send_backlog_drops(struct script_worker *worker)
{
    if (worker->backlog_drops)
        channel_send(worker->channel, MESSAGE_LOSS, &worker->backlog_drops, sizeof(uint64_t), BACKLOG_DROP,
                     sizeof BACKLOG_DROP);
    worker->backlog_drops = 0;
}

static bool on_progress(void *context, __attribute__((unused)) uint64_t elapsed)
{
    struct script_worker *worker = context;
    announce(worker);
    if (!has_backlog(worker))
        send_backlog_drops(worker);
    channel_flush(worker->channel, PATIENCE_WITH_SERVER);
    return true;
}

static struct error *on_checkpoint(void *context)
{
    struct script_worker *worker = context;
    announce(worker);
    send_backlog_drops(worker);
    channel_send(worker->channel, MESSAGE_CAUGHT_UP, NULL, 0, NULL, 0);
    channel_flush(worker->channel, PATIENCE_WITH_SERVER);
    return NULL;
}

static struct error *compile(struct script_worker *worker)
{
    struct trace_request *request = worker->request;
    TRY(trace_open(request, &worker->trace));
    libraries_warn_of_missing(&request->options, &request->warner);
    const struct program *program = trace_program(worker->trace);
    if (!program->aggregations.count)
        return error_new(
            "the script has no aggregation, so there is nothing to serve; add one, such as @calls = count()");
    if (request->options.bufpolicy == BUFFER_FILL)
        return error_new("bufpolicy=fill would end the run once a buffer is full; use switch or ring");
    TRY(metrics_describe(&program->aggregations, &worker->arena, &worker->metrics));
    worker->is_printed = ARENA_ARRAY(&worker->arena, bool, program->aggregations.count);
    VECTOR_EACH(action, &program->actions)
        VECTOR_EACH(aggregation, &(*action)->aggregations)
            worker->is_printed[(*aggregation)->index] |= (*action)->kind == ACTION_PRINTA;
    return trace_compile(worker->trace, NULL);
}

struct error *script_worker_run(struct trace_request *request, struct channel *channel, int *status)
{
    struct script_worker worker = {request, .channel = channel};
    const struct trace_observer observer = {on_firing,      on_progress,          &worker,
                                            on_checkpoint,  .keeps_report = true, .aggregate = on_aggregate,
                                            .loss = on_loss};
    request->observer = &observer;
    struct error *error = compile(&worker);
    if (!error) {
        channel_send(channel, MESSAGE_COMPILED, NULL, 0, NULL, 0);
        channel_flush(channel, UINT64_MAX);
        if (channel_take_order(channel, true, &(uint8_t){0}))
            error = trace_run(worker.trace, status);
        send_backlog_drops(&worker);
    }
    trace_close(worker.trace);
    request->observer = NULL;
    text_free(&worker.printer.text);
    text_free(&worker.labels);
    arena_free(&worker.arena);
    return error;
}

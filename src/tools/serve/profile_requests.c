#include "tools/serve/profile_requests.h"

#include "base/clock.h"
#include "base/quantity.h"

#include <signal.h>

#define IDLE_LIFE (60 * SECOND)
#define PATIENCE_WITH_WORKER (60 * SECOND)
enum { DEFAULT_SECONDS = 30, MOST_SECONDS = 300 };

static void refuse_all(struct profile_requests *requests, const char *reason)
{
    for (struct profile_request *place = requests->places; place < requests->places + MOST_PROFILES; place++) {
        if (place->request)
            http_say(place->request, HTTP_FAILED, "%s", reason);
        place->request = NULL;
    }
}

void profile_requests_take(struct profile_requests *requests, struct http_request *request)
{
    const char *given = http_request_argument(request, "seconds");
    uint64_t seconds = DEFAULT_SECONDS;
    struct profile_request *place = requests->places;
    while (place < requests->places + MOST_PROFILES && place->request)
        place++;
    if (!targets_are_given(&requests->targets->targets))
        http_say(request, HTTP_NOT_FOUND,
                 "there is nothing to profile: start fathom serve with -p, --name, --cgroup or --all");
    else if (given && (!quantity_count(given, &seconds) || !seconds || seconds > MOST_SECONDS))
        http_say(request, HTTP_BAD_REQUEST, "seconds must be a whole number from 1 to %d", MOST_SECONDS);
    else if (place == requests->places + MOST_PROFILES)
        http_say(request, HTTP_BUSY, "%d profiles are being taken, which is the most", MOST_PROFILES);
    else
        *place =
            (struct profile_request){request, PROFILE_WANTED, seconds * SECOND, clock_now() + PATIENCE_WITH_WORKER};
}

static void on_message(void *context, enum message_kind kind, struct cursor body)
{
    struct profile_requests *requests = context;
    requests->is_live |= kind == MESSAGE_LIVE;
    if (kind == MESSAGE_FAILURE)
        refuse_all(requests, cursor_string(&body));
    if (kind != MESSAGE_PROFILE)
        return;
    struct profile_request *place = &requests->places[cursor_integer(&body, 1)];
    if (!place->request || place->stage == PROFILE_WANTED)
        return;
    struct text bytes = {0};
    text_append(&bytes, body.next, body.left);
    http_answer(&place->request, 1, HTTP_OK, "application/octet-stream", &bytes);
    place->request = NULL;
}

static int run_worker(void *context, struct channel *channel)
{
    const struct profile_requests *requests = context;
    const struct serve_plan *plan = requests->plan;
    return plan->fail(profile_worker_run(&requests->left, plan->rate, plan->warner, channel));
}

static void start_worker(struct profile_requests *requests)
{
    SCOPED(arena_free) struct arena arena = {0};
    requests->left = served_targets_left(requests->targets, &arena);
    struct error *error = targets_are_given(&requests->left) ? worker_start(&requests->worker, run_worker, requests)
                                                             : error_new("the targets have ended");
    if (error)
        refuse_all(requests, error->message);
    error_free(error);
}

static void advance(struct profile_requests *requests, struct profile_request *place, uint64_t now)
{
    bool begins = place->stage == PROFILE_WANTED && requests->is_live && !requests->is_dismissed;
    if (begins || (place->stage == PROFILE_BEGUN && now >= place->due)) {
        worker_order(&requests->worker, (place - requests->places) | (begins ? 0 : ORDER_END));
        worker_signal(&requests->worker, SIGUSR1);
        place->stage = begins ? PROFILE_BEGUN : PROFILE_ENDED;
        place->due = now + (begins ? place->length : PATIENCE_WITH_WORKER);
    } else if (now >= place->due) {
        refuse_all(requests, "the process that samples has not answered");
        worker_signal(&requests->worker, SIGKILL);
        requests->is_dismissed = requests->worker.id;
    } else if (!requests->worker.id) {
        start_worker(requests);
    }
}

uint64_t profile_requests_serve(struct profile_requests *requests)
{
    if (worker_serve(&requests->worker, on_message, requests, &(int){0})) {
        if (!requests->is_dismissed)
            refuse_all(requests, "the process that samples has ended");
        requests->is_live = requests->is_dismissed = false;
    }
    uint64_t now = clock_now();
    uint64_t next = UINT64_MAX;
    for (struct profile_request *place = requests->places; place < requests->places + MOST_PROFILES; place++) {
        if (!place->request)
            continue;
        advance(requests, place, now);
        requests->last_wanted = place->stage == PROFILE_BEGUN ? place->due : now;
        next = smaller(next, place->due);
    }
    if (next != UINT64_MAX || !requests->worker.id || requests->is_dismissed)
        return next;
    if (now >= requests->last_wanted + IDLE_LIFE) {
        worker_signal(&requests->worker, SIGTERM);
        requests->is_dismissed = true;
    }
    return requests->last_wanted + IDLE_LIFE;
}

void profile_requests_stop(struct profile_requests *requests)
{
    for (struct profile_request *place = requests->places; place < requests->places + MOST_PROFILES; place++) {
        if (place->request && place->stage == PROFILE_WANTED) {
            http_say(place->request, HTTP_BUSY, "fathom is stopping");
            place->request = NULL;
        }
    }
    worker_signal(&requests->worker, SIGTERM);
}

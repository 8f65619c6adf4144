#include "tools/serve/serve.h"

#include "base/clock.h"
#include "base/file.h"
#include "base/pending_file.h"
#include "tools/serve/exposition.h"
#include "tools/serve/own_metrics.h"
#include "tools/serve/profile_requests.h"

#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <sys/signalfd.h>
#include <unistd.h>

/* After the first, a scrape gets the values as they are, with their age. After the second, the workers are killed. */
#define PATIENCE_FOR_VALUES (3 * SECOND)
#define PATIENCE_FOR_END (30 * SECOND)

/* Those who are to have the metrics as of one moment. */
struct scrapers {
    struct http_request *requests[HTTP_MOST_CONNECTIONS];
    size_t count;
    bool has_text_file;
    uint64_t since; /* when the first came; 0 if there is none */
};

struct server {
    const struct serve_plan *plan;
    int signals;
    struct http_server *http; /* or NULL */
    struct text address;
    struct served_targets targets;
    bool has_scripts;
    struct script_keeper keeper;
    struct profile_requests profiles;

    /* A scrape sees all that happened before it. So one that comes after the worker was asked waits for the next turn.
     */
    struct scrapers waiting, next;
    uint64_t asked; /* when the worker was, for those that wait; or 0 */

    uint64_t start; /* when the probes first were on; or 0 */
    uint64_t text_file_due, ending_since;
    bool text_file_fails;
};

static void render(struct server *server, struct text *out)
{
    uint64_t now = clock_now();
    metric_store_expire(&server->keeper.store, now - smaller(now, server->plan->expiry));
    exposition_add_metrics(out, &server->keeper.store);
    own_metrics_add(out, &server->keeper, server->profiles.worker.id);
}

static struct error *write_text_file(const char *path, const struct text *text)
{
    SCOPED(pending_file_close) struct pending_file file = {0};
    TRY(pending_file_open(path, 0666, &file));
    TRY(file_write(file.descriptor, path, text->bytes, text->length));
    return pending_file_publish(&file);
}

/* A disk that is full now may have room later. The run goes on, and says so once. */
static void renew_text_file(struct server *server, const struct text *text)
{
    struct error *error = write_text_file(server->plan->text_file, text);
    if (error && !server->text_file_fails)
        warn_user(&server->plan->warner, "%s; it keeps its old values until it can be written", error->message);
    if (!error && server->text_file_fails)
        warn_user(&server->plan->warner, "%s is up to date again", server->plan->text_file);
    server->text_file_fails = error;
    error_free(error);
}

static void answer_scrapers(struct server *server)
{
    SCOPED(text_free) struct text text = {0};
    render(server, &text);
    if (server->waiting.has_text_file)
        renew_text_file(server, &text);
    if (server->waiting.count)
        http_answer(server->waiting.requests, server->waiting.count, HTTP_OK, EXPOSITION_TYPE, &text);
    server->waiting = (struct scrapers){0};
    server->asked = 0;
}

/* Returns when to call it again. */
static uint64_t serve_scrapers(struct server *server, uint64_t now)
{
    const struct script_keeper *keeper = &server->keeper;
    if (server->plan->text_file && server->start && now >= server->text_file_due) {
        server->text_file_due = now + server->plan->text_file_period;
        server->next.has_text_file = true;
        server->next.since = server->next.since ?: now;
    }
    if (!server->waiting.since) {
        server->waiting = server->next;
        server->next = (struct scrapers){0};
    }
    if (!server->waiting.since)
        return UINT64_MAX;
    if (!server->has_scripts || (server->asked && keeper->caught_up > server->asked) ||
        now >= server->waiting.since + PATIENCE_FOR_VALUES) {
        answer_scrapers(server);
        return now;
    }
    if (!keeper->is_live) {
        server->asked = 0;
    } else if (!server->asked) {
        server->asked = now;
        worker_signal(&keeper->current, SIGUSR1);
    }
    return server->waiting.since + PATIENCE_FOR_VALUES;
}

static void on_request(void *context, struct http_request *request, const char *path)
{
    struct server *server = context;
    if (string_equals(path, "/metrics")) {
        server->next.requests[server->next.count++] = request;
        server->next.since = server->next.since ?: clock_now();
    } else if (!string_equals(path, "/debug/pprof/profile")) {
        http_say(request, string_equals(path, "/") ? HTTP_OK : HTTP_NOT_FOUND,
                 "fathom serves /metrics and /debug/pprof/profile?seconds=N");
    } else if (server->ending_since) {
        http_say(request, HTTP_BUSY, "fathom is stopping");
    } else {
        profile_requests_take(&server->profiles, request);
    }
}

static void begin_to_end(struct server *server)
{
    if (server->ending_since)
        return;
    server->ending_since = clock_now();
    script_keeper_stop(&server->keeper);
    profile_requests_stop(&server->profiles);
}

static void read_signals(struct server *server)
{
    for (struct signalfd_siginfo signal; read(server->signals, &signal, sizeof signal) > 0;) {
        if (signal.ssi_signo == SIGHUP && server->has_scripts)
            script_keeper_reload(&server->keeper);
        else if (signal.ssi_signo == SIGUSR1)
            server->text_file_due = 0;
        else if (signal.ssi_signo == SIGINT || signal.ssi_signo == SIGTERM)
            begin_to_end(server);
    }
}

/* Once the probes are on, so that whoever waits for these words misses nothing. */
static void greet(struct server *server)
{
    const struct serve_plan *plan = server->plan;
    server->start = clock_now();
    if (plan->text_file)
        warn_user(&plan->warner, "writing the metrics to %s", plan->text_file);
    if (server->http)
        warn_user(&plan->warner, "serving at http://%s/metrics%s", server->address.bytes,
                  targets_are_given(&server->targets.targets) ? " and /debug/pprof/profile" : "");
}

static bool has_lost_targets(const struct server *server)
{
    SCOPED(arena_free) struct arena arena = {0};
    struct targets left = served_targets_left(&server->targets, &arena);
    return !targets_are_given(&left);
}

/* Does all that is due, and returns when there will be more. */
static uint64_t serve_round(struct server *server)
{
    const struct serve_plan *plan = server->plan;
    read_signals(server);
    if (server->has_scripts)
        script_keeper_serve(&server->keeper);
    if (!server->start && (server->keeper.is_live || !server->has_scripts))
        greet(server);
    uint64_t now = clock_now();
    if ((server->has_scripts ? server->keeper.is_ending : has_lost_targets(server)) ||
        (plan->duration && server->start && now - server->start >= plan->duration))
        begin_to_end(server);

    if (server->http)
        http_server_run(server->http);
    uint64_t next = serve_scrapers(server, clock_now());
    next = smaller(next, profile_requests_serve(&server->profiles));
    if (server->http)
        next = smaller(next, http_server_due(server->http));
    if (plan->text_file && server->start)
        next = smaller(next, server->text_file_due);
    if (plan->duration && server->start && !server->ending_since)
        next = smaller(next, server->start + plan->duration);
    return smaller(next, now + SECOND);
}

static void await_news(const struct server *server, uint64_t until)
{
    struct pollfd watched[] = {
        {server->signals, POLLIN},
        {server->http ? http_server_descriptor(server->http) : -1, POLLIN},
        {worker_descriptor(&server->keeper.current), POLLIN},
        {worker_descriptor(&server->keeper.candidate), POLLIN},
        {worker_descriptor(&server->profiles.worker), POLLIN},
    };
    struct timespec span = clock_span(until - smaller(until, clock_now()));
    ppoll(watched, COUNT_OF(watched), &span, NULL);
}

static struct error *serve_until_end(struct server *server)
{
    for (;;) {
        uint64_t next = serve_round(server);
        if (server->ending_since && server->keeper.has_ended && !server->profiles.worker.id)
            break;
        if (server->ending_since && clock_now() - server->ending_since > PATIENCE_FOR_END)
            return error_new("a process that traces did not end when asked, and is killed");
        await_news(server, next);
    }
    /* The last values, which also say that the probes are off. */
    if (!server->keeper.proven && server->has_scripts)
        return NULL;
    server->waiting.has_text_file = false;
    answer_scrapers(server);
    SCOPED(text_free) struct text text = {0};
    if (!server->plan->text_file)
        return NULL;
    render(server, &text);
    return write_text_file(server->plan->text_file, &text);
}

static struct error *watch_signals(int *out)
{
    static const int numbers[] = {SIGINT, SIGTERM, SIGHUP, SIGUSR1, SIGCHLD};
    sigset_t set;
    sigemptyset(&set);
    for (size_t index = 0; index < COUNT_OF(numbers); index++)
        sigaddset(&set, numbers[index]);
    sigprocmask(SIG_BLOCK, &set, NULL);
    *out = signalfd(-1, &set, SFD_CLOEXEC | SFD_NONBLOCK);
    return *out < 0 ? error_system(errno, "cannot watch for signals") : NULL;
}

static struct error *open_outlets(struct server *server)
{
    const struct serve_plan *plan = server->plan;
    SCOPED(pending_file_close) struct pending_file trial = {0};
    if (plan->text_file)
        TRY(pending_file_open(plan->text_file, 0666, &trial));
    if (!plan->address)
        return NULL;
    int listener = -1;
    TRY(listener_open(plan->address, &listener, &server->address));
    return http_server_start(listener, on_request, server, &server->http);
}

static struct error *start(struct server *server)
{
    struct script_version *version = NULL;
    TRY(script_version_load(server->plan, &version));
    server->has_scripts = version->request.scripts.count;
    struct error *error =
        served_targets_open(&version->request, &server->targets) ?: open_outlets(server) ?: watch_signals(&server->signals);
    if (!error && server->has_scripts)
        script_keeper_start(&server->keeper, version);
    else
        script_version_free(version);
    return error;
}

struct error *serve_run(const struct serve_plan *plan, int *status)
{
    struct server server = {plan, .signals = -1, .keeper = {plan, &server.targets},
                            .profiles = {plan, &server.targets}};
    struct error *error = start(&server) ?: serve_until_end(&server);
    *status = server.keeper.status;
    http_server_stop(server.http);
    worker_free(&server.profiles.worker);
    script_keeper_free(&server.keeper);
    served_targets_close(&server.targets);
    descriptor_close(&server.signals);
    text_free(&server.address);
    return error;
}

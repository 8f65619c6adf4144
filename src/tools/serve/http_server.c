/* A connection serves one request. The library's own timeout is renewed by every byte, so each stage has a deadline
 * here instead. And when all places are taken, the client that has dawdled longest makes room for the next. */
#include "tools/serve/http_server.h"

#include "base/clock.h"
#include "tools/serve/http_library.h"

#include <stdlib.h>

#define TIME_TO_ASK (5 * SECOND)
#define TIME_TO_READ (30 * SECOND)
enum { CONNECTION_MEMORY = 16 << 10 }; /* which a request's head must fit in */

enum stage { STAGE_FREE, STAGE_ASKING, STAGE_HANDLED, STAGE_SUSPENDED, STAGE_ANSWERED, STAGE_CUT_OFF };

struct http_request {
    struct http_server *server;
    struct MHD_Connection *connection;
    enum stage stage;
    uint64_t deadline; /* while it is the client's turn */
};

struct http_server {
    struct http_library library;
    struct MHD_Daemon *daemon;
    http_handler *handle;
    void *context;
    bool owes_run; /* the library has work that its descriptor does not tell of */
    struct http_request requests[HTTP_MOST_CONNECTIONS];
};

static struct http_request *end_of(struct http_server *server)
{
    return server->requests + HTTP_MOST_CONNECTIONS;
}

static bool is_clients_turn(const struct http_request *request)
{
    return request->stage == STAGE_ASKING || request->stage == STAGE_ANSWERED;
}

/* The library then finds the connection closed. */
static void cut_off(struct http_request *request)
{
    shutdown(request->server->library.get_connection_info(request->connection, MHD_CONNECTION_INFO_CONNECTION_FD)
                 ->connect_fd,
             SHUT_RDWR);
    request->stage = STAGE_CUT_OFF;
}

static struct http_request *take_place(struct http_server *server)
{
    struct http_request *taken = NULL;
    struct http_request *slowest = NULL;
    size_t unused = 0;
    for (struct http_request *request = server->requests; request < end_of(server); request++) {
        taken = request->stage == STAGE_FREE ? request : taken;
        unused += request->stage == STAGE_FREE || request->stage == STAGE_CUT_OFF;
        if (is_clients_turn(request) && (!slowest || request->deadline < slowest->deadline))
            slowest = request;
    }
    if (unused <= 1 && slowest)
        cut_off(slowest);
    return taken;
}

static void on_connection(void *context, struct MHD_Connection *connection, void **state,
                          enum MHD_ConnectionNotificationCode code)
{
    struct http_request *request = code == MHD_CONNECTION_NOTIFY_STARTED ? take_place(context) : *state;
    if (request && code == MHD_CONNECTION_NOTIFY_STARTED)
        *request = (struct http_request){context, connection, STAGE_ASKING, clock_now() + TIME_TO_ASK};
    else if (request)
        request->stage = STAGE_FREE;
    *state = request;
    ((struct http_server *)context)->owes_run = true; /* it stops listening while it is full */
}

/* An answer that is given before a request's body has been read ends the connection, so no body ever is. */
static enum MHD_Result on_request(void *context, struct MHD_Connection *connection, const char *path,
                                  const char *method, __attribute__((unused)) const char *version,
                                  __attribute__((unused)) const char *body, __attribute__((unused)) size_t *body_size,
                                  __attribute__((unused)) void **state)
{
    struct http_server *server = context;
    struct http_request *request =
        server->library.get_connection_info(connection, MHD_CONNECTION_INFO_SOCKET_CONTEXT)->socket_context;
    if (!request || request->stage != STAGE_ASKING)
        return MHD_NO;
    request->stage = STAGE_HANDLED;
    if (string_equals(method, "GET") || string_equals(method, "HEAD"))
        server->handle(server->context, request, path);
    else
        http_say(request, HTTP_BAD_METHOD, "fathom takes only GET and HEAD");
    if (request->stage == STAGE_HANDLED) {
        request->stage = STAGE_SUSPENDED;
        server->library.suspend_connection(connection);
    }
    return MHD_YES;
}

struct error *http_server_start(int listener, http_handler *handle, void *context, struct http_server **out)
{
    struct http_server *server = memory_allocate(1, sizeof *server);
    *server = (struct http_server){.handle = handle, .context = context};
    struct error *error = http_library_load(&server->library);
    /* clang-format off */
    if (!error)
        server->daemon = server->library.start_daemon(
            MHD_USE_EPOLL | MHD_ALLOW_SUSPEND_RESUME, 0, NULL, NULL, on_request, server,
            MHD_OPTION_LISTEN_SOCKET, listener,
            MHD_OPTION_CONNECTION_LIMIT, (unsigned)HTTP_MOST_CONNECTIONS,
            MHD_OPTION_CONNECTION_MEMORY_LIMIT, (size_t)CONNECTION_MEMORY,
            MHD_OPTION_NOTIFY_CONNECTION, on_connection, server,
            MHD_OPTION_END);
    /* clang-format on */
    if (!server->daemon) {
        free(server);
        descriptor_close(&listener);
        return error ?: error_new("cannot start the HTTP server");
    }
    *out = server;
    return NULL;
}

void http_server_stop(struct http_server *server)
{
    if (!server)
        return;
    for (struct http_request *request = server->requests; request < end_of(server); request++)
        if (request->stage == STAGE_SUSPENDED)
            http_say(request, HTTP_BUSY, "fathom is stopping");
    server->library.run(server->daemon);
    server->library.stop_daemon(server->daemon);
    free(server);
}

int http_server_descriptor(const struct http_server *server)
{
    return server->library.get_daemon_info(server->daemon, MHD_DAEMON_INFO_EPOLL_FD)->epoll_fd;
}

uint64_t http_server_due(const struct http_server *server)
{
    uint64_t next = server->owes_run ? 0 : UINT64_MAX;
    MHD_UNSIGNED_LONG_LONG milliseconds = 0;
    if (server->library.get_timeout(server->daemon, &milliseconds) == MHD_YES)
        next = smaller(next, clock_now() + milliseconds * MILLISECOND);
    for (size_t index = 0; index < HTTP_MOST_CONNECTIONS; index++)
        if (is_clients_turn(&server->requests[index]))
            next = smaller(next, server->requests[index].deadline);
    return next;
}

void http_server_run(struct http_server *server)
{
    uint64_t now = clock_now();
    server->owes_run = false;
    server->library.run(server->daemon);
    for (struct http_request *request = server->requests; request < end_of(server); request++)
        if (is_clients_turn(request) && request->deadline <= now)
            cut_off(request);
}

const char *http_request_argument(const struct http_request *request, const char *name)
{
    return request->server->library.lookup_connection_value(request->connection, MHD_GET_ARGUMENT_KIND, name);
}

void http_answer(struct http_request **requests, size_t count, enum http_status status, const char *type,
                 struct text *body)
{
    const struct http_library *library = &requests[0]->server->library;
    size_t length = body->length;
    struct MHD_Response *response =
        library->create_response_from_buffer(length, text_take(body), MHD_RESPMEM_MUST_FREE);
    if (!response)
        memory_exhausted();
    library->add_response_header(response, "Content-Type", type);
    library->add_response_header(response, "X-Content-Type-Options", "nosniff");
    library->add_response_header(response, "Connection", "close");
    if (status == HTTP_BAD_METHOD)
        library->add_response_header(response, "Allow", "GET, HEAD");
    for (size_t index = 0; index < count; index++) {
        struct http_request *request = requests[index];
        library->queue_response(request->connection, status, response);
        if (request->stage == STAGE_SUSPENDED)
            library->resume_connection(request->connection);
        request->server->owes_run = true;
        request->stage = STAGE_ANSWERED;
        request->deadline = clock_now() + TIME_TO_READ;
    }
    library->destroy_response(response);
}

void http_say(struct http_request *request, enum http_status status, const char *format, ...)
{
    struct text body = {0};
    va_list arguments;
    va_start(arguments, format);
    text_format_list(&body, format, arguments);
    va_end(arguments);
    text_add(&body, "\n");
    http_answer(&request, 1, status, "text/plain; charset=utf-8", &body);
}

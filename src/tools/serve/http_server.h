/* Answers GET and HEAD from the caller's own loop, with bounds on connections, on a request's size and on time. */
#pragma once

#include "base/error.h"
#include "base/text.h"

enum { HTTP_MOST_CONNECTIONS = 32 };
enum http_status {
    HTTP_OK = 200,
    HTTP_BAD_REQUEST = 400,
    HTTP_NOT_FOUND = 404,
    HTTP_BAD_METHOD = 405,
    HTTP_FAILED = 500,
    HTTP_BUSY = 503
};

struct http_server;
struct http_request;

/* Each request must be answered once, now or later, and is valid until then. */
typedef void http_handler(void *context, struct http_request *request, const char *path);

/* Takes over `listener`. */
MUST_CHECK struct error *http_server_start(int listener, http_handler *handle, void *context, struct http_server **out);
/* Requests that still wait are refused. */
void http_server_stop(struct http_server *server);

/* Call http_server_run() when the descriptor is readable, or it is due. */
int http_server_descriptor(const struct http_server *server);
uint64_t http_server_due(const struct http_server *server);
void http_server_run(struct http_server *server);

/* From the query; or NULL. */
const char *http_request_argument(const struct http_request *request, const char *name);
/* Gives one or more requests the same answer. Empties `body`. */
void http_answer(struct http_request **requests, size_t count, enum http_status status, const char *type,
                 struct text *body);
/* With a line of plain text. */
PRINTF_LIKE(3, 4) void http_say(struct http_request *request, enum http_status status, const char *format, ...);

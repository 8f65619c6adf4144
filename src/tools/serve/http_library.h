/* libmicrohttpd brings a TLS library and nine others with it, which would slow the start of every command. So it is
 * loaded only by the one that needs it. */
#pragma once

#include "base/error.h"

#include <microhttpd.h>

#define HTTP_FUNCTIONS(EACH)                                                                                           \
    EACH(start_daemon)                                                                                                 \
    EACH(stop_daemon)                                                                                                  \
    EACH(run)                                                                                                          \
    EACH(get_timeout)                                                                                                  \
    EACH(get_daemon_info)                                                                                              \
    EACH(get_connection_info)                                                                                          \
    EACH(lookup_connection_value)                                                                                      \
    EACH(suspend_connection)                                                                                           \
    EACH(resume_connection)                                                                                            \
    EACH(create_response_from_buffer)                                                                                  \
    EACH(add_response_header)                                                                                          \
    EACH(queue_response)                                                                                               \
    EACH(destroy_response)

#define HTTP_MEMBER(name) __typeof__(MHD_##name) *(name);

struct http_library {
    HTTP_FUNCTIONS(HTTP_MEMBER)
};

MUST_CHECK struct error *http_library_load(struct http_library *out);

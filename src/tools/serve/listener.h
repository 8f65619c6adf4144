/* The address that fathom serve listens at. */
#pragma once

#include "base/error.h"
#include "base/text.h"

#include <netinet/in.h>

struct listen_address {
    union {
        struct sockaddr any;
        struct sockaddr_in four;
        struct sockaddr_in6 six;
    };
};

/* ADDRESS:PORT, with an IPv6 address in brackets. Without an address, or with localhost, it is 127.0.0.1. */
MUST_CHECK struct error *listen_address_read(const char *text, struct listen_address *out);
/* Appends the address that the socket has to `name`, which tells the port if that was 0. */
MUST_CHECK struct error *listener_open(const struct listen_address *address, int *out, struct text *name);

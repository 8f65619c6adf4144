#include "tools/serve/listener.h"

#include "base/arena.h"

#include <arpa/inet.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>

enum { BACKLOG = 128 };

struct error *listen_address_read(const char *text, struct listen_address *out)
{
    SCOPED(arena_free) struct arena arena = {0};
    const char *colon = strrchr(text, ':');
    const char *digits = colon ? colon + 1 : text;
    const char *host = arena_copy(&arena, text, colon ? colon - text : 0);
    unsigned long port = strtoul(digits, NULL, 10);
    bool is_right = *digits && !digits[strspn(digits, "0123456789")] && port <= UINT16_MAX;
    if (host[0] == '[' && string_ends_with(host, "]")) {
        out->six = (struct sockaddr_in6){.sin6_family = AF_INET6, .sin6_port = htons(port)};
        is_right &= inet_pton(AF_INET6, arena_copy(&arena, host + 1, strlen(host) - 2), &out->six.sin6_addr) == 1;
    } else {
        out->four = (struct sockaddr_in){AF_INET, htons(port), {htonl(INADDR_LOOPBACK)}};
        is_right &= !host[0] || string_equals(host, "localhost") || inet_pton(AF_INET, host, &out->four.sin_addr) == 1;
    }
    return is_right ? NULL
                    : error_new("--listen takes a numeric address and a port, such as 127.0.0.1:9783 or [::1]:9783, "
                                "not \"%s\"",
                                text);
}

static void add_name(const struct listen_address *address, struct text *out)
{
    char host[INET6_ADDRSTRLEN];
    if (address->any.sa_family == AF_INET6)
        text_format(out, "[%s]:%u", inet_ntop(AF_INET6, &address->six.sin6_addr, host, sizeof host),
                    ntohs(address->six.sin6_port));
    else
        text_format(out, "%s:%u", inet_ntop(AF_INET, &address->four.sin_addr, host, sizeof host),
                    ntohs(address->four.sin_port));
}

struct error *listener_open(const struct listen_address *address, int *out, struct text *name)
{
    SCOPED(text_free) struct text wanted = {0};
    add_name(address, &wanted);
    struct listen_address bound = *address;
    socklen_t size = sizeof bound;
    SCOPED(descriptor_close)
    int listener = socket(address->any.sa_family, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    if (listener < 0 || setsockopt(listener, SOL_SOCKET, SO_REUSEADDR, &(int){1}, sizeof(int)) < 0 ||
        bind(listener, &address->any, size) < 0 || listen(listener, BACKLOG) < 0 ||
        getsockname(listener, &bound.any, &size) < 0)
        return error_advise(error_system(errno, "cannot listen at %s", wanted.bytes), "choose another with --listen");
    add_name(&bound, name);
    *out = listener;
    listener = -1;
    return NULL;
}

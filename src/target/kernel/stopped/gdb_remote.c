#include "target/kernel/stopped/gdb_remote.h"

#include <errno.h>
#include <netdb.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

enum { CONNECT_SECONDS = 5, TRAILER_SIZE = sizeof "#00" - 1 };

/* Returns the socket, or -1. */
static int connect_to(const struct sockaddr *address, socklen_t size)
{
    int descriptor = socket(address->sa_family, SOCK_STREAM | SOCK_CLOEXEC, 0);
    setsockopt(descriptor, SOL_SOCKET, SO_SNDTIMEO, &(struct timeval){CONNECT_SECONDS}, sizeof(struct timeval));
    if (descriptor >= 0 && address->sa_family != AF_UNIX)
        setsockopt(descriptor, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int));
    if (descriptor >= 0 && connect(descriptor, address, size) < 0)
        descriptor_close(&descriptor);
    if (errno == EINPROGRESS || errno == EAGAIN)
        errno = ETIMEDOUT;
    return descriptor;
}

static struct error *connect_by_tcp(const char *address, const char *colon, int *out)
{
    SCOPED(text_free) struct text host = {0};
    bool has_brackets = colon - address >= 2 && *address == '[' && colon[-1] == ']';
    text_append(&host, address + has_brackets, colon - address - 2 * has_brackets);
    struct addrinfo *found = NULL;
    int failure =
        getaddrinfo(host.length ? host.bytes : NULL, colon + 1, &(struct addrinfo){.ai_socktype = SOCK_STREAM}, &found);
    if (failure)
        return error_new("%s", gai_strerror(failure));
    for (const struct addrinfo *each = found; each && *out < 0; each = each->ai_next)
        *out = connect_to(each->ai_addr, each->ai_addrlen);
    struct error *error = *out < 0 ? error_bare(errno) : NULL;
    freeaddrinfo(found);
    return error;
}

static struct error *connect_by_path(const char *path, int *out)
{
    struct sockaddr_un place = {AF_UNIX};
    if (strlen(path) >= sizeof place.sun_path)
        return error_bare(ENAMETOOLONG);
    memcpy(place.sun_path, path, strlen(path));
    *out = connect_to((struct sockaddr *)&place, sizeof place);
    return *out < 0 ? error_bare(errno) : NULL;
}

struct error *gdb_remote_connect(const char *address, int *out)
{
    const char *colon = strrchr(address, ':');
    *out = -1;
    return colon && !strchr(address, '/') && access(address, F_OK) < 0 ? connect_by_tcp(address, colon, out)
                                                                       : connect_by_path(address, out);
}

void gdb_remote_close(struct gdb_remote *remote)
{
    descriptor_close(&remote->socket);
    text_free(&remote->queued);
    text_free(&remote->packet);
}

static uint8_t checksum(const char *bytes, size_t length)
{
    uint8_t sum = 0;
    for (size_t index = 0; index < length; index++)
        sum += bytes[index];
    return sum;
}

/* The first + acknowledges the last answer. If the guest runs, QEMU takes any other byte as a request to stop it, and
 * drops that byte. So there is a second. */
void gdb_remote_queue(struct gdb_remote *remote, const char *format, ...)
{
    struct text *queued = &remote->queued;
    text_add(queued, queued->length ? "$" : "++$");
    size_t start = queued->length;
    va_list arguments;
    va_start(arguments, format);
    text_format_list(queued, format, arguments);
    va_end(arguments);
    text_format(queued, "#%02x", checksum(queued->bytes + start, queued->length - start));
}

static struct error *gone(void)
{
    return error_numbered(ECONNRESET, error_new("it has closed the connection"));
}

struct error *gdb_remote_flush(struct gdb_remote *remote)
{
    size_t length = remote->queued.length;
    ssize_t sent = length ? send(remote->socket, remote->queued.bytes, length, MSG_NOSIGNAL) : 0;
    text_truncate(&remote->queued, 0);
    if (sent < 0 && errno != EAGAIN)
        return gone();
    return sent == (ssize_t)length ? NULL : error_numbered(ETIMEDOUT, error_new("it takes no more requests"));
}

/* Reads what comes next, unless `other` becomes readable first. */
static struct error *fill(struct gdb_remote *remote, int seconds, int other, bool *is_other)
{
    struct pollfd watched[] = {{remote->cancel, POLLIN}, {remote->socket, POLLIN}, {other, POLLIN}};
    int ready = TEMP_FAILURE_RETRY(poll(watched, COUNT_OF(watched), seconds * 1000));
    if (watched[0].revents)
        return error_numbered(EINTR, error_new("a signal has ended the session"));
    if (ready <= 0)
        return error_numbered(ETIMEDOUT, error_new("it has not answered in %d s", seconds));
    *is_other = !watched[1].revents;
    if (*is_other)
        return NULL;
    remote->input_end -= remote->input_start;
    memmove(remote->input, remote->input + remote->input_start, remote->input_end);
    remote->input_start = 0;
    ssize_t length = recv(remote->socket, remote->input + remote->input_end, GDB_INPUT_SIZE - remote->input_end, 0);
    remote->input_end += length > 0 ? length : 0;
    return length > 0 ? NULL : gone();
}

static size_t skip_acknowledgements(struct gdb_remote *remote)
{
    while (remote->input_start < remote->input_end && remote->input[remote->input_start] == '+')
        remote->input_start++;
    return remote->input_end - remote->input_start;
}

static struct error *not_a_packet(void)
{
    return error_numbered(EPROTO, error_new("what it sends is not the gdb remote protocol"));
}

struct error *gdb_remote_receive(struct gdb_remote *remote, int seconds)
{
    TRY(gdb_remote_flush(remote));
    /* An honest peer needs at most one read for each byte of a packet. */
    for (size_t reads = 0; reads < GDB_INPUT_SIZE; reads++) {
        size_t length = skip_acknowledgements(remote);
        const char *start = remote->input + remote->input_start;
        const char *end = memchr(start, '#', length);
        if (length && *start != '$')
            break;
        if (end && (size_t)(end - start) + TRAILER_SIZE <= length) {
            uint8_t sum = 0;
            size_t size = end - start - 1;
            if (!gdb_remote_decode(end + 1, 1, &sum) || sum != checksum(start + 1, size))
                break;
            text_truncate(&remote->packet, 0);
            text_append(&remote->packet, start + 1, size);
            remote->input_start += 1 + size + TRAILER_SIZE;
            return NULL;
        }
        if (length == GDB_INPUT_SIZE)
            break;
        TRY(fill(remote, seconds, -1, &(bool){false}));
    }
    return not_a_packet();
}

struct error *gdb_remote_await(struct gdb_remote *remote, int interrupt)
{
    TRY(gdb_remote_flush(remote));
    bool is_interrupted = false;
    while (!is_interrupted && !skip_acknowledgements(remote))
        TRY(fill(remote, GDB_WAIT_FOR_EVER, interrupt, &is_interrupted));
    if (is_interrupted)
        text_add(&remote->queued, "\003");
    return gdb_remote_flush(remote);
}

static int digit_value(char digit)
{
    char letter = (char)(digit | ' ');
    return digit >= '0' && digit <= '9' ? digit - '0' : letter >= 'a' && letter <= 'f' ? letter - 'a' + 10 : -1;
}

bool gdb_remote_decode(const char *digits, size_t size, void *out)
{
    for (size_t index = 0; index < size; index++) {
        int high = digit_value(digits[2 * index]);
        int low = high < 0 ? -1 : digit_value(digits[2 * index + 1]);
        if (low < 0)
            return false;
        ((uint8_t *)out)[index] = high << 4 | low;
    }
    return true;
}

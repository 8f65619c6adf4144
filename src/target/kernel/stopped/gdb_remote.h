/* The packets of the gdb remote protocol, over a socket. The peer is not trusted. */
#pragma once

#include "base/error.h"
#include "base/text.h"

enum { GDB_INPUT_SIZE = 1 << 16, GDB_WAIT_FOR_EVER = -1 };

struct gdb_remote {
    int socket;
    int cancel; /* once this descriptor is readable, any wait fails with EINTR; or -1 */
    struct text queued;
    struct text packet; /* the last that was received, without its frame */
    char input[GDB_INPUT_SIZE];
    size_t input_start, input_end;
};

/* The address is the path of a Unix socket, or [HOST]:PORT. */
MUST_CHECK struct error *gdb_remote_connect(const char *address, int *out);
void gdb_remote_close(struct gdb_remote *remote);

/* Several packets may be queued before their answers are received, which saves the time of each round trip. */
PRINTF_LIKE(2, 3) void gdb_remote_queue(struct gdb_remote *remote, const char *format, ...);
MUST_CHECK struct error *gdb_remote_flush(struct gdb_remote *remote);
/* Flushes first. The error's number is ETIMEDOUT if nothing came, ECONNRESET if the peer has gone, and EPROTO if what
 * came is no packet. */
MUST_CHECK struct error *gdb_remote_receive(struct gdb_remote *remote, int seconds);
/* Waits until the peer has sent more than an acknowledgement. If `interrupt` becomes readable first, it asks the peer
 * to stop, and returns. */
MUST_CHECK struct error *gdb_remote_await(struct gdb_remote *remote, int interrupt);

/* False unless there are two hexadecimal digits for each byte. */
bool gdb_remote_decode(const char *digits, size_t size, void *out);

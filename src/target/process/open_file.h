/* What one of a thread's descriptors is, as far as that decides how a call on it blocks. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

struct open_file {
    enum {
        OPEN_OTHER,
        OPEN_REGULAR,
        OPEN_PIPE,
        OPEN_TERMINAL,
        OPEN_ENDLESS, /* /dev/zero, /dev/urandom and their kin */
        OPEN_STREAM,
        OPEN_DATAGRAMS,
    } kind;
    bool is_blocking;
    /* Of a socket. */
    bool is_local;
    uint64_t receive_timeout, send_timeout; /* nanoseconds, or 0 */
    bool waits_for_many;                    /* poll() wants more than one byte, by SO_RCVLOWAT */
    short ready;                            /* the events that poll() gives now */
};

struct open_file open_file_examine(pid_t thread, int descriptor);

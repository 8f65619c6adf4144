/* Offsets in glibc's `struct pthread`, to which a pthread_t points. The first word points at the structure itself. */
#pragma once

enum {
    PTHREAD_SELF_OFFSET = 16,    /* of a second pointer to itself */
    PTHREAD_ID_OFFSET = 720,     /* of the thread's id */
    MUSL_PTHREAD_ID_OFFSET = 48, /* the same, in musl's */
};

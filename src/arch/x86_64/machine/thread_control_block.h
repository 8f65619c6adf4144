/* Offsets in a C library's record of a thread, to which a pthread_t points. The first word points at the record itself.
 */
#pragma once

/* In glibc's */
enum {
    PTHREAD_SELF_OFFSET = 16, /* of a second pointer to itself */
    PTHREAD_ID_OFFSET = 720,  /* of the thread's id */
};

/* In musl's, which are linked in a ring */
enum { MUSL_PREVIOUS_OFFSET = 16, MUSL_NEXT_OFFSET = 24, MUSL_PTHREAD_ID_OFFSET = 48 };

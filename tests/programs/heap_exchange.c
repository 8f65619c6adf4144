/* A library whose code is the same for any large FRAME, but for the size of its frame. */
#include <stdlib.h>

#ifndef FRAME
#define FRAME 1000
#endif

void *exchange(void *block)
{
    volatile char frame[FRAME];
    frame[0] = 10;
    free(block);
    return malloc(frame[0]);
}

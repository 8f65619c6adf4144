#include "base/thread.h"

#include <signal.h>

int thread_start(pthread_t *out, size_t stack_size, void *(*run)(void *), void *argument)
{
    sigset_t all;
    sigfillset(&all);
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    if (stack_size)
        pthread_attr_setstacksize(&attributes, stack_size);
    int failure = pthread_attr_setsigmask_np(&attributes, &all) ?: pthread_create(out, &attributes, run, argument);
    pthread_attr_destroy(&attributes);
    return failure;
}

/* Starts the tracer's own threads. */
#pragma once

#include <pthread.h>

/* As pthread_create(), but the thread takes no signal: the main thread alone decides when the program may be ended or
 * suspended. `stack_size` is 0 for the default. */
int thread_start(pthread_t *out, size_t stack_size, void *(*run)(void *), void *argument);

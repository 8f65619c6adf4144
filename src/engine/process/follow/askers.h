/* The processes whose probes may put queries. The main thread keeps the list, and the timer thread reads it. */
#pragma once

#include "base/arena.h"

#include <pthread.h>
#include <stdbool.h>
#include <sys/types.h>

struct asker {
    pid_t process;
    uint64_t code, gate; /* the start and the end of its runtime mapping */
};

/* A zeroed one is empty. */
struct askers {
    pthread_mutex_t lock;
    VECTOR_OF(struct asker);
    struct arena arena;
};

void askers_add(struct askers *askers, struct asker asker);
void askers_remove(struct askers *askers, pid_t process);
bool askers_find(struct askers *askers, pid_t process, struct asker *out);

/* The processes whose probes may put queries. The main thread keeps the list, and the timer thread reads it. */
#pragma once

#include "base/arena.h"

#include <pthread.h>
#include <stdbool.h>
#include <sys/types.h>

struct query_client {
    pid_t process;
    uint64_t code, gate; /* the start and the end of its runtime mapping */
};

/* A zeroed one is empty. */
struct query_clients {
    pthread_mutex_t lock;
    VECTOR_OF(struct query_client);
    struct arena arena;
};

void query_clients_add(struct query_clients *query_clients, struct query_client query_client);
void query_clients_remove(struct query_clients *query_clients, pid_t process);
bool query_clients_find(struct query_clients *query_clients, pid_t process, struct query_client *out);

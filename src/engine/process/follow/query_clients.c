#include "engine/process/follow/query_clients.h"

void query_clients_add(struct query_clients *query_clients, struct query_client query_client)
{
    query_clients_remove(query_clients, query_client.process);
    pthread_mutex_lock(&query_clients->lock);
    VECTOR_PUSH(&query_clients->arena, query_clients, query_client);
    pthread_mutex_unlock(&query_clients->lock);
}

void query_clients_remove(struct query_clients *query_clients, pid_t process)
{
    pthread_mutex_lock(&query_clients->lock);
    for (size_t index = query_clients->count; index-- > 0;)
        if (query_clients->items[index].process == process)
            query_clients->items[index] = query_clients->items[--query_clients->count];
    pthread_mutex_unlock(&query_clients->lock);
}

bool query_clients_find(struct query_clients *query_clients, pid_t process, struct query_client *out)
{
    *out = (struct query_client){0};
    pthread_mutex_lock(&query_clients->lock);
    VECTOR_EACH(query_client, query_clients)
        if (query_client->process == process)
            *out = *query_client;
    pthread_mutex_unlock(&query_clients->lock);
    return out->process;
}

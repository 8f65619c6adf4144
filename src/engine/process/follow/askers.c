#include "engine/process/follow/askers.h"

void askers_add(struct askers *askers, struct asker asker)
{
    askers_remove(askers, asker.process);
    pthread_mutex_lock(&askers->lock);
    VECTOR_PUSH(&askers->arena, askers, asker);
    pthread_mutex_unlock(&askers->lock);
}

void askers_remove(struct askers *askers, pid_t process)
{
    pthread_mutex_lock(&askers->lock);
    for (size_t index = askers->count; index-- > 0;)
        if (askers->items[index].process == process)
            askers->items[index] = askers->items[--askers->count];
    pthread_mutex_unlock(&askers->lock);
}

bool askers_find(struct askers *askers, pid_t process, struct asker *out)
{
    *out = (struct asker){0};
    pthread_mutex_lock(&askers->lock);
    VECTOR_EACH(asker, askers)
        if (asker->process == process)
            *out = *asker;
    pthread_mutex_unlock(&askers->lock);
    return out->process;
}

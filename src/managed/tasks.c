#include "managed/tasks.h"

#include <stdlib.h>

void managed_tasks_release(struct managed_tasks **tasks)
{
    if (*tasks)
        arena_free(&(*tasks)->arena);
    free(*tasks);
    *tasks = NULL;
}

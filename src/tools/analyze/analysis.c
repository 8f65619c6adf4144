#include "tools/analyze/analysis.h"

const struct group *analysis_group_of(const struct analysis *analysis, const struct waiter *waiter)
{
    return table_find(&analysis->group_by_waiter, &waiter, sizeof waiter);
}

void analysis_free(struct analysis *analysis)
{
    wait_graph_free(&analysis->graph);
    managed_tasks_release(&analysis->tasks);
}
